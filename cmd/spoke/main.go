// Command spoke runs the controllers of a Fleetwright spoke.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/cmd/internal/manager"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/spoke/adopter"
	"fleetwright.dev/fleetwright/spoke/analysis"
	"fleetwright.dev/fleetwright/spoke/batch"
	"fleetwright.dev/fleetwright/spoke/devices"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/drift"
	"fleetwright.dev/fleetwright/spoke/events"
	"fleetwright.dev/fleetwright/spoke/heartbeat"
	"fleetwright.dev/fleetwright/spoke/hosts"
	"fleetwright.dev/fleetwright/spoke/metrics"
	"fleetwright.dev/fleetwright/spoke/node"
	"fleetwright.dev/fleetwright/spoke/notice"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/pause"
	"fleetwright.dev/fleetwright/spoke/queue"
	"fleetwright.dev/fleetwright/spoke/stagejob"
	"fleetwright.dev/fleetwright/spoke/startup"
	"fleetwright.dev/fleetwright/spoke/steering"
	"fleetwright.dev/fleetwright/spoke/strays"
	"fleetwright.dev/fleetwright/spoke/survey"
	"fleetwright.dev/fleetwright/spoke/vetting"
	"fleetwright.dev/fleetwright/spoke/watch"
)

// Leader election. RBAC cannot limit a create by name:
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=fleetwright-system,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=fleetwright-system,resources=leases,resourceNames=fleetwright-spoke,verbs=get;update
// +kubebuilder:rbac:groups="",namespace=fleetwright-system,resources=events,verbs=create;patch

// Kueue's jobframework, for Workloads that MultiKueue has made:
// +kubebuilder:rbac:groups=kueue.x-k8s.io,namespace=fleetwright-system,resources=workloads,verbs=get;list;watch;update;patch;delete
// +kubebuilder:rbac:groups=kueue.x-k8s.io,namespace=fleetwright-system,resources=workloads/status,verbs=patch
// +kubebuilder:rbac:groups=fleetwright.dev,namespace=fleetwright-system,resources=packagejobs/finalizers,verbs=update

var agentImage = flag.String("agent-image", "", "The image that holds the agent (required).")

var (
	allowedImages vetting.ImagePrefixes
	pullSecrets   manager.Names
	prometheusAt  analysis.Options
)

// threads is all that a manager needs whose work is waiting on the API server. With Go's default, one
// for each core of the host, much of its CPU time goes into waking them for each answer and event.
const threads = 1

func main() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(threads)
	}
	flag.Var(&allowedImages, "allowed-image-prefixes", "Registries or repositories that package images must be under, with commas between them. The default is any.")
	flag.Var(&pullSecrets, "image-pull-secrets", "Secrets in fleetwright-system with which stage pods pull their images, with commas between them.")
	flag.StringVar(&prometheusAt.URL, "prometheus-url", "", "The Prometheus that answers the queries of healthCheck.analysis.")
	flag.StringVar(&prometheusAt.TokenFile, "prometheus-token-file", "", "A file with a bearer token for Prometheus.")
	flag.StringVar(&prometheusAt.UsernameFile, "prometheus-username-file", "", "A file with a username for Prometheus.")
	flag.StringVar(&prometheusAt.PasswordFile, "prometheus-password-file", "", "A file with that user's password.")
	flag.StringVar(&prometheusAt.CAFile, "prometheus-ca-file", "", "A file with the certificates to trust for Prometheus, in place of the system's.")
	flag.StringVar(&prometheusAt.Tenant, "prometheus-tenant", "", "The header X-Scope-OrgID for Prometheus.")
	shared := []client.Object{&v1alpha1.SpokeRollout{}, &v1alpha1.NodeState{}, &corev1.Namespace{}}
	manager.Command{Side: kueue.Spoke, Cache: caching, Shared: shared, Setup: setup}.Main()
}

func caching() map[client.Object]cache.ByObject {
	onlyOurs, _ := labels.Parse(v1alpha1.LabelRollout) // The key is a constant, and valid.
	return map[client.Object]cache.ByObject{
		&corev1.Pod{}:                 {Label: onlyOurs, Field: stagejob.UnsucceededPods, Transform: stagejob.StripPod},
		&batchv1.Job{}:                {Label: onlyOurs, Field: stagejob.UnsucceededJobs, Transform: stagejob.StripJob},
		&corev1.ConfigMap{}:           {Label: onlyOurs},
		&storagev1.VolumeAttachment{}: {Transform: drain.StripAttachment},
		&corev1.Node{}:                {Transform: survey.StripNode},
	}
}

func setup(ctx context.Context, mgr ctrl.Manager) error {
	if *agentImage == "" {
		return errors.New("--agent-image is required")
	}
	prometheus, err := analysis.New(prometheusAt)
	if err != nil {
		return fmt.Errorf("checking --prometheus-url and its flags: %w", err)
	}
	c := mgr.GetClient()
	direct, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return fmt.Errorf("making a client to watch pods: %w", err)
	}
	if flag.Lookup("leader-elect").Value.String() == "false" {
		if err := mgr.Add(heartbeat.Beater{Client: direct}); err != nil {
			return fmt.Errorf("adding the heartbeat: %w", err)
		}
	}
	drainer, err := drain.New(ctx, mgr)
	if err != nil {
		return err
	}
	deviceReader, err := devices.NewReader(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	notices := notice.NewKeeper(c, mgr.GetAPIReader(), drainer)
	return errors.Join(
		metrics.Setup(ctx, mgr),
		events.Setup(ctx, mgr),
		kueue.SetupJobReconciler(ctx, mgr, kueue.Spoke),
		queue.Setup(mgr),
		pause.Setup(mgr),
		(&batch.Reconciler{Client: c, Drainer: drainer, Uncached: mgr.GetAPIReader(), Occupancy: occupancy.NewTracker(direct), AllowedImages: allowedImages, Prometheus: prometheus}).Setup(mgr),
		(&hosts.Reconciler{Client: c, Uncached: mgr.GetAPIReader(), AgentImage: *agentImage, PullSecrets: pullSecrets}).Setup(mgr),
		(&watch.Reconciler{Client: c, Uncached: mgr.GetAPIReader(), Devices: deviceReader}).Setup(mgr),
		(&drift.Reconciler{Client: c, Uncached: mgr.GetAPIReader(), AgentImage: *agentImage, PullSecrets: pullSecrets, AllowedImages: allowedImages}).Setup(mgr),
		adopter.Setup(mgr),
		startup.Setup(mgr),
		strays.Setup(mgr),
		steering.Setup(mgr),
		notices.Setup(ctx, mgr),
		(&node.Reconciler{Client: c, Drainer: drainer, Notices: notices, Uncached: mgr.GetAPIReader(), AgentImage: *agentImage, PullSecrets: pullSecrets, Devices: deviceReader, AllowedImages: allowedImages}).Setup(ctx, mgr),
	)
}
