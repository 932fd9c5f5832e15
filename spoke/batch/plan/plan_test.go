package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// claims lists the held nodes with their orders. One that is asked back has a ?.
func (c *cluster) claims() string {
	var all []string
	holding := c.holding()
	for _, node := range slices.Sorted(maps.Keys(holding)) {
		entry := fmt.Sprintf("%s%d", node, holding[node].Order)
		if holding[node].Release != "" {
			entry += "?"
		}
		all = append(all, entry)
	}
	return strings.Join(all, " ")
}

// started grants two nodes, and has a begin to change while b is untouched.
func (c *cluster) started() (job string) {
	job = c.grant(2, 2)
	c.drive("a", v1alpha1.NodeChanging)
	return job
}

// failed ends a batch with a failed and cordoned, and b updated.
func (c *cluster) failed() (job string) {
	job = c.grant(2, 2)
	c.drive("b", v1alpha1.NodeSucceeded)
	c.drive("a", v1alpha1.NodeHolding)
	c.withdraw(job)
	return job
}

func (c *cluster) tolerateFailures() {
	c.spec().FailurePolicy.MaxFailedNodesPerSpoke = new(intstr.FromString("100%"))
}

func TestClaims(t *testing.T) {
	cases := map[string]struct {
		story func(*cluster)
		want  string
	}{
		"no grant, no node":                 {func(c *cluster) { c.forget(c.grant(3, 3)) }, ""},
		"no copy, no node":                  {func(c *cluster) { delete(c.Jobs, c.grant(3, 3)) }, ""},
		"a suspended copy, no node":         {func(c *cluster) { c.Jobs[c.grant(3, 3)].Spec.Suspend = new(true) }, ""},
		"a withdrawn grant, no node":        {func(c *cluster) { c.withdraw(c.grant(3, 3)) }, ""},
		"the hub's smaller number counts":   {func(c *cluster) { c.grant(2, 9) }, "a0 b1"},
		"the spoke's smaller number counts": {func(c *cluster) { c.grant(9, 1) }, "a0"},
		"maxNodesPerSpoke counts":           {func(c *cluster) { c.grant(9, 9) }, "a0 b1 c2"},
		"a percentage rounds down":          {func(c *cluster) { c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromString("49%")); c.grant(9, 9) }, "a0 b1"},
		"but not to nothing":                {func(c *cluster) { c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromString("1%")); c.grant(9, 9) }, "a0"},
		"a node that is down takes no slot": {func(c *cluster) { c.setReady("a", corev1.ConditionFalse); c.grant(2, 2) }, "b0 c1"},
		"a crash does not change the pick": {func(c *cluster) {
			c.setReady("a", corev1.ConditionFalse)
			c.grant(2, 2)
			c.crash()
			c.setReady("a", corev1.ConditionTrue)
		}, "b0 c1"},
		"withdrawal after a crash claims none":   {func(c *cluster) { job := c.grant(2, 2); c.crash(); c.withdraw(job) }, ""},
		"a job has one batch":                    {func(c *cluster) { c.grant(2, 2); c.drive("ab", v1alpha1.NodeSucceeded) }, ""},
		"a finished node's slot is not refilled": {func(c *cluster) { c.grant(2, 2); c.drive("a", v1alpha1.NodeSucceeded); c.grant(2, 2) }, "b1"},
		"orders rise across batches":             {func(c *cluster) { c.grant(2, 2); c.drive("ba", v1alpha1.NodeSucceeded); c.grant(2, 2) }, "c2 d3"},
		"a blocked node holds up the next batch": {func(c *cluster) {
			c.started()
			c.drive("b", v1alpha1.NodeSucceeded)
			c.States["a"].Status.Run.Blocked = true
			c.grant(2, 2)
		}, "a0"},
		"the numbers of skipped nodes that never started are used again": {func(c *cluster) {
			job := c.grant(2, 2)
			c.settle()
			c.spec().Paused = true
			c.drive("ab", v1alpha1.NodeReleased)
			c.forget(job)
			c.Nodes["a"].Labels[v1alpha1.LabelSkip], c.Nodes["b"].Labels[v1alpha1.LabelSkip] = "true", "true"
			c.spec().Paused = false
			c.grant(2, 2)
		}, "c0 d1"},
		"a node that joins a finished rollout takes the next number": {func(c *cluster) { c.runBatch("", 0); c.runBatch("", 0); c.add("g"); c.grant(1, 1) }, "g6"},
		"a revision starts at 0":                                     {func(c *cluster) { c.grant(2, 2); c.drive("ab", v1alpha1.NodeSucceeded); c.revise(); c.grant(1, 1) }, "a0"},
		"numbers that no node saw are used again": {func(c *cluster) {
			job := c.grant(2, 2)
			c.settle()
			c.withdraw(job)
			c.drive("ab", v1alpha1.NodeReleased)
			c.setReady("a", corev1.ConditionFalse)
			c.grant(2, 2)
		}, "b0 c1"},
		"a node let go by a started batch keeps its number": {func(c *cluster) {
			c.withdraw(c.started())
			c.drive("ab", v1alpha1.NodeSucceeded)
			c.grant(2, 2)
		}, "b1 c2"},
		"a node whose claim was never written keeps its number": {func(c *cluster) {
			c.grant(2, 2)
			c.pass(func(node string) bool { return node == "a" })
			c.setReady("a", corev1.ConditionFalse)
			c.drive("b", v1alpha1.NodeSucceeded)
			c.setReady("a", corev1.ConditionTrue)
			c.grant(2, 2)
		}, "a0 c2"},
		"withdrawal asks back only the untouched":       {func(c *cluster) { c.withdraw(c.started()) }, "a0 b1?"},
		"eviction on the spoke asks back the untouched": {func(c *cluster) { c.evict(c.started()) }, "a0 b1?"},
		"a lost copy asks back the untouched":           {func(c *cluster) { delete(c.Jobs, c.started()) }, "a0 b1?"},
		"pause asks back the untouched":                 {func(c *cluster) { c.started(); c.spec().Paused = true }, "a0 b1?"},
		"a new revision asks back the untouched":        {func(c *cluster) { c.started(); c.revise() }, "a0 b1?"},
		"a failure asks back the untouched":             {func(c *cluster) { c.started(); c.drive("a", v1alpha1.NodeHolding) }, "a0 b1?"},
		"a failed spoke starts no more":                 {func(c *cluster) { c.failed(); c.grant(2, 2) }, "a0"},
		"a tolerated failure still takes a slot":        {func(c *cluster) { c.tolerateFailures(); c.failed(); c.grant(9, 9) }, "a0 c2 d3"},
		"Skip asks a failed node back":                  {func(c *cluster) { c.failed(); c.spec().NodeActions = []v1alpha1.NodeAction{{Node: "a", Skip: true}} }, "a0?"},
		"deletion asks it back":                         {func(c *cluster) { c.failed(); c.Rollout.DeletionTimestamp = new(metav1.Unix(1, 0)) }, "a0?"},
		"a claim with no record is asked back":          {func(c *cluster) { c.forget(c.started()); c.Rollout.Status.Batches = nil }, "a0? b1?"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := newCluster("abcdef", intstr.FromInt32(3))
			tc.story(c)
			if c.settle(); c.claims() != tc.want {
				t.Errorf("got %q, want %q", c.claims(), tc.want)
			}
		})
	}
}

