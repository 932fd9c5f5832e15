// Package e2e runs rollouts on a kind fleet, and checks them on the hosts.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/kind"
	"fleetwright.dev/fleetwright/test/promises"
)

const (
	spokeName   = "spoke-1"
	workerCount = 4
	// controlPlaneRole is a label and a taint.
	controlPlaneRole = "node-role.kubernetes.io/control-plane"

	// A bare name and a full one, both of which fleet-load must make work.
	probeImage = "probe"
	filesImage = "localhost/packages/files"
	version    = "1.0.0"
	// nextVersion is only the probe's.
	nextVersion = "2.0.0"
)

var (
	hosts      *kind.Fleet
	hub, spoke client.Client
	// workers are in name order.
	workers      []string
	controlPlane string
	watcher      *promises.Watcher
)

func TestE2E(t *testing.T) {
	log.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	// One wait can span two batches of reboots, which take three minutes on a machine that is full.
	SetDefaultEventuallyTimeout(10 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(500 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Rollouts on kind")
}

var _ = BeforeSuite(func(ctx context.Context) {
	dir, err := os.MkdirTemp("", "fleetwright-e2e-")
	Expect(err).NotTo(HaveOccurred())
	// Registered first, so that an interrupt during Up leaves nothing behind either.
	DeferCleanup(func(ctx context.Context) {
		if err := kind.Down(ctx, dir); !errors.Is(err, fleet.ErrNoFleet) {
			Expect(err).NotTo(HaveOccurred())
		}
	})

	hosts, err = kind.Up(ctx, fleet.Options{Dir: dir, Spokes: 1, Nodes: workerCount, Source: releaseToUpgrade(ctx), Progress: GinkgoWriter})
	if errors.Is(err, kind.ErrUnavailable) && os.Getenv("CI") != "true" {
		Skip(err.Error())
	}
	Expect(err).NotTo(HaveOccurred())
	workers = hosts.Workers(spokeName)

	root, err := fleet.Root()
	Expect(err).NotTo(HaveOccurred())
	Expect(hosts.LoadPackage(ctx, filepath.Join(root, "config/samples/packages/files"), filesImage+":"+version)).To(Succeed())
	Expect(hosts.LoadPackage(ctx, "testdata/probe", probeImage+":"+version)).To(Succeed())
	Expect(hosts.LoadPackage(ctx, nextProbe(), probeImage+":"+nextVersion)).To(Succeed())

	hubConfig, spokeConfig := configFor(fleet.HubName), configFor(spokeName)
	hub, spoke = clientFor(hubConfig), clientFor(spokeConfig)

	var nodes corev1.NodeList
	Expect(spoke.List(ctx, &nodes, client.HasLabels{controlPlaneRole})).To(Succeed())
	Expect(nodes.Items).To(HaveLen(1))
	controlPlane = nodes.Items[0].Name

	// The watcher outlives this node's context.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	DeferCleanup(stop)
	watcher, err = promises.Watch(watching, hubConfig, map[string]*rest.Config{spokeName: spokeConfig})
	Expect(err).NotTo(HaveOccurred())
})

var _ = AfterEach(func() {
	Expect(watcher.Violations()).To(BeEmpty())
})

var _ = JustAfterEach(func(ctx context.Context) {
	if CurrentSpecReport().Failed() && hosts != nil {
		describeFleet(ctx)
	}
})

// nextProbe returns a folder with the probe at nextVersion.
func nextProbe() string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(dir, os.DirFS("testdata/probe"))).To(Succeed())
	file := filepath.Join(dir, "config.json")
	manifest, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(file, bytes.ReplaceAll(manifest, []byte(version), []byte(nextVersion)), 0o644)).To(Succeed())
	return dir
}

func configFor(contextName string) *rest.Config {
	GinkgoHelper()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: fleet.KubeconfigPath(hosts.Dir)},
		&clientcmd.ConfigOverrides{CurrentContext: contextName},
	).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	return config
}

func clientFor(config *rest.Config) client.Client {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(clientgoscheme.AddToScheme(scheme)).To(Succeed())
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	Expect(kueueapi.AddToScheme(scheme)).To(Succeed())
	c, err := client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}
