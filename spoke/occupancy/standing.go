package occupancy

import (
	"cmp"
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// standing is how one node stands.
type standing struct {
	// job keeps the node busy longest. It has no name if the node is idle.
	job         Job
	load        Load
	obstruction string
}

// on counts a node as merely busy if a timeout is to end its wait, since that runs only while the node is held.
func (x *index) on(node string, now time.Time) (s standing) {
	var jobs []Job
	var causes []string
	for _, o := range x.pods[node] {
		jobs = append(jobs, o.Job)
		if s.load.add(o); o.whyLasting != "" && !x.policy.BoundsWaits() {
			causes = append(causes, o.whyLasting)
		}
	}
	for _, g := range x.gangsOn[node] {
		if g.safe {
			continue
		}
		if g.protection.Firm != "" && s.load.Firm == "" {
			s.load.hold(g.protection.Firm, g.protection.FirmEnd)
		}
		if jobs = append(jobs, g.Job); !x.policy.BoundsWaits() || x.policy.Rollout.OnWaitTimeout != v1alpha1.OnWaitTimeoutEvict {
			causes = append(causes, g.why())
		}
	}
	if len(jobs) > 0 {
		s.job = slices.MaxFunc(jobs, func(a, b Job) int { return cmp.Or(CompareEnds(a.End, b.End), cmp.Compare(a.Name, b.Name)) })
	}
	for _, g := range x.guarded[node] {
		why, firm := g.Refusal()
		if why == "" || firm.After(now) {
			continue
		}
		switch s.load.hold(why, time.Time{}); {
		case g.awaited:
		case x.policy.BoundsEvictions():
			s.job = Job{Name: cmp.Or(s.job.Name, "pod "+g.Key)}
		default:
			causes = append(causes, why)
		}
	}
	if len(causes) > 0 {
		s.obstruction = slices.Min(causes) // The same in whatever order the pods came, because each new wording is a write.
	}
	return s
}

func (x *index) view(now time.Time) View {
	view := View{Busy: make(map[string]Job, len(x.pods)), Loads: make(map[string]Load, len(x.pods))}
	for _, g := range x.gangs {
		g.protection = x.protectionOf(g) // A budget may have changed.
	}
	for node := range x.pods {
		view.set(node, x.on(node, now))
	}
	for node := range x.guarded {
		view.set(node, x.on(node, now))
	}
	for node := range x.gangsOn {
		view.set(node, x.on(node, now))
	}
	return view
}
