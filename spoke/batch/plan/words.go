package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/text"
	"fleetwright.dev/fleetwright/spoke/batch/policy"
)

const (
	maxMessageBytes = 4096
	maxFailureBytes = 256
	maxDoubtBytes   = 512
	// notesInMessage bounds the waits and failures that one message explains.
	notesInMessage = 3
)

// why is a wait, a failure, or the reason for a release. It is put into words only if a message has room for it.
type why struct {
	cause cause
	// detail is a name, or what another package or a package's script has said.
	node, detail string
}

// cause is a kind of why, with its wording.
type cause string

const noRoom cause = "the records of another batch could take the SpokeRollout over the limit of {detail} bytes; make the spec smaller, or delete RolloutActions"

// Why a batch releases its nodes.
const (
	deleted             cause = "the rollout was deleted"
	suspended           cause = "the rollout is {detail}"
	tooManyNodesFailed  cause = "too many nodes have failed"
	boundCrossed        cause = "the analysis has failed"
	nodesInDoubt        cause = "no further node starts until these, which are half changed and not Ready, are back or skipped: {detail}"
	aborted             cause = "the revision was aborted"
	tooManySpokesFailed cause = "too many spokes have failed"
	superseded          cause = "there is a newer revision"
	batchesReset        cause = "the rollout was reset"
	notRequired         cause = "new nodes no longer require the rollout"
	spokeClosed         cause = "the rollout may not go on with this spoke now"
	withdrawn           cause = "the hub withdrew its grant"
	notAdmitted         cause = "Kueue took its admission back"
	neededBySuperior    cause = "rollout {detail} has a higher priority, and needs the nodes"
	tooManyDown         cause = "more nodes are down than the Spoke's spec.maxUnavailable allows"
	lostTaint           cause = "a new node has lost its startup taint"
	compartmentStopped  cause = "the strategy's failureThreshold has stopped its compartment"
	gaveWay             cause = "its busy nodes gave way to idle ones"
	madeRoom            cause = "its last nodes were busy, and made room for another batch"
	domainLetGo         cause = "node {detail} was let go, and its domain with it"
	noLongerClaimable   cause = "its nodes can no longer take the rollout"
	quoted              cause = "{detail}"
)

// Why a node waits, or has failed.
const (
	surveyed            cause = "node {node} {detail}"
	leftToSuperior      cause = "node {node} is left to rollout {detail}, which has a higher priority"
	noticeTooLong       cause = "shares its drain with a rollout whose notice of {detail} fits no window before the deadline"
	keptByRollout       cause = "is held by rollout {detail}, which waits for its jobs; give this rollout a higher priority than that one"
	awaitsTaint         cause = "node {node} is about to get the startup taint"
	awaitsControlPlane  cause = "node {node} is a control plane, and waits while {detail}"
	awaitsStartupBatch  cause = "node {node} waits for one of {detail} batches of new nodes to end"
	newcomerShutDown    cause = "node {node} is a new node that was shut down while it took the revision"
	runSays             cause = "node {node}: {detail}"
	fixAwaitsReady      cause = "node {node} has failed, and will be tried again once it is Ready"
	failedWith          cause = "node {node} failed: {detail}"
	failedSilently      cause = "node {node} failed"
	failedAndGone       cause = "node {node} failed, and is gone: {detail}"
	vanishedHalfChanged cause = "the node vanished while it was half changed"
	turnedSick          cause = "node {node} has turned sick since it passed: {detail}"
	notByDeadline       cause = "is busy, and leaves its slot to the nodes that finishWithin is for"
	heldByRollout       cause = "node {node} is held by rollout {detail}"
	offered             cause = "node {node} has passed, and stays drained for other rollouts"
	riderHas            cause = "rollout {detail} has node {node}, in the same drain"
	riderFailed         cause = "rollout {detail} has failed on node {node}, which keeps its slot"
	riderStuck          cause = "rollout {detail} is held up on node {node}, which keeps its slot"
	awaitsDomain        cause = "node {node} waits for the rest of domain {detail}"
	sharesDomain        cause = "is in one domain with node {node}, which {detail}"
	leftOutOfDomain     cause = "left out of domain {node}: {detail}"
	domainTooLarge      cause = "{detail}; raise that, or skip some of its nodes"
	overLimit           cause = "domain %s has %d nodes, but %s allows %d"
	podsThatFill        cause = "the pods that fill node {detail}"
)

// How a rollout stands.
const (
	revisionAborted cause = "revision {detail} was aborted"
	needsFix        cause = "{detail}; fix the package, or retry or skip the node"
	needsMending    cause = "{detail}; mend the host and verify again, or reset or skip the node"
	untilResumed    cause = ", and holding {detail} until it is resumed"
	awaitsGrant     cause = "waiting for a grant of up to {detail}"
	readingPods     cause = "reading the cluster's pods, to tell idle nodes from busy ones"
	podsUnreadable  cause = "idle nodes cannot be told from busy ones: {detail}"
	releasing       cause = "releasing nodes"
	spokeFull       cause = "failed nodes take up spec.batches.maxNodesPerSpoke: {detail}"
	newcomersLost   cause = "new nodes that vanished while they took the revision: {detail}"
	managerFails    cause = "the spoke's manager keeps failing: {detail}"
	noNodes         cause = "spec.nodeSelector matches no node"
	replacedBy      cause = "rollout {detail} has replaced this one, which can be deleted"
	upToDate        cause = "{detail} up to date"
	beyondPolicy    cause = "more nodes have failed than spec.failurePolicy tolerates: {detail}"
	willBeLate      cause = "late for finishWithin: {detail}"
	noQuota         cause = "the spoke's quota is 0"
)

