package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
	"fleetwright.dev/fleetwright/spoke/occupancy"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// With batches.topologyKey, the nodes of a domain are picked together, wait together, and are let go together.

// findDomains goes by the records where a driver that is being changed has taken the label away.
func findDomains(v *view, selected []*corev1.Node) policy.Domains {
	key := v.spec.Batches.TopologyKey
	if key == "" {
		return nil
	}
	recorded := map[string]string{}
	for i := range v.Others {
		if other := &v.Others[i]; other.Spec.Batches.TopologyKey == key {
			for _, record := range other.Status.Batches {
				for _, entry := range record.Nodes {
					recorded[entry.Name] = cmp.Or(entry.Domain, recorded[entry.Name])
				}
			}
		}
	}
	domains := policy.Domains{}
	for _, node := range selected {
		if domain := cmp.Or(node.Labels[key], recorded[node.Name]); domain != "" && !survey.ControlPlane(node) {
			domains[node.Name] = domain
		}
	}
	return domains
}

// rack is how the nodes of one domain stand that lack the revision, and have not started. They are indexes into census.selected.
type rack struct {
	// ready ones could be picked, and drained are those of them that another rollout offers.
	ready, drained []int
	// late ones will be ready once other rollouts, or their pods, are done. Or this rollout holds them, and may be letting them go.
	late []int
}

// sortIntoRacks also notes the nodes that their domains go without.
func (c *census) sortIntoRacks(v *view) map[string]*rack {
	racks := map[string]*rack{}
	for i, node := range c.selected {
		domain, judged, state := c.domains[node.Name], c.placings[i], v.States[node.Name]
		held := v.holds(node.Name)
		if domain == "" || held && (v.held[node.Name] == nil || !untouched(v.runFor(v.held[node.Name], node.Name))) || judged.standing == survey.Updated || v.Vacant[node.Name] && takesFresh(v.spec, node) {
			continue
		}
		r := cmp.Or(racks[domain], &rack{})
		switch racks[domain] = r; {
		case held:
			r.late = append(r.late, i)
		case judged.standing == survey.Claimable:
			if r.ready = append(r.ready, i); state.Offered() {
				r.drained = append(r.drained, i)
			}
		case judged.standing == survey.Blocked && v.judge.Queues(node, state) && !v.needsHelp(node.Name):
			r.late = append(r.late, i)
		default:
			c.leftOut[domain] = append(c.leftOut[domain], judged.why)
		}
	}
	return racks
}

// keepDomainsWhole blocks the nodes of each domain that cannot go whole just now, and gives all of a domain's nodes the one job that ends last.
func (c *census) keepDomainsWhole(v *view) {
	if len(c.domains) == 0 {
		return
	}
	c.leftOut = map[string][]why{}
	racks, availability := c.sortIntoRacks(v), measureAvailability(v, v.held)
	var groups [][]string
	for _, domain := range slices.Sorted(maps.Keys(racks)) {
		r := racks[domain]
		members := slices.Concat(r.ready, r.late)
		if len(members) == 0 {
			continue
		}
		home := c.compartments.Find(c.home[c.selected[members[0]].Name])
		home.LargestDomain, groups = max(home.LargestDomain, length(members)), append(groups, c.names(members))
		if limit, allows := c.tightestLimit(home, availability); length(members) > allows {
			tooLarge := why{cause: domainTooLarge, detail: fmt.Sprintf(string(overLimit), domain, len(members), limit, allows)}
			c.oversized = append(c.oversized, tooLarge)
			c.block(r.ready, func(string) why { return tooLarge })
		} else {
			c.awaitRack(v, domain, r)
		}
	}
	for i := range v.Rollout.Status.Batches {
		groups = slices.AppendSeq(groups, maps.Values(heldDomains(&v.Rollout.Status.Batches[i])))
	}
	c.bind(groups)
}

