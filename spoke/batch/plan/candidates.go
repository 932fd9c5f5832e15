package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// leaveInService blocks the claimable nodes that are to wait for their pods with no slot, and weighs the others' jobs.
// With a single slot, so little idles that every cordon pays. One node that stayed in service would leave its whole domain open to new jobs.
func (c *census) leaveInService(v *view, status *v1alpha1.SpokeRolloutStatus) {
	c.costs, c.inService, c.spared = map[string]float64{}, map[string]bool{}, map[string]bool{}
	single := c.maxNodes == 1 || quotaOf(status.Outlook) == 1
	for i, node := range c.selected {
		if c.placings[i].standing != survey.Claimable {
			continue
		}
		detail := v.obstruction(node.Name)
		if detail == "" && !single && !v.holds(node.Name) && c.domains[node.Name] == "" {
			if detail = v.whyNoCordon(node.Name, status); detail != "" {
				c.spared[node.Name] = true
			}
		}
		if detail != "" {
			c.placings[i], c.inService[node.Name] = placing{survey.Blocked, why{surveyed, node.Name, detail}}, true
		} else if job, busy := v.Occupancy.Busy[node.Name]; busy {
			own := v.cordonCost(node.Name)
			if cost, seen := c.costs[job.Name]; !seen || own > cost {
				c.costs[job.Name] = own
			}
		}
	}
}

func (c *census) candidate(v *view, node *corev1.Node, status *v1alpha1.SpokeRolloutStatus) policy.Candidate {
	next := policy.Candidate{Name: node.Name, Rank: rank(v, node, status), Job: c.jobOn(node.Name), Drained: v.States[node.Name].Offered()}
	if next.Job == nil {
		return next
	}
	next.Cost, next.Last = c.costs[next.Job.Name], v.finishWithin() > 0 && v.Occupancy.Loads[node.Name].Firm != ""
	if v.pressure.closing {
		// A job that will end in time is worth waiting for, and of the others none is more than any other.
		next.Last = next.Last || v.pressure.immovable[node.Name] || !next.Job.End.IsZero() && next.Job.End.Before(v.pressure.deadline)
		if !next.Last {
			next.Job = &occupancy.Job{Name: next.Job.Name}
		}
	}
	return next
}

func rank(v *view, node *corev1.Node, status *v1alpha1.SpokeRolloutStatus) policy.Rank {
	_, numbered := orderOf(v, status.ReservedOrders, node.Name)
	switch {
	case survey.Newcomer(node, status.FirstBatch):
		return policy.Newcomer
	case numbered:
		return policy.Numbered
	case v.failure(node.Name) != nil:
		return policy.FailedBefore
	}
	return policy.Ordinary
}

// findJobs returns census.jobOn. A node that is changed in service waits for no job. All nodes of a job get its last end.
func findJobs(v *view) func(node string) *occupancy.Job {
	ends := map[string]time.Time{}
	for _, job := range v.Occupancy.Busy {
		if end, seen := ends[job.Name]; !seen || occupancy.CompareEnds(job.End, end) > 0 {
			ends[job.Name] = job.End
		}
	}
	return func(node string) *occupancy.Job {
		if job, busy := v.Occupancy.Busy[node]; busy && v.drains(node) {
			return &occupancy.Job{Name: job.Name, End: ends[job.Name]}
		}
		// One whose last run found no room for a stage's pod is as good as busy, so that it goes last, and gives way to any other.
		if state := v.States[node]; state != nil && state.Status.Run != nil && state.Status.Run.Unfit && state.Status.Run.Attempt.RevisionID == v.revision {
			return &occupancy.Job{Name: word(podsThatFill, node)}
		}
		return nil
	}
}
