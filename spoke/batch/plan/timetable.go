package plan

import (
	"cmp"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
)

const (
	// assumedNodeTime stands in until a node has passed.
	assumedNodeTime = time.Hour
	// likelyNodeTime does so where too long a time would do harm too.
	likelyNodeTime = 10 * time.Minute
	// handOver is for what comes between two rounds: a grant, a pull, and the evictions.
	handOver = 5 * time.Minute
	// A round lasts as long as its slowest node, so it gets one part in so many more than the median.
	slowShare = 4
)

// timetable lays the backlog out in rounds, back from the deadline. In a round, a batch's worth of nodes gives notice, evicts and is changed.
type timetable struct {
	*view
	*backlog
	// deadline is zero if there is none.
	open, deadline time.Time
	// measured is 0 while nodeTime is assumed.
	measured, nodeTime time.Duration
	// soak is that of a canary that has yet to begin it.
	soak time.Duration
	// slots is how many nodes the rollout can expect to hold at once. It is 1 even where noRoom says that there is none now.
	slots        int32
	noRoom       bool
	compartments policy.Compartments
	calendar     *policy.Calendar
	// known is false while nothing tells the idle nodes from the busy ones.
	known bool
}

// newTimetable takes a quota of 0 for one that has never been short.
func newTimetable(v *view, nodes *census, status *v1alpha1.SpokeRolloutStatus, quota int32, podsRead bool) *timetable {
	slots := findSlots(v, nodes, quota)
	t := &timetable{view: v, open: openTime(v, status.Outlook), measured: measureNodeTime(v, nodes), slots: max(1, slots), noRoom: slots < 1}
	if status.Outlook != nil && v.finishWithin() > 0 {
		t.deadline = t.open.Add(v.finishWithin())
	}
	t.calendar = policy.NewCalendar(v.spec, v.now)
	t.backlog, t.nodeTime = findBacklog(v, nodes, t.deadline, t.calendar), cmp.Or(t.measured, assumedNodeTime)
	t.compartments, t.known = nodes.compartments.Settled(v.spec.Batches.ResetPolicy), podsRead || !t.podsMatter
	if c := status.Canary; v.spec.Batches.Canary != nil && !isComplete(status.FirstBatch) && (c == nil || c.Scope != scope(v.spec) || !c.Passed && c.SoakEndTime == nil) {
		t.soak = v.spec.Batches.Canary.Soak.Or(v1alpha1.DefaultCanarySoak)
	}
	return t
}

func findSlots(v *view, nodes *census, quota int32) int32 {
	slots := min(nodes.maxNodes, cmp.Or(quota, nodes.maxNodes))
	if a := measureAvailability(v, v.held); a != nil {
		slots = min(slots, a.Limit-int32(len(a.Down)-len(v.held)))
	}
	for node, record := range v.held {
		if run := v.runFor(record, node); run != nil && run.Phase == v1alpha1.NodeHolding && !record.Startup {
			slots--
		}
	}
	return slots
}

// contended reports whether compartments wait for each other's slots.
func (t *timetable) contended() bool {
	var wanted int32
	for _, c := range t.compartments {
		wanted += min(c.MaxNodes, t.queued[c.Name]+t.waiting[c.Name]+t.underWay[c.Name])
	}
	return wanted > t.slots
}

// fewestRounds is how many rounds some nodes need, however well the compartments share the slots.
func (t *timetable) fewestRounds(groups ...map[string]int32) (rounds int) {
	var all int32
	for _, c := range t.compartments {
		var nodes int32
		for _, group := range groups {
			nodes += group[c.Name]
		}
		all, rounds = all+nodes, max(rounds, c.Rounds(nodes, t.slots), int(min(nodes, t.controlPlanes[c.Name])))
	}
	return max(rounds, t.fill(all))
}

// fill is for how many rounds some nodes would take up all slots.
func (t *timetable) fill(nodes int32) int { return int((nodes + t.slots - 1) / t.slots) }

