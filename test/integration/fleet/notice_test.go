package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/test/fleet/sim"
)

// evictAt is empty while a pod has no warning.
func (s *spoke) evictAt(ctx context.Context, pod *corev1.Pod) (string, error) {
	current := &corev1.Pod{}
	err := s.Get(ctx, client.ObjectKeyFromObject(pod), current)
	return current.Annotations[v1alpha1.AnnotationEvictAt], err
}

func toCompletion(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }

func overdue(spec *v1alpha1.PackageRolloutSpec) { spec.FinishWithin = "1s" }

// trainGang runs a Job of Kueue, and returns it with its pods on workers 1 and 2, in that order.
func (s *spoke) trainGang(ctx context.Context, retries int32) (*batchv1.Job, []corev1.Pod) {
	GinkgoHelper()
	s.trainingQueue(ctx)
	job := s.train(ctx, 1, func(job *batchv1.Job) {
		job.Spec.Parallelism, job.Spec.BackoffLimit = new(int32(2)), &retries
		job.Spec.Template.Labels, job.Spec.Template.Spec.NodeName = map[string]string{"gang": "true"}, ""
		job.Spec.Template.Spec.Affinity = &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{s.worker(1), s.worker(2)}}},
			}}}},
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: job.Spec.Template.Labels},
			}}},
		}
	})
	var pods corev1.PodList
	Expect(s.List(ctx, &pods, client.MatchingLabels{batchv1.JobNameLabel: job.Name})).To(Succeed())
	Expect(pods.Items).To(HaveLen(2))
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	return job, pods.Items
}

func (s *spoke) workloadFor(ctx context.Context, pod *corev1.Pod) (*kueueapi.Workload, error) {
	wl := &kueueapi.Workload{}
	return wl, s.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Annotations[kueueapi.WorkloadAnnotation]}, wl)
}