func TestRecordAndSummary(t *testing.T) {
	cases := map[string]struct {
		story func(*cluster)
		// want is the spoke's reason and demand, then each record's reason and kept slots.
		want, mention string
	}{
		"it asks only for nodes that it could claim": {func(c *cluster) { c.setReady("a", corev1.ConditionFalse) }, "Pending 2", "2 nodes"},
		"with none, it names what is in the way": {func(c *cluster) {
			for _, node := range []string{"a", "b", "c"} {
				c.state(node).Spec.Claim = &v1alpha1.Claim{Rollout: "base"}
			}
		}, "Waiting 0", "node a is held by rollout base"},
		"unused slots go back at once":              {func(c *cluster) { c.grant(9, 9) }, "Running 0, Running 3", "a, b, c"},
		"a running batch names what it has updated": {func(c *cluster) { c.grant(2, 2); c.drive("b", v1alpha1.NodeSucceeded) }, "Running 0, Running 2", "updated b"},
		"used ones stay while a node works":         {func(c *cluster) { c.grant(2, 2); c.drive("a", v1alpha1.NodeSucceeded) }, "Running 0, Running 2", "working on b"},
		"and go when only blocked nodes remain": {func(c *cluster) {
			c.started()
			c.drive("b", v1alpha1.NodeSucceeded)
			c.States["a"].Status.Run.Blocked, c.States["a"].Status.Run.Message = true, "waiting for pods"
		}, "Running 0, Running 1", "node a: waiting for pods"},
		"a withdrawn batch keeps them until its untouched nodes have all left": {func(c *cluster) {
			job := c.grant(3, 3)
			c.drive("a", v1alpha1.NodeChanging)
			c.withdraw(job)
			c.drive("b", v1alpha1.NodeReleased)
		}, "Running 0, Running 3", ""},
		"and then keeps only those of the started": {func(c *cluster) {
			job := c.grant(3, 3)
			c.drive("a", v1alpha1.NodeChanging)
			c.withdraw(job)
			c.drive("bc", v1alpha1.NodeReleased)
		}, "Running 0, Running 1", ""},
		"a stopped copy gives its quota back":  {func(c *cluster) { c.evict(c.grant(2, 2)) }, "Pending 3, Withdrawn 0", ""},
		"a failed node keeps its slot":         {func(c *cluster) { c.failed() }, "Failed 0, Holding 1", "exit 1"},
		"a deleted one does not":               {func(c *cluster) { c.failed(); delete(c.Nodes, "a"); c.drive("a", v1alpha1.NodeFailed) }, "Failed 0, Failed 0", "is gone"},
		"a record outlasts its grant":          {func(c *cluster) { c.forget(c.started()) }, "Running 0, Running 2", ""},
		"an ended record stays with its grant": {func(c *cluster) { c.grant(3, 3); c.drive("abc", v1alpha1.NodeSucceeded) }, "Succeeded 0, Succeeded 0", "3 nodes"},
		"and goes with it":                     {func(c *cluster) { job := c.grant(3, 3); c.drive("abc", v1alpha1.NodeSucceeded); c.forget(job) }, "Succeeded 0", ""},
		"a skipped node is no success": {func(c *cluster) {
			c.spec().NodeActions = []v1alpha1.NodeAction{{Node: "c", Skip: true}}
			c.grant(3, 3)
			c.drive("ab", v1alpha1.NodeSucceeded)
		}, "Exceptions 0, Succeeded 0", "node c"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := newCluster("abc", intstr.FromInt32(3))
			tc.story(c)
			c.settle()
			status := c.Rollout.Status
			got := fmt.Sprintf("%s %d", status.Reason, status.NextBatchNodes)
			for _, record := range status.Batches {
				got += fmt.Sprintf(", %s %d", record.Reason, record.KeptNodes)
			}
			if got != tc.want || !strings.Contains(status.Message, tc.mention) {
				t.Errorf("got %q (%s), want %q with %q", got, status.Message, tc.want, tc.mention)
			}
		})
	}
}

func TestAFailedNodeTakesTheFixOnItsOwnSlot(t *testing.T) {
	for name, fix := range map[string]func(*cluster){"revision": (*cluster).revise, "retry": (*cluster).retryAll} {
		t.Run(name, func(t *testing.T) {
			c := newCluster("ab", intstr.FromInt32(2))
			job := c.failed()
			fix(c)
			c.drive("a", v1alpha1.NodeSucceeded)
			if record := c.Rollout.Batch(job); record.Reason != v1alpha1.ReasonSucceeded || c.Rollout.Status.Nodes.Failed != 0 {
				t.Errorf("got %+v", c.Rollout.Status)
			}
		})
	}
}

func TestAHealthyNodeTakesNoRevisionWithoutAGrantForIt(t *testing.T) {
	c := newCluster("a", intstr.FromInt32(1))
	job := c.grant(1, 1)
	c.drive("a", v1alpha1.NodeDraining)
	before := c.holding()["a"]
	c.revise()
	c.withdraw(job)
	if c.settle(); !reflect.DeepEqual(c.holding()["a"], before) {
		t.Errorf("the claim %+v became %+v", before, c.holding()["a"])
	}
}

func TestABrokenNodeIsNotLostSightOf(t *testing.T) {
	unlabel := func(c *cluster) { delete(c.Nodes["a"].Labels, pool) }
	fixedWhileDown := func(c *cluster) { c.failed(); c.setReady("a", corev1.ConditionFalse); c.revise(); c.settle() }
	tell(t, func() *cluster { return newCluster("abc", intstr.FromInt32(2)) }, map[string]story{
		"a failed node that loses its label stays held, and stops the rollout": {
			func(c *cluster) { c.failed(); unlabel(c) }, "a0", ":0", v1alpha1.ReasonFailed, "node a failed",
		},
		"so does one that fails after losing it in mid-stage": {
			func(c *cluster) { c.started(); unlabel(c); c.drive("a", v1alpha1.NodeHolding) }, "a0 b1?", ":0", v1alpha1.ReasonFailed, "node a failed",
		},
		"or one that failed with no cordon": {
			func(c *cluster) { c.runBatch("", 1); unlabel(c) }, "", ":0", v1alpha1.ReasonFailed, "node a failed",
		},
		"it takes the fix, and then leaves": {
			func(c *cluster) {
				c.failed()
				unlabel(c)
				c.retryAll()
				c.drive("a", v1alpha1.NodeSucceeded)
				c.runBatch("", 0)
			},
			"", ":0", v1alpha1.ReasonSucceeded, "2 nodes",
		},
		"a Skip lets it go": {
			func(c *cluster) {
				c.failed()
				unlabel(c)
				c.spec().NodeActions = []v1alpha1.NodeAction{{Node: "a", Skip: true}}
			},
			"a0?", ":1", v1alpha1.ReasonPending, "",
		},
		"one that is only draining is let go": {
			func(c *cluster) { c.grant(1, 1); c.drive("a", v1alpha1.NodeDraining); unlabel(c) }, "a0?", ":0", v1alpha1.ReasonRunning, "",
		},
		"a failed node that is down does not keep the fix from the others": {
			func(c *cluster) { fixedWhileDown(c); c.runBatch("", 0); c.runBatch("", 0) },
			"a0", ":0", v1alpha1.ReasonWaiting, "node a has failed, and will be tried again once it is Ready",
		},
		"but a Retry that cannot begin sends the same revision no further": {
			func(c *cluster) { c.failed(); c.setReady("a", corev1.ConditionFalse); c.retryAll() },
			"a0", ":0", v1alpha1.ReasonFailed, "node a failed, and will be tried again once it is Ready: exit 1",
		},
		"it says so if it takes up the budget": {
			func(c *cluster) { fixedWhileDown(c); c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(1)) },
			"a0", ":0", v1alpha1.ReasonHolding, "maxNodesPerSpoke: node a has failed, and will be tried again",
		},
		"it takes the fix once it is Ready": {
			func(c *cluster) { fixedWhileDown(c); c.runBatch("", 0); c.setReady("a", corev1.ConditionTrue) }, "a1", ":0", v1alpha1.ReasonRunning, "working on a",
		},
	})
}

