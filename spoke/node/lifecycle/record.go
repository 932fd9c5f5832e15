package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/sizes"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/health"
	"fleetwright.dev/fleetwright/spoke/marks"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// record is all that rules may write: the claim's run, and what its rollout has done on the node.
type record struct {
	run     *v1alpha1.Run
	done    *v1alpha1.RolloutOnNode
	changes []Change
}

// open finds the claim's run in a copy of the status, or begins one, and notes what must outlast these facts.
func open(facts Facts, now time.Time) (*moment, *record) {
	state := *facts.State
	state.Status, facts.State = *state.Status.DeepCopy(), &state
	m := newMoment(facts, now)
	if state.Rollout(m.claim.Rollout) == nil {
		state.Status.Rollouts = append(state.Status.Rollouts, v1alpha1.RolloutOnNode{Name: m.claim.Rollout})
	}
	sizes.FitNodeState(&state, m.claim.Rollout)
	r := &record{run: state.ClaimedRun(), done: state.Rollout(m.claim.Rollout)}
	hadRun := state.Status.Run != nil
	if r.run == nil {
		begin(m, r, state.Status.Run)
		state.Status.Run = r.run
	}
	noteRestore(m, r, hadRun)
	if m.ready() {
		r.run.Terminating = survey.HasMark(m.Node, m.Rollout.Spec.SpokeRules, v1alpha1.MarkTermination)
	} else if m.WasTerminating {
		r.run.Terminating = true
	}
	// Some hosts get a new ID at each boot.
	if m.Node != nil && (state.Status.MachineID == "" || r.run.Stage != nil && r.rebooted(m)) {
		state.Status.MachineID = cmp.Or(m.Node.Status.NodeInfo.MachineID, state.Status.MachineID)
	}
	for _, answer := range m.Evicted {
		// An operator that replaces a pod on request would do so with each successor.
		if answer.Refusal == "" || answer.Rule.Lift == drain.OnRequest {
			r.noteEvicted(m, answer.Pod)
		}
	}
	return m, r
}

func (r *record) noteEvicted(m *moment, pod drain.Pod) {
	r.run.Returning = drain.NoteEvicted(r.run.Returning, pod.Pod, m.Pods, r.run.FirstEvictionTime, m.stamp())
	r.run.FirstEvictionTime = cmp.Or(r.run.FirstEvictionTime, new(m.stamp()))
}

// begin makes the run that answers the claim. last may be nil.
func begin(m *moment, r *record, last *v1alpha1.Run) {
	r.run = &v1alpha1.Run{Job: m.claim.Job, Attempt: m.claim.Attempt, Turn: m.claim.Turn, StartTime: m.stamp()}
	if m.Node != nil && m.Snapshot != nil {
		r.run.OmittedPackages = m.targets.Omitted(m.Node.Labels)
		if failed := r.done.Exception; failed != nil && failed.Attempt.RevisionID != m.claim.Attempt.RevisionID && !m.targets.HalfDone(r.done) && !r.done.OwesHealthCheck() {
			r.done.Exception = nil // Nothing that this revision has is left of that failure.
		}
	}
	if last != nil && last.Job == m.claim.Job && !last.Phase.Ended() {
		r.run.Phase, r.run.Cordon, r.run.CordonTime, r.run.AcceptedMarks = last.Phase, last.Cordon, last.CordonTime, last.AcceptedMarks
		r.run.Inherited = last.Inherited || last.Phase == holding || last.Phase == changing
		r.move(Retried, Reason{})
		return
	}
	r.move(Claimed, Reason{})
	if last != nil && m.claim.Slot != "" { // The successors that have landed since are not evicted again.
		r.run.Returning, r.run.FirstEvictionTime = last.Returning, last.FirstEvictionTime
	}
	if m.Node != nil && m.Rollout.Spec.Batches.CordonedNodes == v1alpha1.CordonedNodesChange {
		r.run.AcceptedMarks = marks.Keys(marks.Find(m.Node, m.Rollout.Spec.SpokeRules.Marks))
	}
}

