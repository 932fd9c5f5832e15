package plan

import (
	"cmp"
	"slices"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
)

// tallyRolling has strategies judge nodes as they end, a batch's worth at a time. In the mode Rolling a
// batch is only the slots that happened to be free, and may wait for days on one node while others fail.
func tallyRolling(g *situation, nodes *census, book ledger) (ledger, policy.Compartments) {
	if !g.rolling {
		return book, nodes.compartments
	}
	compartments := slices.Clone(nodes.compartments)
	for i := range book.records {
		record := &book.records[i]
		c := compartments.Find(record.Compartment)
		if c == nil || record.Startup || record.Scored || !g.current(record) {
			continue
		}
		for j, entry := range record.Nodes {
			phase := entry.Outcome
			if run := g.runFor(record, entry.Name); phase == "" && run != nil {
				phase = run.Phase
			}
			record.Nodes[j].Scored = entry.Scored || g.late.excuses(entry.Name) || c.Count(phase, nodes.maxNodes)
		}
	}
	// A compartment that this stops releases its nodes in this same pass.
	return book, compartments.Settled(g.spec.Batches.ResetPolicy)
}

// holdouts are the failed nodes that keep their slots.
type holdouts struct {
	byJob map[string][]string
	// all explains each, and unfixed each that cannot take its fix yet.
	all, unfixed []why
	// lent explains the slots on which other rollouts are stuck.
	lent []why
	// releasing is true while one is being released, so that its slot needs nobody's help.
	releasing bool
}

// advance brings each batch up to date with its nodes, and has the strategies judge those that have ceased to run.
func advance(g *situation, book ledger, compartments policy.Compartments) (ledger, policy.Compartments, holdouts) {
	compartments, failed := slices.Clone(compartments), holdouts{byJob: map[string][]string{}}
	for i := range book.records {
		record := &book.records[i]
		if record.Ended() {
			continue
		}
		p := book.advanceBatch(g, record, compartments.Stopped(record.Compartment))
		if c := compartments.Find(record.Compartment); c != nil && !record.Startup {
			c.Score(p.score)
		}
		onOwnSlots := slices.DeleteFunc(slices.Concat(p.holding, p.lentFailed), func(node string) bool { return entryOf(record, node).Slot != "" })
		failed.byJob[record.Job] = onOwnSlots[:min(len(onOwnSlots), v1alpha1.MaxListedNodes)]
		failed.all, failed.unfixed = append(failed.all, p.failed.all...), append(failed.unfixed, p.failed.unfixed...)
		failed.lent = append(failed.lent, p.failed.lent...)
		failed.releasing = failed.releasing || p.failed.releasing
	}
	return book, compartments.Settled(g.spec.Batches.ResetPolicy), failed
}

// progress is how the nodes of one batch stand.
type progress struct {
	// underWay nodes work or are blocked. holding ones have failed, and keep their slots.
	underWay, holding []string
	// lent counts the nodes that other rollouts are getting on with, and lentFailed names those on which one has failed.
	lent       int32
	lentFailed []string
	// slots is how many of the batch's own all those take.
	slots int32
	// working counts those that are not blocked, and waiting those that are blocked and untouched.
	working, waiting int32
	// untouched is true while a node that is under way has not started.
	untouched bool
	failed    holdouts
	// left holds the nodes that have left, by their outcome.
	left map[v1alpha1.NodePhase][]string
	// notes are the waits and failures, and released is the first reason to release a node.
	notes, leftOut []why
	released       *why
	// score is for the strategy. It is set only in the pass in which the batch's own work ends.
	score v1alpha1.Tally
}

func (p *progress) add(entry *v1alpha1.BatchNode, doing activity, note *why) {
	if note != nil {
		p.notes = append(p.notes, *note)
	}
	if doing != gone && entry.Slot == "" {
		p.slots++
	}
	p.untouched = p.untouched || !entry.Started && (doing == working || doing == waitingUntouched)
	switch node := entry.Name; doing {
	case gone:
	case lent:
		p.lent++
	case lentFailed, lentStuck:
		if p.failed.lent = append(p.failed.lent, *note); doing == lentFailed {
			p.lentFailed = append(p.lentFailed, node)
		}
	case working:
		p.underWay, p.working = append(p.underWay, node), p.working+1
	case waitingUntouched:
		p.underWay, p.waiting = append(p.underWay, node), p.waiting+1
	case waitingStarted:
		p.underWay = append(p.underWay, node)
	case holding, holdingUnfixed, holdingReleased:
		p.holding, p.failed.all = append(p.holding, node), append(p.failed.all, *note)
		if p.failed.releasing = p.failed.releasing || doing == holdingReleased; doing == holdingUnfixed {
			p.failed.unfixed = append(p.failed.unfixed, *note)
		}
	}
}

