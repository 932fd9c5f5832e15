package crash

import (
	"context"
	"net/http"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet/sim/writefault"
)

func spokeWrite(verb, resource string) writefault.Kind {
	return writefault.Kind{Manager: "spoke", Cluster: spokeName, Verb: verb, Resource: resource}
}

// toWarn are the writes by which a job gets its notice at a deadline.
var toWarn = []writefault.Milestone{
	// The deadline has passed before the node is picked, so its first claim is due.
	milestone(nodeClaim, "due", "", func(s *v1alpha1.NodeState) bool { return s.Spec.Claim != nil && s.Spec.Claim.Due }),
	milestone(spokeWrite(http.MethodPost, "configmaps"), "notice recorded", "", func(c *corev1.ConfigMap) bool { return metav1.HasLabel(c.ObjectMeta, v1alpha1.LabelNotice) }),
	milestone[runtime.Object](spokeWrite(http.MethodPatch, "pods"), "job warned", "notice recorded", nil),
}

// playNotice has a deadline end a job that would run for ever. The watcher of the promises times its notice.
func (r run) playNotice(ctx context.Context, g Gomega) {
	rollout, node := r.rollout(), r.nodes()[0]
	rollout.Spec.FinishWithin, rollout.Spec.Drain.Notice = "1s", "4s"
	r.addNode(ctx, g, node)
	g.Expect(spoke.Create(ctx, &corev1.Pod{ObjectMeta: inKubeSystem(node), Spec: corev1.PodSpec{
		NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "train", Image: "train"}},
	}})).To(Succeed())
	g.Expect(hub.Create(ctx, rollout)).To(Succeed())
	r.await(ctx, g, v1alpha1.ConditionReady)
	r.settle(ctx, g)
	r.delete(ctx, g)

	g.Expect(podOn(ctx, node)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Expect(seen.story(node)).To(And(HaveField("Jobs", rightStory.Jobs), HaveField("Changes", rightStory.Changes)))
}
