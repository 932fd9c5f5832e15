package plan

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
)

// opened is a cluster of nodes with eight GPUs, on which a revision with a drain is open.
func opened(letters string, maxNodes int32) *cluster {
	c := newCluster(letters, intstr.FromInt32(maxNodes)).draining()
	c.spec().Open, c.Occupancy.Loads = true, map[string]occupancy.Load{}
	for _, node := range c.Nodes {
		node.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	}
	return c
}

// train starts a job of its own on each node, with some GPUs, so many hours ago.
func (c *cluster) train(letters string, gpus int64, hours int) {
	start := c.now.Add(-time.Duration(hours) * time.Hour)
	for node := range strings.SplitSeq(letters, "") {
		c.run(node, node, 0)
		c.Occupancy.Loads[node] = occupancy.Load{GPUs: gpus, Oldest: start, Newest: start}
	}
}

// prove has one idle node take the revision, in half an hour.
func (c *cluster) prove(node string) {
	c.settle()
	job := c.grant(1, 1)
	c.drive(node, v1alpha1.NodeChanging)
	c.now = c.now.Add(30 * time.Minute)
	c.drive(node, v1alpha1.NodeSucceeded)
	c.forget(job)
	c.settle()
}

// grantShort admits fewer nodes than were asked for.
func (c *cluster) grantShort(nodes int32) {
	c.settle()
	job := c.grant(nodes, nodes)
	c.Jobs[job].Spec.Nodes = c.Rollout.Status.NextBatchNodes
}

func TestWhichCordonsPay(t *testing.T) {
	const waiting = v1alpha1.ReasonWaiting
	setUp := func() *cluster {
		c := opened("abcd", 3)
		c.train("bcd", 1, 48)
		return c
	}
	then := func(events func(*cluster)) func(*cluster) { return func(c *cluster) { c.prove("a"); events(c) } }
	tell(t, setUp, map[string]story{
		"any, until steering has begun":   {func(*cluster) {}, "", ":3", pending, ""},
		"then none under a small old job": {then(func(*cluster) {}), "", ":0", waiting, "node b waits in service for Job b, because a cordon would leave GPUs idle"},
		"one that idles a quarter":        {then(func(c *cluster) { c.train("b", 6, 48); c.train("c", 5, 48) }), "", ":1", pending, ""},
		"one where jobs still land":       {then(func(c *cluster) { c.train("b", 1, 23) }), "", ":1", pending, ""},
		"and it stays once it is there":   {then(func(c *cluster) { c.train("b", 1, 0); c.grant(1, 1); c.nudge("b"); c.now = c.now.Add(99 * time.Hour) }), "b1", ":0", running, ""},
		"an idle node goes":               {then(func(c *cluster) { c.vacate("c"); delete(c.Occupancy.Loads, "c") }), "", ":1", pending, ""},
		"any without GPUs":                {then(func(c *cluster) { c.Nodes["b"].Status.Allocatable = nil }), "", ":1", pending, ""},
		"or steering":                     {then(func(c *cluster) { c.spec().SpokeRules.Drain.Steering = v1alpha1.SteeringDisabled }), "", ":3", pending, ""},
		"or in a rack":                    {then(func(c *cluster) { c.rack("bc") }), "", ":2", pending, ""},
		"or with a deadline":              {then(func(c *cluster) { c.spec().FinishWithin = "72h" }), "", ":3", pending, ""},
		"or a timeout, which needs a slot": {
			then(func(c *cluster) {
				c.spec().Drain = v1alpha1.Drain{WaitTimeout: "1h", OnWaitTimeout: v1alpha1.OnWaitTimeoutSkip}
			}), "", ":3", pending, "",
		},
		"or a budget of 1": {then(func(c *cluster) { c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(1)) }), "", ":1", pending, ""},
		"or a quota of 1":  {func(c *cluster) { c.grantShort(1); c.drive("a", v1alpha1.NodeSucceeded) }, "", ":3", pending, ""},
		"the cheapest first": {
			func(c *cluster) { c.train("a", 1, 20); c.train("c", 8, 48); c.train("d", 1, 1); c.grant(2, 2) }, "c0 d1", ":0", running, "",
		},
		"the youngest, with a deadline": {
			func(c *cluster) {
				c.spec().FinishWithin = "72h"
				c.train("a", 1, 20)
				c.train("c", 8, 48)
				c.train("d", 1, 1)
				c.grant(2, 2)
			}, "a0 d1", ":0", running, "",
		},
		"the costliest gives way": {
			func(c *cluster) { c.train("a", 1, 20); c.train("d", 8, 1); c.grant(2, 2); c.nudge("ad"); c.vacate("b") }, "a0? d1", ":0", running, "",
		},
	})

	c := setUp()
	c.prove("a")
	if next := Next(c.Facts, c.now); !next.Watched["b"] || !next.Spared["b"] || !NeedsOccupancy(c.Rollout) {
		t.Errorf("nothing would tell of a node in service: %+v", next)
	}
}

