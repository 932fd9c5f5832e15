package promises

import (
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// newStagePods returns the creations of stage pods in a span.
func (h *history) newStagePods(s span) []change[pod] {
	return slices.DeleteFunc(judged(h, &h.pods, s), func(c change[pod]) bool { return c.before != nil || c.after.stage == nil })
}

// twinOf reports whether two pods are one Job's. The Job controller makes a second if the answer to the
// first one's creation is lost. They are one stage, at which the agent's lock lets only one of them work.
func (p *pod) twinOf(other *pod) bool { return p.owner != "" && p.owner == other.owner }

// executes reports whether a pod is running a stage, or may yet. After its twin's success, the agent only repeats the report.
func (h *history) executes(p *pod, at revision) bool {
	return p.stage != nil && p.live() && !slices.ContainsFunc(h.pods.at(at), func(other *pod) bool { return other.twinOf(p) && other.succeeded() })
}

// checkOneExecutor finds stage pods that share their node with another stage, with the pod that they replace, or with another rollout.
func checkOneExecutor(h *history, s span) (found []Violation) {
	for _, c := range h.newStagePods(s) {
		fresh := c.after
		for _, other := range h.pods.at(c.at) {
			if other != fresh && other.node == fresh.node && h.executes(other, c.at) && h.executes(fresh, c.at) && (!other.twinOf(fresh) || other.leaving()) {
				found = append(found, OneExecutor.broken(h.name, "stage pods %s and %s are both live on node %s", other.name, fresh.name, fresh.node))
			}
		}
		if holder := h.holder(fresh.node, c.at); holder != nil && holder.Rollout != fresh.stage.rollout {
			found = append(found, OneExecutor.broken(h.name, "%s runs on node %s, which rollout %s holds", fresh.stage, fresh.node, holder.Rollout))
		}
	}
	return found
}

// checkBesideNodeWright finds stages that begin while NodeWright runs a package on their node.
func checkBesideNodeWright(h *history, s span) (found []Violation) {
	for _, c := range h.newStageJobs(s) {
		// A pod can always arrive between a look and the act that follows it.
		seen := h.within(time.Second, c.at)
		if h.holder(c.after.node, c.at) != nil {
			seen.first = max(seen.first, h.claimedAt(c.after.node, c.at))
		}
		for _, l := range h.pods.lives {
			if l.always(seen, func(p *pod) bool { return p.nodeWright && p.node == c.after.node && p.live() }) {
				found = append(found, OneExecutor.broken(h.name, "%s began on node %s beside NodeWright's pod %s", &c.after.stage, c.after.node, l.first().name))
			}
		}
	}
	return found
}

// checkPause finds stages that begin although their rollout has been suspended for a while, or all along.
func checkPause(h *history, s span) (found []Violation) {
	for _, c := range h.newStageJobs(s) {
		_, remote := h.spokeRollouts.named(c.after.rollout, c.at)
		if remote == nil {
			continue
		}
		known := span{max(remote.born(), h.lately(c.at).first), c.at}
		_, ours := h.namespaces.named(v1alpha1.Namespace, c.at)
		if remote.always(known, func(r *spokeRollout) bool { return r.suspended }) || ours != nil && ours.always(known, func(n *namespace) bool { return n.paused }) {
			found = append(found, Pause.broken(h.name, "%s began on node %s while it was paused or disabled", &c.after.stage, c.after.node))
		}
	}
	return found
}

// checkNodeOrder finds nodes whose place in a revision changes, or is another node's.
func checkNodeOrder(h *history, s span) (found []Violation) {
	for _, c := range h.newStagePods(s) {
		fresh := c.after
		if fresh.stage.order == "" {
			found = append(found, NodeOrder.broken(h.name, "stage pod %s has no place", fresh.name))
			continue
		}
		for _, l := range h.pods.lives {
			other := l.first()
			if other.stage == nil || other.stage.revision != fresh.stage.revision || l.born() >= c.at || h.claimOf(l).BatchReset != h.claimOf(c.life).BatchReset {
				continue
			}
			if h.wentBack(fresh.stage, span{l.born(), c.at}) {
				continue
			}
			// Places are on record in the NodeStates, and the SpokeRollout counts on from the last.
			forgotten := h.forgotten(other.node, l.born(), c.at) || h.stateLost(other.node, l.born(), c.at)
			_, counter := h.spokeRollouts.named(other.stage.rollout, l.born())
			switch samePlace := other.stage.order == fresh.stage.order; {
			case forgotten && (other.node == fresh.node || counter != nil && counter.at(c.at) == nil):
			case samePlace && other.node != fresh.node:
				found = append(found, NodeOrder.broken(h.name, "nodes %s and %s share place %s in rollout %s", other.node, fresh.node, fresh.stage.order, fresh.stage.rollout))
			case !samePlace && other.node == fresh.node && h.host(fresh.node, l.born(), c.at) != nil:
				found = append(found, NodeOrder.broken(h.name, "node %s moved from place %s to %s in rollout %s", fresh.node, other.stage.order, fresh.stage.order, fresh.stage.rollout))
			}
		}
	}
	return found
}
