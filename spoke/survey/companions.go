package survey

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/schedule"
)

// GoingAhead leaves out a rollout that is paused, soaks, has failed or is in doubt: no node would reach it.
func GoingAhead(rollout *v1alpha1.SpokeRollout) bool {
	return rollout.Spec.Open && rollout.DeletionTimestamp.IsZero() && rollout.Status.Doubt == "" &&
		slices.Contains([]string{v1alpha1.ReasonWaiting, v1alpha1.ReasonPending, v1alpha1.ReasonRunning}, rollout.Status.Reason)
}

// open reports whether a rollout may start nodes now. One whose status has yet to answer its revision is taken at its spec's word.
func open(rollout *v1alpha1.SpokeRollout, now time.Time) bool {
	spec := &rollout.Spec
	unjudged := spec.Open && rollout.DeletionTimestamp.IsZero() && rollout.Status.RevisionID != spec.RevisionID()
	return (unjudged || GoingAhead(rollout)) && !spec.Paused && !spec.Disabled && !spec.Halted && !spec.Aborts(spec.RevisionID()) &&
		schedule.ForRollout(spec, now).Open()
}

// Companions returns the other rollouts that may share a rollout's drains. One of lower priority must not hold it up.
func Companions(rollout *v1alpha1.SpokeRollout, all []v1alpha1.SpokeRollout, now time.Time) (companions []*Rollout) {
	built := map[v1alpha1.RevisionID]*Rollout{}
	for i := range all {
		if other := &all[i]; other.Name != rollout.Name && other.Spec.Priority >= rollout.Spec.Priority && open(other, now) {
			companions = append(companions, build(other, all, built))
		}
	}
	return companions
}

// Object returns the SpokeRollout that is judged for.
func (r *Rollout) Object() *v1alpha1.SpokeRollout { return r.rollout }

// Unreturned reports whether a node has passed, and has not been in service since, because other rollouts have it. state may be nil.
func (r *Rollout) Unreturned(state *v1alpha1.NodeState) bool {
	watch := r.watch(state)
	return watch != nil && watch.Deferred && Holder(state) != ""
}

// OwesDrain reports whether the rollout would drain a node, once those that are going ahead have had their turn on it. state may be nil.
func (r *Rollout) OwesDrain(node *corev1.Node, state *v1alpha1.NodeState) bool {
	return r.Queues(node, state) && r.Drains(node, state) && !slices.ContainsFunc(r.first, func(first dependency) bool {
		if first.current == nil {
			return true
		}
		standing, _ := first.current.outcome(node, state)
		return standing != Updated && standing != Unselected && (standing != Claimable || !GoingAhead(first.current.rollout))
	})
}

// Queues reports whether a node lacks the revision, and only other rollouts keep it from being claimed, if anything does.
// One that another is changing may well be down for that, or still have the taints of having been down. state may be nil.
func (r *Rollout) Queues(node *corev1.Node, state *v1alpha1.NodeState) bool {
	if standing, _ := r.outcome(node, state); standing != Claimable {
		return false
	}
	if run := state.ClaimedRun(); run != nil && run.Phase == v1alpha1.NodeChanging {
		return !Ready(node) || r.markedBy(node, state) == ""
	}
	return r.unavailability(node, state) == ""
}
