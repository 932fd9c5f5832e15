package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/text"
	"fleetwright.dev/fleetwright/spoke/occupancy"
)

const (
	maxEstimateBytes = 256
	// An end is a multiple of coarse. It stays until it is off by twice that, and by one part in driftShare of the time that is left.
	coarse     = 5 * time.Minute
	driftShare = 10
)

// What decides the end.
const (
	endUnopened   cause = "the revision is not open on the spoke"
	endStopped    cause = "a strategy's failureThreshold has stopped a compartment"
	endUnread     cause = "the cluster's pods have not been read"
	endNoWindow   cause = "no window ahead is open for long enough"
	endNoRoom     cause = "nodes that have failed, or are down, leave the budgets no room"
	endNoGrant    cause = "the hub has granted no slot since {detail}"
	endInDoubt    cause = "the rollout waits for nodes to be healthy again, or for its analysis"
	endUndefined  cause = "these jobs declare no end: {detail}"
	endByJobs     cause = "these jobs end last: {detail}"
	endByEviction cause = "these jobs are evicted unless they end in time: {detail}"
)

// Estimate says when the rollout would be done, with so many slots of quota. It is nil if no node is left to do.
// The facts are as for Forecast. A revision that has not opened yet counts as opening now.
func Estimate(facts Facts, now time.Time, slots int32) *v1alpha1.Estimate {
	facts.Rollout = facts.Rollout.DeepCopy()
	facts.Rollout.Spec.Open = true
	v := newView(facts, now)
	status := carryOver(v)
	status.Outlook = cmp.Or(status.Outlook, &v1alpha1.Outlook{})
	nodes := takeCensus(v, status)
	q := hearReply(v, nodes, status)
	t := newTimetable(v, nodes, &status, slots, !facts.Occupancy.Loading)
	estimate := t.estimate(newSituation(v, nodes, nil, q, judgeCanary(v, nodes, q, status)), status.Outlook)
	never := whyQuotaIsShort(nodes.compartments, slots)
	if slots == 0 {
		never = string(noQuota)
	}
	if estimate != nil && never != "" {
		estimate.EndTime, estimate.Late, estimate.Message = nil, estimate.Deadline != nil, never
	}
	return steady(v, nil, estimate)
}

// estimate is nil if no node is left to do.
func (t *timetable) estimate(g *situation, outlook *v1alpha1.Outlook) *v1alpha1.Estimate {
	if t.nodes == 0 {
		return nil
	}
	end, message := t.endByWaiting()
	e := &v1alpha1.Estimate{}
	if !t.deadline.IsZero() {
		e.Deadline = new(metav1.NewTime(t.deadline))
		end, e.Late, message = t.endByDeadline(end, message)
	}
	// Whatever stands still has no end. It is late only if it would be, were it to go on now.
	if standstill := t.whyStill(g, outlook); standstill != "" && e.Late {
		end, message = time.Time{}, join(standstill, message)
	} else if standstill != "" {
		end, message = time.Time{}, standstill
	}
	if e.Message = text.Line(message, maxEstimateBytes); !end.IsZero() {
		e.EndTime = new(metav1.NewTime(end))
	}
	return e
}

func (t *timetable) whyStill(g *situation, outlook *v1alpha1.Outlook) string {
	kept, _ := countSlots(g.Rollout.Status.Batches)
	stop := ruling{}.and(append(rolloutRules(g), rule{applies: g.spec.Halted, cause: tooManySpokesFailed}, rule{applies: !g.spec.Open, cause: endUnopened}), g.revision, "")
	switch {
	case stop.why != nil:
		return stop.why.String()
	case slices.ContainsFunc(t.compartments, isStopped):
		return string(endStopped)
	case g.awaitsEvidence:
		return string(endInDoubt)
	case t.noRoom && len(t.underWay) == 0:
		return string(endNoRoom)
	case kept == 0 && asksInVain(outlook, t.now):
		return word(endNoGrant, outlook.AskTime.UTC().Format(time.RFC3339))
	case len(t.stuck) > 0:
		return t.stuck[0].String()
	case !t.known || t.podsMatter && t.Occupancy.Trouble != "":
		return string(endUnread)
	}
	return ""
}