// decision puts a verdict's reason into the run, and finds when it is next due.
func (r *record) decision(m *moment, v *verdict) Decision {
	if v.reason.Cause != "" || r.run.Phase.Ended() {
		r.run.Message, r.run.Blocked = v.reason.String(), v.blocked
	}
	d := Decision{Status: m.State.Status, Changes: r.changes, Action: v.action, Again: v.again, Wait: v.reason}
	if ahead := slices.DeleteFunc(v.wakes, m.reached); len(ahead) > 0 {
		d.WakeAt = slices.MinFunc(ahead, time.Time.Compare)
	}
	return d
}

// changed reports whether this run has made the node unfit for work, or has taken it over so, until it passes a health check.
func (r *record) changed(m *moment) bool {
	return r.run.Phase == changing && !r.undone() || r.run.Phase == holding || r.run.Inherited ||
		// A run that was stored without that field shows it by having had nothing to evict.
		r.run.Phase == draining && r.run.FirstEvictionTime == nil && r.halfChanged(m)
}

// halfChanged reports whether a change is unfinished on the host, whichever run began it.
func (r *record) halfChanged(m *moment) bool {
	return !r.undone() && (r.run.Phase == changing || r.done.OwesHealthCheck() || r.done.Exception != nil && (m.Snapshot == nil || m.targets.HalfDone(r.done)))
}

// undone reports whether the host has undone all that this run did to it.
func (r *record) undone() bool { return r.run.Retreat != nil && r.run.Retreat.Whole }

// rebooted reports whether the boot that a reboot was ordered to end is over.
func (r *record) rebooted(m *moment) bool {
	return r.done.RebootFrom != "" && m.bootID() != "" && m.bootID() != r.done.RebootFrom
}

// marks returns those by which someone else has the node now.
func (r *record) marks(m *moment) []marks.Mark {
	if m.Node == nil {
		return nil
	}
	return survey.HeededMarks(m.Rollout, m.Node, m.State, func(mark marks.Mark) bool { return slices.Contains(r.run.AcceptedMarks, mark.Key()) })
}

// failure is one that was recorded for this attempt while a stage was still running.
func (r *record) failure() string {
	if failure := r.done.Failure(); failure != nil && failure.Attempt == r.run.Attempt {
		return failure.Message
	}
	return ""
}

// noteCordon gives the change that a stage has just joined the time of the cordon that led to it.
// The run forgets it, since a fix that follows under the same cordon is a change of its own.
func (r *record) noteCordon() {
	change, cordoned := &r.done.Changes[len(r.done.Changes)-1], r.run.CordonTime
	if r.run.CordonTime = nil; change.CordonTime == nil && !change.StartTime.Before(cordoned) {
		change.CordonTime = cordoned
	}
}

// keepBaseline notes what the node has, before we first touch it.
func (r *record) keepBaseline(m *moment) {
	if watch := r.done.Watch; watch != nil && watch.SickSince != nil {
		health.KeepWatchedBaseline(r.done, health.Kept(m.State, watch))
	}
	health.KeepBaseline(r.done, health.WithDevices(m.Node, m.Devices))
}

func (r *record) oweHealthCheck(m *moment) {
	r.keepBaseline(m)
	r.done.Baseline.CheckDue, r.done.Watch = true, nil
}

// exception is the record of an attempt's failure.
func (r *record) exception(m *moment, why Reason) *v1alpha1.Exception {
	repeated := why.Cause == quoted && r.failure() != ""
	stayedDown := (why.Cause == timedOut || why.Cause == rebootTimedOut) && !m.ready()
	return &v1alpha1.Exception{Attempt: m.claim.Attempt, Outcome: v1alpha1.NodeFailed, Message: why.String(), Sick: why.sick() || stayedDown || repeated && r.done.Exception.Sick}
}
