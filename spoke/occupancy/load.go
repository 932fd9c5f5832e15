package occupancy

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"fleetwright.dev/fleetwright/integration/kueue"
)

// longestGrace is the most that a pod's own grace period counts for. Any pod's owner can set one, and so have others' jobs evicted earlier.
const longestGrace = time.Hour

// Load sums up what a node's drain would wait for.
type Load struct {
	// GPUs is how many those pods have.
	GPUs int64
	// Oldest and Newest are when the first and the last of them started.
	Oldest, Newest time.Time
	// Grace is how long the slowest may take to shut down.
	Grace time.Duration
	// Notice is the longest that the other rollouts that share the drain give, if any does.
	Notice time.Duration
	// Firm says why not even a deadline could clear the node now. It is empty if one could.
	Firm string
	// FirmEnd is when that will be over. It is zero if nothing tells.
	FirmEnd time.Time
}

// GPUs counts the resources whose names end in "/gpu", as those of NVIDIA's and AMD's device plugins do.
func GPUs(resources corev1.ResourceList) (count int64) {
	for name, quantity := range resources {
		if strings.HasSuffix(string(name), "/gpu") {
			count += quantity.Value()
		}
	}
	return count
}

// podGPUs goes by limits, which an extended resource must have.
func podGPUs(pod *corev1.Pod) (count int64) {
	for i := range pod.Spec.Containers {
		count += GPUs(pod.Spec.Containers[i].Resources.Limits)
	}
	return count
}

// podGrace takes the drain's gracePeriod, or 0. A job that goes back in Kueue's queue keeps its own.
func podGrace(pod *corev1.Pod, given time.Duration) time.Duration {
	if given > 0 && kueue.WorkloadOf(pod) == "" {
		return given
	}
	seconds := min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), int64(longestGrace/time.Second))
	return max(given, time.Duration(seconds)*time.Second)
}

func (l *Load) add(o occupant) {
	l.GPUs, l.Oldest, l.Grace = l.GPUs+o.gpus, soonest(l.Oldest, o.start), max(l.Grace, o.grace)
	if o.start.After(l.Newest) {
		l.Newest = o.start
	}
	if o.whyFirm != "" {
		l.hold(o.whyFirm, o.End)
	}
}

// hold keeps the firm wait that lasts longest, and the same one in whatever order they come.
func (l *Load) hold(why string, end time.Time) {
	if order := CompareEnds(end, l.FirmEnd); l.Firm == "" || order > 0 || order == 0 && why < l.Firm {
		l.Firm, l.FirmEnd = why, end
	}
}
