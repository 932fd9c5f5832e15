package fleet

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// trainByTopology has Kueue place a Job's two pods on the workers 1 and 2, which they fill, and returns them in that order once they run.
func (s *spoke) trainByTopology(ctx context.Context) (pods [2]*corev1.Pod) {
	GinkgoHelper()
	name := "rack-" + rand.String(5) // Kueue's finalizers keep an earlier spec's objects for a while.
	s.label(ctx, 1, name)
	s.label(ctx, 2, name)
	create(ctx, s, &kueueapi.Topology{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueueapi.TopologySpec{Levels: []kueueapi.TopologyLevel{{NodeLabel: corev1.LabelHostname}}}})
	create(ctx, s, &kueueapi.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueueapi.ResourceFlavorSpec{
		NodeLabels: map[string]string{name: "true"}, TopologyName: new(kueueapi.TopologyReference(name)),
	}})
	create(ctx, s, &kueueapi.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueueapi.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		ResourceGroups: []kueueapi.ResourceGroup{{CoveredResources: []corev1.ResourceName{corev1.ResourceCPU}, Flavors: []kueueapi.FlavorQuotas{{
			Name: kueueapi.ResourceFlavorReference(name), Resources: []kueueapi.ResourceQuota{{Name: corev1.ResourceCPU, NominalQuota: resource.MustParse("1000")}},
		}}}},
	}})
	create(ctx, s, &kueueapi.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: kueueapi.LocalQueueSpec{ClusterQueue: kueueapi.ClusterQueueReference(name)}})
	mostOfANode := resource.NewQuantity(s.node(ctx, 1).Status.Allocatable.Cpu().Value()*2/3, resource.DecimalSI)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "placed-", Labels: map[string]string{"kueue.x-k8s.io/queue-name": name}},
		Spec: batchv1.JobSpec{Parallelism: new(int32(2)), Completions: new(int32(2)), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{Name: "train", Image: "train", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *mostOfANode}}}},
		}}},
	}
	Expect(s.Create(ctx, job)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(s.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	})
	Eventually(ctx, s.latest(job)).Should(HaveField("Status.Ready", HaveValue(BeEquivalentTo(2))))
	for i := range pods {
		var found corev1.PodList
		Expect(s.List(ctx, &found, client.MatchingLabels{batchv1.JobNameLabel: job.Name}, client.MatchingFields{"spec.nodeName": s.worker(i + 1)})).To(Succeed())
		Expect(found.Items).To(HaveLen(1))
		pods[i] = &found.Items[0]
	}
	return pods
}

// cordonWithTaint also adds the taint that Kueue goes by, as the node lifecycle controller would, which the simulated fleet lacks.
func (s *spoke) cordonWithTaint(ctx context.Context, worker int) (uncordon func(context.Context)) {
	s.setUnschedulable(ctx, worker, true)
	DeferCleanup(s.setUnschedulable, worker, false)
	untaint := s.taint(ctx, worker, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	return func(ctx context.Context) {
		untaint(ctx)
		s.setUnschedulable(ctx, worker, false)
	}
}

var _ = Describe("Kueue's topology-aware scheduling", Label("local"), func() {
	It("evicts a whole job for a cordon where one of its pods has ended, so a rollout cordons none of its nodes", func(ctx context.Context) {
		pods := local.trainByTopology(ctx)
		key := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: pods[0].Annotations[kueueapi.WorkloadAnnotation]}
		workload := func(ctx context.Context) (kueueapi.WorkloadStatus, error) {
			wl := &kueueapi.Workload{}
			err := local.Get(ctx, key, wl)
			return wl.Status, err
		}
		beUndisturbed := And(HaveField("UnhealthyNodes", BeEmpty()), HaveField("SchedulingStats", BeNil()))

		By("a cordon under a running pod, which Kueue lets be")
		uncordon := local.cordonWithTaint(ctx, 1)
		Consistently(ctx, workload).WithTimeout(2 * time.Second).Should(beUndisturbed)
		uncordon(ctx)

		By("a rollout, when one pod has succeeded and its node looks idle")
		Expect(local.Status().Patch(ctx, pods[0], client.RawPatch(client.Merge.Type(), []byte(`{"status": {"phase": "Succeeded"}}`)))).To(Succeed())
		r := newRollout(local).only(ctx, local, 1, 2).drainingOnly().apply(ctx)
		Eventually(ctx, r.ready).Should(HaveField("Message", ContainSubstring(key.Name)))
		Consistently(ctx, local.cordoned).Should(BeEmpty())
		Expect(local.stages(r, 1)()).To(BeEmpty())
		r.delete(ctx, metav1.DeletePropagationBackground)
		Eventually(ctx, r.gone).Should(BeTrue())
		Expect(workload(ctx)).To(beUndisturbed)
		Expect(local.runs(ctx, pods[1])).To(BeTrue())

		By("the cordon that it has spared the job")
		local.cordonWithTaint(ctx, 1)
		Eventually(ctx, workload).Should(HaveField("SchedulingStats", HaveValue(HaveField("Evictions", ContainElement(HaveField("Reason", kueueapi.WorkloadEvictedDueToNodeFailures))))))
		Eventually(ctx, local.runs).WithArguments(pods[1]).Should(BeFalse())
	})

	It("is given no cordon at a deadline either, while the job's pod on another node is protected", func(ctx context.Context) {
		pods := local.trainByTopology(ctx)
		precious := map[string]string{"kind": "precious"}
		Expect(local.Patch(ctx, pods[1], client.RawPatch(client.Merge.Type(), []byte(`{"metadata": {"labels": {"kind": "precious"}}}`)))).To(Succeed())
		r := newRollout(local).only(ctx, local, 1).drainingOnly().with(overdue).with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Drain = v1alpha1.Drain{Notice: "1s", WaitFor: []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: precious}}}}
		}).apply(ctx)
		Eventually(ctx, r.ready).Should(HaveField("Message", And(ContainSubstring("late on "+local.name), ContainSubstring(pods[1].Name))))
		Expect(local.cordoned(ctx)).To(BeEmpty())

		By("a timeout that evicts, under which the node is held, and a budget that allows one eviction")
		budget := local.guard(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: pods[0].Namespace, Labels: map[string]string{batchv1.JobNameLabel: pods[0].Labels[batchv1.JobNameLabel]},
		}}, "gang", 1, 2)
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) {
			spec.FinishWithin, spec.Drain = "", v1alpha1.Drain{Notice: "1s", WaitTimeout: "1s", OnWaitTimeout: v1alpha1.OnWaitTimeoutEvict}
		})
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonRunning, "(a disruption budget cannot do without all its pods) to end"))
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.runs(ctx, pods[0])).To(BeTrue())

		Expect(local.Delete(ctx, budget)).To(Succeed())
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.Drain.WaitTimeout = "2s" }) // Or the node would look again only in a while.
		r.finishes(ctx)
		Expect(local.runs(ctx, pods[1])).To(BeFalse())
	})
})