// awaitRack blocks a domain unless all its nodes are ready, and either all or none are drained.
func (c *census) awaitRack(v *view, domain string, r *rack) {
	var cause why
	switch {
	case len(r.late) > 0 && v.holds(c.selected[r.late[0]].Name):
		cause = why{heldByRollout, c.selected[r.late[0]].Name, v.Rollout.Name}
	case len(r.late) > 0:
		cause = c.placings[r.late[0]].why
	case len(r.drained) > 0 && len(r.drained) < len(r.ready):
		name := c.selected[r.drained[0]].Name
		cause = why{heldByRollout, name, v.States[name].ClaimedBy()}
	default:
		return
	}
	c.block(r.ready, func(node string) why { return why{awaitsDomain, node, domain + ": " + cause.String()} })
	notComing := func(node string) bool {
		return survey.Holder(v.States[node]) == "" || v.holds(node) || c.jobOn(node) != nil
	}
	if len(r.drained) == len(r.ready) && !slices.ContainsFunc(c.names(r.late), notComing) {
		c.gathering = append(c.gathering, c.names(r.drained)...)
	}
}

func (c *census) block(nodes []int, because func(node string) why) {
	for _, i := range nodes {
		c.placings[i] = placing{survey.Blocked, because(c.selected[i].Name)}
	}
}

func (c *census) names(nodes []int) (names []string) {
	for _, i := range nodes {
		names = append(names, c.selected[i].Name)
	}
	return names
}

// tightestLimit leaves out the quota, which only the hub knows. availability may be nil.
func (c *census) tightestLimit(home *policy.Compartment, availability *policy.Availability) (limit string, allows int32) {
	limit, allows = "one batch", v1alpha1.MaxBatchNodes
	if c.maxNodes < allows {
		limit, allows = "spec.batches.maxNodesPerSpoke", c.maxNodes
	}
	if home.MaxNodes < allows {
		limit, allows = "the budget of "+title(home.Name), home.MaxNodes
	}
	if availability != nil && availability.Limit < allows {
		limit, allows = "the Spoke's spec.maxUnavailable", availability.Limit
	}
	return limit, allows
}

// heldDomains returns a batch's nodes that have yet to leave it, by the domain that they had at the pick.
func heldDomains(record *v1alpha1.BatchRecord) map[string][]string {
	domains := map[string][]string{}
	for _, entry := range record.Nodes {
		if entry.Domain != "" && entry.Outcome == "" {
			domains[entry.Domain] = append(domains[entry.Domain], entry.Name)
		}
	}
	return domains
}

// bind makes mates of each group's nodes, which then share their last job.
func (c *census) bind(groups [][]string) {
	own, shared := c.jobOn, map[string]*occupancy.Job{}
	c.mates = map[string][]string{}
	for _, group := range groups {
		var last *occupancy.Job
		for _, node := range group {
			if job := own(node); job != nil && (last == nil || occupancy.CompareEnds(job.End, last.End) > 0) {
				last = job
			}
		}
		for _, node := range group {
			c.mates[node], shared[node] = group, last
		}
	}
	c.jobOn = func(node string) *occupancy.Job {
		if job, found := shared[node]; found {
			return job
		}
		return own(node)
	}
}

// findBrokenDomains returns, for each node of a domain that has not started, the one of its nodes that a rule lets go.
func findBrokenDomains(g *situation) map[string]string {
	broken := map[string]string{}
	for i := range g.Rollout.Status.Batches {
		record := &g.Rollout.Status.Batches[i]
		for _, members := range heldDomains(record) {
			at := slices.IndexFunc(members, func(node string) bool {
				return g.givenUp[node] != "" || g.surplus[node] || g.replaced[node] || g.obstruction(node) != ""
			})
			if at < 0 || slices.ContainsFunc(members, func(node string) bool { return !untouched(g.runFor(record, node)) }) {
				continue
			}
			for _, node := range members {
				broken[node] = members[at]
			}
		}
	}
	return broken
}

// letDomainsGo lets the nodes of a domain start once none of them has anything else to wait for. Their runs' own word
// counts, and not the view of the pods: a job can land on a node for as long as that is not cordoned.
func letDomainsGo(g *situation, book ledger) ledger {
	for i := range book.records {
		record := &book.records[i]
		for _, members := range heldDomains(record) {
			waits := len(members) > 1 && slices.ContainsFunc(members, func(node string) bool {
				run := g.runFor(record, node)
				return g.drains(node) && (run == nil || !run.ReadyToDrain && !run.Started)
			})
			for _, node := range members {
				if claim := book.claim(g.view, node); !waits && claim != nil && claim.Job == record.Job {
					book.editClaim(g.view, node, func(claim *v1alpha1.Claim) { claim.AwaitsDomain = "" })
				}
			}
		}
	}
	return book
}

