package fleet

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

func steeredFrom(node *corev1.Node) bool {
	return slices.Contains(node.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintDrainOwed, Effect: corev1.TaintEffectPreferNoSchedule})
}

// steered returns the numbers of the workers that new jobs are steered from.
func (s *spoke) steered(ctx context.Context) (workers []int) {
	for worker := 1; worker <= workersPerSpoke; worker++ {
		if steeredFrom(s.node(ctx, worker)) {
			workers = append(workers, worker)
		}
	}
	return workers
}

// taint adds a taint to a worker until the spec ends, or the returned function is called. It leaves the others as they are.
func (s *spoke) taint(ctx context.Context, worker int, taint corev1.Taint) (remove func(context.Context)) {
	set := func(ctx context.Context, taints ...corev1.Taint) {
		Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node := s.node(ctx, worker)
			node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(has corev1.Taint) bool { return has.Key == taint.Key }), taints...)
			return s.Update(ctx, node)
		})).To(Succeed())
	}
	set(ctx, taint)
	remove = func(ctx context.Context) { set(ctx) }
	DeferCleanup(remove)
	return remove
}

var _ = Describe("Steering", Label("local"), func() {
	It("taints the nodes that are owed a drain, until they have had it, or the rollout is paused or gone", func(ctx context.Context) {
		theirs := corev1.Taint{Key: "example.com/theirs", Effect: corev1.TaintEffectPreferNoSchedule}
		local.taint(ctx, 3, theirs)
		local.label(ctx, 4, "karpenter.sh/nodepool")
		first := local.runPod(ctx, 2, training)
		local.runPod(ctx, 3, training)
		local.runPod(ctx, 4, training)
		r := newRollout(local).drainingOnly().batchesOf(1).apply(ctx)
		Eventually(ctx, r.status).Should(HaveField("Nodes", HaveValue(HaveField("Updated", BeEquivalentTo(1)))))
		Eventually(ctx, local.steered).Should(Equal([]int{2, 3}))

		By("a node that has had its drain")
		local.endPod(ctx, first)
		Eventually(ctx, r.status).Should(HaveField("Nodes", HaveValue(HaveField("Updated", BeEquivalentTo(2)))))
		Eventually(ctx, local.steered).Should(Equal([]int{3}))

		By("a pause on the spoke")
		resume := pauseLocally(ctx, local, &corev1.Namespace{}, v1alpha1.Namespace)
		DeferCleanup(resume)
		Eventually(ctx, local.steered).Should(BeEmpty())
		resume(ctx)
		Eventually(ctx, local.steered).Should(Equal([]int{3}))

		By("a deletion, which ends only once the taints are off")
		r.delete(ctx, metav1.DeletePropagationBackground)
		Eventually(ctx, r.gone).Should(BeTrue())
		Expect(local.node(ctx, 3).Spec.Taints).To(Equal([]corev1.Taint{theirs}))
	})

	It("begins after the canary's soak, heeds the Spoke's switch, and ends with a failure", func(ctx context.Context) {
		steer := func(ctx context.Context, steering v1alpha1.Steering) {
			local.editSpec(ctx, func(spec *v1alpha1.SpokeSpec) { spec.Drain.Steering = steering })
		}
		local.label(ctx, 2, kubelet.LabelFail)
		job := local.runPod(ctx, 2, training)
		local.runPod(ctx, 3, training)
		start := time.Now().Truncate(time.Second)
		r := newRollout(local).only(ctx, local, 1, 2, 3).drainingOnly().batchesOf(1).with(withCanary(v1alpha1.Canary{Nodes: 1, Soak: "8s"})).apply(ctx)
		Eventually(ctx, local.steered).Should(Equal([]int{2, 3}))
		Expect(time.Since(start)).To(BeNumerically(">=", 8*time.Second))

		DeferCleanup(steer, v1alpha1.Steering(""))
		steer(ctx, v1alpha1.SteeringDisabled)
		Eventually(ctx, local.steered).Should(BeEmpty())
		steer(ctx, v1alpha1.SteeringEnabled)
		Eventually(ctx, local.steered).Should(Equal([]int{2, 3}))

		local.endPod(ctx, job)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonFailed, local.worker(2)))
		Eventually(ctx, local.steered).Should(BeEmpty())
	})
})
