package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// backlog is the work that is left. It leaves out the nodes that are away, and the drift that is not repaired. Its maps are by compartment.
type backlog struct {
	nodes int
	// queued nodes have no slot. waiting ones have, and are not Due. underWay ones need nothing but time. None of them is immovable.
	queued, waiting, underWay map[string]int32
	// busy and controlPlanes are among the queued and the waiting. reluctant ones are queued, but no candidates until the deadline presses.
	busy, controlPlanes, reluctant map[string]int32
	// immovable holds the busy nodes that the deadline cannot clear, or may not.
	immovable map[string]bool
	// firm is the last to be clear of those that it cannot, or nil. firmEnd is when, and is zero if nothing tells. firmNodes are clear only then.
	firm      *why
	firmEnd   time.Time
	firmNodes int32
	// obstructed nodes go on only by a deadline, or by themselves. stuck ones wait for something other than pods.
	obstructed, stuck []why
	// stuckFrom holds when each held node that is blocked will count as stuck.
	stuckFrom []time.Time
	// notices and graces have an entry for each busy node that the deadline may clear, and the longest first. noticesToGive leaves out those that are Due.
	notices, graces, noticesToGive []time.Duration
	// jobs are those that are waited for.
	jobs map[string]awaitedJob
	// podsMatter is true if some node is to be drained.
	podsMatter bool
}

type awaitedJob struct {
	occupancy.Job
	since time.Time
	// homes has the compartment of each of its nodes.
	homes []string
	// firm is true if no deadline clears any of them.
	firm bool
}

// stuckAfter is how long a held node may take to prepare. A large image alone can block it for minutes.
const stuckAfter = 15 * time.Minute

// findBacklog takes a zero deadline for none.
func findBacklog(v *view, nodes *census, deadline time.Time, calendar *policy.Calendar) *backlog {
	b := &backlog{
		queued: map[string]int32{}, waiting: map[string]int32{}, underWay: map[string]int32{}, busy: map[string]int32{}, controlPlanes: map[string]int32{},
		reluctant: map[string]int32{}, immovable: map[string]bool{}, jobs: map[string]awaitedJob{},
	}
	for i, node := range nodes.selected {
		judged, state, home, held := nodes.placings[i], v.States[node.Name], nodes.home[node.Name], v.holds(node.Name)
		switch {
		case judged.standing == survey.Failed || !held && judged.standing != survey.Claimable && judged.standing != survey.Blocked:
			continue
		case !held && judged.standing == survey.Blocked && (v.judge.Away(node, state) || v.judge.Unrepaired(node, state)):
			continue
		case !held && judged.standing == survey.Blocked && (judged.cause == surveyed && !nodes.inService[node.Name] || judged.cause == leftToSuperior || judged.cause == domainTooLarge):
			b.stuck = append(b.stuck, judged.why)
		}
		b.nodes++
		b.podsMatter = b.podsMatter || v.drains(node.Name)
		if held && (v.passed[node.Name] != nil || !waitsForPods(v, nodes, node.Name)) {
			b.underWay[home]++
			b.noteBlocked(v, node.Name)
		} else {
			b.add(v, nodes, node, deadline, calendar)
		}
	}
	for _, times := range [][]time.Duration{b.notices, b.graces, b.noticesToGive} {
		slices.Sort(times)
		slices.Reverse(times)
	}
	return b
}

// noteBlocked takes a held node that waits for no pod. Once it has started, its waits have timeouts.
func (b *backlog) noteBlocked(v *view, node string) {
	switch run := v.States[node].ClaimedRun(); {
	case !waitsUntouched(run):
	case v.now.Before(run.StartTime.Add(stuckAfter)):
		b.stuckFrom = append(b.stuckFrom, run.StartTime.Add(stuckAfter))
	default:
		b.stuck = append(b.stuck, why{runSays, node, run.Message})
	}
}

// add counts a node that has yet to be emptied.
func (b *backlog) add(v *view, nodes *census, node *corev1.Node, deadline time.Time, calendar *policy.Calendar) {
	name, home, state := node.Name, nodes.home[node.Name], v.States[node.Name]
	job, load, obstructed := nodes.jobOn(name), nodes.loadOn(v, name), v.Occupancy.Obstructed[name] != "" && v.drains(name)
	if job != nil {
		if load.Firm == "" {
			load.Firm, load.FirmEnd = v.firmForOthers(name, deadline, calendar), job.End
		}
		known, seen := b.jobs[job.Name]
		b.jobs[job.Name] = awaitedJob{*job, earliest(known.since, load.Oldest), append(known.homes, home), load.Firm != "" && (known.firm || !seen)}
	}
	if obstructed {
		b.obstructed = append(b.obstructed, why{surveyed, name, v.Occupancy.Obstructed[name]})
	}
	busy := job != nil || obstructed
	switch {
	case !busy:
	case load.Firm != "":
		b.addFirm(name, load)
		return
	// No job is evicted to repair drift, or for a node that joined when the time was up.
	case !deadline.IsZero() && (node.CreationTimestamp.After(deadline) || v.judge.Drifted(node, state)):
		b.immovable[name] = true
		return
	default:
		b.notices, b.graces = append(b.notices, load.Notice), append(b.graces, load.Grace)
	}
	if v.isDue(name) {
		b.underWay[home]++
		return
	}
	if busy {
		b.busy[home]++
		b.noticesToGive = append(b.noticesToGive, load.Notice)
	}
	if survey.ControlPlane(node) {
		b.controlPlanes[home]++
	}
	if v.holds(name) {
		b.waiting[home]++
	} else if b.queued[home]++; obstructed {
		b.reluctant[home]++
	}
}

// firmForOthers says why another rollout keeps the deadline from clearing a busy node, if one does.
func (v *view) firmForOthers(node string, deadline time.Time, calendar *policy.Calendar) string {
	if keeper := v.keeperOf(node, deadline); keeper != "" {
		return word(keptByRollout, keeper)
	}
	notice := v.Occupancy.Loads[node].Notice
	if deadline.IsZero() || notice <= v.spec.Drain.NoticePeriod() || v.isDue(node) {
		return ""
	}
	if warning := calendar.Earliest(v.now, notice); warning.IsZero() || warning.After(deadline) && warning.After(v.now) {
		return word(noticeTooLong, notice.String())
	}
	return ""
}

func (b *backlog) addFirm(node string, load occupancy.Load) {
	if b.firm == nil || occupancy.CompareEnds(load.FirmEnd, b.firmEnd) > 0 {
		b.firm, b.firmEnd, b.firmNodes = &why{surveyed, node, load.Firm}, load.FirmEnd, 0
	}
	if b.immovable[node] = true; load.FirmEnd.Equal(b.firmEnd) {
		b.firmNodes++
	}
}

// waitsForPods reports whether a held node has pods in its way, or is about to. The node's own word counts too, since the view may be stale.
func waitsForPods(v *view, nodes *census, node string) bool {
	run := v.States[node].ClaimedRun()
	if run != nil && run.Phase != v1alpha1.NodePreparing && run.Phase != v1alpha1.NodeDraining {
		return run.Phase == v1alpha1.NodeChanging && run.Blocked && run.Drain != nil
	}
	return nodes.jobOn(node) != nil || (run != nil && run.Blocked && run.Drain != nil || v.Occupancy.Obstructed[node] != "") && v.drains(node)
}

func (v *view) isDue(node string) bool {
	return survey.Holder(v.States[node]) == v.Rollout.Name && v.States[node].Spec.Claim.Due
}
