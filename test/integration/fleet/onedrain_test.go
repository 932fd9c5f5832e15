package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

// tally counts something for each node.
type tally struct {
	mu     sync.Mutex
	byNode map[string]int
}

func (t *tally) add(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byNode[node]++
}

func (t *tally) counts() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byNode)
}

// countCordons returns a poll for how often each node has been cordoned from now on.
func (s *spoke) countCordons(ctx context.Context) func() map[string]int {
	cordons := &tally{byNode: map[string]int{}}
	s.follow(ctx, &corev1.Node{}, toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if node := after.(*corev1.Node); node.Spec.Unschedulable && !before.(*corev1.Node).Spec.Unschedulable {
			cordons.add(node.Name)
		}
	}})
	return cordons.counts
}

// serve keeps a replica on each of some workers until the spec ends, and returns a poll for how many each has lost.
// A successor lands as soon as its node is uncordoned, so a second drain would show.
func (s *spoke) serve(ctx context.Context, workers ...int) (evictions func() map[string]int) {
	GinkgoHelper()
	const label = "replica-on"
	replicas := func(ctx context.Context) ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := s.List(ctx, &pods, client.HasLabels{label})
		return pods.Items, err
	}
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, replicas).Should(BeEmpty()) })
	for _, worker := range workers {
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label: s.worker(worker)}}, Spec: corev1.PodSpec{
			NodeSelector: map[string]string{corev1.LabelHostname: s.worker(worker)}, Containers: []corev1.Container{{Name: "app", Image: "app"}},
		}}
		create(ctx, s, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "service-"}, Spec: appsv1.ReplicaSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
		}})
	}
	Eventually(ctx, replicas).Should(And(HaveLen(len(workers)), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))

	lost := &tally{byNode: map[string]int{}}
	s.follow(ctx, &corev1.Pod{}, toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if pod := after.(*corev1.Pod); pod.Labels[label] != "" && pod.DeletionTimestamp != nil && before.(*corev1.Pod).DeletionTimestamp == nil {
			lost.add(pod.Spec.NodeName)
		}
	}})
	return lost.counts
}

// turnsOn names the rollout of each unbroken run of stages on a worker.
func (s *spoke) turnsOn(worker int, among []*rollout) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range s.stageJobs {
		name := job.Labels[v1alpha1.LabelRollout]
		if job.Labels[v1alpha1.LabelNode] == s.worker(worker) && slices.ContainsFunc(among, func(r *rollout) bool { return r.Name == name }) {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// rolloutOf is newRollout with another package, for some workers.
func rolloutOf(ctx context.Context, name v1alpha1.PackageName, s *spoke, workers ...int) *rollout {
	r := newRollout(s).only(ctx, s, workers...)
	r.Spec.Packages = []v1alpha1.Package{newPackage(name)}
	return r
}

// rebooted is the variable of that name, for the rollout's own package.
func (r *rollout) rebooted() []string {
	name := string(r.Spec.Packages[0].Name)
	return []string{name + "/apply", name + "/config", name + "/interrupt", name + "/post-interrupt"}
}

func (r *rollout) waitsBehind(ctx context.Context, holder *rollout) *rollout {
	GinkgoHelper()
	Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonWaiting, "held by rollout "+holder.Name))
	return r
}

func ignoringWindows(spec *v1alpha1.PackageRolloutSpec) {
	spec.MaintenanceOverride = &v1alpha1.MaintenanceOverride{Ignore: v1alpha1.OverrideWindows, Reason: "a CVE"}
}

