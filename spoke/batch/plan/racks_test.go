package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
)

// rack names a domain after its nodes.
func (c *cluster) rack(letters string) {
	c.spec().Batches.TopologyKey = "rack"
	for node := range strings.SplitSeq(letters, "") {
		c.Nodes[node].Labels["rack"] = letters
	}
}

// threeRacks are interleaved by name, and two fit the rollout's budget.
func threeRacks() *cluster {
	c := newCluster("abcdef", intstr.FromInt32(5)).draining()
	for _, letters := range []string{"ad", "be", "cf"} {
		c.rack(letters)
	}
	return c
}

// letGo has the node controller answer each request for a release.
func (c *cluster) letGo() {
	c.settle()
	for node, claim := range c.holding() {
		if claim.Release != "" {
			c.step(node, "")
		}
	}
	c.settle()
}

func TestRacks(t *testing.T) {
	pick := func(c *cluster, nodes int32) { c.grant(nodes, nodes); c.settle() }
	// begins has both nodes of the first rack ready, and free to start.
	begins := func(c *cluster, nodes int32) { pick(c, nodes); c.drive("ad", v1alpha1.NodePreparing) }
	rolling := func(c *cluster, maxNodes int32) {
		c.spec().Batches.Mode, c.spec().Batches.MaxNodesPerSpoke = v1alpha1.BatchesRolling, new(intstr.FromInt32(maxNodes))
		c.run("x", "a", 1)
		c.run("y", "b", 2)
		c.run("z", "c", 3)
		pick(c, 2)
		pick(c, 2)
		c.drive("abde", v1alpha1.NodePreparing)
		c.vacate("c")
	}
	waits := func(c *cluster) { c.run("x", "abc", 0); pick(c, 2); c.drive("ad", v1alpha1.NodePreparing) }
	only := func(c *cluster, maxNodes int32) { c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(maxNodes)) }
	tell(t, threeRacks, map[string]story{
		"are asked for whole":        {func(*cluster) {}, "", ":4", pending, ""},
		"and picked whole":           {func(c *cluster) { pick(c, 3) }, "a0 d1", ":0", running, ""},
		"or not at all":              {func(c *cluster) { pick(c, 1) }, "", ":4", pending, ""},
		"idle ones first":            {func(c *cluster) { c.run("x", "d", 0); pick(c, 2) }, "b0 e1", ":0", running, ""},
		"then by their last job":     {func(c *cluster) { c.run("x", "abc", 1); c.run("y", "d", 9); pick(c, 2) }, "b0 e1", ":0", running, ""},
		"a node with no label alone": {func(c *cluster) { c.add("g"); pick(c, 5) }, "a0 b1 d2 e3 g4", ":0", running, ""},
		"as is a control plane": {func(c *cluster) {
			c.Nodes["a"].Labels["node-role.kubernetes.io/control-plane"] = ""
			pick(c, 1)
		}, "a0", ":0", running, ""},
		"a strategy starts with one": {func(c *cluster) { c.spec().Batches.Strategy.Type = v1alpha1.StrategyLinear; pick(c, 5) }, "a0 d1", ":0", running, ""},
		"and grows by whole ones": {func(c *cluster) {
			c.spec().Batches.Strategy.Type = v1alpha1.StrategyExponential
			begins(c, 5)
			c.drive("ad", v1alpha1.NodeSucceeded)
		}, "", ":4", pending, ""},
		"a compartment gets all of one": {func(c *cluster) { only(c, 6); c.compartment("k", "a", "2", nil) }, "", ":4 k:2", pending, ""},
		"within maxUnavailable":         {func(c *cluster) { c.allowDown("3"); pick(c, 5) }, "a0 d1", ":0", running, ""},

		"a node that is down is left out": {func(c *cluster) { c.setReady("d", corev1.ConditionFalse); pick(c, 1) }, "a0", ":0", running, "left out of domain ad: node d is not Ready"},
		"so is one that someone else has": {func(c *cluster) { c.Nodes["d"].Spec.Unschedulable = true; pick(c, 1) }, "a0", ":0", running, "node d is left to someone else"},
		"and its job is not waited for": {func(c *cluster) {
			c.run("x", "d", 0)
			c.Nodes["d"].Spec.Unschedulable = true
			pick(c, 1)
			c.drive("a", v1alpha1.NodeSucceeded)
		}, "", ":4", pending, ""},
		"one that waits in service keeps its rack waiting": {func(c *cluster) {
			c.Occupancy.Obstruct("d", "runs a bare pod")
			pick(c, 4)
			c.drive("bcef", v1alpha1.NodePreparing)
			c.drive("bcef", v1alpha1.NodeSucceeded)
		}, "", ":0", waiting, "node a waits for the rest of domain ad: node d runs a bare pod"},
		"and has it let go": {func(c *cluster) { pick(c, 4); c.Occupancy.Obstruct("d", "runs a bare pod") }, "a0? b1 d2? e3", ":0", running, ""},
		"unless it has started": {func(c *cluster) {
			begins(c, 2)
			c.drive("a", v1alpha1.NodeDraining)
			c.Occupancy.Obstruct("d", "runs a bare pod")
		}, "a0 d1?", ":0", running, ""},
		"a failure comes first": {func(c *cluster) { begins(c, 2); c.drive("a", v1alpha1.NodeHolding) }, "a0 d1?", ":0", halted, ""},
		"a failed node can leave no room for one": {func(c *cluster) {
			only(c, 2)
			c.spec().FailurePolicy.MaxFailedNodesPerSpoke = new(intstr.FromInt32(1))
			begins(c, 2)
			c.drive("d", v1alpha1.NodeSucceeded)
			c.drive("a", v1alpha1.NodeHolding)
		}, "a0", ":0", v1alpha1.ReasonHolding, "failed nodes take up spec.batches.maxNodesPerSpoke"},

		"one that can never fit is named": {func(c *cluster) { only(c, 1) }, "", ":0", waiting, "domain ad has 2 nodes, but spec.batches.maxNodesPerSpoke allows 1; raise"},
		"while the others go on":          {func(c *cluster) { only(c, 2); c.rack("abde") }, "", ":2", pending, "domain abde has 4 nodes"},
		"whichever limit it is":           {func(c *cluster) { c.allowDown("1") }, "", ":0", waiting, "but the Spoke's spec.maxUnavailable allows 1"},

		"an idle node waits for its rack's job":         {waits, "a0 d1", ":0", running, "node d: waiting for its domain"},
		"until that ends":                               {func(c *cluster) { waits(c); c.vacate("a"); c.step("a", ""); c.drive("d", v1alpha1.NodeSucceeded) }, "a0", ":0", running, "updated d"},
		"and for a node that is not cordoned yet":       {func(c *cluster) { pick(c, 2); c.drive("d", v1alpha1.NodeSucceeded) }, "a0 d1", ":0", running, "node d: waiting for its domain"},
		"only one batch gives way, the one to end last": {func(c *cluster) { rolling(c, 4) }, "a0 b2? d1 e3?", ":0", running, ""},
		"and none with room to spare":                   {func(c *cluster) { rolling(c, 6) }, "a0 b2 d1 e3", ":2", running, ""},
		"the label may vanish meanwhile": {func(c *cluster) {
			waits(c)
			delete(c.Nodes["a"].Labels, "rack")
			delete(c.Nodes["d"].Labels, "rack")
			c.drive("d", v1alpha1.NodeSucceeded)
		}, "a0 d1", ":0", running, "node d: waiting for its domain"},
		"a busy rack gives way to an idle one": {func(c *cluster) { waits(c); c.vacate("b"); c.letGo(); pick(c, 2) }, "b0 e1", ":0", running, ""},
		"not to a stray node":                  {func(c *cluster) { waits(c); c.add("g") }, "a0 d1", ":0", running, ""},
		"nor to a larger rack":                 {func(c *cluster) { waits(c); c.rack("bcef"); c.vacate("bc") }, "a0 d1", ":0", running, ""},

		"a canary is a whole rack": {func(c *cluster) { c.spec().Batches.Canary = &v1alpha1.Canary{}; pick(c, 5) }, "a0 d1", ":0", running, "holds back 4 nodes"},
		"which soaks from its last node": {func(c *cluster) {
			c.spec().Batches.Canary = &v1alpha1.Canary{Soak: "10m"}
			begins(c, 5)
			c.drive("a", v1alpha1.NodeSucceeded)
			c.wait(time.Hour)
			c.drive("d", v1alpha1.NodeSucceeded)
		}, "", ":0", v1alpha1.ReasonSoaking, "on a, d"},
	})
}