// after returns when some rounds are over that begin at a time, and each give some notice. It is zero if the windows do not tell.
func (t *timetable) after(at time.Time, rounds int, notice time.Duration) time.Time {
	for range rounds {
		if at = t.calendar.Earliest(at, notice); at.IsZero() {
			break
		}
		at = at.Add(notice + t.nodeTime)
	}
	return at
}

// afterCanary is when the other nodes can begin.
func (t *timetable) afterCanary() time.Time {
	if c := t.Rollout.Status.Canary; c != nil && !c.Passed && c.SoakEndTime != nil && c.SoakEndTime.After(t.now) {
		return c.SoakEndTime.Time
	}
	if t.soak == 0 || t.nodes == 1 {
		return t.now
	}
	return t.now.Add(t.nodeTime + t.soak)
}

// soonestEnd is when all that can be moved would be done, if no job were waited for beyond its notice. It leaves out what is under way.
func (t *timetable) soonestEnd() time.Time {
	all, busy := t.fewestRounds(t.queued, t.waiting), t.fewestRounds(t.busy)
	end := t.after(t.afterCanary(), all-busy, 0)
	for round := 0; round < busy && !end.IsZero(); round++ {
		// At best, the nodes with the longest notice go together.
		end = t.after(end, 1, max(t.spec.Drain.NoticePeriod(), ranked(t.noticesToGive, round*int(t.slots))))
	}
	return end
}

// endByWaiting is the end with no eviction, and what decides it. It is zero if it is unknown.
func (t *timetable) endByWaiting() (time.Time, string) {
	jobs := t.lastJobs()
	end := t.after(t.afterCanary(), t.fewestRounds(t.queued, t.waiting), 0)
	jobEnd, rounds := t.decidingEnd(jobs, t.nodeTime)
	switch byJobs := t.after(jobEnd, rounds, 0); {
	case len(jobs) > 0 && jobs[0].End.IsZero() && len(t.obstructed) == 0:
		return time.Time{}, word(endUndefined, nameJobs(slices.DeleteFunc(jobs, func(job awaitedJob) bool { return !job.End.IsZero() })))
	case len(t.obstructed) > 0:
		return time.Time{}, t.obstructed[0].String()
	case end.IsZero():
		return end, string(endNoWindow)
	case rounds > 0 && occupancy.CompareEnds(byJobs, end) > 0:
		return byJobs, word(endByJobs, nameJobs(jobs))
	case end.Equal(t.now):
		end = end.Add(t.nodeTime)
	}
	return end, t.describePace()
}

// decidingEnd takes lastJobs. Of their declared ends, it returns the one that leaves the least time for the
// nodes that are not free before it, and how many rounds those need. That is 0 if no job declares an end.
func (t *timetable) decidingEnd(jobs []awaitedJob, round time.Duration) (end time.Time, rounds int) {
	var nodes int32
	var latest time.Time
	var deciding []awaitedJob
	for i, job := range jobs {
		nodes += length(job.homes)
		if over := job.End.Add(time.Duration(t.fill(nodes)) * round); !job.End.IsZero() && over.After(latest) {
			latest, end, deciding = over, job.End, jobs[:i+1]
		}
	}
	left := map[string]int32{}
	for _, job := range deciding {
		for _, home := range job.homes {
			left[home]++
		}
	}
	return end, t.fewestRounds(left)
}

