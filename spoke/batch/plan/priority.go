package plan

import (
	"cmp"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// maxGivenUp is the bound on status.yieldedNodes.
const maxGivenUp = 5000

// giveWayToSuperiors gives up the untouched nodes on which this rollout waits, perhaps for days, once a rollout that outranks it has
// nothing else to do. It returns that rollout for each. They stay listed until it is done with them, or else we would take them back first.
func giveWayToSuperiors(v *view, before map[string]string) map[string]string {
	superiors := map[string]*survey.Rollout{}
	var waiting []string
	for i := range v.Others {
		if other := &v.Others[i]; outranks(other, v.Rollout) && other.Name != v.Rollout.Name && survey.GoingAhead(other) {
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

// outranks goes by priority, and then by the sooner deadline. The other can still ride, so it loses nothing by that.
func outranks(rollout, other *v1alpha1.SpokeRollout) bool {
	return cmp.Or(cmp.Compare(rollout.Spec.Priority, other.Spec.Priority), occupancy.CompareEnds(deadlineOf(other), deadlineOf(rollout))) > 0
}

// deadlineOf is zero if a rollout's status has none.
func deadlineOf(rollout *v1alpha1.SpokeRollout) time.Time {
	if outlook := rollout.Status.Outlook; outlook != nil && outlook.Estimate != nil && outlook.Estimate.Deadline != nil {
		return outlook.Estimate.Deadline.Time
	}
	return time.Time{}
}

// superiorOn names the rollout of higher priority that holds a node, and may wait there beyond a deadline. It is empty if there is none.
func (v *view) superiorOn(node string, deadline time.Time) string {
	holder := survey.Holder(v.States[node])
	for i := range v.Others {
		if other := &v.Others[i]; other.Name == holder && holder != v.Rollout.Name && other.Spec.Priority > v.spec.Priority && occupancy.CompareEnds(deadlineOf(other), deadline) > 0 {
			return holder
		}
	}
	return ""
}

// wants reports whether a superior could claim a node if no one held it.
func wants(v *view, superior *survey.Rollout, node string) bool {
	standing, _ := superior.Judge(v.Nodes[node], v.States[node].Unclaimed())
	return standing == survey.Claimable
}
