package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

func TestAWaitingNodeGoesToAHigherPriority(t *testing.T) {
	// Of the nodes that the rollout holds, a waits untouched, b waits after its first eviction, and c is about to start.
	given := func(edit func(*v1alpha1.SpokeRollout)) *cluster {
		c := newCluster("abc", intstr.FromInt32(3))
		c.grant(3, 3)
		c.settle()
		c.step("a", "")
		c.step("b", "")
		waiting := c.States["a"].Status.Run
		waiting.Phase, waiting.Started, waiting.Blocked, c.States["b"].Status.Run.Blocked = v1alpha1.NodePreparing, false, true, true

		urgent := c.Rollout.DeepCopy()
		urgent.Name, urgent.Spec.RolloutUID, urgent.Spec.Priority, urgent.Spec.Open = "urgent", "other", 1, true
		urgent.Status = v1alpha1.SpokeRolloutStatus{Reason: v1alpha1.ReasonWaiting}
		edit(urgent)
		c.Others = []v1alpha1.SpokeRollout{*urgent}
		c.settle()
		return c
	}
	askedBack := func(c *cluster) (nodes string) {
		for _, name := range slices.Sorted(maps.Keys(c.States)) {
			if c.States[name].Spec.Claim.Release != "" {
				nodes += name
			}
		}
		return nodes
	}

	for name, edit := range map[string]func(*v1alpha1.SpokeRollout){
		"of the same priority":        func(r *v1alpha1.SpokeRollout) { r.Spec.Priority = 0 },
		"that has other nodes to do":  func(r *v1alpha1.SpokeRollout) { r.Status.Reason = v1alpha1.ReasonRunning },
		"that is paused":              func(r *v1alpha1.SpokeRollout) { r.Status.Reason = v1alpha1.ReasonPaused },
		"whose wave is closed":        func(r *v1alpha1.SpokeRollout) { r.Spec.Open = false },
		"that does not want the node": func(r *v1alpha1.SpokeRollout) { r.Spec.NodeSelector = labelled("other") },
		"that must come after": func(r *v1alpha1.SpokeRollout) {
			r.Spec.NodeDependencies = []v1alpha1.NodeDependency{{NameReference: v1alpha1.NameReference{Name: "r"}, RevisionID: "uid-1"}}
		},
	} {
		if got := askedBack(given(edit)); got != "" {
			t.Errorf("%s is let go for a rollout %s", got, name)
		}
	}

	c := given(func(*v1alpha1.SpokeRollout) {})
	if got := askedBack(c); got != "a" {
		t.Fatalf("%q is let go, want a", got)
	}
	c.step("a", "")
	for _, node := range []string{"b", "b", "c", "c", "c"} {
		c.step(node, v1alpha1.NodeSucceeded)
	}
	c.Others[0].Status.Reason = v1alpha1.ReasonPending
	c.settle()
	if status := c.Rollout.Status; status.NextBatchNodes != 0 || !strings.Contains(status.Message, "node a is left to rollout urgent") {
		t.Errorf("it would take the node back first: wants %d, and says %q", status.NextBatchNodes, status.Message)
	}
	c.Others = nil
	if c.settle(); c.Rollout.Status.NextBatchNodes != 1 || len(c.Rollout.Status.YieldedNodes) > 0 {
		t.Errorf("with the other rollout gone, it wants %d and leaves %v", c.Rollout.Status.NextBatchNodes, c.Rollout.Status.YieldedNodes)
	}
}