var _ = Describe("One drain", func() {
	DescribeTable("serves three rollouts, which take turns on each node", func(ctx context.Context, on **spoke, workers []int, quota, maxNodes int) {
		s := *on
		s.setQuota(ctx, int64(quota))
		cordons, evictions := s.countCordons(ctx), s.serve(ctx, workers...)
		jobs, once := map[int]*corev1.Pod{}, map[string]int{}
		for _, worker := range workers {
			jobs[worker], once[s.worker(worker)] = s.runPod(ctx, worker, training), 1
		}
		var rollouts []*rollout
		for _, name := range []v1alpha1.PackageName{"kernel", "driver", "firmware"} {
			rollouts = append(rollouts, rolloutOf(ctx, name, s, workers...).rebooting().batchesOf(int32(maxNodes)).apply(ctx))
		}
		for _, r := range rollouts {
			Eventually(ctx, s.statusOf(r)).Should(HaveField("Reason", BeElementOf(v1alpha1.ReasonPending, v1alpha1.ReasonRunning)))
		}

		// Only jobs under a cordon end: a node that fell idle elsewhere would be swapped in, and the other cordoned again.
		awaited := func(ctx context.Context) []int {
			return slices.DeleteFunc(s.cordoned(ctx), func(worker int) bool { return jobs[worker] == nil })
		}
		for len(jobs) > 0 {
			Eventually(ctx, awaited).Should(HaveLen(quota))
			for _, worker := range awaited(ctx) {
				s.endPod(ctx, jobs[worker])
				delete(jobs, worker)
			}
		}
		for _, r := range rollouts {
			r.finishes(ctx)
		}

		Eventually(ctx, s.slotsInUse).Should(BeZero())
		Expect(s.cordoned(ctx)).To(BeEmpty())
		Expect(cordons()).To(Equal(once))
		Expect(evictions()).To(Equal(once))
		for _, worker := range workers {
			for _, r := range rollouts {
				Expect(s.stages(r, worker)()).To(Equal(r.rebooted()))
			}
			Expect(s.turnsOn(worker, rollouts)).To(HaveLen(len(rollouts)), "the watcher sees to it that no two stages overlap")
		}
	},
		Entry("on one slot, through MultiKueue", &one, []int{1, 2}, 1, workersPerSpoke),
		Entry("though each has a slot, and takes one node at a time", Label("local"), &local, []int{1, 2, 3}, 3, 1),
	)

	It("spares a pod that another rollout waits for, until that one is paused, and then gives it notice", Label("local"), func(ctx context.Context) {
		job := local.runPod(ctx, 1, training)
		// It is told to evict only once it has the node, so that the other cannot get there first.
		hasty := rolloutOf(ctx, "kernel", local, 1).drainingOnly().apply(ctx)
		Eventually(ctx, local.cordoned).Should(Equal([]int{1}))
		patient := rolloutOf(ctx, "driver", local, 1).drainingOnly().apply(ctx).waitsBehind(ctx, hasty)

		hasty.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Drain.BatchPods, spec.Drain.BarePods = v1alpha1.PodsEvict, v1alpha1.PodsEvict
		})
		Eventually(ctx, hasty.ready).Should(says(v1alpha1.ReasonRunning, job.Name+" (for rollout "+patient.Name+")"))
		Expect(local.runs(ctx, job)).To(BeTrue())

		patient.edit(ctx, switching(true, false))
		Eventually(ctx, local.evictAt).WithArguments(job).ShouldNot(BeEmpty())
		Eventually(ctx, hasty.ready).Should(says(v1alpha1.ReasonRunning, "after notice (another rollout has stopped waiting for it)"))
		Expect(local.runs(ctx, job)).To(BeTrue())
		local.endPod(ctx, job)
		hasty.finishes(ctx)
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.state(1)(ctx)).To(HaveField("Status.Run", And(HaveField("Job", hasty.jobs(ctx)[0].Name), HaveField("OfferTime", BeNil()))))
		Expect(local.stages(patient, 1)()).To(BeEmpty())
	})

	DescribeTable("neither waits for nor lends to a rollout that is not open", Label("local"), func(ctx context.Context, shut func(context.Context, *rollout) (open func())) {
		precious := map[string]string{"kind": "precious"}
		cordons, service := local.countCordons(ctx), local.runPod(ctx, 1, labelled(precious))
		later := rolloutOf(ctx, "driver", local, 1).rebooting().with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Drain.WaitFor = []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: precious}}}
		})
		open := shut(ctx, later)

		rolloutOf(ctx, "kernel", local, 1).rebooting().with(ignoringWindows).apply(ctx).finishes(ctx)
		Expect(local.runs(ctx, service)).To(BeFalse())
		Expect(local.state(1)(ctx)).To(HaveField("Status.Run.OfferTime", BeNil()))
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.stages(later, 1)()).To(BeEmpty())

		open()
		later.finishes(ctx)
		Expect(later.admitted(ctx)).To(Equal([]int32{1}))
		Eventually(cordons).Should(Equal(map[string]int{local.worker(1): 2}))
	},
		Entry("for its wave", func(ctx context.Context, r *rollout) func() {
			r.Spec.Waves = []v1alpha1.Wave{{Name: "prod", SpokeSelector: selecting(local), Approval: v1alpha1.ApprovalManual}}
			Eventually(ctx, r.apply(ctx).progressOn(local)).Should(says(v1alpha1.ReasonWaiting, "approves wave prod"))
			return func() { r.command(ctx, "approve") }
		}),
		Entry("for its window", func(ctx context.Context, r *rollout) func() {
			day := v1alpha1.Days(time.Now().UTC().AddDate(0, 0, 4).Format("Monday"))
			local.maintain(ctx, v1alpha1.Maintenance{TimeZone: "UTC", Windows: []v1alpha1.Window{{Days: []v1alpha1.Days{day}, Start: "10:00", End: "12:00"}}})
			Eventually(ctx, r.apply(ctx).ready).Should(says(v1alpha1.ReasonOutsideWindow))
			return func() { r.edit(ctx, ignoringWindows) }
		}),
	)

	It("hands a rack on only when all its nodes are drained", Label("local"), func(ctx context.Context) {
		local.rack(ctx, "a", 1, 2)
		local.setQuota(ctx, 2)
		cordons := local.countCordons(ctx)
		rebootFirst, rebootSecond := local.label(ctx, 1, kubelet.LabelStuckReboot), local.label(ctx, 2, kubelet.LabelStuckReboot)
		lender := rolloutOf(ctx, "kernel", local, 1, 2).rebooting().apply(ctx)
		for worker := 1; worker <= 2; worker++ {
			Eventually(local.stages(lender, worker)).Should(ContainElement("kernel/interrupt"))
		}
		rider := rolloutOf(ctx, "driver", local, 1, 2).drainingOnly().with(byRack).apply(ctx).waitsBehind(ctx, lender)

		rebootFirst(ctx)
		Eventually(ctx, local.statusOf(rider)).Should(HaveField("InLine", ConsistOf(local.worker(1))))
		Consistently(ctx, local.state(1), "2s").Should(HaveField("Status.Run.Phase", v1alpha1.NodeOffered))
		Expect(local.stages(rider, 0)()).To(BeEmpty())

		rebootSecond(ctx)
		rider.finishes(ctx)
		lender.finishes(ctx)
		Expect(rider.admitted(ctx)).To(BeEmpty())
		Expect(cordons()).To(Equal(map[string]int{local.worker(1): 1, local.worker(2): 1}))
	})

	It("goes no further than a rider that fails, whose node keeps the lender's slot until it is mended", Label("local"), func(ctx context.Context) {
		local.setQuota(ctx, 1)
		job, reboot := local.runPod(ctx, 1, training), local.label(ctx, 1, kubelet.LabelStuckReboot)
		lender := rolloutOf(ctx, "firmware", local, 1).drainingOnly().apply(ctx)
		Eventually(ctx, local.cordoned).Should(Equal([]int{1}))
		rider := rolloutOf(ctx, "kernel", local, 1).rebooting().setting(kubelet.EnvFailStage, "post-interrupt").apply(ctx).waitsBehind(ctx, lender)
		local.endPod(ctx, job)
		Eventually(local.stages(rider, 1)).Should(ContainElement("kernel/interrupt"))
		third := rolloutOf(ctx, "driver", local, 1).drainingOnly().apply(ctx).waitsBehind(ctx, rider)
		reboot(ctx)

		holdsOnTheLendersSlot := And(HaveField("Status.Run.Phase", v1alpha1.NodeHolding),
			HaveField("Spec.Claim", And(HaveField("Rollout", rider.Name), HaveField("Slot", lender.jobs(ctx)[0].Name))))
		Eventually(ctx, rider.ready).Should(says(v1alpha1.ReasonFailed, local.worker(1), "package kernel, stage post-interrupt"))
		Eventually(ctx, local.state(1)).Should(holdsOnTheLendersSlot)
		lender.finishes(ctx)
		Eventually(ctx, lender.job(0)).Should(says(v1alpha1.ReasonHolding, "rollout "+rider.Name+" has failed on node "+local.worker(1)))

		By("a Retry, which fails again")
		rider.act(ctx, v1alpha1.RolloutActionSpec{Type: v1alpha1.ActionRetry, Spoke: local.name, Nodes: []string{local.worker(1)}})
		retried := append(rider.rebooted(), "kernel/post-interrupt")
		Eventually(local.stages(rider, 1)).Should(Equal(retried))
		Eventually(ctx, local.state(1)).Should(holdsOnTheLendersSlot)
		Consistently(ctx, local.slotsInUse, "2s").Should(BeEquivalentTo(1))
		Expect(local.cordoned(ctx)).To(Equal([]int{1}))
		Expect(local.stages(third, 1)()).To(BeEmpty())

		By("a fix")
		rider.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.Packages[0].Env = nil })
		for _, r := range []*rollout{rider, third, lender} {
			r.finishes(ctx)
		}
		Eventually(ctx, local.slotsInUse).Should(BeZero())
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.turnsOn(1, []*rollout{lender, rider, third})).To(Equal([]string{lender.Name, rider.Name, third.Name}))
		Expect(rider.admitted(ctx)).To(BeEmpty())
	})
})
