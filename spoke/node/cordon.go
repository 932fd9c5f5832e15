package node

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/spoke/custody"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// cordon also takes the node out of cloud load balancers, unless it is the last in them.
func cordon(ctx context.Context, c client.Client, node *corev1.Node, cached []*corev1.Node, rollout string) error {
	return patchNode(ctx, c, node, func(node *corev1.Node) {
		custody.Cordon(node, rollout)
		// The cache may not know yet that this node is held.
		if slices.ContainsFunc(cached, func(other *corev1.Node) bool { return other.Name != node.Name && takesTraffic(other) }) {
			custody.StopTraffic(node)
		}
	})
}

// takesTraffic counts on no held node: it may be next to stop.
func takesTraffic(node *corev1.Node) bool {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	return !excluded && survey.Ready(node) && !custody.Held(node)
}

func patchNode(ctx context.Context, c client.Client, node *corev1.Node, edit func(*corev1.Node)) error {
	return editNode(node, edit, func(node *corev1.Node, patch client.Patch) error { return c.Patch(ctx, node, patch) })
}

func patchNodeStatus(ctx context.Context, c client.Client, node *corev1.Node, edit func(*corev1.Node)) error {
	return editNode(node, edit, func(node *corev1.Node, patch client.Patch) error { return c.Status().Patch(ctx, node, patch) })
}

// editNode fails if the node has changed, so that we never take over a cordon, or overlook a mark, that someone has just set.
func editNode(node *corev1.Node, edit func(*corev1.Node), write func(*corev1.Node, client.Patch) error) error {
	// The patch is made by encoding both, so they have only what we edit, without a real Node's long lists of images and managers.
	before := &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec, Status: corev1.NodeStatus{Conditions: node.Status.Conditions}}
	before.ManagedFields = nil
	edited := before.DeepCopy()
	if edit(edited); equality.Semantic.DeepEqual(edited, before) {
		return nil
	}
	if err := write(edited, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the Node: %w", err)
	}
	*node = *edited
	return nil
}
