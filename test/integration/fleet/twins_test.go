package fleet

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim"
)

// The Job controller makes such a pod if the answer to the first one's creation is lost, as when the API server dies.
var _ = Describe("A second pod of a stage's Job", Label("local"), func() {
	It("costs no attempt, and the pod that is deleted has until the stage's timeout", func(ctx context.Context) {
		startControllers := stop(ctx, local.name, sim.Controllers)
		r := newRollout(local).only(ctx, local, 1).apply(ctx)
		Eventually(local.stages(r, 1)).ShouldNot(BeEmpty())
		startNodes := stop(ctx, local.name, sim.Nodes)
		startControllers(ctx)
		pods := func(ctx context.Context) ([]corev1.Pod, error) {
			var list corev1.PodList
			err := local.List(ctx, &list, client.InNamespace(v1alpha1.Namespace), client.MatchingLabels{v1alpha1.LabelRollout: r.Name, v1alpha1.LabelStage: "apply"})
			return list.Items, err
		}
		var first corev1.Pod
		Eventually(ctx, pods).Should(ContainElement(HaveField("Spec.NodeName", local.worker(1)), &first))

		Expect(local.Create(ctx, &corev1.Pod{Spec: first.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: first.Namespace, GenerateName: first.GenerateName, OwnerReferences: first.OwnerReferences,
			Labels: first.Labels, Annotations: first.Annotations, Finalizers: first.Finalizers,
		}})).To(Succeed())
		Eventually(ctx, pods).Should(ConsistOf(
			HaveField("DeletionGracePeriodSeconds", BeNil()),
			HaveField("DeletionGracePeriodSeconds", HaveValue(BeNumerically(">", *first.Spec.ActiveDeadlineSeconds))),
		))

		startNodes(ctx)
		r.finishes(ctx)
		Expect(local.stages(r, 1)()).To(Equal(installed))
	})
})
