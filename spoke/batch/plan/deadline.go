package plan

import (
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
)

// pressure is what the deadline asks of the nodes now. The zero value asks nothing.
type pressure struct {
	// closing is true from a round before the first warning on. The nodes that are picked then are picked to be emptied.
	closing bool
	// pressed holds the compartments that can wait no longer, and needy those whose slots other nodes are in line for.
	pressed, needy map[string]bool
	home           map[string]string
	immovable      map[string]bool
	slots          int32
	deadline       time.Time
}

func (t *timetable) findPressure(nodes *census) pressure {
	p := pressure{pressed: map[string]bool{}, needy: map[string]bool{}, home: nodes.home, immovable: t.immovable, slots: t.slots, deadline: t.deadline}
	if !t.binds() {
		return p
	}
	var anyQueued bool
	for name, rounds := range t.roundsLeft(nil) {
		p.closing = p.closing || rounds > 0 && t.reached(rounds+1)
		p.pressed[name] = rounds > 0 && t.reached(rounds)
		anyQueued = anyQueued || p.pressed[name] && t.queued[name] > 0
	}
	shared := anyQueued && t.contended()
	for _, c := range t.compartments {
		p.needy[c.Name] = shared || p.pressed[c.Name] && t.queued[c.Name] > 0
	}
	return p
}

// under returns the view with some pressure.
func (v *view) under(p pressure) *view {
	pressed := *v
	pressed.pressure = p
	return &pressed
}

// obstruction says why a node is to wait with no cordon and no slot. It is empty for any other.
func (v *view) obstruction(node string) string {
	p, why := v.pressure, v.Occupancy.Obstructed[node]
	switch load := v.Occupancy.Loads[node]; {
	case p.immovable[node] && p.needy[p.home[node]] && why == "":
		if why = load.Firm; why == "" {
			why = string(notByDeadline)
		}
	case why == "" || load.Firm != "" || p.immovable[node]:
	case p.pressed[p.home[node]] || v.isDue(node):
		return ""
	}
	if why == "" || !v.drains(node) {
		return ""
	}
	return why
}

// callDue marks the claims of the nodes that can wait no longer, and unmarks those that can after all.
func callDue(g *situation, t *timetable, nodes *census, book ledger, wait jobWait, compartments policy.Compartments) ledger {
	var waiters []string
	for _, record := range book.records {
		for _, entry := range record.Nodes {
			if claim := book.claim(g.view, entry.Name); entry.Outcome == "" && !record.Startup && claim != nil && claim.Job == record.Job && claim.Release == "" {
				waiters = append(waiters, entry.Name)
			}
		}
	}
	rounds := t.roundsLeft(nil)
	waiters = slices.DeleteFunc(waiters, func(node string) bool {
		due, home, run := book.claim(g.view, node).Due, nodes.home[node], g.States[node].ClaimedRun()
		// A warning is called off only for two rounds to spare, so that it does not come and go.
		if due && (g.finishWithin() == 0 || !t.deadline.IsZero() && t.known && !t.reached(rounds[home]+2) && untouched(run)) {
			book.setDue(g.view, node, false)
		}
		// A node can give way only once its run says that it waits, and no longer once it is due.
		c := compartments.Find(home)
		maySwap := untouched(run) && !waitsUntouched(run) && c != nil && len(c.Idle) > 0
		return due || maySwap || !g.pressure.pressed[home] || t.immovable[node] || !waitsForPods(g.view, nodes, node) || !t.staysOpen(g.Occupancy.Loads[node].Notice)
	})
	if !g.mayWork {
		return book
	}
	for _, node := range t.chooseDue(g, nodes, waiters, wait) {
		book.setDue(g.view, node, true)
	}
	return book
}

// chooseDue returns all waiters of a sticky batch. In the mode Rolling, it returns only as many as the later rounds
// have no room for, the least worth waiting for first. Their jobs' other nodes go with them, to be evicted once.
func (t *timetable) chooseDue(g *situation, nodes *census, waiters []string, wait jobWait) (due []string) {
	if !g.rolling {
		return waiters
	}
	place := map[string]int{}
	for i, w := range wait.staying {
		place[w.Node.Name] = i + 1
	}
	slices.SortStableFunc(waiters, func(a, b string) int { return place[a] - place[b] })
	gone, jobs := map[string]int32{}, map[string]bool{}
	for _, node := range waiters {
		home, job := nodes.home[node], nodes.jobOn(node)
		if g.Occupancy.Obstructed[node] != "" || t.reached(t.roundsLeft(gone)[home]) {
			if due, gone[home] = append(due, node), gone[home]+1; job != nil {
				jobs[job.Name] = true
			}
		}
	}
	return slices.DeleteFunc(waiters, func(node string) bool {
		job := nodes.jobOn(node)
		return !slices.Contains(due, node) && (job == nil || !jobs[job.Name])
	})
}

func (book *ledger) setDue(v *view, node string, due bool) {
	book.editClaim(v, node, func(claim *v1alpha1.Claim) { claim.Due = due })
}