// The evidence that a rollout waits for. In these, {node} stands for several, or for the rollout.
const (
	awaitsSuspects    cause = "no further node starts until these are healthy again, or have failed: {detail}"
	canaryFirst       cause = "the canary holds back {detail}"
	canarySoaks       cause = "the canary soaks until {detail}, on {node}"
	canarySick        cause = "the canary's soak starts when these are healthy again, or skipped: {detail}"
	awaitsAnalysis    cause = "waiting for the analysis"
	analysisIsBlind   cause = "waiting for the analysis, until a changed node is back from other rollouts"
	analysisUnsure    cause = "the analysis is inconclusive: {detail}"
	analysisHasFailed cause = "the analysis has failed: {detail}; make a new revision, edit the query, or run `kubectl fleetwright reset {node} --only batches`"
)

func (w why) String() string {
	// A name has no braces, so the detail goes in last.
	return strings.Replace(strings.Replace(string(w.cause), "{node}", w.node, 1), "{detail}", w.detail, 1)
}

func word(c cause, detail string) string { return why{cause: c, detail: detail}.String() }

// wordIfAny says nothing without a detail.
func wordIfAny(c cause, detail string) string {
	if detail == "" {
		return ""
	}
	return word(c, detail)
}

// list words the first few, and counts the rest.
func list(groups ...[]why) string {
	all := slices.Concat(groups...)
	notes := make([]string, len(all))
	for i, w := range all[:min(len(all), notesInMessage)] {
		notes[i] = w.String()
	}
	return text.List(notes, "; ", notesInMessage)
}

func few(names []string) string  { return text.List(names, ", ", notesInMessage) }
func many(names []string) string { return text.List(names, ", ", v1alpha1.MaxListedNodes) }

// join leaves out the parts that are empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// describeBatch leaves out each node's stage, because every change is a write on two clusters.
func describeBatch(p *progress) string {
	message := join(
		wordIfAny("working on {detail}", many(p.underWay)), wordIfAny("keeping slots for {detail}", many(p.holding)), list(p.notes), list(p.leftOut),
		wordIfAny("updated {detail}", many(p.left[v1alpha1.NodeSucceeded])), wordIfAny("skipped {detail}", many(p.left[v1alpha1.NodeSkipped])),
		wordIfAny("let go of {detail}", many(p.left[v1alpha1.NodeReleased])),
	)
	if p.reason() == v1alpha1.ReasonWithdrawn {
		message = join("withdrawn: "+cmp.Or(p.released, &why{cause: noLongerClaimable}).String(), message)
	}
	return text.Line(message, maxMessageBytes)
}

func describeRunning(records []v1alpha1.BatchRecord) (notes []string) {
	for _, record := range records {
		switch {
		case !record.Running():
		case record.Startup:
			notes = append(notes, "new nodes: "+record.Message)
		case record.Compartment != "":
			notes = append(notes, title(record.Compartment)+": "+record.Message)
		default:
			notes = append(notes, record.Message)
		}
	}
	return notes
}

func describeWait(w jobWait) string {
	if len(w.going) > 0 {
		return "swapping " + few(w.going) + " for idle nodes"
	}
	if len(w.staying) == 0 {
		return ""
	}
	note := "waiting for jobs on " + text.Count(len(w.staying), "node")
	if !w.idleLeft {
		note += ", with no idle node to take instead"
	}
	if next := w.staying[len(w.staying)-1].Job; !next.End.IsZero() {
		note += fmt.Sprintf("; %s ends by %s", next.Name, next.End.UTC().Format(time.RFC3339))
	}
	return note
}

// describeStopped is empty if no compartment is stopped.
func describeStopped(compartments policy.Compartments, failedIn map[string][]why) string {
	var titles []string
	var failures []why
	for _, c := range compartments {
		if c.Stopped {
			titles, failures = append(titles, title(c.Name)), append(failures, failedIn[c.Name]...)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return fmt.Sprintf("the strategy's failureThreshold has stopped %s; to go on, fix the package, or retry or skip the failed nodes: %s", many(titles), list(failures))
}

func describeFull(compartments []string, failures []why) string {
	titles := make([]string, len(compartments))
	for i, name := range compartments {
		titles[i] = title(name)
	}
	return fmt.Sprintf("failed nodes take up the budget of %s: %s", few(titles), list(failures))
}

func title(compartment string) string {
	return cmp.Or(wordIfAny("compartment {detail}", compartment), "the nodes in no compartment")
}

func describeAvailability(a *policy.Availability) string {
	outages := map[policy.Outage]cause{policy.Held: "{node} (held by rollout {detail})", policy.NotReady: "{node} (not Ready)", policy.Cordoned: "{node} (cordoned)"}
	var down []string
	for _, node := range slices.Sorted(maps.Keys(a.Down)) {
		down = append(down, why{outages[a.Down[node]], node, a.Holders[node]}.String())
	}
	return fmt.Sprintf("the Spoke's spec.maxUnavailable allows %s down, and these are: %s", text.Count(a.Limit, "node"), many(down))
}

func describeControlPlane(c *policy.ControlPlane) string {
	if c.Holder == "" {
		return c.Down
	}
	return fmt.Sprintf("rollout %s holds control plane %s", c.Holder, c.Name)
}
