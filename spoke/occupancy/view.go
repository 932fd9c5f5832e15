package occupancy

import (
	"cmp"
	"maps"
	"time"
)

// View is how the nodes stand at one moment. In the zero value, all are idle.
type View struct {
	// Busy holds each busy node's job.
	Busy map[string]Job
	// Loads has an entry for each node that is busy or obstructed.
	Loads map[string]Load
	// Obstructed says, for each node that could not be drained now, why not.
	Obstructed map[string]string
	// Loading is true until the pods have been read, or that has failed.
	Loading bool
	// Trouble says why they have never been read.
	Trouble string
}

// Obstruct adds an obstacle that no deadline gets past. A node that is in Obstructed keeps its words there.
func (v *View) Obstruct(node, why string) {
	s := v.on(node)
	s.obstruction = cmp.Or(s.obstruction, why)
	s.load.hold(why, time.Time{})
	v.set(node, s)
}

// Heed adds what another rollout's drain would wait for on a node, where that is more.
func (v *View) Heed(node, rollout string, notice time.Duration, other *View) {
	ours, theirs := v.on(node), other.on(node)
	ours.load.Grace, ours.load.Notice = max(ours.load.Grace, theirs.load.Grace), max(ours.load.Notice, notice)
	if ours.job.Name == "" && theirs.job.Name != "" {
		ours.job, ours.load.GPUs, ours.load.Oldest, ours.load.Newest = theirs.job, theirs.load.GPUs, theirs.load.Oldest, theirs.load.Newest
	}
	if ours.obstruction == "" && theirs.obstruction != "" {
		ours.obstruction = "waits as rollout " + rollout + " would, since it " + theirs.obstruction
	}
	if ours.load.Firm == "" && theirs.load.Firm != "" {
		ours.load.hold("waits as rollout "+rollout+" would, since it "+theirs.load.Firm, theirs.load.FirmEnd)
	}
	v.set(node, ours)
}

func (v *View) clone() View {
	return View{Busy: maps.Clone(v.Busy), Loads: maps.Clone(v.Loads), Obstructed: maps.Clone(v.Obstructed), Loading: v.Loading, Trouble: v.Trouble}
}

func (v *View) on(node string) standing {
	return standing{v.Busy[node], v.Loads[node], v.Obstructed[node]}
}

func (v *View) set(node string, s standing) {
	put(&v.Busy, node, s.job, s.job.Name != "")
	put(&v.Loads, node, s.load, s.job.Name != "" || s.obstruction != "")
	put(&v.Obstructed, node, s.obstruction, s.obstruction != "")
}

func put[T any](byNode *map[string]T, node string, value T, present bool) {
	switch {
	case !present:
		delete(*byNode, node)
	case *byNode == nil:
		*byNode = map[string]T{node: value}
	default:
		(*byNode)[node] = value
	}
}
