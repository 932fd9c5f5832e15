package dispatch

import (
	"time"

	"fleetwright.dev/fleetwright/hub/connections"
	"fleetwright.dev/fleetwright/internal/schedule"
)

const (
	// passTimeout keeps a spoke that hangs from keeping a worker for long.
	passTimeout = connections.Timeout
	// explainTimeout bounds the question why a spoke is late, and leaves the pass time to end the job all the same.
	explainTimeout = passTimeout / 2
	// busyRetry puts off a pass whose spoke has all the workers that it may. Most passes take about this long.
	busyRetry = 50 * time.Millisecond
	// recheckOthers paces a pair that goes by other pairs' jobs, whose events do not come here.
	recheckOthers = time.Second
	// recheckDeferred is longer, since every spoke may have a deferred job.
	recheckDeferred = 5 * time.Second
	// gatherPeers lets spokes that join together cost the others one write.
	gatherPeers = 2 * time.Second
	// longestIdle is how long a job keeps slots that spokes which have not answered may be using. Kueue could give them to another region.
	longestIdle = time.Minute

	// kueueGrace bounds the wait for Kueue to act on a write: a missing priority class, for one, prevents a Workload.
	kueueGrace = 5 * time.Second
	// headStart is how long a rollout leaves the queue alone after one of higher priority has joined it, or has been left
	// its slots. Kueue tries a new or edited Workload at once, but waiting ones only a second after quota is freed, so ours would overtake it.
	headStart = 5 * time.Second
	// remindEvery is how long a job may wait for MultiKueue alone. That takes a second or two, unless it has dropped the job.
	remindEvery = 15 * time.Second
	// defaultAdmissionTimeout is how long a spoke that admits nothing keeps the hub's quota from others, unless its Spoke says otherwise.
	defaultAdmissionTimeout = 5 * time.Minute
	// firstBackoff doubles with each job in a row that was stopped before admission, so that a rejecting check does not make jobs without end.
	firstBackoff = 2 * time.Second
	// maxBackoff is how long a rollout may take to notice that the obstacle is gone.
	maxBackoff = time.Minute
)

// wakeAfter is how soon the plan may change with no event of the pair's, or 0 if it cannot.
// Each time that the plan compares with now is listed here.
func (p *pair) wakeAfter(window schedule.Verdict, queueing bool, now time.Time) (soonest time.Duration) {
	times := []time.Time{now.Add(window.RecheckAfter)}
	if queueing {
		times = append(times, p.headStartEnd())
		for compartment := range p.wanted() {
			times = append(times, p.backoffEnd(compartment))
		}
	}
	if queueing && p.above.Short != "" {
		times = append(times, now.Add(recheckOthers))
	}
	for _, b := range p.lost(p.keepers()) {
		times = append(times, p.backoffEnd(b.Compartment))
	}
	for _, j := range p.jobs {
		if j.Spec.Ended == nil && j.Spec.Deferred {
			times = append(times, now.Add(recheckDeferred))
		}
		times = append(times, j.workloadDue(), j.returnDue(), p.oversizedAt(j), j.unchargedEnd(), p.admissionDeadline(j), p.reminderDue(j), j.idleEnd())
		if p.needsReminder(j, now) {
			times = append(times, now.Add(remindEvery)) // The hub's limit on reminders may drop this one.
		}
		if j.Spec.Ended == nil && (j.frozen || p.hasWaitingNodes(j)) {
			times = append(times, now.Add(recheckOthers))
		}
	}
	for _, t := range times {
		if wait := t.Sub(now); wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return soonest
}

// passed reports whether a time has come. The zero time never does.
func passed(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }
