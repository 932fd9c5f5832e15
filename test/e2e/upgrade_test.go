package e2e

import (
	"context"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/promises"
)

// releaseToUpgrade returns the tree that the fleet starts from: that of the tag or commit in UPGRADE_FROM, or else the checkout.
func releaseToUpgrade(ctx context.Context) string {
	GinkgoHelper()
	ref := os.Getenv("UPGRADE_FROM")
	if ref == "" {
		return ""
	}
	dir := GinkgoT().TempDir()
	Expect(fleet.ExportRelease(ctx, ref, dir)).To(Succeed())
	return dir
}

func sleeper(seconds string) v1alpha1.Package {
	return v1alpha1.Package{
		Name: "sleeper", Image: "sleeper", Version: version, TerminationGracePeriod: "1s",
		Env: []corev1.EnvVar{{Name: "SLEEP_SECONDS", Value: seconds}},
	}
}

// restartControllers kills the API server and Kueue of a cluster, and waits until both are back.
func restartControllers(ctx context.Context, name string, c client.Client) {
	GinkgoHelper()
	var planes corev1.NodeList
	Expect(c.List(ctx, &planes, client.HasLabels{controlPlaneRole})).To(Succeed())
	Expect(c.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(fleet.KueueNamespace))).To(Succeed())
	onHost(ctx, planes.Items[0].Name, "pkill", "-KILL", "-x", "kube-apiserver")
	Eventually(ctx, func() (string, error) {
		return kubectl(ctx, name, "get", "clusterqueues.v1beta1.kueue.x-k8s.io") // Only Kueue's webhook can convert them.
	}).Should(ContainSubstring("fleetwright"))
}