// ownRounds is how many rounds a compartment needs if no other is in its way, once some more of its waiting nodes are Due.
func (t *timetable) ownRounds(c *policy.Compartment, due int32) int {
	queued, held, reluctant := t.queued[c.Name], t.waiting[c.Name]+t.underWay[c.Name], t.reluctant[c.Name]
	extra := int(max(0, t.controlPlanes[c.Name]-1))
	if t.rolling {
		return c.Rounds(queued+t.waiting[c.Name]-due, t.slots) + extra
	}
	// However few nodes a sticky batch has, it takes a whole round. So does one that is about to be picked without the reluctant ones.
	if held > 0 || reluctant > 0 && reluctant < queued {
		extra++
	}
	return c.Rounds(queued, t.slots) + extra
}

// roundsLeft returns how many rounds each compartment is to allow for, once some more waiting nodes are Due.
// Where they share the slots, any of them may have to go last, and all must move for that to be in time.
func (t *timetable) roundsLeft(due map[string]int32) map[string]int {
	left := func(name string) int32 { return t.queued[name] + t.waiting[name] + t.underWay[name] - due[name] }
	var all int32
	for _, c := range t.compartments {
		all += left(c.Name)
	}
	rounds, last := map[string]int{}, 0
	for _, c := range t.compartments {
		if rounds[c.Name] = t.ownRounds(&c, due[c.Name]); rounds[c.Name] > 0 {
			last = max(last, rounds[c.Name]+t.fill(all-left(c.Name)))
		}
	}
	if t.contended() {
		for name := range rounds {
			rounds[name] = last
		}
	}
	return rounds
}

// round returns how long a round may take until its evictions, and in all. At worst the slowest nodes are in a round each,
// so one of them adds its time once, and not to every round.
func (t *timetable) round(rank int) (lead, length time.Duration) {
	lead = max(t.spec.Drain.NoticePeriod(), ranked(t.notices, rank)) + handOver
	return lead, lead + max(t.spec.Drain.GracePeriod.Or(0), ranked(t.graces, rank)) + t.nodeTime + t.nodeTime/slowShare
}

func ranked(times []time.Duration, rank int) time.Duration {
	if rank >= len(times) {
		return 0
	}
	return times[rank]
}

// startBy returns when the first of some rounds must begin, or any time in the past if they do not fit any more.
// A window must stay open until the evictions, since its end releases the nodes that are untouched.
func (t *timetable) startBy(rounds int) time.Time {
	at := t.deadline
	for rank := 0; rank < rounds && !at.Before(t.now); rank++ {
		lead, length := t.round(rank)
		at = t.calendar.Latest(at.Add(-length), lead)
	}
	if t.soak > 0 && !at.Before(t.now) {
		lead, length := t.round(rounds)
		at = t.calendar.Latest(at.Add(-length-t.soak), lead)
	}
	return at
}

func (t *timetable) reached(rounds int) bool { return !t.now.Before(t.startBy(rounds)) }

// binds reports whether the deadline may have jobs warned now.
func (t *timetable) binds() bool {
	return !t.deadline.IsZero() && t.known && t.spec.Open && t.staysOpen(t.spec.Drain.NoticePeriod())
}

// staysOpen reports whether a warning that is given now would not be called off by the window's end.
func (t *timetable) staysOpen(notice time.Duration) bool {
	return t.calendar.Earliest(t.now, notice).Equal(t.now)
}

// wakeTimes are when the deadline begins to close in, to press, and to be missed.
func (t *timetable) wakeTimes() (times []time.Time) {
	if t.deadline.IsZero() || t.nodes == 0 {
		return nil
	}
	for _, rounds := range t.roundsLeft(nil) {
		times = append(times, t.startBy(rounds), t.startBy(rounds+1))
	}
	if soonest := t.soonestEnd(); !soonest.IsZero() && !soonest.After(t.deadline) {
		times = append(times, t.now.Add(t.deadline.Sub(soonest)+time.Second))
	}
	return times
}
