package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// drainNode returns nil once the node is cordoned and empty, and otherwise takes it a step closer.
func drainNode(m *moment, r *record) *verdict {
	if !m.Node.Spec.Unschedulable {
		r.run.Returning, r.run.FirstEvictionTime = nil, nil // Any pod may have landed meanwhile.
	}
	policy := drainPolicy(m, r.run)
	r.run.ReadyToDrain = false
	if invalid := policy.Validate(); invalid != nil {
		callOff(r.run)
		return block(quote(invalid.Error()))
	}
	if r.run.Cordon == "" {
		if v := mayCordon(m, r, policy); v != nil {
			return v
		}
	}
	if v := cordon(m, r.run); v != nil {
		return v
	}
	pods, v := sortPods(m, r.run, policy)
	if v != nil {
		return v
	}
	if v := awaitJobs(m, r, pods, policy); v != nil {
		return v
	}
	first, last := pods.EvictionOrder()
	if len(first)+len(pods.Leaving) > 0 {
		return evictPods(m, r, first, pods.Leaving, policy)
	}
	if v := awaitVolumes(m, r, slices.Concat(pods.Staying, pods.Managers, last)); v != nil {
		return v
	}
	if len(last) > 0 {
		return evictPods(m, r, last, nil, policy)
	}
	r.run.Drain = nil
	return nil
}

func drainPolicy(m *moment, run *v1alpha1.Run) drain.Policy {
	policy := drain.Policy{Rollout: m.Rollout.Spec.Drain, Spoke: m.Rollout.Spec.SpokeRules.Drain, Returning: run.Returning, WaitedFor: run.WaitedFor}
	policy.Due = m.claim.Due && m.Rollout.Spec.FinishWithin != "" // The claim lags behind the removal of a deadline.
	timedOut := func(rules *v1alpha1.Drain) bool {
		timeout := rules.WaitTimeout.Or(0)
		return timeout > 0 && run.Drain != nil && m.reached(run.Drain.StartTime.Add(timeout))
	}
	policy.TimedOut = timedOut(&policy.Rollout)
	for _, c := range m.Companions {
		if !equality.Semantic.DeepEqual(c.Drain, m.Rollout.Spec.Drain) {
			policy = policy.With(drain.Companion{Name: c.Name, Drain: c.Drain, TimedOut: timedOut(&c.Drain)})
		}
	}
	return policy
}

// awaitDomain keeps a node that could be drained now back, until all of its domain could.
func awaitDomain(m *moment, r *record) *verdict {
	if m.claim.AwaitsDomain == "" || r.run.Started {
		return nil
	}
	d := drainRun(m, r.run)
	d.EvictionTime, d.DetachTime, r.run.ReadyToDrain = nil, nil, true
	return block(named(domainIsBusy, "", m.claim.AwaitsDomain))
}

// mayCordon keeps a node in service if it could not be drained now. The batch then takes its slot back, unless a timeout is to run.
func mayCordon(m *moment, r *record, policy drain.Policy) *verdict {
	pods, v := sortPods(m, r.run, policy)
	if v != nil || r.run.Started {
		return v
	}
	if shy := shyJobs(m, pods); len(shy) > 0 {
		return awaitShyJobs(m, r, pods, shy, policy)
	}
	callOff(r.run) // Someone may have uncordoned the node.
	// Without a cordon, a job could land just before onWaitTimeout: Evict strikes.
	if i := slices.IndexFunc(pods.Awaited, drain.Pod.Lasts); i >= 0 && policy.Rollout.OnWaitTimeout != v1alpha1.OnWaitTimeoutEvict {
		return awaitPods(m, r, Reason{Cause: podLasts, Detail: pods.Awaited[i].WhyLasting()}, policy)
	}
	if m.Budgets == nil {
		return ask(AskBudgets{Pods: pods.Evictable, Policy: policy})
	}
	switch obstacle := cmp.Or(m.Budgets.Stranded, m.Budgets.Refusal); {
	case policy.BoundsEvictions() && m.Budgets.Stranded != "":
		why := Reason{Cause: cannotDrainSince, Since: evictingSince(m, r.run), Detail: obstacle}
		return withinEvictionTimeout(m, r.run, block(why).until(m.in(recheck)))
	case !policy.BoundsEvictions() && obstacle != "":
		r.run.Drain = nil
		return block(Reason{Cause: cannotDrain, Detail: obstacle}).until(m.in(recheck))
	case !m.Node.Spec.Unschedulable:
		r.run.Drain = nil // The timeouts count from the cordon.
	}
	return nil
}

