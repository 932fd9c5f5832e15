package plan

import (
	"cmp"
	"slices"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/sizes"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
)

// rule is a reason for untouched nodes not to start. Where several apply, users are told the first.
type rule struct {
	applies bool
	cause   cause
	detail  string
	// stops names the revision, if any, whose first stage the rule forbids. Even its drained nodes are then released.
	stops v1alpha1.RevisionID
}

// rolloutRules hold for all batches. While one applies, no node is picked either.
func rolloutRules(g *situation) []rule {
	return []rule{
		{applies: g.deleting, cause: deleted},
		{applies: g.Pause.Suspended(), cause: suspended, detail: g.Pause.Why},
		{applies: g.Refusal != "", cause: quoted, detail: g.Refusal},
		{applies: g.analysisFailed, cause: boundCrossed, stops: g.revision},
		{applies: g.halted, cause: tooManyNodesFailed, stops: g.revision},
		{applies: len(g.inDoubt) > 0, cause: nodesInDoubt, detail: few(g.inDoubt)},
		{applies: g.aborted, cause: aborted, stops: g.revision},
	}
}

// batchRules hold for all nodes of one batch.
func batchRules(g *situation, record *v1alpha1.BatchRecord) []rule {
	earlier, granted := record.RevisionID != g.revision, record.Granted()
	grant := cmp.Or(g.Rollout.Grant(record.Job), &v1alpha1.Grant{Withdrawn: true})
	return []rule{
		{applies: g.spec.Halted, cause: tooManySpokesFailed, stops: g.revision},
		{applies: earlier && stoppedEarlier(g.view, record.RevisionID), cause: superseded, stops: record.RevisionID},
		{applies: earlier, cause: superseded},
		{applies: !g.current(record), cause: batchesReset},
		{applies: record.Startup && !g.spec.Startup.Required, cause: notRequired},
		{applies: !granted && !g.spec.Open, cause: spokeClosed},
		{applies: !record.Startup && !g.window.Open(), cause: quoted, detail: g.window.Message},
		{applies: granted && grant.Withdrawn, cause: quoted, detail: cmp.Or(grant.Message, string(withdrawn))}, // The grant's rule 4.
		{applies: granted && !admitted(g.Jobs[record.Job]), cause: notAdmitted},
		{applies: record.MakesRoom, cause: madeRoom},
	}
}

// nodeRules hold for one node. stopped says whether the strategy has stopped the batch's compartment.
func nodeRules(g *situation, record *v1alpha1.BatchRecord, entry *v1alpha1.BatchNode, stopped bool) []rule {
	node, otherDown := entry.Name, cmp.Or(g.controlPlanes.OtherDown(entry.Name), &policy.ControlPlane{})
	obstruction := g.obstruction(node)
	return []rule{
		{applies: g.givenUp[node] != "", cause: neededBySuperior, detail: g.givenUp[node]},
		{applies: g.surplus[node], cause: tooManyDown},
		{applies: record.Startup && !takesFresh(g.spec, g.Nodes[node]), cause: lostTaint},
		{applies: g.rolling && !record.Startup && stopped, cause: compartmentStopped, stops: g.revision},
		{applies: otherDown.Name != "", cause: quoted, detail: otherDown.Down},
		{applies: obstruction != "", cause: surveyed, detail: obstruction},
		{applies: entry.GivesWay || g.replaced[node], cause: gaveWay},
		{applies: g.broken[node] != "", cause: domainLetGo, detail: g.broken[node]},
	}
}

// ruling is what the rules make of a batch, or of one of its nodes. The zero value lets it go on.
type ruling struct {
	why *why
	// stopped is true if a rule stops the batch's revision.
	stopped bool
}

// and adds what further rules say of a batch of some revision.
func (r ruling) and(rules []rule, revision v1alpha1.RevisionID, node string) ruling {
	for _, rule := range rules {
		if rule.applies && r.why == nil {
			r.why = &why{rule.cause, node, rule.detail}
		}
		r.stopped = r.stopped || rule.applies && rule.stops == revision
	}
	return r
}

// release is what to ask of a node's run. A node that has moved on to a fix is no longer of the batch's revision.
func (r ruling) release(entry *v1alpha1.BatchNode) v1alpha1.Release {
	switch {
	case !entry.Started && r.why != nil:
		return v1alpha1.ReleaseIfUntouched
	case entry.Started && r.stopped && entry.RevisionID == "":
		return v1alpha1.ReleaseIfUnchanged
	}
	return ""
}

// situation is the view, with all else that the rules go by. It never changes.
type situation struct {
	*view
	// halted is true once more nodes have failed than the policy tolerates, or the analysis has, and aborted if the present revision was.
	halted, analysisFailed, aborted bool
	inDoubt                         []string
	late                            latecomers
	controlPlanes                   policy.ControlPlanes
	// givenUp names the rollout of higher priority to which each node is left.
	givenUp map[string]string
	// surplus holds the untouched nodes that are released for maxUnavailable's sake.
	surplus map[string]bool
	// replaced holds the busy canaries that are released for idle ones.
	replaced map[string]bool
	// domains and leftOut are the census's. broken names, for a held node, the one of its domain for which all are released.
	domains policy.Domains
	leftOut map[string][]why
	broken  map[string]string
	// mayWork is true if the rollout may pick nodes at all, and mayStart if also those that are in service.
	mayWork, mayStart bool
	// awaitsEvidence is true while the rollout waits for what may never come.
	awaitsEvidence bool
	// full is true if the SpokeRollout has no room to record another batch.
	full bool
}

func newSituation(v *view, nodes *census, givenUp map[string]string, q inquiry, first canary) *situation {
	g := &situation{
		view: v, halted: q.status.Failed() || v.spec.FailurePolicy.SpokeFailed(nodes.counts), analysisFailed: q.status.Failed(), aborted: v.spec.Aborts(v.revision),
		inDoubt: findInDoubt(v, nodes), late: nodes.late, controlPlanes: nodes.controlPlanes, givenUp: givenUp, surplus: findSurplus(v), replaced: first.replaced,
	}
	g.domains, g.leftOut, g.broken = nodes.domains, nodes.leftOut, findBrokenDomains(g)
	// These may well pass, so they release no node. While there are suspects, a held one waits before its first stage.
	unsure := len(nodes.suspects) > 0 || q.binding && q.is(v1alpha1.AnalysisInconclusive)
	g.awaitsEvidence, g.full = unsure || len(first.sick) > 0, sizes.SpokeRolloutFull(v.Rollout)
	g.mayWork = !unsure && !g.full && !slices.ContainsFunc(rolloutRules(g), func(r rule) bool { return r.applies })
	g.mayStart = g.mayWork && v.window.Open()
	return g
}

func (g *situation) onBatch(record *v1alpha1.BatchRecord) ruling {
	return ruling{}.and(append(rolloutRules(g), batchRules(g, record)...), record.RevisionID, "")
}

// onNode adds a node's own rules to the ruling on its batch.
func (g *situation) onNode(batch ruling, record *v1alpha1.BatchRecord, entry *v1alpha1.BatchNode, stopped bool) ruling {
	return batch.and(nodeRules(g, record, entry, stopped), record.RevisionID, entry.Name)
}
