// Package plan decides what becomes of a rollout's batches on one spoke. It has no client, context or clock.
// Next tells the whole story, rules.go has all that stops a batch, and words.go all that users read.
package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/pause"
)

// Facts is what one pass has observed. Next changes none of it.
type Facts struct {
	Rollout *v1alpha1.SpokeRollout
	// Others holds all of the spoke's rollouts. The entry for this one may be stale.
	Others []v1alpha1.SpokeRollout
	Pause  pause.State
	// Refusal is why the spoke starts no node for this spec.
	Refusal string
	// Snapshot names the ConfigMap of the rollout's present packages.
	Snapshot string
	Nodes    map[string]*corev1.Node
	// States is current for the nodes that this rollout has claimed, and may be stale for the rest.
	States map[string]*v1alpha1.NodeState
	// Jobs holds the PackageJobs here: MultiKueue's copies, or a Local Spoke's originals.
	Jobs map[string]*v1alpha1.PackageJob
	// Vacant holds those of the FreshNodes that run no pod that a drain would evict or wait for.
	Vacant map[string]bool
	// Occupancy says which nodes run a pod that a drain would wait for.
	Occupancy occupancy.View
	// Reply is the last answer to a Question, or the zero value.
	Reply Reply
	// Trouble is an error that has kept the last passes from carrying out their plans.
	Trouble string
}

// Plan is what a pass is to write: the status first, and only then the rest.
type Plan struct {
	Status v1alpha1.SpokeRolloutStatus
	// Transitions are what saving the status does to batches.
	Transitions []Transition
	// Specs holds the NodeState specs to write, by node.
	Specs map[string]v1alpha1.NodeStateSpec
	// FailedNodes names, for each job, the failed nodes that keep its slots.
	FailedNodes map[string][]string
	// RestsOnOthers is true if nodes were picked or released by what other rollouts hold, so that their records must be current.
	RestsOnOthers bool
	// Watched holds the nodes that call for another pass when they fall idle or turn busy.
	Watched map[string]bool
	// Spared holds those of them that also call for one when a further job starts there.
	Spared map[string]bool
	// Question is set if one is due. Its Reply calls for another pass.
	Question *Question
	// WakeAt is when time alone may change the plan. It is zero if it never does.
	WakeAt time.Time
}

// Transition is a batch's change to a new reason.
type Transition struct{ Job, Reason string }

// ReasonPicked comes before a batch's first stored reason.
const ReasonPicked = "Picked"

// Next takes a rollout's batches one step further. As append does, a step that returns the ledger may reuse the one
// that it was given. A step that gets the room takes from it. No step changes anything else.
func Next(facts Facts, now time.Time) Plan {
	// Take stock: where each node stands, and which rules stop work.
	v := newView(facts, now)
	status := carryOver(v)
	status.YieldedNodes, status.Images = giveWayToSuperiors(v, status.YieldedNodes), pinImages(v, status.Images)
	nodes := takeCensus(v, status)
	quota := quotaOf(status.Outlook)
	table := newTimetable(v, nodes, &status, quota, NeedsOccupancy(facts.Rollout) && !facts.Occupancy.Loading)
	if p := table.findPressure(nodes); p.closing {
		// The deadline changes which nodes are candidates, and their order.
		v = v.under(p)
		nodes = takeCensus(v, status)
	}
	q := hearReply(v, nodes, status)
	first := judgeCanary(v, nodes, q, status)
	nodes = nodes.without(first.heldBack)
	g := newSituation(v, nodes, status.YieldedNodes, q, first)
	book := openLedger(g, status)

	// Bring the batches that are under way up to date, and let the strategies judge what has ended.
	book, compartments := tallyRolling(g, nodes, book)
	book, compartments = pickSuccessors(g, nodes, book, compartments)
	book, compartments, failed := advance(g, book, compartments)
	q = q.after(v, nodes, book.records)
	book = noteCompletion(g, nodes, q, book)

	// Share out the room that is left: to drained nodes, to new batches, to idle nodes in place of busy ones, and to the next demands.
	book, compartments = pickRides(g, nodes, q, book, compartments)
	room := measureRoom(g, nodes, compartments, outFor(v, book.records))
	picks, unplaced := pickBatches(g, nodes, q, book.records, room)
	book = letDomainsGo(g, begin(g, book, picks))
	book, wait := giveWayToIdle(g, nodes, q, book, room)
	book = callDue(g, table, nodes, book, wait, room.Compartments)
	book = makeRoom(g, table, book, wait, room.Compartments)
	book = giveWayToIdleDomains(g, table, nodes, book, room)
	status.InLine = lineUp(g, table, nodes, q, book, room.Compartments)
	watched := watch(g, book.records, room.Compartments)
	maps.Copy(watched, first.standIns)
	maps.Copy(watched, nodes.inService)
	asks := room.Share()

	// Clear away what has ended, and say how things stand.
	transitions := compareRecords(facts.Rollout, book.records)
	book = tidy(v, book)
	status.Outlook, status.Steers = nextOutlook(g, table, status.Outlook, picks, book.records, asks), steers(g, nodes, room.Compartments, first, status.Steers)
	status = summarize(status, book, account{situation: g, nodes: nodes, inquiry: q, canary: first, room: room, asks: asks, failed: failed, wait: wait, unplaced: unplaced})

	next := Plan{Status: status, Transitions: transitions, Specs: book.specs, FailedNodes: failed.byJob, RestsOnOthers: book.restsOnOthers, Watched: watched, Spared: nodes.spared}
	next.Question, next.WakeAt = q.next(g, nodes, first.soakEnd)
	if quotaOf(status.Outlook) != quota { // The timetable went by the old one.
		next.WakeAt = earliest(next.WakeAt, now.Add(time.Second))
	}
	for _, at := range slices.Concat(table.wakeTimes(), table.stuckFrom, reviewTimes(status.Outlook), []time.Time{now.Add(v.window.RecheckAfter), first.soakEnd}) {
		if at.After(now) {
			next.WakeAt = earliest(next.WakeAt, at)
		}
	}
	return next
}

func compareRecords(saved *v1alpha1.SpokeRollout, records []v1alpha1.BatchRecord) (transitions []Transition) {
	for _, record := range records {
		before := saved.Batch(record.Job)
		if before == nil && len(record.Nodes) > 0 {
			transitions = append(transitions, Transition{record.Job, ReasonPicked})
		}
		if before == nil || before.Reason != record.Reason {
			transitions = append(transitions, Transition{record.Job, record.Reason})
		}
	}
	return transitions
}
