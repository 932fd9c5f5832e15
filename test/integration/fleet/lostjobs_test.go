package fleet

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	testfleet "fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/promises"
)

// lose takes an object from the hub, whatever its finalizers, and leaves of it what a backup would have.
func lose(ctx context.Context, object client.Object) {
	GinkgoHelper()
	gone := object.DeepCopyObject().(client.Object)
	Expect(client.IgnoreNotFound(hub.Delete(ctx, gone))).To(Succeed())
	Expect(client.IgnoreNotFound(hub.Patch(ctx, gone, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))).To(Succeed())
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetOwnerReferences(nil)
	object.SetManagedFields(nil)
}

var _ = Describe("A hub that has lost", func() {
	DescribeTable("a job adopts its batch, ahead of a job that has taken the slot", func(ctx context.Context, on **spoke, restored bool) {
		s := *on
		setFleetQuota(ctx, 1)
		first, release := startAndStickOn(ctx, s)
		second := newRollout(two).only(ctx, two, 1).apply(ctx)
		second.isPending(ctx, "not enough quota")

		DeferCleanup(watcher.Excuse(promises.Budget)) // The node has no slot until it is adopted.
		start := stop(ctx, testfleet.HubName, sim.Manager)
		job, workload := &first.jobs(ctx)[0], first.workload(ctx)
		lose(ctx, workload)
		lose(ctx, job)
		Eventually(ctx, two.slotsInUse).Should(BeEquivalentTo(1))
		if restored {
			workload.Status = kueueapi.WorkloadStatus{}
			Expect(hub.Create(ctx, job)).To(Succeed())
			Expect(hub.Create(ctx, workload)).To(Succeed())
		}
		start(ctx)

		Eventually(ctx, first.jobs).Should(ContainElement(HaveField("Spec", And(HaveField("Adopts", job.Name), HaveField("AdmittedNodes", HaveValue(BeEquivalentTo(1)))))))
		second.isPending(ctx, "not enough quota: other batches use it")
		Eventually(ctx, s.slotsInUse).Should(BeEquivalentTo(1)) // A queue's status comes a second late.
		Expect(s.cordoned(ctx)).To(Equal([]int{1}))
		Expect(two.stages(second, 1)()).To(BeEmpty())

		release(ctx)
		first.finishes(ctx)
		second.finishes(ctx)
		Expect(s.stages(first, 1)()).To(Equal(rebooted))
	}, Entry("that is gone", &one, false), Entry("that a backup brings back, on a Local Spoke", &local, true))

	It("touch with a spoke counts it at its full limit, and goes on within what is left", func(ctx context.Context) {
		setFleetQuota(ctx, 2)
		unheard := &v1alpha1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "unheard"}, Spec: v1alpha1.SpokeSpec{
			Connection: v1alpha1.Connection{Type: v1alpha1.ConnectionSecret, SecretRef: &v1alpha1.NameReference{Name: "not-restored"}},
			Queue:      v1alpha1.SpokeQueue{MaxNodes: new(int32(2))},
		}}
		create(ctx, hub, unheard)
		Eventually(ctx, readinessOf).WithArguments(unheard.Name).Should(says(v1alpha1.ReasonBadCredentials, "at its full limit"))
		r := newRollout(one).only(ctx, one, 1, 2).apply(ctx)
		r.isPending(ctx, "has not answered counts at its full limit (unheard)")

		setFleetQuota(ctx, 3)
		r.finishes(ctx)
		Expect(r.admitted(ctx)).To(Equal([]int32{2, 1}), "the first job is admitted two nodes, and granted one")
	})

	It("a Spoke that another remembers is not Ready until it is given up", func(ctx context.Context) {
		r := newRollout(one, two).only(ctx, one, 1).apply(ctx)
		r.finishes(ctx)
		edit(ctx, one, &v1alpha1.SpokeRollout{}, r.Name, func(remote *v1alpha1.SpokeRollout) {
			Expect(remote.Spec.Peers).To(ConsistOf(HaveField("Names", Equal([]string{one.name, two.name}))))
			remote.Spec.Peers = append(remote.Spec.Peers, v1alpha1.PeerGroup{Names: []string{"unrestored"}, Cohort: "fleetwright", MaxNodes: new(int64(1))})
		})
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonUnreachable, "create configmap departed-spoke-unrestored"))

		create(ctx, hub, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: "departed-spoke-unrestored"}})
		r.finishes(ctx)
	})
})
