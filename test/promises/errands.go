package promises

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

// onErrand reports whether a pod is asking its host something, or may yet. One that was deleted before it started never will.
func (p *pod) onErrand() bool {
	return isErrand(p.labels) && p.live() && (!p.deleting || p.phase == corev1.PodRunning)
}

// checkErrands finds errand pods that share their node with a stage, another errand or another rollout.
func checkErrands(h *history, s span) (found []Violation) {
	for _, c := range judged(h, &h.pods, s) {
		works := func(p *pod) bool { return p != nil && (p.onErrand() || h.executes(p, c.at)) }
		fresh := c.after
		if c.before != nil || !works(fresh) {
			continue
		}
		for _, l := range h.pods.lives {
			other := l.at(c.at)
			if other != fresh && works(other) && other.node == fresh.node && (other.onErrand() || fresh.onErrand()) && h.host(other.node, l.born(), c.at) != nil && !h.lingers(l, c.at) {
				found = append(found, OneExecutor.broken(h.name, "pods %s and %s are both live on node %s, and one runs an errand", other.name, fresh.name, fresh.node))
			}
		}
		if holder := h.holder(fresh.node, c.at); fresh.onErrand() && holder != nil && holder.Rollout != fresh.labels[v1alpha1.LabelRollout] {
			found = append(found, OneExecutor.broken(h.name, "pod %s runs an errand on node %s, which rollout %s holds", fresh.name, fresh.node, holder.Rollout))
		}
	}
	return found
}

func readAsWanted(p *corev1.Pod) bool {
	return p.Labels[v1alpha1.LabelErrand] == v1alpha1.ErrandPreflight && slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		var report protocol.Report
		return c.State.Terminated != nil && json.Unmarshal([]byte(c.State.Terminated.Message), &report) == nil && report.AsWanted
	})
}

// foundAsWanted reports whether a stage was told that its package needs no interrupt, and the last preflight before it had said so.
func (in installation) foundAsWanted(s success) bool {
	if !s.asWanted {
		return false
	}
	for _, l := range slices.Backward(in.spoke.pods.lives) {
		ended, answered := l.firstTime(s.began, (*pod).succeeded)
		if p := ended.after; answered && p.node == in.node && p.labels[v1alpha1.LabelErrand] == v1alpha1.ErrandPreflight && p.labels[v1alpha1.LabelPackage] == string(s.pkg) {
			return p.foundAsWanted
		}
	}
	return false
}