func TestAStickyBatchThatOnlyWaitsMakesRoom(t *testing.T) {
	setUp := func() *cluster {
		c := opened("abcdef", 3)
		c.train("cdef", 8, 1)
		return c
	}
	after := func(edit func(*cluster), done string) func(*cluster) {
		return func(c *cluster) { edit(c); c.grantShort(3); c.nudge("c"); c.drive(done, v1alpha1.NodeSucceeded) }
	}
	nothing := func(*cluster) {}
	tell(t, setUp, map[string]story{
		"for two more nodes":     {after(nothing, "ab"), "c2?", ":0", running, ""},
		"and a full one follows": {func(c *cluster) { after(nothing, "ab")(c); c.nudge("c") }, "", ":3", pending, ""},
		"not while one works":    {after(nothing, "a"), "b1 c2", ":0", running, ""},
		"nor for just one":       {after(func(c *cluster) { delete(c.Nodes, "e"); delete(c.Nodes, "f") }, "ab"), "c2", ":0", running, ""},
		"nor without GPUs":       {after(func(c *cluster) { c.Nodes["c"].Status.Allocatable = nil }, "ab"), "c2", ":0", running, ""},
		"nor under a timeout": {after(func(c *cluster) {
			c.spec().Drain = v1alpha1.Drain{WaitTimeout: "1h", OnWaitTimeout: v1alpha1.OnWaitTimeoutSkip}
		}, "ab"), "c2", ":0", running, ""},
		"nor once it has warned":      {after(func(c *cluster) { c.spec().FinishWithin = "1h" }, "ab"), "c2", ":0", running, ""},
		"nor before any node is done": {func(c *cluster) { c.train("ab", 8, 1); c.grant(1, 1); c.nudge("a") }, "a0", ":0", running, ""},
	})
}

func TestWhenNewJobsAreSteered(t *testing.T) {
	then := func(events func(*cluster)) func(*cluster) { return func(c *cluster) { c.prove("a"); events(c) } }
	canary := func(c *cluster) { c.spec().Batches.Canary = &v1alpha1.Canary{Soak: "1h"}; c.prove("a") }
	for name, tc := range map[string]struct {
		events func(*cluster)
		want   bool
	}{
		"not before a node has passed": {func(*cluster) {}, false},
		"but then":                     {then(func(*cluster) {}), true},
		"whatever the jobs do":         {then(func(c *cluster) { c.vacate("c") }), true},
		"and outside a window":         {then((*cluster).freeze), true},
		"not if no owed node is busy":  {func(c *cluster) { c.vacate("c"); c.prove("a"); c.run("x", "a", 0) }, false},
		"nor with no drain":            {func(c *cluster) { c.interrupt = nil; c.revise(); c.prove("a") }, false},
		"nor while the canary soaks":   {canary, false},
		"but after it":                 {func(c *cluster) { canary(c); c.wait(time.Hour) }, true},
		"not when all are done":        {then(func(c *cluster) { c.vacate("c"); c.runBatch("", 0) }), false},
		"or the rest are away":         {then(func(c *cluster) { c.setReady("b", "False"); c.setReady("c", "False") }), false},
		"nor for a new revision":       {then((*cluster).revise), false},
		"nor in a pause":               {then(func(c *cluster) { c.spec().Paused = true }), false},
		"nor when disabled":            {then(func(c *cluster) { c.spec().Disabled = true }), false},
		"or aborted":                   {then(func(c *cluster) { c.spec().AbortedRevisions = []int64{c.Rollout.Spec.Revision} }), false},
		"or halted":                    {then(func(c *cluster) { c.spec().Halted = true }), false},
		"or failed":                    {then(func(c *cluster) { c.grant(1, 1); c.drive("b", v1alpha1.NodeHolding) }), false},
		"or deleted":                   {then(func(c *cluster) { c.Rollout.DeletionTimestamp = new(metav1.NewTime(c.now)) }), false},
		"or closed":                    {then(func(c *cluster) { c.spec().Open = false }), false},
		"or if the Spoke says no":      {then(func(c *cluster) { c.spec().SpokeRules.Drain.Steering = v1alpha1.SteeringDisabled }), false},
	} {
		c := opened("abc", 2)
		c.train("c", 8, 1)
		tc.events(c)
		if c.settle(); c.Rollout.Status.Steers != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}

func TestAStoppedCompartmentEndsSteering(t *testing.T) {
	c := opened("abc", 2)
	c.tolerateFailures()
	c.spec().Batches.Strategy = v1alpha1.Strategy{Type: v1alpha1.StrategyFixed, InitialBatch: 1, FailureThreshold: 1, SafetyLimit: 100}
	c.train("c", 8, 1)
	c.prove("a")
	if c.runBatch("", 1); c.Rollout.Status.Steers {
		t.Error("it steers while it is stopped")
	}
	c.spec().Batches.Strategy.FailureThreshold = 2
	if c.settle(); !c.Rollout.Status.Steers {
		t.Error("it does not steer once it may go on")
	}
}