func TestTheStatusSaysWhatIsWrongOnTheSpoke(t *testing.T) {
	tell(t, func() *cluster { return newCluster("abc", intstr.FromInt32(2)) }, map[string]story{
		"a local pause asks back the untouched": {
			func(c *cluster) {
				c.started()
				c.Rollout.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
			},
			"a0 b1?", ":0", v1alpha1.ReasonPaused, "paused on the spoke, by the annotation fleetwright.dev/paused on SpokeRollout r, and holding a, b",
		},
		"and starts no batch": {
			func(c *cluster) {
				c.Rollout.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
				c.grant(2, 2)
			},
			"", ":0", v1alpha1.ReasonPaused, "paused on the spoke",
		},
		"disabled is not paused": {func(c *cluster) { c.spec().Disabled = true }, "", ":0", v1alpha1.ReasonDisabled, "disabled"},
		"a lasting error comes first": {
			func(c *cluster) { c.started(); c.Trouble = "exceeded quota" }, "a0 b1", ":0", v1alpha1.ReasonRunning, "keeps failing: exceeded quota; working on a, b",
		},
	})
}

func TestNodeOrderWithBatchesSideBySide(t *testing.T) {
	// Compartment x has a0 and b1, both untouched, and y has started c2.
	setUp := func() *cluster {
		c := newCluster("abcdef", intstr.FromInt32(9))
		c.compartment("x", "ab", "2", nil)
		c.compartment("y", "cd", "1", nil)
		c.grantFor("x", 2, 2)
		c.grantFor("y", 1, 1)
		c.drive("c", v1alpha1.NodeChanging)
		return c
	}
	leave := func(c *cluster, nodes string) {
		c.withdraw(c.Rollout.Spec.Grants[0].Job)
		c.drive(nodes, v1alpha1.NodeReleased)
	}
	tell(t, setUp, map[string]story{
		"numbers below a running batch's are used again, and no others": {
			func(c *cluster) { leave(c, "ab"); c.grant(2, 2); c.grantFor("x", 1, 1) }, "a3 c2 e0 f1", ":0 x:0 y:0", v1alpha1.ReasonRunning, "",
		},
		"a node that moves to another batch takes its number along": {
			func(c *cluster) {
				leave(c, "a")
				delete(c.Nodes["a"].Labels, "x")
				c.grant(1, 1)
				c.drive("b", v1alpha1.NodeReleased)
				c.grantFor("x", 1, 1)
			}, "a0 b1 c2", ":0 x:0 y:0", v1alpha1.ReasonRunning, "",
		},
	})
}