var _ = Describe("A job's notice", Label("local"), func() {
	It("reaches all its pods at a deadline, ends if it exits, is called off with the deadline, and comes whole before its eviction", func(ctx context.Context) {
		worker, quitter := local.runPod(ctx, 1, toCompletion), local.runPod(ctx, 2, toCompletion)
		leader := local.runPod(ctx, 3, toCompletion, func(pod *corev1.Pod) { pod.OwnerReferences = worker.OwnerReferences })
		r := newRollout(local).only(ctx, local, 1, 2).drainingOnly().with(overdue).apply(ctx)
		for _, pod := range []*corev1.Pod{worker, leader, quitter} {
			Eventually(ctx, local.evictAt).WithArguments(pod).ShouldNot(BeEmpty())
		}
		told, err := local.evictAt(ctx, worker)
		Expect(err).NotTo(HaveOccurred())
		Expect(time.Parse(time.RFC3339, told)).To(BeTemporally("~", time.Now().Add(time.Hour), time.Minute))
		Expect(local.evictAt(ctx, leader)).To(Equal(told))
		Eventually(ctx, func() ([]eventsv1.Event, error) {
			var events eventsv1.EventList
			err := local.List(ctx, &events, client.InNamespace(worker.Namespace))
			return events.Items, err
		}).Should(ContainElement(And(HaveField("Reason", "EvictionDue"), HaveField("Regarding.UID", worker.OwnerReferences[0].UID), HaveField("Note", ContainSubstring(told)))))

		By("going on at once where a job exits")
		local.endPod(ctx, quitter)
		Eventually(ctx, r.status).Should(HaveField("Nodes", HaveValue(HaveField("Updated", BeEquivalentTo(1)))))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, "waiting until", "to evict", worker.OwnerReferences[0].Name))

		By("taking the deadline away")
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.FinishWithin, spec.Drain.Notice = "", "4s" })
		Eventually(ctx, local.evictAt).WithArguments(worker).Should(BeEmpty())
		Eventually(ctx, local.evictAt).WithArguments(leader).Should(BeEmpty())

		By("setting it again; the watcher of the promises times the eviction")
		r.edit(ctx, overdue)
		Eventually(ctx, local.evictAt).WithArguments(leader).ShouldNot(BeEmpty())
		Expect(local.runs(ctx, worker)).To(BeTrue())
		r.finishes(ctx)
		Expect(local.runs(ctx, worker)).To(BeFalse())
		Expect(local.runs(ctx, leader)).To(BeTrue())
		Eventually(ctx, local.evictAt).WithArguments(leader).Should(BeEmpty())
	})

	It("comes by itself, as late as its pods' grace period and another rollout's notice allow", func(ctx context.Context) {
		// A round is the notice, the grace period, five minutes, and 1.25 times the hour that a node is assumed to take.
		const round, slack = 3*time.Hour + 30*time.Minute + 80*time.Minute, 10 * time.Second
		job := local.runPod(ctx, 1, toCompletion, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(1800)) })
		r := rolloutOf(ctx, "kernel", local, 1).drainingOnly().apply(ctx)
		Eventually(ctx, local.cordoned).Should(Equal([]int{1}))
		rolloutOf(ctx, "driver", local, 1).with(draining(v1alpha1.Drain{Notice: "3h"})).apply(ctx).waitsBehind(ctx, r)

		start := time.Now().Truncate(time.Second)
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) {
			spec.FinishWithin = v1alpha1.Duration((round + slack).String())
		})
		Eventually(ctx, local.evictAt).WithArguments(job).ShouldNot(BeEmpty())
		told, err := local.evictAt(ctx, job)
		Expect(err).NotTo(HaveOccurred())
		Expect(time.Parse(time.RFC3339, told)).To(BeTemporally(">=", start.Add(slack+3*time.Hour)))
		Expect(local.runs(ctx, job)).To(BeTrue())
	})

	It("is not given where the window would close first, and then clears a whole rack", func(ctx context.Context) {
		local.rack(ctx, "a", 1, 2)
		local.maintain(ctx, v1alpha1.Maintenance{Freezes: []v1alpha1.Freeze{{Name: "launch", Start: momentIn(30 * time.Minute)}}})
		job := local.runPod(ctx, 2, toCompletion)
		r := newRollout(local).only(ctx, local, 1, 2).drainingOnly().with(byRack).with(overdue).apply(ctx)
		Eventually(ctx, r.ready).Should(HaveField("Message", ContainSubstring("late on "+local.name)))
		Eventually(ctx, local.cordoned).Should(Equal([]int{1, 2}))
		Consistently(ctx, local.evictAt).WithArguments(job).WithTimeout(2 * time.Second).Should(BeEmpty())
		Expect(local.stages(r, 0)()).To(BeEmpty())

		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.Drain.Notice = "2s" })
		r.finishes(ctx)
		Expect(local.runs(ctx, job)).To(BeFalse())
		Expect(r.admitted(ctx)).To(Equal([]int32{2}))
	})

	It("is not given beside a pod in waitFor, and the rollout says that it is late", func(ctx context.Context) {
		precious := map[string]string{"kind": "precious"}
		protected, beside := local.runPod(ctx, 1, labelled(precious)), local.runPod(ctx, 1, toCompletion)
		r := newRollout(local).only(ctx, local, 1).drainingOnly().with(overdue).with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Drain = v1alpha1.Drain{Notice: "1s", WaitFor: []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: precious}}}}
		}).apply(ctx)
		Eventually(ctx, r.ready).Should(HaveField("Message", And(ContainSubstring("late on "+local.name), ContainSubstring("waitFor"))))
		Consistently(ctx, local.evictAt).WithArguments(beside).WithTimeout(4 * time.Second).Should(BeEmpty())
		Expect(local.runs(ctx, protected)).To(BeTrue())
		local.endPod(ctx, protected)
		r.finishes(ctx)
	})

	It("ends with a Job of Kueue back in its queue, whole, and with all its retries", func(ctx context.Context) {
		job, first := local.trainGang(ctx, 0)
		r := newRollout(local).only(ctx, local, 1).drainingOnly().with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Drain = v1alpha1.Drain{WaitTimeout: "4s", OnWaitTimeout: v1alpha1.OnWaitTimeoutEvict, Notice: "2s"}
		}).apply(ctx)
		r.finishes(ctx)
		for i := range first {
			Expect(local.runs(ctx, &first[i])).To(BeFalse())
		}
		Eventually(ctx, local.latest(job)).Should(HaveField("Status.Ready", HaveValue(BeEquivalentTo(2))))
		Expect(local.latest(job)(ctx)).To(HaveField("Status.Failed", BeZero()))
		wl, err := local.workloadFor(ctx, &first[0])
		Expect(err).NotTo(HaveOccurred())
		Expect(wl.Spec.Active).To(HaveValue(BeTrue()))
		Expect(wl.Labels).NotTo(HaveKey(v1alpha1.LabelPutBack))
		Expect(wl.Status.SchedulingStats).To(HaveField("Evictions", ConsistOf(And(HaveField("Reason", kueueapi.WorkloadDeactivated), HaveField("Count", BeEquivalentTo(1))))))
	})

	DescribeTable("ends with only the drained node's pod evicted", func(ctx context.Context, bar func(context.Context, *corev1.Pod)) {
		_, pods := local.trainGang(ctx, 1)
		bar(ctx, &pods[0])
		newRollout(local).only(ctx, local, 1).drainingOnly().with(overdue).with(func(spec *v1alpha1.PackageRolloutSpec) { spec.Drain.Notice = "1s" }).apply(ctx).finishes(ctx)
		Expect(local.runs(ctx, &pods[0])).To(BeFalse())
		Expect(local.runs(ctx, &pods[1])).To(BeTrue())
		Expect(local.workloadFor(ctx, &pods[0])).To(HaveField("Status.SchedulingStats", BeNil()))
	},
		Entry("if a disruption budget cannot do without the whole Job", func(ctx context.Context, pod *corev1.Pod) { local.guard(ctx, pod, "gang", 1, 2) }),
		Entry("if the Job's Workload is marked as MultiKueue's", func(ctx context.Context, pod *corev1.Pod) {
			wl, err := local.workloadFor(ctx, pod)
			Expect(err).NotTo(HaveOccurred())
			mark := `{"metadata":{"labels":{"` + kueueapi.MultiKueueOriginLabel + `":"another-hub"}}}`
			Expect(local.Patch(ctx, wl, client.RawPatch(types.MergePatchType, []byte(mark)))).To(Succeed())
		}),
	)

	It("keeps a deleted rollout on the spoke until its Workload is active again, also after a crash", func(ctx context.Context) {
		local.trainingQueue(ctx)
		job := local.train(ctx, 1)
		var pods corev1.PodList
		Expect(local.List(ctx, &pods, client.MatchingLabels{batchv1.JobNameLabel: job.Name})).To(Succeed())
		Expect(pods.Items).To(HaveLen(1))
		pod := &pods.Items[0]
		setFinalizers := func(ctx context.Context, list string) error {
			return client.IgnoreNotFound(local.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`))))
		}
		Expect(setFinalizers(ctx, `["example.com/checkpoint"]`)).To(Succeed())
		DeferCleanup(setFinalizers, "null")
		active := func(ctx context.Context) (*bool, error) {
			wl, err := local.workloadFor(ctx, pod)
			return wl.Spec.Active, err
		}

		r := newRollout(local).only(ctx, local, 1).drainingOnly().with(overdue).with(func(spec *v1alpha1.PackageRolloutSpec) { spec.Drain.Notice = "1s" }).apply(ctx)
		Eventually(ctx, local.runs).WithArguments(pod).Should(BeFalse())
		Expect(hub.Delete(ctx, &r.PackageRollout)).To(Succeed())
		onSpoke := func(ctx context.Context) (*v1alpha1.SpokeRollout, error) {
			return kube.Find[v1alpha1.SpokeRollout](ctx, local, "", r.Name)
		}
		spent := And(HaveField("DeletionTimestamp", Not(BeNil())), HaveField("Status.Nodes.Held", BeZero()))
		Eventually(ctx, onSpoke).Should(spent)
		Consistently(ctx, onSpoke).WithTimeout(3 * time.Second).Should(spent)
		Expect(active(ctx)).To(HaveValue(BeFalse()))

		Expect(fleet.Restart(ctx, local.name, sim.Manager)).To(Succeed())
		Expect(setFinalizers(ctx, "null")).To(Succeed())
		Eventually(ctx, onSpoke).Should(BeNil())
		Expect(active(ctx)).To(HaveValue(BeTrue()))
	})
})