func TestABatchReturnsTheSlotsThatMakeNoWholeRack(t *testing.T) {
	c := threeRacks()
	c.rack("bcef")
	if c.settle(); c.Rollout.Status.Compartments[0].SmallestDomain != (v1alpha1.Domain{Name: "ad", Nodes: 2}) {
		t.Errorf("it asks for %+v", c.Rollout.Status.Compartments[0])
	}
	job := c.grant(3, 3)
	if c.settle(); c.Rollout.Batch(job).KeptNodes != 2 || c.Rollout.Batch(job).Nodes[0].Domain != "ad" {
		t.Errorf("the record is %+v", c.Rollout.Batch(job))
	}
}

func TestADeadlineCountsRoundsOfWholeRacks(t *testing.T) {
	c := threeRacks()
	c.spec().Open, c.spec().Batches.MaxNodesPerSpoke = true, new(intstr.FromInt32(3))
	c.settle()
	if got := c.Rollout.Status.Outlook.Estimate.EndTime.Sub(c.now).Round(time.Hour); got != 3*assumedNodeTime {
		t.Errorf("it is to take %s", got)
	}
}

func TestNoJobIsEvictedForARackThatAnotherHoldsForGood(t *testing.T) {
	for firm, due := range map[string]bool{"": true, "runs pod p": false} {
		c := newCluster("ab", intstr.FromInt32(2)).draining()
		c.rack("ab")
		c.spec().Open, c.spec().FinishWithin = true, "1h"
		c.run("x", "ab", 0)
		c.Occupancy.Loads = map[string]occupancy.Load{"a": {Firm: firm}}
		c.grant(2, 2)
		if c.drive("ab", v1alpha1.NodePreparing); c.holding()["b"].Due != due {
			t.Errorf("with the firm wait %q, the claim is %+v", firm, c.holding()["b"])
		}
	}
}