// cordon returns nil once the node has one, whoever's it is.
func cordon(m *moment, run *v1alpha1.Run) *verdict {
	if run.Cordon == "" {
		run.CordonTime = cmp.Or(run.CordonTime, new(m.stamp()))
	}
	if m.Node.Spec.Unschedulable && !m.cordonIsOurs() {
		run.Cordon = v1alpha1.CordonForeign
		return nil
	}
	if run.Cordon = v1alpha1.CordonOurs; m.Node.Spec.Unschedulable {
		return nil
	}
	return ask(Cordon{})
}

// sortPods counts the managers that can move among the evictable. It has a verdict if the node cannot be drained now.
func sortPods(m *moment, run *v1alpha1.Run, policy drain.Policy) (drain.Pods, *verdict) {
	if m.Sorted == nil {
		inService := run.Cordon == "" && !run.Started && !m.Node.Spec.Unschedulable
		return drain.Pods{}, ask(SortPods{Policy: policy, Ahead: timesOutSoon(m, run, policy), InService: inService})
	}
	pods := m.Sorted.Pods
	run.WaitedFor = drain.NoteWaitedFor(run.WaitedFor, pods)
	if len(pods.Rivals) > 0 || m.Sorted.WebhookObstacle != "" {
		callOff(run)
	}
	switch {
	case len(pods.Rivals) > 0:
		return pods, awaitRivals(m, pods.Rivals)
	case m.claim.Startup && !run.Started && !pods.Empty():
		return pods, release(Reason{Cause: newNodeHasPods})
	case m.Sorted.WebhookObstacle != "":
		return pods, block(Reason{Cause: cannotDrain, Detail: m.Sorted.WebhookObstacle}).until(m.in(recheck))
	case m.claim.Startup:
		return pods, nil // Without quota, we evict only what must go.
	}
	// A manager tolerates the cordon, so that it can always run somewhere. One that has landed here again stays.
	older := slices.DeleteFunc(slices.Clone(m.Sorted.Movable), func(pod drain.Pod) bool { return pod.CreationTimestamp.After(run.StartTime.Time) })
	pods.Evictable = slices.Concat(pods.Evictable, older)
	return pods, nil
}

// awaitRivals starts nothing while NodeWright is at work on the node.
func awaitRivals(m *moment, rivals []drain.Pod) *verdict {
	if len(rivals) == 0 {
		return nil
	}
	return block(Reason{Cause: rivalAtWork, Names: podNames(rivals)}).until(m.in(recheck))
}

// drainRun returns the record of the drain, which begins when something is first in its way.
func drainRun(m *moment, run *v1alpha1.Run) *v1alpha1.DrainRun {
	if run.Drain == nil {
		run.Drain = &v1alpha1.DrainRun{StartTime: m.stamp()}
	}
	return run.Drain
}

func evictingSince(m *moment, run *v1alpha1.Run) time.Time {
	d := drainRun(m, run)
	d.EvictionTime, d.DetachTime = cmp.Or(d.EvictionTime, new(m.stamp())), nil
	return d.EvictionTime.Time
}

