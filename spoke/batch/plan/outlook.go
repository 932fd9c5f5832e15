package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/fingerprint"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// carryOutlook starts the clock when the revision opens, and again with a Reset or a new selector. A status that was lost
// starts it again too, so a deadline only ever errs by being late. The rest of the outlook says what the last pass found.
func carryOutlook(v *view, status *v1alpha1.SpokeRolloutStatus) {
	current := fingerprint.Of([]any{scope(v.spec), v.batchReset})
	if status.Outlook != nil && status.Outlook.Scope != current {
		status.Outlook, status.Steers = nil, false
	}
	if status.Outlook == nil && v.spec.Open && !v.Pause.Suspended() {
		status.Outlook = &v1alpha1.Outlook{Scope: current, OpenTime: *v.stamp()}
	}
}

// openTime is now for work that turns up after all was done, and for a deadline that has just been added.
// Either would otherwise find its time used up, and evict at once.
func openTime(v *view, outlook *v1alpha1.Outlook) time.Time {
	if outlook == nil || outlook.Estimate == nil || outlook.Estimate.Deadline == nil && v.finishWithin() > 0 {
		return v.stamp().Time
	}
	return outlook.OpenTime.Time
}

// measureNodeTime returns the median time from a node's first stage until it was back, in whole minutes. It is 0 until one has passed.
// The NodeStates remember these, and a node that sat through a pause does not move the median.
func measureNodeTime(v *view, nodes *census) time.Duration {
	var took []time.Duration
	for _, node := range nodes.selected {
		if change := v.judge.Change(v.States[node.Name]); change != nil && change.Outcome == v1alpha1.NodeSucceeded && change.EndTime != nil {
			took = append(took, change.EndTime.Sub(change.StartTime.Time))
		}
	}
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return max(time.Minute, (took[len(took)/2] + time.Minute - 1).Truncate(time.Minute))
}

// noteQuota sets outlook.slots to what the rollout holds when it gets less than it asks for, or for a while nothing.
func noteQuota(g *situation, outlook *v1alpha1.Outlook, picks []pick, records []v1alpha1.BatchRecord, asks map[string]int32) {
	kept, batches := countSlots(records)
	before, _ := countSlots(g.Rollout.Status.Batches)
	for _, batch := range picks {
		if batch.startup || len(batch.nodes) == 0 {
			continue
		}
		switch short := batch.granted < g.Jobs[batch.job].Spec.Nodes; {
		case short && batches == 1:
			outlook.Slots = batch.granted
		case short: // Slots may be on their way back from the other batches.
			outlook.Slots = max(kept, outlook.Slots-1)
		case outlook.Slots > 0:
			outlook.Slots = max(kept, outlook.Slots)
		}
	}
	switch {
	case !slices.ContainsFunc(slices.Collect(maps.Values(asks)), func(nodes int32) bool { return nodes > 0 }):
		outlook.AskTime = nil
	case outlook.AskTime == nil || kept != before:
		outlook.AskTime = g.stamp()
	case kept > 0 && asksInVain(outlook, g.now):
		outlook.Slots = kept
	}
}

func asksInVain(outlook *v1alpha1.Outlook, now time.Time) bool {
	return outlook.AskTime != nil && now.Sub(outlook.AskTime.Time) >= handOver
}

func countSlots(records []v1alpha1.BatchRecord) (kept, batches int32) {
	for _, record := range records {
		if record.Granted() && !record.Ended() {
			kept, batches = kept+record.KeptNodes, batches+1
		}
	}
	return kept, batches
}

// quotaOf is 0 while none is known.
func quotaOf(outlook *v1alpha1.Outlook) int32 { return cmp.Or(outlook, &v1alpha1.Outlook{}).Slots }

// nextOutlook is nil until the revision has opened.
func nextOutlook(g *situation, t *timetable, before *v1alpha1.Outlook, picks []pick, records []v1alpha1.BatchRecord, asks map[string]int32) *v1alpha1.Outlook {
	if before == nil {
		return nil
	}
	next := *before
	next.NodeSeconds = int32(t.measured / time.Second)
	noteQuota(g, &next, picks, records, asks)
	if next.Estimate = steady(g.view, before.Estimate, t.estimate(g, &next)); next.Estimate != nil {
		next.OpenTime.Time = t.open
	}
	return &next
}

// steers returns status.steers. Each change rewrites Nodes, so once it is true, it stays so whatever the jobs do.
func steers(g *situation, nodes *census, compartments policy.Compartments, first canary, before bool) bool {
	if !g.spec.Open || g.spec.Halted || g.spec.SpokeRules.Drain.Steering == v1alpha1.SteeringDisabled ||
		g.deleting || g.Pause.Suspended() || g.Refusal != "" || g.halted || g.aborted || slices.ContainsFunc(compartments, isStopped) {
		return false
	}
	proven := nodes.healthy > 0
	if first.status != nil {
		proven = proven && (first.status.Passed || isComplete(g.Rollout.Status.FirstBatch))
	}
	if !before && !proven {
		return false
	}
	for i, node := range nodes.selected {
		name, standing := node.Name, nodes.placings[i].standing
		_, busy := g.Occupancy.Busy[name]
		if (before || busy) && (standing == survey.Claimable || standing == survey.Blocked && !g.judge.Away(node, g.States[name])) && g.drains(name) {
			return true
		}
	}
	return false
}

// reviewTimes are when an outlook, which may be nil, is to be looked at again.
func reviewTimes(outlook *v1alpha1.Outlook) (times []time.Time) {
	if outlook != nil && outlook.Estimate != nil && outlook.Estimate.EndTime != nil {
		times = append(times, outlook.Estimate.EndTime.Time)
	}
	if outlook != nil && outlook.AskTime != nil {
		times = append(times, outlook.AskTime.Add(handOver))
	}
	return times
}
