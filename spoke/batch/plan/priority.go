package plan

import (
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// maxGivenUp is the bound on status.yieldedNodes.
const maxGivenUp = 5000

// giveWayToSuperiors gives up the untouched nodes on which this rollout waits, perhaps for days, once a rollout of higher priority has
// nothing else to do. It returns that rollout for each. They stay listed until it is done with them, or else we would take them back first.
func giveWayToSuperiors(v *view, before map[string]string) map[string]string {
	superiors := map[string]*survey.Rollout{}
	var waiting []string
	for i := range v.Others {
		if other := &v.Others[i]; other.Spec.Priority > v.spec.Priority && other.Name != v.Rollout.Name && survey.GoingAhead(other) {
			if superiors[other.Name] = survey.New(other, v.Others); other.Status.Reason == v1alpha1.ReasonWaiting {
				waiting = append(waiting, other.Name)
			}
		}
	}
	givenUp := map[string]string{}
	for node, to := range before {
		if superiors[to] != nil && wants(v, superiors[to], node) {
			givenUp[node] = to
		}
	}
	for _, to := range waiting {
		for node, record := range v.held {
			if len(givenUp) < maxGivenUp && givenUp[node] == "" && waitsUntouched(v.runFor(record, node)) && wants(v, superiors[to], node) {
				givenUp[node] = to
			}
		}
	}
	return givenUp
}

// keeperOf names the rollout that holds a node, does not give way to this one, and may wait there beyond its deadline. It is empty if there is none.
func (v *view) keeperOf(node string, deadline time.Time) string {
	holder := survey.Holder(v.States[node])
	for i := range v.Others {
		if other := &v.Others[i]; other.Name == holder && holder != v.Rollout.Name && other.Spec.Priority >= v.spec.Priority && occupancy.CompareEnds(deadlineOf(other), deadline) > 0 {
			return holder
		}
	}
	return ""
}

// deadlineOf is zero if a rollout's status has none.
func deadlineOf(rollout *v1alpha1.SpokeRollout) time.Time {
	if outlook := rollout.Status.Outlook; outlook != nil && outlook.Estimate != nil && outlook.Estimate.Deadline != nil {
		return outlook.Estimate.Deadline.Time
	}
	return time.Time{}
}

// wants reports whether a superior could claim a node if no one held it.
func wants(v *view, superior *survey.Rollout, node string) bool {
	standing, _ := superior.Judge(v.Nodes[node], v.States[node].Unclaimed())
	return standing == survey.Claimable
}
