package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/notice"
)

// The run only records which jobs are to be warned. Package notice warns them, once for all their nodes, and says when it has.

// awaitJobs returns nil once the pods that are left may be evicted: none is waited for, and those that were have had their notice.
func awaitJobs(m *moment, r *record, pods drain.Pods, policy drain.Policy) *verdict {
	if v := awaitNotice(m, r, pods, Reason{Cause: podsAtWork, Names: podNames(pods.Awaited)}, policy); v != nil {
		return v
	}
	if v := awaitDomain(m, r); v != nil || len(pods.Overdue()) == 0 {
		return v
	}
	if v := awaitBudgets(m, r, pods, policy); v != nil {
		return v
	}
	return putBack(m, r, pods.Overdue(), policy)
}

// shyJobs returns the jobs that are waited for, or were, and that Kueue could evict for a cordon.
func shyJobs(m *moment, pods drain.Pods) []v1alpha1.WorkReference {
	return slices.DeleteFunc(drain.JobsOf(slices.Concat(pods.Awaited, pods.Overdue())), func(job v1alpha1.WorkReference) bool { return !slices.Contains(m.Sorted.Shy, job) })
}

// awaitShyJobs keeps the node in service until they have ended, or have had their notice. The cordon may cost them their pods on all nodes.
func awaitShyJobs(m *moment, r *record, pods drain.Pods, shy []v1alpha1.WorkReference, policy drain.Policy) *verdict {
	if v := awaitNotice(m, r, pods, Reason{Cause: cordonWouldEvict, Names: jobNames(shy)}, policy); v != nil {
		return v
	}
	switch v := awaitBudgets(m, r, pods, policy); {
	case v != nil:
		return v
	case m.Protection == nil:
		return ask(FindProtection{Jobs: shy, Policy: policy})
	case *m.Protection != "":
		return block(Reason{Cause: cordonWouldEvict, Since: drainRun(m, r.run).StartTime.Time, Names: []string{*m.Protection}}).until(m.in(recheckWholeJobs))
	}
	return nil
}

// awaitNotice warns no job on a node that would have to wait anyway, for which why is the reason.
func awaitNotice(m *moment, r *record, pods drain.Pods, why Reason, policy drain.Policy) *verdict {
	coming := cmp.Or(m.Sorted.Ahead, &pods)
	overdue := coming.Overdue()
	if len(coming.Awaited) > 0 || len(overdue) == 0 {
		if callOff(r.run); len(pods.Awaited) == 0 {
			return nil
		}
		return awaitPods(m, r, why, policy)
	}
	d := drainRun(m, r.run)
	var notBefore time.Time
	if len(pods.Awaited) > 0 {
		notBefore = d.StartTime.Add(policy.Rollout.WaitTimeout.Or(0))
	}
	v := giveNotice(m, d, overdue, notBefore, policy)
	if v != nil && v.waits() {
		d.EvictionTime, d.DetachTime = nil, nil
	}
	return v
}

// awaitBudgets keeps a job from being lost to a drain that a budget would stop anyway.
func awaitBudgets(m *moment, r *record, pods drain.Pods, policy drain.Policy) *verdict {
	if m.Budgets == nil {
		return ask(AskBudgets{Pods: pods.Evictable, Policy: policy})
	}
	if m.Budgets.Refusal == "" {
		return nil
	}
	why := Reason{Cause: cannotDrainSince, Since: evictingSince(m, r.run), Detail: m.Budgets.Refusal}
	return withinEvictionTimeout(m, r.run, block(why).until(m.in(recheck)))
}

// timesOutSoon reports whether it is time to warn the jobs that onWaitTimeout is to evict.
func timesOutSoon(m *moment, run *v1alpha1.Run, policy drain.Policy) bool {
	rules := &policy.Rollout
	return rules.OnWaitTimeout == v1alpha1.OnWaitTimeoutEvict && policy.BoundsWaits() && !policy.TimedOut && run.Drain != nil &&
		m.reached(run.Drain.StartTime.Add(rules.WaitTimeout.Or(0)-rules.NoticePeriod()))
}

func callOff(run *v1alpha1.Run) {
	if run.Drain != nil {
		run.Drain.Warned, run.Drain.Notice = nil, nil
	}
}

// giveNotice returns nil once the last of the jobs has had its notice, and notBefore has come.
func giveNotice(m *moment, d *v1alpha1.DrainRun, overdue []drain.Pod, notBefore time.Time, policy drain.Policy) *verdict {
	jobs, period := drain.JobsOf(overdue), policy.Rollout.NoticePeriod()
	if len(jobs) > v1alpha1.MaxWarned {
		d.Warned, d.Notice = nil, nil
		return block(Reason{Cause: cannotWarn, Names: jobNames(jobs), Detail: tooManyJobs}).until(m.in(recheck))
	}
	if d.Warned, d.Notice = jobs, (&metav1.Duration{Duration: period}); m.Notices == nil {
		return ask(ReadNotices{Jobs: jobs})
	}
	end, shy := notBefore, shyJobs(m, drain.Pods{Evictable: overdue})
	for _, pod := range overdue {
		job := drain.JobOf(pod.Pod)
		switch n := m.Notices[job]; {
		case len(shy) > 0 && !slices.Contains(shy, job):
			// It has landed for want of a cordon, and must not put that off.
		case n.Covers(pod.Pod):
			end = slices.MaxFunc([]time.Time{end, n.End(period)}, time.Time.Compare)
		case n.Trouble != "":
			return block(Reason{Cause: cannotWarn, Names: []string{job.String()}, Detail: n.Trouble}).until(m.in(recheck))
		default:
			return block(Reason{Cause: warningJobs, Names: jobNames(jobs)}).until(m.in(recheckLeaving))
		}
	}
	if m.reached(end) {
		return nil
	}
	return block(Reason{Cause: underNotice, Since: end, Names: jobNames(jobs), Detail: overdue[0].Rule.Name}).until(m.in(recheck), end)
}

// putBack returns nil once Kueue has no job left to stop. Other pods are evicted only then, since Kueue's own may be among them.
func putBack(m *moment, r *record, overdue []drain.Pod, policy drain.Policy) *verdict {
	jobs := r.run.Drain.Warned
	ways := m.Ways
	switch {
	case ways != nil:
	case r.run.Started:
		return ask(PutBack{Jobs: jobs, Policy: policy})
	case m.TriedWays == nil:
		return ask(TryPutBack{Jobs: jobs, Policy: policy})
	case slices.ContainsFunc(jobs, func(job v1alpha1.WorkReference) bool { return m.TriedWays[job] == notice.ByQueue }):
		r.keepBaseline(m)
		return enter(EvictionBegan)
	default:
		ways = m.TriedWays
	}
	var queued []drain.Pod
	for _, pod := range overdue {
		way := ways[drain.JobOf(pod.Pod)]
		if way == notice.ByQueue {
			r.noteEvicted(m, pod)
		}
		if way != notice.ByEviction {
			queued = append(queued, pod)
		}
	}
	if len(queued) == 0 {
		return nil
	}
	since := evictingSince(m, r.run)
	again := m.in(recheckLeaving)
	if m.reached(since.Add(Slow)) {
		again = m.in(recheck)
	}
	return withinEvictionTimeout(m, r.run, block(Reason{Cause: puttingBack, Names: jobNames(drain.JobsOf(queued))}).until(again))
}

func jobNames(jobs []v1alpha1.WorkReference) []string {
	names := make([]string, len(jobs))
	for i, job := range jobs {
		names[i] = job.String()
	}
	return names
}