func TestAPlanNamesARackThatTheQuotaCannotHold(t *testing.T) {
	c, want := threeRacks(), "domain ad has 2 nodes, but the spoke's quota allows 1"
	batches, stuck := Forecast(c.Facts, c.now, 1)
	if estimate := Estimate(c.Facts, c.now, 1); len(batches) > 0 || stuck != want || estimate.EndTime != nil || estimate.Message != want {
		t.Errorf("the batches are %v, stuck: %q, and the estimate is %+v", batches, stuck, estimate)
	}
}

func TestNoRackIsEverSplit(t *testing.T) {
	const letters = "abcdefghijkl"
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newCluster(letters, intstr.FromInt32(4+random.Int32N(5))).draining()
		order := strings.Split(letters, "")
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for len(order) > 0 {
			size := min(len(order), 1+random.IntN(4))
			c.rack(strings.Join(order[:size], ""))
			order = order[size:]
		}
		c.spec().Batches.Mode = []v1alpha1.BatchMode{v1alpha1.BatchesSticky, v1alpha1.BatchesRolling}[random.IntN(2)]
		c.spec().Batches.Strategy.Type = []v1alpha1.StrategyType{v1alpha1.StrategyFixed, v1alpha1.StrategyLinear}[random.IntN(2)]
		if random.IntN(2) == 0 {
			c.compartment("k", "a", "4", nil)
		}
		for _, node := range random.Perm(len(letters))[:4] {
			c.run(fmt.Sprint(node), letters[node:node+1], 0)
		}
		s := &spoke{rollouts: []*cluster{c}, quota: 4 + random.Int32N(4)}
		for step := 0; !s.done(); step++ {
			if step > 2000 {
				t.Fatalf("seed %d: it never ends: %s", seed, c.Rollout.Status.Message)
			}
			if random.IntN(20) == 0 {
				c.vacate(string(letters[random.IntN(len(letters))]))
			}
			s.stepAtRandom(random)
			for _, record := range c.Rollout.Status.Batches {
				for _, entry := range record.Nodes {
					mates := strings.Split(entry.Domain, "")
					if slices.ContainsFunc(mates, func(node string) bool { return entryOf(&record, node) == nil && !has(c, node) }) {
						t.Fatalf("seed %d: batch %+v has a part of rack %s", seed, record, entry.Domain)
					}
					if entry.Started && slices.ContainsFunc(mates, func(node string) bool { _, busy := c.running[node]; return busy }) {
						t.Fatalf("seed %d: node %s has started while jobs run on %v", seed, entry.Name, slices.Sorted(maps.Keys(c.running)))
					}
				}
			}
		}
	}
}