// awaitPods waits for pods that must end by themselves.
func awaitPods(m *moment, r *record, why Reason, policy drain.Policy) *verdict {
	d := drainRun(m, r.run)
	d.EvictionTime, d.DetachTime, why.Since = nil, nil, d.StartTime.Time
	if policy.TimedOut && policy.Rollout.OnWaitTimeout == v1alpha1.OnWaitTimeoutSkip && !r.halfChanged(m) {
		return skip(Reason{Cause: waitTimedOut, Inner: &why})
	}
	timeout := d.StartTime.Add(policy.Rollout.WaitTimeout.Or(0))
	return block(why).until(m.in(recheck), timeout.Add(-policy.Rollout.NoticePeriod()), timeout)
}

func evictPods(m *moment, r *record, evictable, leaving []drain.Pod, policy drain.Policy) *verdict {
	since := evictingSince(m, r.run)
	answers, v := evict(m, r, evictable, policy)
	if v != nil {
		return v
	}
	var refusals []string
	for _, answer := range answers {
		if answer.Refusal != "" {
			refusals = append(refusals, fmt.Sprintf("%s (%s)", answer.Key(), answer.Refusal))
		}
	}
	v = tell(m, Reason{Cause: podsLeaving, Names: podNames(slices.Concat(leaving, evictable))}, since.Add(Slow)).until(m.in(recheckLeaving))
	if len(refusals) > 0 {
		v = block(Reason{Cause: evictionsRefused, Since: since, Names: refusals}).until(m.in(recheck))
	}
	return withinEvictionTimeout(m, r.run, v)
}

// evict has the node start before its first eviction. One on which no request could have an effect stays untouched.
func evict(m *moment, r *record, pods []drain.Pod, policy drain.Policy) ([]drain.Answer, *verdict) {
	switch {
	case len(pods) == 0 || m.Evicted != nil:
		return m.Evicted, nil
	case r.run.Started:
		return nil, ask(Evict{Pods: pods, Policy: policy})
	case m.Tried == nil:
		return nil, ask(TryEvict{Pods: pods, Policy: policy})
	case slices.ContainsFunc(m.Tried, drain.Answer.Moves):
		r.keepBaseline(m)
		return nil, enter(EvictionBegan)
	}
	return m.Tried, nil
}

// withinEvictionTimeout returns the wait, or fails the node if it has lasted too long.
func withinEvictionTimeout(m *moment, run *v1alpha1.Run, wait *verdict) *verdict {
	timeout := m.Rollout.Spec.Drain.EvictionTimeout.Or(0)
	deadline := evictingSince(m, run).Add(timeout)
	if timeout > 0 && m.reached(deadline) {
		return fail(Reason{Cause: evictionsTimedOut, Inner: &wait.reason})
	}
	return wait.until(deadline)
}

// awaitVolumes returns nil once only the volumes of the staying pods are attached. A node that keeps
// another is not interrupted: the volume's next pod would wait for as long as the node is down.
func awaitVolumes(m *moment, r *record, staying []drain.Pod) *verdict {
	if m.Volumes == nil {
		return ask(FindVolumes{Staying: staying})
	}
	if len(m.Volumes.Attached) == 0 {
		return nil
	}
	d := drainRun(m, r.run)
	d.EvictionTime, d.DetachTime = nil, cmp.Or(d.DetachTime, new(m.stamp()))
	why, setting := Reason{Cause: volumesAttached, Since: d.DetachTime.Time, Names: m.Volumes.Attached}, m.Rollout.Spec.Drain.EvictionTimeout
	timeout := setting.Or(detachWithin)
	switch late, deadline := (Reason{Cause: detachTimedOut, Limit: timeout, Inner: &why}), why.Since.Add(timeout); {
	case !m.reached(deadline):
		return tell(m, why, why.Since.Add(slowToDetach)).until(m.in(recheckLeaving), deadline)
	case setting == "" && !r.changed(m) && !r.halfChanged(m):
		return skip(late) // One stuck attachment says nothing of the revision, and must not stop the fleet.
	default:
		return fail(late)
	}
}

func podNames(pods []drain.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		if names[i] = pod.Key(); pod.Rule.Companion != "" {
			names[i] = fmt.Sprintf(forCompanion, pod.Key(), pod.Rule.Companion)
		}
	}
	return names
}
