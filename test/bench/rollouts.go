package bench

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
)

// newRollout puts one package with a reboot on every node of every spoke.
func (b *bench) newRollout(name string) *v1alpha1.PackageRollout {
	rollout := &v1alpha1.PackageRollout{ObjectMeta: metav1.ObjectMeta{Name: name}}
	spec := &rollout.Spec
	spec.SpokeSelector, spec.NodeSelector = &metav1.LabelSelector{}, &metav1.LabelSelector{}
	spec.Packages = []v1alpha1.Package{{
		Name: v1alpha1.PackageName(name), Image: "localhost/packages/bench", Version: "1.0.0",
		Interrupt: &v1alpha1.Interrupt{Type: v1alpha1.InterruptReboot},
	}}
	spec.Batches.MaxNodesPerSpoke = new(intstr.FromString(fmt.Sprintf("%d%%", b.BatchPercent)))
	return rollout
}

// rollOut returns once a new rollout is Ready on the given number of nodes.
func (t *testbed) rollOut(ctx context.Context, rollout *v1alpha1.PackageRollout, nodes int) error {
	t.say("Rolling out to %d nodes", nodes)
	if err := t.hubClient.Create(ctx, rollout); err != nil {
		return fmt.Errorf("creating the rollout: %w", err)
	}
	// Polling the hub would take CPU from the work, and none from its floor.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rollouts, err := t.follow(ctx, fleet.HubName, rollout)
	if err != nil {
		return err
	}
	return t.await(ctx, func() (string, error) {
		var now v1alpha1.PackageRollout
		if err := rollouts.Get(ctx, client.ObjectKeyFromObject(rollout), &now); err != nil {
			return "", fmt.Errorf("reading the rollout: %w", err)
		}
		return whyNotReady(&now, nodes)
	})
}

// whyNotReady fails for a rollout that will never be Ready, or is so with another number of nodes.
func whyNotReady(rollout *v1alpha1.PackageRollout, nodes int) (string, error) {
	status := &rollout.Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready != nil && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled):
		return "", fmt.Errorf("rollout %s has stalled: %s", rollout.Name, ready.Message)
	case ready == nil || status.Nodes == nil:
		return fmt.Sprintf("rollout %s has no status", rollout.Name), nil
	case ready.Status != metav1.ConditionTrue:
		return fmt.Sprintf("rollout %s has updated %d of %d nodes: %s", rollout.Name, status.Nodes.Updated, nodes, ready.Message), nil
	case int(status.Nodes.Updated) != nodes:
		return "", fmt.Errorf("rollout %s is Ready with %d nodes updated, not %d", rollout.Name, status.Nodes.Updated, nodes)
	}
	return "", nil
}
