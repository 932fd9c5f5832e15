package plan

import (
	"maps"
	"slices"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/fingerprint"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// Some facts are costly to observe. These functions say when a plan needs them.

// DrainPolicy is that by which a rollout's pods are to be read.
func DrainPolicy(rollout *v1alpha1.SpokeRollout) drain.Policy {
	return drain.Policy{Rollout: rollout.Spec.Drain, Spoke: rollout.Spec.SpokeRules.Drain}
}

// NeedsOccupancy reports whether a rollout may drain nodes, and has a batch, is about to get one, or may lack one only because its nodes are obstructed.
func NeedsOccupancy(rollout *v1alpha1.SpokeRollout) bool {
	status := &rollout.Status
	live := slices.ContainsFunc(rollout.Spec.Grants, func(grant v1alpha1.Grant) bool { return !grant.Withdrawn })
	mayPick := slices.Contains([]string{
		v1alpha1.ReasonRunning, v1alpha1.ReasonWaiting, v1alpha1.ReasonHolding, v1alpha1.ReasonStopped, v1alpha1.ReasonSoaking, v1alpha1.ReasonDrifted,
		v1alpha1.ReasonOutsideWindow, // The estimate goes by the jobs.
	}, status.Reason)
	repairs := status.Nodes.Drifted > 0 && rollout.Spec.Drift.OnDrift == v1alpha1.OnDriftRepair
	asks := status.NextBatchNodes > 0 || mayPick && (repairs || status.Nodes.Remaining() > status.Away)
	return (live || rollout.Spec.Open && asks) && slices.ContainsFunc(rollout.Spec.Packages, func(p v1alpha1.Package) bool {
		return p.Interrupt != nil && p.Interrupt.Type != v1alpha1.InterruptNone || len(p.ConfigInterrupts) > 0
	})
}

// FreshNodes names the nodes that a startup batch could take if they were vacant.
func FreshNodes(facts Facts) (names []string) {
	if facts.Pause.Suspended() || !facts.Rollout.Spec.Startup.Required {
		return nil
	}
	judge := survey.New(facts.Rollout, facts.Others)
	for name, node := range facts.Nodes {
		if state := facts.States[name]; takesFresh(&facts.Rollout.Spec, node) && survey.Holder(state) == "" {
			if standing, _ := judge.Judge(node, state); standing == survey.Claimable {
				names = append(names, name)
			}
		}
	}
	return names
}

// Balks reports whether a rollout's node has stopped short of its cordon, as it does if a pod has nowhere to go. state may be nil.
func Balks(state *v1alpha1.NodeState, rollout string) bool {
	return state.ClaimedBy() == rollout && waitsUntouched(state.ClaimedRun()) && state.ClaimedRun().Pulled && state.ClaimedRun().Cordon == ""
}

// ConcernsOthers reports whether a change is to what other rollouts go by: the edits and skips
// of one that they may depend on, the nodes that it holds or lends, and whether it waits for theirs.
func ConcernsOthers(before, after *v1alpha1.SpokeRollout) bool {
	anyRecord := func(_, _ *v1alpha1.BatchRecord) bool { return true }
	waits := func(rollout *v1alpha1.SpokeRollout) bool { return rollout.Status.Reason == v1alpha1.ReasonWaiting }
	return waits(before) != waits(after) || survey.GoingAhead(before) != survey.GoingAhead(after) || before.Spec.Priority != after.Spec.Priority ||
		!deadlineOf(before).Equal(deadlineOf(after)) ||
		before.Spec.RolloutGeneration != after.Spec.RolloutGeneration || before.Spec.Revision != after.Spec.Revision ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp) || fingerprint.Actions(&before.Spec) != fingerprint.Actions(&after.Spec) ||
		!slices.Equal(lending(before), lending(after)) || !maps.EqualFunc(heldBy(before.Status.Batches), heldBy(after.Status.Batches), anyRecord)
}

func lending(rollout *v1alpha1.SpokeRollout) (jobs []string) {
	for _, record := range rollout.Status.Batches {
		if record.Lends {
			jobs = append(jobs, record.Job)
		}
	}
	return jobs
}