// jobsAtRisk returns those that may still run when the deadline has their nodes emptied, the last to end first.
func (t *timetable) jobsAtRisk() []awaitedJob {
	jobs := t.lastJobs()
	_, round := t.round(0)
	end, rounds := t.decidingEnd(jobs, round)
	evictions := t.startBy(rounds).Add(t.spec.Drain.NoticePeriod())
	return slices.DeleteFunc(jobs, func(job awaitedJob) bool {
		return job.firm || !job.End.IsZero() && (job.End.Before(end) || !end.After(evictions))
	})
}

// endByDeadline takes the end by waiting, and its reason.
func (t *timetable) endByDeadline(waited time.Time, reason string) (end time.Time, late bool, message string) {
	soonest, evictions := t.soonestEnd(), wordIfAny(endByEviction, nameJobs(t.jobsAtRisk()))
	switch firmEnd := t.after(t.firmEnd, t.fill(t.firmNodes), 0); {
	case !waited.IsZero() && !waited.After(t.deadline):
		return waited, false, cmp.Or(evictions, reason)
	case t.firm != nil && occupancy.CompareEnds(firmEnd, t.deadline) > 0:
		return slices.MaxFunc([]time.Time{firmEnd, soonest}, occupancy.CompareEnds), true, t.firm.String()
	case soonest.IsZero():
		return waited, true, string(endNoWindow)
	case len(t.immovable) == t.nodes && t.firm == nil:
		return waited, t.now.After(t.deadline), reason
	case soonest.After(t.deadline):
		return earliest(waited, slices.MaxFunc([]time.Time{soonest, t.now.Add(t.nodeTime)}, time.Time.Compare)), true, t.describePace()
	}
	return t.deadline, false, cmp.Or(evictions, t.describePace())
}

// lastJobs puts those first that end last, and of those that declare no end the oldest.
func (t *timetable) lastJobs() []awaitedJob {
	return slices.SortedFunc(maps.Values(t.jobs), func(a, b awaitedJob) int {
		return cmp.Or(occupancy.CompareEnds(b.End, a.End), a.since.Compare(b.since), cmp.Compare(a.Name, b.Name))
	})
}

// nameJobs does not count the rest, since each new count would be a write on two clusters.
func nameJobs(jobs []awaitedJob) string {
	var names []string
	for _, job := range jobs[:min(len(jobs), notesInMessage)] {
		names = append(names, job.Name)
	}
	if len(jobs) > notesInMessage {
		names = append(names, "and others")
	}
	return strings.Join(names, ", ")
}

func (t *timetable) describePace() string {
	pace := fmt.Sprintf("the budgets allow at most %s at a time, and each takes %d min", text.Count(t.slots, "node"), t.nodeTime/time.Minute)
	if t.measured == 0 {
		pace += " (assumed until one has passed)"
	}
	if !t.deadline.IsZero() && len(t.busy) > 0 {
		pace += ", after drain.notice if it is busy"
	}
	if t.spec.SpokeRules.Maintenance != nil {
		pace += ", as the windows and freezes allow"
	}
	return pace
}

// steady rounds an estimate, and keeps the one before where that is still about right. Either may be nil.
func steady(v *view, before, next *v1alpha1.Estimate) *v1alpha1.Estimate {
	switch {
	case next == nil:
		return nil
	case before != nil && v.Occupancy.Loading && before.Deadline.Equal(next.Deadline): // As after a restart.
		return before
	case next.EndTime == nil || next.EndTime.Equal(next.Deadline):
		return next
	}
	end := next.EndTime.Add(coarse - 1).Truncate(coarse)
	if before != nil && before.EndTime != nil && before.EndTime.After(v.now) && before.Late == next.Late &&
		before.EndTime.Sub(end).Abs() <= max(2*coarse, end.Sub(v.now)/driftShare) {
		end = before.EndTime.Time
	}
	if next.Deadline != nil && !next.Late && !next.EndTime.After(next.Deadline.Time) {
		end = earliest(end, next.Deadline.Time)
	}
	next.EndTime = new(metav1.NewTime(end))
	return next
}