// It comes last, because it leaves a stage running.
var _ = Describe("An upgrade", Ordered, Label("long"), SpecPriority(-1), func() {
	const finished, endless, forever = "finished", "endless", "86400"
	var (
		node  string
		job   batchv1.Job
		pod   *corev1.Pod
		batch types.UID
		// barePods is the default that the earlier release stored.
		barePods v1alpha1.PodPolicy
	)
	// runs fails while the node reboots.
	runs := func(ctx context.Context, seconds string) (int, error) {
		lines, err := hosts.Exec(ctx, node, "sh", "-c", `cat "$0" || true`, "/var/log/sleeper-"+seconds)
		return strings.Count(lines, "\n"), err
	}
	// sleepsFor waits for the step's n'th run, and returns its pod.
	sleepsFor := func(ctx context.Context, n int) *corev1.Pod {
		GinkgoHelper()
		var pods corev1.PodList
		Eventually(ctx, func(g Gomega) {
			g.Expect(hosts.Exec(ctx, node, "pgrep", "-c", "-f", "^sleep "+forever)).To(HavePrefix("1"))
			g.Expect(runs(ctx, forever)).To(Equal(n))
			g.Expect(spoke.List(ctx, &pods, client.MatchingLabels{v1alpha1.LabelRollout: endless}, client.MatchingFields{"status.phase": string(corev1.PodRunning)})).To(Succeed())
			g.Expect(pods.Items).To(ConsistOf(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", HaveKey(v1alpha1.LabelStage)))))
		}).Should(Succeed())
		return &pods.Items[0]
	}
	keepsItsJobAndSlot := func(g Gomega, ctx context.Context) {
		current := &batchv1.Job{}
		g.Expect(spoke.Get(ctx, client.ObjectKeyFromObject(&job), current)).To(Succeed())
		g.Expect(current).To(And(HaveField("UID", job.UID), HaveField("Status.Active", BeEquivalentTo(1)), HaveField("Status.Conditions", BeEmpty())))
		g.Expect(jobsOf(ctx, endless)).To(ConsistOf(And(HaveField("UID", batch), HaveField("Spec.Ended", BeNil()), HaveField("Spec.Stopped", BeNil()))))
		g.Expect(kubectl(ctx, fleet.HubName, "get", "clusterqueue", "fleetwright-"+spokeName, "-o", "jsonpath={.status.flavorsReservation[0].resources[0].total}")).To(Equal("1"))
		g.Expect(cordonedNodes(ctx)).To(ConsistOf(node))
	}

	BeforeAll(func(ctx context.Context) {
		node = workers[1]
		Expect(hosts.LoadPackage(ctx, "testdata/sleeper", "sleeper:"+version)).To(Succeed())
		setQuota(ctx, 2)
		done := newRollout(finished, 1, sleeper("0"))
		done.Spec.NodeSelector = nodesNamed(node)
		Expect(hub.Create(ctx, done)).To(Succeed())
		barePods = done.Spec.Drain.BarePods
		Eventually(ctx, condition(finished, v1alpha1.ConditionReady)).Should(beTrueCondition())

		running := newRollout(endless, 1, sleeper(forever))
		running.Spec.NodeSelector, running.Spec.Packages[0].Interrupt = nodesNamed(node), &v1alpha1.Interrupt{Type: v1alpha1.InterruptDrain}
		Expect(hub.Create(ctx, running)).To(Succeed())
		pod = sleepsFor(ctx, 1)
		Expect(spoke.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.OwnerReferences[0].Name}, &job)).To(Succeed())
		batches, err := jobsOf(ctx, endless)
		Expect(err).NotTo(HaveOccurred())
		batch = batches[0].UID
	})

	It("of hub and spoke, and restarts of Kueue and the API servers, leave a running stage alone", func(ctx context.Context) {
		DeferCleanup(watcher.Excuse(promises.NoSilentWait))
		Expect(hosts.Upgrade(ctx, fleet.Options{Progress: GinkgoWriter})).To(Succeed())
		restartControllers(ctx, fleet.HubName, hub)
		restartControllers(ctx, spokeName, spoke)

		By("waiting until both new managers answer an edit")
		editRollout(ctx, endless, func(rollout *v1alpha1.PackageRollout) { rollout.Spec.Drain.WaitTimeout = "48h" })
		Eventually(ctx, condition(endless, v1alpha1.ConditionReady)).Should(HaveField("Reason", v1alpha1.ReasonRunning))
		keepsItsJobAndSlot(Default, ctx)
		Expect(sleepsFor(ctx, 1).UID).To(Equal(pod.UID))
	})

	It("turns a stored default of barePods: Evict into Wait, on hub and spoke, with no new revision", func(ctx context.Context) {
		Expect(barePods).NotTo(BeEmpty())
		if barePods != v1alpha1.PodsEvict {
			Skip("the release to upgrade from had the present default")
		}
		for _, name := range []string{finished, endless} {
			Eventually(ctx, func(g Gomega) {
				var rollout v1alpha1.PackageRollout
				var sent v1alpha1.SpokeRolloutList
				g.Expect(hub.Get(ctx, client.ObjectKey{Name: name}, &rollout)).To(Succeed())
				g.Expect(rollout).To(And(HaveField("Spec.Drain.BarePods", v1alpha1.PodsWait), HaveField("Status.Revision", BeEquivalentTo(1))))
				g.Expect(spoke.List(ctx, &sent, client.MatchingFields{"metadata.name": name})).To(Succeed())
				g.Expect(sent.Items).To(ConsistOf(HaveField("Spec.Drain.BarePods", v1alpha1.PodsWait)))
			}).WithTimeout(2*time.Minute).Should(Succeed(), name)
		}
	})

	// This comes before the reboot, which gives a kind node a new machine ID. Its host is not asked about that while it is held.
	It("reruns nothing of a finished rollout", func(ctx context.Context) {
		Eventually(ctx, condition(finished, v1alpha1.ConditionReady)).Should(beTrueCondition())
		Expect(jobsOf(ctx, finished)).To(HaveLen(1))
		Expect(runs(ctx, "0")).To(Equal(1))
	})

	It("leaves that stage able to outlast an eviction and a reboot", func(ctx context.Context) {
		Expect(spoke.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})).To(Succeed())
		sleepsFor(ctx, 2)
		Expect(runOn(ctx, node)).To(HaveField("Stage.FailedAttempts", BeZero()))

		onHost(ctx, node, "systemd-run", "--no-block", "systemctl", "reboot")
		sleepsFor(ctx, 3)
		Eventually(ctx, keepsItsJobAndSlot).WithTimeout(promises.Patience).Should(Succeed())
		Expect(jobsOf(ctx, finished)).To(HaveLen(1))
		Expect(runs(ctx, "0")).To(Equal(1))
	})
})
