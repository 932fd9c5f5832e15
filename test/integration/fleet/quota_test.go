package fleet

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/cli"
	"fleetwright.dev/fleetwright/cli/revisions"
	testfleet "fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

// applySample applies a file of config/samples to the hub. What it creates goes when the spec ends.
func applySample(ctx context.Context, name string) {
	GinkgoHelper()
	data, err := os.ReadFile(filepath.Join("../../../config/samples", name))
	Expect(err).NotTo(HaveOccurred())
	objects, err := testfleet.Decode(data)
	Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		if hub.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy()) != nil {
			create(ctx, hub, object)
			continue
		}
		Expect(hub.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("administrator"), client.ForceOwnership)).To(Succeed())
	}
}

func (s *spoke) editSpec(ctx context.Context, change func(*v1alpha1.SpokeSpec)) {
	GinkgoHelper()
	edit(ctx, hub, &v1alpha1.Spoke{}, s.name, func(object *v1alpha1.Spoke) { change(&object.Spec) })
}

// joinCohort moves the spoke's queue in Kueue, until the spec ends.
func (s *spoke) joinCohort(ctx context.Context, cohort kueueapi.CohortReference) {
	s.editQueue(ctx, func(queue *kueueapi.ClusterQueue) { queue.Spec.CohortName = cohort })
	if cohort != "fleetwright" {
		DeferCleanup(s.joinCohort, kueueapi.CohortReference("fleetwright"))
	}
}

// editStatus changes an object's status, as its controller would.
func editStatus[T client.Object](ctx context.Context, object T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(hub.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		change(object)
		return hub.Status().Update(ctx, object)
	})).To(Succeed())
}

// trainingQueue gives a cluster's namespace default a queue for Jobs that want CPU, until the spec ends.
func (s *spoke) trainingQueue(ctx context.Context) {
	flavor := &kueueapi.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: "training"}}
	// Kueue lets the flavor go last, after the queue and its Workloads. Until then the next spec could not make its own.
	DeferCleanup(func(ctx context.Context) {
		Eventually(ctx, s.Get).WithArguments(client.ObjectKeyFromObject(flavor), flavor).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
	create(ctx, s, flavor)
	create(ctx, s, &kueueapi.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: "training"}, Spec: kueueapi.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		ResourceGroups: []kueueapi.ResourceGroup{{CoveredResources: []corev1.ResourceName{corev1.ResourceCPU}, Flavors: []kueueapi.FlavorQuotas{{
			Name: "training", Resources: []kueueapi.ResourceQuota{{Name: corev1.ResourceCPU, NominalQuota: resource.MustParse("2")}},
		}}}},
	}})
	create(ctx, s, &kueueapi.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "training"}, Spec: kueueapi.LocalQueueSpec{ClusterQueue: "training"}})
}

// train runs a Job on a worker through that queue, until the spec ends, and returns it once its pods are ready.
func (s *spoke) train(ctx context.Context, worker int, edits ...func(*batchv1.Job)) *batchv1.Job {
	GinkgoHelper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "training-", Labels: map[string]string{"kueue.x-k8s.io/queue-name": "training"}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: s.worker(worker), RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{Name: "train", Image: "train", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}},
		}}},
	}
	for _, edit := range edits {
		edit(job)
	}
	Expect(s.Create(ctx, job)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(s.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	})
	Eventually(ctx, s.latest(job)).Should(HaveField("Status.Ready", Equal(job.Spec.Parallelism)))
	running, err := s.latest(job)(ctx)
	Expect(err).NotTo(HaveOccurred())
	return running
}

