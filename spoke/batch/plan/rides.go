package plan

import (
	"cmp"
	"maps"
	"slices"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// A node passes from one rollout to the next in three writes, so that it has a slot behind it throughout. The first records it as
// passedOn, which keeps that slot, and then marks its claim offered. The next records the node, and puts its own claim in that one's place.
// The node controller may uncordon the node first: the NodeState's resourceVersion decides. This file is the rider's half, and lending.go the other.

// mayRide reports whether another rollout offers a node to this one.
func (v *view) mayRide(node string) bool {
	state := v.States[node]
	if !state.Offered() || !state.Spec.Claim.Offered || state.Spec.Claim.Release != "" || state.ClaimedBy() == v.Rollout.Name {
		return false
	}
	lender, slot := v.lender(state.Spec.Claim.SlotJob())
	// The lender may have had no pass since its grant was withdrawn, or it was deleted.
	if lender == nil || !slot.Lends || cmp.Or(lender.Grant(slot.Job), &v1alpha1.Grant{Withdrawn: true}).Withdrawn {
		return false
	}
	offerer := v.other(state.ClaimedBy())
	return offerer != nil && offerer.Spec.Priority <= v.spec.Priority && v.spec.Open && !v.spec.Halted && v.drains(node)
}

// asCandidate returns a node's state, without the claim of a rollout that offers it.
func (v *view) asCandidate(node string) *v1alpha1.NodeState {
	if v.mayRide(node) {
		return v.States[node].Unclaimed()
	}
	return v.States[node]
}

// lender returns the rollout and the batch that have a job's slots, or nil if that rollout is gone, or going.
func (v *view) lender(job string) (*v1alpha1.SpokeRollout, *v1alpha1.BatchRecord) {
	for i := range v.Others {
		if record := v.Others[i].Batch(job); record != nil && v.Others[i].DeletionTimestamp.IsZero() {
			return &v.Others[i], record
		}
	}
	return nil, nil
}

// losesSlot reports whether a node rides on the slot of a rollout that is going. It must hold up no deletion.
func (v *view) losesSlot(entry *v1alpha1.BatchNode) bool {
	if entry.Slot == "" {
		return false
	}
	lender, _ := v.lender(entry.Slot)
	return lender == nil
}

func hasDrained(c policy.Compartment) bool { return len(c.Drained) > 0 }

// pickRides takes the drained nodes that the rollout's own limits have room for, and returns the compartments without those.
// The nodes that it has passed on itself do not count here, or two rollouts that offer each other a node would both wait.
func pickRides(g *situation, nodes *census, q inquiry, book ledger, compartments policy.Compartments) (ledger, policy.Compartments) {
	if !g.mayStart || !slices.ContainsFunc(compartments, hasDrained) {
		return book, compartments
	}
	room, judging := measureRoom(g, nodes, compartments, heldBy(book.records)), awaitsVerdict(g, q, book.records)
	var picks []pick
	for i := range room.Compartments {
		switch c := &room.Compartments[i]; {
		case c.Stopped || len(c.Drained) == 0:
		case !g.rolling && room.UnderWay[c.Name] > 0:
			book.join(g, room, c)
		case judging:
		default:
			if taken := room.TakeDrained(c, room.UnderWay[c.Name], v1alpha1.MaxBatchNodes, func(string) bool { return true }); len(taken) > 0 {
				picks = append(picks, pick{job: g.newName("ride", len(picks)), compartment: c.Name, rides: true, nodes: taken})
			}
		}
	}
	return begin(g, book, picks), room.Compartments
}

// awaitsVerdict reports whether the next batch waits for the analysis, which a sticky batch gets only once its nodes are back in service.
func awaitsVerdict(g *situation, q inquiry, records []v1alpha1.BatchRecord) bool {
	return q.awaited(g) || q.binding && !g.rolling && len(passedOn(g.view, records)) > 0
}

// join adds drained nodes to a compartment's sticky batch, up to the size that it could have had.
func (book *ledger) join(g *situation, room *policy.Room, c *policy.Compartment) {
	at := slices.IndexFunc(book.records, func(record v1alpha1.BatchRecord) bool {
		return record.Compartment == c.Name && record.Running() && !record.Startup && !record.Scored && g.onBatch(&record).why == nil
	})
	if at < 0 {
		return
	}
	record := &book.records[at]
	has := length(slices.DeleteFunc(slices.Clone(record.Nodes), leftUntouched))
	taken := room.TakeDrained(c, has, v1alpha1.MaxBatchNodes-length(record.Nodes), func(node string) bool { return mayEnter(record, node) })
	for _, node := range taken {
		place(record, book.enter(g, node))
	}
	if len(taken) > 0 {
		book.advanceBatch(g, record, false)
	}
}

// lineUp returns status.inLine: the drained nodes that are left over, as far as their turn should come before their offer ends.
func lineUp(g *situation, t *timetable, nodes *census, q inquiry, book ledger, compartments policy.Compartments) (line []string) {
	if !g.mayStart || len(nodes.gathering) == 0 && !slices.ContainsFunc(compartments, hasDrained) {
		return nil
	}
	held := heldBy(book.records)
	// A verdict that waits for a node that nobody has taken yet may be waiting for the very rollout that offers these.
	comes := awaitsVerdict(g, q, book.records) && !slices.ContainsFunc(slices.Collect(maps.Keys(passedOn(g.view, book.records))), func(node string) bool {
		return g.States[node].Offered()
	})
	for node, record := range held {
		comes = comes || !record.Startup && book.moves(g, record, node)
	}
	rounds := max(1, int32(v1alpha1.LongestOffer/cmp.Or(t.measured, likelyNodeTime)))
	for _, c := range compartments {
		if comes && !c.Stopped {
			line = append(line, c.Drained[:min(length(c.Drained), rounds*c.Size(nodes.maxNodes))]...)
		}
	}
	line = slices.Sorted(slices.Values(append(line, nodes.gathering...)))
	return line[:min(len(line), v1alpha1.MaxBatchNodes)]
}

// moves reports whether a held node will leave its batch in a time that a drained node can wait for.
func (book *ledger) moves(g *situation, record *v1alpha1.BatchRecord, node string) bool {
	run, claim := g.runFor(record, node), book.claim(g.view, node)
	if run == nil || claim.Release != "" {
		return true
	}
	letGo := run.ReadyToDrain && claim.AwaitsDomain == "" // It is blocked only until it sees its claim.
	return !g.needsHelp(node) && (!run.Blocked || letGo || run.Phase == v1alpha1.NodeChanging)
}

// out reports whether some rollout has a node out of service, and is getting on with it.
func (v *view) out(node string) bool {
	state := v.States[node]
	if survey.Holder(state) == "" || v.needsHelp(node) {
		return false
	}
	run := state.ClaimedRun()
	return state.Spec.Claim.Slot != "" || run != nil && (run.Phase == v1alpha1.NodeChanging || run.Phase == v1alpha1.NodeOffered || run.Phase == v1alpha1.NodeDraining && !run.Blocked)
}