func TestNewcomers(t *testing.T) {
	cases := map[string]struct {
		story     func(*cluster)
		claims    string
		newcomers int32
	}{
		"a node that joins before the first batch is none": {func(c *cluster) { c.settle(); c.add("a"); c.grant(1, 1) }, "a0", 0},
		"an empty batch is no first batch":                 {func(c *cluster) { c.evict(c.grant(1, 1)); c.settle(); c.add("a") }, "", 0},
		"one that joins later goes last":                   {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.grant(1, 1) }, "c1", 1},
		"it is counted while it is held":                   {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.runBatch("", 0); c.grant(1, 1) }, "a2", 1},
		"or down":                                          {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.setReady("a", corev1.ConditionFalse) }, "", 1},
		"but not once it is dealt with":                    {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.runBatch("", 0); c.runBatch("", 1) }, "", 0},
		"a new revision knows no newcomers":                {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.revise(); c.grant(1, 1) }, "a0", 0},
		"nor does a new selector":                          {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.spec().NodeSelector = &metav1.LabelSelector{} }, "", 0},
		"nor a package's":                                  {func(c *cluster) { c.runBatch("", 0); c.add("a"); c.spec().Packages[0].NodeSelector = labelled(pool) }, "", 0},
		"a slow clock makes none":                          {func(c *cluster) { c.now = c.now.Add(-time.Hour); c.runBatch("", 0) }, "", 0},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := newCluster("bc", intstr.FromInt32(1))
			tc.story(c)
			if c.settle(); c.claims() != tc.claims || c.Rollout.Status.Newcomers != tc.newcomers {
				t.Errorf("got %q and %d newcomers, want %q and %d", c.claims(), c.Rollout.Status.Newcomers, tc.claims, tc.newcomers)
			}
		})
	}
}

func TestASkippedNodeStallsNothingWhileItIsLetGo(t *testing.T) {
	c := newCluster("ab", intstr.FromInt32(1))
	c.tolerateFailures()
	c.grant(1, 1)
	c.drive("a", v1alpha1.NodeHolding)
	before := c.Rollout.Status.Reason
	c.spec().NodeActions = []v1alpha1.NodeAction{{Node: "a", Skip: true}}
	if c.crash(); before != v1alpha1.ReasonHolding || c.Rollout.Status.Reason != v1alpha1.ReasonWaiting {
		t.Errorf("the reason went from %s to %s", before, c.Rollout.Status.Reason)
	}
}
