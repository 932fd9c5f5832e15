package fleet

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

func switching(paused, disabled bool) func(*v1alpha1.PackageRolloutSpec) {
	return func(spec *v1alpha1.PackageRolloutSpec) { spec.Paused, spec.Disabled = paused, disabled }
}

// pauseLocally annotates an object on the spoke until the returned function is called.
func pauseLocally[T client.Object](ctx context.Context, s *spoke, object T, name string) (resume func(context.Context)) {
	annotate := func(ctx context.Context, value string) {
		edit(ctx, s, object, name, func(object T) { object.SetAnnotations(map[string]string{v1alpha1.AnnotationPaused: value}) })
	}
	annotate(ctx, "true")
	return func(ctx context.Context) { annotate(ctx, "false") }
}

var beSuspended = HaveField("Spec.Suspend", HaveValue(BeTrue()))

var _ = Describe("Suspending a rollout", func() {
	It("by disabled lets the running stage finish and follows it; by paused it costs no attempt and keeps only started slots", Label("local"), func(ctx context.Context) {
		local.runPod(ctx, 2, training)
		release := local.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(local).only(ctx, local, 1, 2).rebooting().apply(ctx)
		local.runningStagePod(ctx, r, 1)
		r.edit(ctx, switching(false, true))
		Eventually(ctx, r.sentTo(local)).Should(HaveField("Disabled", true))
		release(ctx)
		Eventually(ctx, local.latest(local.jobsOf(r, 1)[0])).Should(HaveField("Status.Succeeded", BeEquivalentTo(1)))
		Eventually(ctx, local.state(1)).Should(HaveField("Status.Run", And(HaveField("Stage", BeNil()), HaveField("Message", "the rollout is disabled"))))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonDisabled, "holding "+local.worker(1)+" "))
		Eventually(ctx, local.slotsInUse).Should(BeEquivalentTo(1))
		Expect(local.cordoned(ctx)).To(Equal([]int{1}))
		Expect(local.stages(r, 1)()).To(Equal(installed[:1]))

		release = local.label(ctx, 1, kubelet.LabelStuckStage)
		r.edit(ctx, switching(false, false))
		stopped := local.runningStagePod(ctx, r, 1)
		config := local.latest(local.jobsOf(r, 1)[1])
		r.edit(ctx, switching(true, true))
		Eventually(func() (bool, error) { return local.runs(ctx, stopped) }).Should(BeFalse())
		r.edit(ctx, switching(true, false))
		Consistently(ctx, config, "1s").Should(beSuspended)
		Expect(r.jobs(ctx)).To(HaveLen(1))

		r.edit(ctx, switching(false, false))
		Expect(local.runningStagePod(ctx, r, 1).UID).NotTo(Equal(stopped.UID))
		Expect(local.failedAttempts(ctx)).To(BeZero())
		release(ctx)
		Eventually(local.stages(r, 1)).Should(Equal(rebooted))
	})

	It("on the spoke works while the hub is away, and the hub never undoes it", func(ctx context.Context) {
		release := one.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(one).only(ctx, one, 1).apply(ctx)
		one.runningStagePod(ctx, r, 1)
		resume := pauseLocally(ctx, one, &v1alpha1.SpokeRollout{}, r.Name)
		apply := one.latest(one.jobsOf(r, 1)[0])
		Eventually(ctx, apply).Should(beSuspended)
		r.edit(ctx, switching(true, false))
		r.edit(ctx, switching(false, false))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPaused, "on the spoke", "SpokeRollout "+r.Name))
		Expect(apply(ctx)).To(beSuspended)

		restore := one.cut(ctx)
		resume(ctx)
		Eventually(ctx, apply).ShouldNot(beSuspended)
		resumeAll := pauseLocally(ctx, one, &corev1.Namespace{}, v1alpha1.Namespace)
		DeferCleanup(resumeAll)
		Eventually(ctx, apply).Should(beSuspended)
		restore(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPaused, "Namespace "+v1alpha1.Namespace))
		release(ctx)
		Expect(apply(ctx)).To(beSuspended)

		resumeAll(ctx)
		r.finishes(ctx)
		Expect(one.stages(r, 1)()).To(Equal(installed))
	})
})
