package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// Companion is another rollout that is open for the node, and so has a say in its drain.
type Companion struct {
	Name  string
	Drain v1alpha1.Drain
	// TimedOut is true once its WaitTimeout has passed on this node.
	TimedOut bool
}

// With returns the policy that is as strict as a companion's too.
func (p Policy) With(c Companion) Policy {
	ours, theirs := &p.Rollout, &c.Drain
	if theirs.NoticePeriod() > ours.NoticePeriod() {
		ours.Notice = theirs.Notice
	}
	if grace := ours.GracePeriod.Or(0); grace > 0 && (theirs.GracePeriod.Or(0) == 0 || theirs.GracePeriod.Or(0) > grace) {
		ours.GracePeriod = theirs.GracePeriod
	}
	if theirs.DisruptionBudgets != v1alpha1.DisruptionBudgetsIgnore {
		ours.DisruptionBudgets = theirs.DisruptionBudgets
	}
	p.Companions = append(p.Companions[:len(p.Companions):len(p.Companions)], c)
	return p
}

// RuleFor returns the strictest rule that a pod falls under. It is pure.
func (p Policy) RuleFor(pod *corev1.Pod, facts Facts) (Rule, error) {
	rule, err := p.ownRule(pod, facts)
	if err != nil {
		return Rule{}, err
	}
	for _, c := range p.Companions {
		theirs, err := Policy{Rollout: c.Drain, Spoke: p.Spoke, TimedOut: c.TimedOut, Due: p.Due, Returning: p.Returning}.ownRule(pod, facts)
		if err != nil {
			return Rule{}, fmt.Errorf("for rollout %s: %w", c.Name, err)
		}
		if theirs.strictness() > rule.strictness() {
			rule = theirs
			rule.Name, rule.Companion = rule.Name+", for rollout "+c.Name, c.Name
		}
	}
	if rule.Treatment == Evict && !rule.Overdue && len(p.WaitedFor) > 0 && slices.Contains(p.WaitedFor, JobOf(pod)) {
		rule.Name, rule.Overdue = "another rollout has stopped waiting for it", true
	}
	return rule, nil
}

// NoteWaitedFor returns a run's record with the jobs that a companion waits for now, and without those that have left.
func NoteWaitedFor(record []v1alpha1.WorkReference, pods Pods) []v1alpha1.WorkReference {
	jobs := JobsOf(slices.DeleteFunc(slices.Concat(pods.Awaited, pods.Overdue()), func(pod Pod) bool {
		return pod.Rule.Companion == "" && !slices.Contains(record, JobOf(pod.Pod))
	}))
	return jobs[:min(len(jobs), v1alpha1.MaxWarned)]
}

func (r Rule) strictness() int {
	switch {
	case r.Waits() && r.Firm:
		return 3
	case r.Waits():
		return 2
	case r.Overdue, r.Treatment == Follow:
		return 1
	}
	return 0
}