var _ = Describe("Quota", func() {
	It("limits a spoke, its region and the fleet, over all rollouts", func(ctx context.Context) {
		applySample(ctx, "quota/regions.yaml")
		setFleetQuota(ctx, 5)
		for _, s := range []*spoke{one, two} {
			s.joinCohort(ctx, "eu")
			s.setQuota(ctx, 3)
			Eventually(ctx, s.status).Should(HaveField("Limits", HaveLen(3)))
		}
		for _, s := range spokes() {
			for worker := 1; worker <= workersPerSpoke; worker++ {
				s.runPod(ctx, worker, training)
			}
		}
		for _, limited := range []struct {
			spoke *spoke
			by    string
			nodes int
		}{{one, "its own limit", 3}, {two, "the region's", 1}, {local, "the fleet's", 1}} {
			r := newRollout(limited.spoke).with(draining(v1alpha1.Drain{})).apply(ctx)
			Eventually(ctx, limited.spoke.cordoned).Should(HaveLen(limited.nodes), limited.by)
			Expect(r.admitted(ctx)).To(ConsistOf(BeEquivalentTo(limited.nodes)))
		}
		last := newRollout(two).only(ctx, two, 4).apply(ctx)
		last.isPending(ctx, "other batches use it (ClusterQueue fleetwright-spoke-2 allows 3 nodes, Cohort eu allows 4 nodes, Cohort fleetwright allows 5 nodes)")
	})

	It("that is lowered or zeroed takes effect by the next batch", Label("local"), func(ctx context.Context) {
		local.setQuota(ctx, 2)
		blockers := []*corev1.Pod{local.runPod(ctx, 1, training), local.runPod(ctx, 3, training), local.runPod(ctx, 4, training)}
		r := newRollout(local).with(draining(v1alpha1.Drain{})).apply(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, blockers[0].Name))
		local.setQuota(ctx, 1)
		local.endPod(ctx, blockers[0])

		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, blockers[1].Name))
		local.setQuota(ctx, 0)
		local.endPod(ctx, blockers[1])
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPending, "allows 0 nodes"))
		Expect(r.status(ctx).Nodes.Updated).To(BeEquivalentTo(3))
		Expect(r.admitted(ctx)).To(Equal([]int32{2, 1}))
	})

	It("on Hold lets the admitted batch finish, and starts no other", Label("local"), func(ctx context.Context) {
		blocker := local.runPod(ctx, 1, training)
		local.runPod(ctx, 2, training)
		r := newRollout(local).only(ctx, local, 1, 2).batchesOf(1).with(draining(v1alpha1.Drain{})).apply(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, blocker.Name))
		local.stopQueue(ctx, kueueapi.Hold)
		local.endPod(ctx, blocker)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPending, "is held"))
		Expect(local.stages(r, 0)()).To(Equal(rebooted))
		Expect(r.command(ctx, "plan")).To(ContainSubstring("Quota:\n  local: on the hub, ClusterQueue fleetwright-local is held"))

		var report revisions.Report
		Expect(json.Unmarshal([]byte(r.command(ctx, "report -o json")), &report)).To(Succeed())
		Expect(report.Changes).To(HaveLen(1))
		Expect(report.Changes[0].CordonTime).To(HaveValue(Equal(report.Changes[0].StartTime)))
	})

	It("goes back when the spoke does not admit a batch in time, which says why and is tried again", func(ctx context.Context) {
		setTimeout := func(ctx context.Context, timeout v1alpha1.Duration) {
			one.editSpec(ctx, func(spec *v1alpha1.SpokeSpec) { spec.Queue.AdmissionTimeout = timeout })
		}
		setTimeout(ctx, "4s")
		DeferCleanup(setTimeout, v1alpha1.Duration(""))
		setFleetQuota(ctx, 1)
		one.setOwnQuota(ctx, 0)
		r := newRollout(one).only(ctx, one, 1).apply(ctx)
		r.isPending(ctx, "waiting for the spoke's own quota")
		behind := newRollout(local).only(ctx, local, 1).apply(ctx)

		Eventually(ctx, r.job(0)).Should(says(v1alpha1.ReasonWithdrawn, "spoke spoke-1 did not admit it within 4s", "insufficient quota for fleetwright.dev/nodes"))
		behind.finishes(ctx)
		const own = "on the spoke, ClusterQueue fleetwright allows 0 nodes"
		Expect(r.command(ctx, "plan")).To(ContainSubstring("Quota:\n  spoke-1: " + own))
		Expect(plugin("quota")(ctx)).To(And(exitsWith(cli.ExitOK, `spoke spoke-1 .* `+own+`\n`, `spoke spoke-2 .* -\n`), HaveField("Stderr", "")))
		setTimeout(ctx, "")
		one.setOwnQuota(ctx, 1)
		r.finishes(ctx)
	})

	It("in a queue of the administrator's own waits for its other checks, however long, and is not edited", func(ctx context.Context) {
		DeferCleanup(two.restore)
		two.recreate(ctx, func(spec *v1alpha1.SpokeSpec) {
			applySample(ctx, "quota/own-queue.yaml") // Before the Spoke is made.
			spec.Queue = v1alpha1.SpokeQueue{ClusterQueueName: "spoke-2-maintenance", AdmissionTimeout: "1s"}
		})
		editStatus(ctx, &kueueapi.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: "change-board"}}, func(check *kueueapi.AdmissionCheck) {
			meta.SetStatusCondition(&check.Status.Conditions, metav1.Condition{Type: kueueapi.AdmissionCheckActive, Status: metav1.ConditionTrue, Reason: "Active"})
		})
		r := newRollout(two).only(ctx, two, 1, 2).apply(ctx)
		r.isPending(ctx, "AdmissionCheck change-board has not passed")
		By("blocking no training job on the hub meanwhile")
		local.trainingQueue(ctx)
		local.train(ctx, 1)
		Consistently(ctx, r.jobs, "2s").Should(ConsistOf(HaveField("Spec.Ended", BeNil())))
		Expect(two.stages(r, 0)()).To(BeEmpty())

		two.editSpec(ctx, func(spec *v1alpha1.SpokeSpec) { spec.Queue.AdmissionTimeout = "" })
		var reconnect func(context.Context)
		for i, answer := range []kueueapi.CheckState{kueueapi.CheckStateRetry, kueueapi.CheckStateRejected, kueueapi.CheckStateReady} {
			By("answering " + string(answer))
			Eventually(ctx, r.job(i)).Should(says(v1alpha1.ReasonPending, "AdmissionCheck change-board has not passed"))
			Expect(two.stages(r, 0)()).To(BeEmpty())
			if answer == kueueapi.CheckStateReady {
				By("having MultiKueue's turn come while it is disconnected, after which it would not look again")
				reconnect = two.cut(ctx)
				Eventually(ctx, two.status).Should(HaveField("Conditions", ContainElement(says(v1alpha1.ReasonUnreachable, "unreachable for MultiKueue"))))
			}
			editStatus(ctx, workloadOf(ctx, &r.jobs(ctx)[i]), func(workload *kueueapi.Workload) {
				checks := workload.Status.AdmissionChecks
				checks[slices.IndexFunc(checks, func(check kueueapi.AdmissionCheckState) bool { return check.Name == "change-board" })].State = answer
			})
		}
		Consistently(two.stages(r, 0), "1s").Should(BeEmpty())
		reconnect(ctx)
		r.finishes(ctx)
		Expect(r.jobs(ctx)).To(HaveLen(3))
		Expect(r.jobs(ctx)[:2]).To(HaveEach(HaveField("Status.Conditions", ConsistOf(says(v1alpha1.ReasonWithdrawn, "Kueue stopped it")))))
		Expect(r.admitted(ctx)).To(Equal([]int32{2}))
		own := &kueueapi.ClusterQueue{}
		Expect(hub.Get(ctx, client.ObjectKey{Name: "spoke-2-maintenance"}, own)).To(Succeed())
		Expect(own.Generation).To(BeEquivalentTo(1))
		Expect(hub.Delete(ctx, &r.PackageRollout)).To(Succeed())
		Eventually(ctx, r.gone).Should(BeTrue())
	})

	It("that Kueue does not charge lets no batch start, until that is mended", Label("local", "long"), func(ctx context.Context) {
		mend, err := fleet.ReconfigureKueue(ctx, testfleet.HubName, "resources: {excludeResourcePrefixes: [fleetwright.dev]}")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(mend)
		local.setQuota(ctx, 1)
		r := newRollout(local).only(ctx, local, 1, 2).taking("2").apply(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPending, "Kueue charged this batch to no quota"))
		Expect(mend(ctx)).To(Succeed())
		Expect(local.stages(r, 0)()).To(BeEmpty())

		Eventually(ctx, r.job(0)).Should(says(v1alpha1.ReasonWithdrawn, "Kueue charged it to no quota"))
		r.finishes(ctx)
		Expect(r.admitted(ctx)).To(Equal([]int32{2, 1, 1}))
	})

	It("is shared with training jobs, which a long batch neither blocks nor disturbs, on hub and spoke", func(ctx context.Context) {
		both := []*spoke{one, local}
		var before []*batchv1.Job
		var releases []func(context.Context)
		for _, s := range both {
			s.trainingQueue(ctx)
			before, releases = append(before, s.train(ctx, 3)), append(releases, s.label(ctx, 1, kubelet.LabelStuckReboot))
		}
		r := newRollout(both...).only(ctx, one, 1).only(ctx, local, 1).rebooting().apply(ctx)
		for i, s := range both {
			Eventually(s.stages(r, 1)).Should(ContainElement("tune/interrupt"))
			s.train(ctx, 4)
			releases[i](ctx)
		}
		r.finishes(ctx)
		for i, s := range both {
			Expect(s.latest(before[i])(ctx)).To(HaveField("ResourceVersion", before[i].ResourceVersion))
		}
	})
})