// giveWayToIdleDomains ends a batch of domains that only waits for jobs, for each one that need not wait and lacks the room.
// New jobs may land on the domains that are let go, which a stray node or the rest of a domain is not worth.
func giveWayToIdleDomains(g *situation, t *timetable, nodes *census, book ledger, room *policy.Room) ledger {
	if len(g.domains) == 0 {
		return book
	}
	waiting := findWaitingBatches(g, nodes, book, room.Compartments)
	// free is how many slots new batches could have, once those that are making room have done so.
	free := min(room.Slots, t.slots-int32(len(heldBy(book.records))))
	for _, c := range room.Compartments {
		own := room.Own[c.Name]
		for _, record := range book.records {
			if record.MakesRoom && record.Compartment == c.Name {
				free, own = free+record.KeptNodes, own+record.KeptNodes
			}
		}
		for group := range c.Domains.Groups(slices.Concat(c.Drained, c.Idle)) {
			if size := length(group); size <= min(free, own) {
				free, own = free-size, own-size
				continue
			}
			if at := slices.IndexFunc(waiting, func(w waitingBatch) bool {
				return w.Compartment == c.Name && len(w.nodes) >= len(group) && 2*len(group) > w.largest
			}); at >= 0 {
				book.makeRoom(g.view, waiting[at].BatchRecord, waiting[at].nodes)
				left := length(waiting[at].nodes) - length(group)
				free, own, waiting = free+left, own+left, slices.Delete(waiting, at, at+1)
			}
		}
	}
	return book
}

// waitingBatch is one of domains, all of whose nodes wait for jobs. end is that of the first to be free.
type waitingBatch struct {
	*v1alpha1.BatchRecord
	nodes []string
	end   time.Time
	// largest is the size of its largest domain.
	largest int
}

// findWaitingBatches returns the one that is least worth waiting for first.
func findWaitingBatches(g *situation, nodes *census, book ledger, compartments policy.Compartments) (waiting []waitingBatch) {
	for _, record := range swapping(g, book.records, compartments) {
		w := waitingBatch{BatchRecord: record, nodes: slices.Collect(maps.Keys(heldBy([]v1alpha1.BatchRecord{*record})))}
		if len(heldDomains(record)) == 0 || slices.ContainsFunc(w.nodes, func(node string) bool {
			return !waitsUntouched(g.runFor(record, node)) || nodes.jobOn(node) == nil || book.claim(g.view, node).Due
		}) {
			continue
		}
		for _, node := range w.nodes {
			w.end = earliest(w.end, nodes.jobOn(node).End)
		}
		for _, members := range heldDomains(record) {
			w.largest = max(w.largest, len(members))
		}
		waiting = append(waiting, w)
	}
	slices.SortStableFunc(waiting, func(a, b waitingBatch) int { return occupancy.CompareEnds(b.end, a.end) })
	return waiting
}

// loadOn returns what a node's drain would wait for. A wait that no deadline ends holds for its whole domain.
func (c *census) loadOn(v *view, node string) occupancy.Load {
	load := v.Occupancy.Loads[node]
	for _, mate := range c.mates[node] {
		if theirs := v.Occupancy.Loads[mate]; load.Firm == "" && theirs.Firm != "" {
			load.Firm, load.FirmEnd = why{sharesDomain, mate, theirs.Firm}.String(), theirs.FirmEnd
		}
	}
	return load
}

// describeLeftOut names the nodes that a batch's domains go without.
func describeLeftOut(record *v1alpha1.BatchRecord, leftOut map[string][]why) (notes []why) {
	seen := map[string]bool{}
	for _, entry := range record.Nodes {
		if seen[entry.Domain] {
			continue
		}
		seen[entry.Domain] = true
		absent := slices.DeleteFunc(slices.Clone(leftOut[entry.Domain]), func(w why) bool { return entryOf(record, w.node) != nil })
		if len(absent) > 0 {
			notes = append(notes, why{leftOutOfDomain, entry.Domain, list(absent)})
		}
	}
	return notes
}