// freesSlots reports whether the slots of the nodes that have left may return now.
func (p *progress) freesSlots(givenUp, rolling bool) bool {
	if givenUp {
		// Untouched nodes leave within moments. If their slots returned singly, Kueue would admit a waiting batch with the first alone.
		return !p.untouched
	}
	// While nodes work, the slots of finished ones stay with a sticky batch, for the next to inherit.
	return rolling || p.working+p.lent == 0
}

func (p *progress) reason() string {
	switch {
	case len(p.underWay) > 0 || p.lent > 0:
		return v1alpha1.ReasonRunning
	case len(p.holding) > 0 || len(p.failed.lent) > 0:
		return v1alpha1.ReasonHolding
	case len(p.left[v1alpha1.NodeFailed]) > 0:
		return v1alpha1.ReasonFailed
	case len(p.left[v1alpha1.NodeReleased]) > 0 || len(p.left) == 0:
		return v1alpha1.ReasonWithdrawn
	}
	return v1alpha1.ReasonSucceeded
}

// advanceBatch is the only place where a batch's reason is set. stopped says whether the strategy has stopped its compartment.
func (book *ledger) advanceBatch(g *situation, record *v1alpha1.BatchRecord, stopped bool) progress {
	onBatch := g.onBatch(record)
	p := progress{released: onBatch.why, left: map[v1alpha1.NodePhase][]string{}}
	lends := record.Granted() && onBatch.why == nil && !g.pressure.closing
	for i := range record.Nodes {
		entry := &record.Nodes[i]
		if entry.Outcome == "" {
			run := g.runFor(record, entry.Name)
			entry.Started = entry.Started || run != nil && run.Started
			onNode := g.onNode(onBatch, record, entry, stopped)
			doing, note := book.advanceNode(g, record, entry, onNode.release(entry))
			p.add(entry, doing, note)
			p.released = cmp.Or(p.released, onNode.why)
			// Where the node controller got there first, the started node stays.
			entry.GivesWay = entry.GivesWay && !entry.Started && entry.Outcome == ""
		}
		if entry.PassedOn {
			doing, note := book.followPassedOn(g, record, entry, lends)
			p.add(entry, doing, note)
		}
		if entry.Outcome != "" {
			p.left[entry.Outcome] = append(p.left[entry.Outcome], entry.Name)
		}
		if entry.Outcome == v1alpha1.NodeFailed {
			p.notes = append(p.notes, *whyFailed(g.view, entry.Name))
		}
	}
	p.released = cmp.Or(p.released, whyNodesLeft(g.view, record.Job, p.left[v1alpha1.NodeReleased]))
	if p.freesSlots(onBatch.why != nil, g.rolling) {
		record.KeptNodes = min(record.KeptNodes, p.slots)
	}
	if len(g.domains) > 0 { // A rack's many idle nodes must not crowd the job that they wait for out of the message.
		slices.SortStableFunc(p.notes, func(a, b why) int {
			return policy.TrueFirst(g.Occupancy.Busy[a.node].Name != "", g.Occupancy.Busy[b.node].Name != "")
		})
	}
	p.leftOut, record.Lends = describeLeftOut(record, g.leftOut), lends && p.lent > 0
	record.WaitingNodes, record.Reason, record.Message = p.waiting, p.reason(), describeBatch(&p)
	if len(p.underWay) == 0 && !record.Scored {
		if record.Scored = true; g.current(record) {
			book.orders.Settle(record)
			p.score = scoreOf(record, g.late)
		}
	}
	return p
}

// whyNodesLeft is for nodes that were released by a rule of their own runs, as for another tool's mark. It may return nil.
func whyNodesLeft(v *view, job string, released []string) *why {
	for _, node := range released {
		if state := v.States[node]; state != nil && state.Status.Run != nil && state.Status.Run.Job == job && state.Status.Run.Message != "" {
			return &why{runSays, node, state.Status.Run.Message}
		}
	}
	return nil
}

// scoreOf counts the nodes of a batch that has ceased to run, leaving out the excused, and those that a tally has counted.
func scoreOf(record *v1alpha1.BatchRecord, late latecomers) (score v1alpha1.Tally) {
	for _, entry := range record.Nodes {
		switch {
		case entry.Scored, late.excuses(entry.Name):
		case entry.Outcome == v1alpha1.NodeSucceeded:
			score.Succeeded++
		case entry.Outcome == v1alpha1.NodeFailed, entry.Outcome == "": // Such a batch holds only failed nodes.
			score.Failed++
		}
	}
	return score
}
