package fleet

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

// runningStagePod waits for a rollout's stage pod to run on a worker.
func (s *spoke) runningStagePod(ctx context.Context, r *rollout, worker int) *corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(ctx, func(g Gomega) {
		g.Expect(s.List(ctx, &pods, client.MatchingLabels{v1alpha1.LabelRollout: r.Name}, client.HasLabels{v1alpha1.LabelStage},
			client.MatchingFields{"spec.nodeName": s.worker(worker), "status.phase": string(corev1.PodRunning)})).To(Succeed())
		g.Expect(pods.Items).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
	}).Should(Succeed())
	return &pods.Items[0]
}

// failedAttempts is the count of the stage under way on the first worker, or -1 if there is none.
func (s *spoke) failedAttempts(ctx context.Context) (int32, error) {
	state, err := s.state(1)(ctx)
	if run := state.ClaimedRun(); run != nil && run.Stage != nil {
		return run.Stage.FailedAttempts, err
	}
	return -1, err
}

// latest returns a poll for a Job as it is now.
func (s *spoke) latest(job *batchv1.Job) func(context.Context) (*batchv1.Job, error) {
	return func(ctx context.Context) (*batchv1.Job, error) {
		current := &batchv1.Job{}
		return current, s.Get(ctx, client.ObjectKeyFromObject(job), current)
	}
}

func (s *spoke) setLabel(ctx context.Context, worker int, key, value string) {
	s.label(ctx, worker, key)
	edit(ctx, s, &corev1.Node{}, s.worker(worker), func(node *corev1.Node) { node.Labels[key] = value })
}

var _ = Describe("An attempt", Label("local"), func() {
	It("is counted before its Job has counted it, and never twice; a failed Job is kept longer", func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1, 2).with(func(spec *v1alpha1.PackageRolloutSpec) { spec.Packages[0].Retries = new(int32(1)) })
		local.label(ctx, 1, kubelet.LabelFail)
		release := local.label(ctx, 1, kubelet.LabelStuckStage)
		r.apply(ctx)
		local.runningStagePod(ctx, r, 1)
		startJobController := stop(ctx, local.name, sim.Controllers)
		release(ctx)
		job := local.latest(local.jobsOf(r, 1)[0])
		Eventually(ctx, local.failedAttempts).Should(BeEquivalentTo(1))
		Expect(job(ctx)).To(HaveField("Status.Failed", BeZero()))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, local.worker(1), "package tune, stage apply: trying again", "step simulated exited 1: simulated failure"))

		startJobController(ctx)
		Eventually(ctx, job).Should(HaveField("Status.Failed", BeEquivalentTo(1)))
		Consistently(ctx, local.failedAttempts, "1s").Should(BeEquivalentTo(1))

		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonFailed, local.worker(1), "package tune, stage apply", "step simulated exited 1: simulated failure"))
		Expect(job(ctx)).To(And(HaveField("Status.Failed", BeEquivalentTo(2)), HaveField("Spec.TTLSecondsAfterFinished", HaveValue(BeEquivalentTo(24*3600)))))
		Expect(local.latest(local.jobsOf(r, 2)[0])(ctx)).To(HaveField("Spec.TTLSecondsAfterFinished", HaveValue(BeEquivalentTo(3600))))
	})

	It("is not spent by an eviction", func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1).taking("600").apply(ctx)
		evicted := local.runningStagePod(ctx, r, 1)
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Packages[0].Config = map[string]string{"edited": "meanwhile"}
		})
		Expect(local.SubResource("eviction").Create(ctx, evicted, &policyv1.Eviction{})).To(Succeed())
		Expect(local.runningStagePod(ctx, r, 1).UID).NotTo(Equal(evicted.UID))
		Expect(local.failedAttempts(ctx)).To(BeZero())
		Expect(local.stages(r, 1)()).To(HaveLen(1))

		By("ending the stage as only a real failure can")
		Expect(hub.Delete(ctx, &r.PackageRollout)).To(Succeed())
		Expect(local.Delete(ctx, local.runningStagePod(ctx, r, 1))).To(Succeed())
	})

	It("of an interrupt is a restart of its container; those of a reboot that works are none", func(ctx context.Context) {
		local.setLabel(ctx, 1, kubelet.LabelFailStage, "interrupt")
		local.setLabel(ctx, 2, kubelet.LabelRebootExit, "143")
		reboot := newRollout(local).only(ctx, local, 2).rebooting().apply(ctx)
		r := newRollout(local).only(ctx, local, 1).with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Packages[0].Interrupt, spec.Packages[0].Retries = new(restarting("x")), new(int32(2))
		}).apply(ctx)
		Eventually(ctx, local.failedAttempts).Should(BeNumerically(">", 0))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonFailed, "package tune, stage interrupt", "step simulated exited 1"))
		Expect(local.stages(r, 1)()).To(Equal(rebooted[:3]))

		reboot.finishes(ctx)
		Expect(local.stages(reboot, 2)()).To(Equal(rebooted))
		Expect(local.cordoned(ctx)).To(Equal([]int{1}))
	})

	It("whose Job is refused on a started node says so, and goes on once it is allowed", func(ctx context.Context) {
		release := local.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(local).only(ctx, local, 1).apply(ctx)
		Eventually(local.stages(r, 1)).ShouldNot(BeEmpty())
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: "no-jobs"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"count/jobs.batch": resource.MustParse("0")}},
		}
		create(ctx, local, quota)
		quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
		Expect(local.Status().Patch(ctx, quota, client.Merge)).To(Succeed())
		release(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, "stage config: its Job is refused", "exceeded quota"))
		Expect(local.Delete(ctx, quota)).To(Succeed())
		r.finishes(ctx)
	})

	It("whose resources are refused is made again with corrected ones", func(ctx context.Context) {
		memory := func(amount string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
		}
		limiting := func(amount string) func(*v1alpha1.PackageRolloutSpec) {
			return func(spec *v1alpha1.PackageRolloutSpec) {
				spec.Packages[0].Resources.Limits.Memory = new(resource.MustParse(amount))
			}
		}
		endStage := local.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(local).only(ctx, local, 1).with(limiting("2Gi")).apply(ctx)
		local.runningStagePod(ctx, r, 1)
		create(ctx, local, &corev1.LimitRange{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: "small"},
			Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Max: memory("1Gi")}}},
		})
		// The API server admits by its cache of LimitRanges.
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: "probe"}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Limits: memory("2Gi")}}},
		}}
		Eventually(func() error { return local.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("maximum memory usage")))
		endStage(ctx)
		Eventually(local.stages(r, 1)).Should(Equal(installed))
		late := newRollout(local).only(ctx, local, 2).with(limiting("2Gi")).apply(ctx)
		Eventually(ctx, late.ready).Should(says(v1alpha1.ReasonRunning, "the pod for package tune is refused", "maximum memory usage"))
		Expect(local.stages(late, 2)()).To(BeEmpty())
		Expect(local.stages(r, 1)()).To(Equal(installed))

		r.edit(ctx, limiting("512Mi"))
		r.finishes(ctx)
		Expect(local.stages(r, 1)()).To(Equal([]string{"tune/apply", "tune/config", "tune/config"}))
		Expect(r.status(ctx).Revision).To(BeEquivalentTo(1))
	})
})
