package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/occupancy"
)

// oneRound is the notice, the hand-over, and the assumed time of a node with its margin.
const oneRound = 140 * time.Minute

// hurried has four busy nodes, two slots and a day, from midnight on.
func hurried() *cluster {
	c := opened("abcd", 2)
	c.now = time.Unix(0, 0).Add(24 * time.Hour)
	c.spec().FinishWithin = "24h"
	c.train("abcd", 8, 1)
	c.settle()
	return c
}

// before goes to some time before the first deadline of a cluster that is hurried.
func (c *cluster) before(d time.Duration) {
	c.settle()
	c.now = time.Unix(0, 0).Add(48*time.Hour - d)
	c.settle()
}

// waitOn grants a batch, and has it wait for its jobs.
func (c *cluster) waitOn(nodes int32) {
	c.grantShort(nodes)
	c.settle()
	c.nudge(strings.Join(slices.Sorted(maps.Keys(c.holding())), ""))
}

func (c *cluster) firm(node string, end time.Time) {
	load := c.Occupancy.Loads[node]
	load.Firm, load.FirmEnd = "runs pod x (drain.waitFor)", end
	c.Occupancy.Loads[node] = load
}

// slow gives busy nodes another rollout's notice, and pods with a grace period.
func slow(letters string, notice, grace time.Duration) func(*cluster) {
	return func(c *cluster) {
		for node := range strings.SplitSeq(letters, "") {
			load := c.Occupancy.Loads[node]
			load.Notice, load.Grace = notice, grace
			c.Occupancy.Loads[node] = load
		}
	}
}

// lasting gives nodes a pod that only a deadline gets past.
func (c *cluster) lasting(letters string) {
	c.Occupancy.Obstructed = map[string]string{}
	for node := range strings.SplitSeq(letters, "") {
		c.Occupancy.Obstructed[node] = "runs a bare pod"
	}
}

// dues lists the held nodes: in capitals if they are Due, and with a question mark if they are asked back.
func (c *cluster) dues() (all string) {
	for _, node := range slices.Sorted(maps.Keys(c.holding())) {
		switch claim := c.holding()[node]; {
		case claim.Release != "":
			all += node + "?"
		case claim.Due:
			all += strings.ToUpper(node)
		default:
			all += node
		}
	}
	return all
}

func TestWhenNodesFallDue(t *testing.T) {
	window := func(start, end v1alpha1.TimeOfDay) func(*cluster) {
		return func(c *cluster) {
			c.spec().SpokeRules.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: start, End: end}}}
		}
	}
	rolls := func(c *cluster) { c.spec().Batches.Mode = v1alpha1.BatchesRolling }
	for name, tc := range map[string]struct {
		setUp func(*cluster)
		quota int32
		// left is how long before the deadline the nodes fall Due.
		left time.Duration
		want string
	}{
		"a round for each batch":                         {func(*cluster) {}, 2, 2 * oneRound, "AB"},
		"by the quota that was given":                    {func(*cluster) {}, 1, 4 * oneRound, "A"},
		"by maxUnavailable":                              {func(c *cluster) { c.allowDown("1") }, 1, 4 * oneRound, "A"},
		"by a compartment's budget":                      {func(c *cluster) { c.spec().Batches.MaxNodesOutsideCompartments = new(intstr.FromInt32(1)) }, 2, 4 * oneRound, "A"},
		"by a strategy":                                  {func(c *cluster) { c.spec().Batches.Strategy = linear }, 2, 3 * oneRound, "A"},
		"by the notice":                                  {func(c *cluster) { c.spec().Drain.Notice = "2h" }, 2, 2 * (oneRound + time.Hour), "AB"},
		"by the grace period":                            {func(c *cluster) { c.spec().Drain.GracePeriod = "10m" }, 2, 2 * (oneRound + 10*time.Minute), "AB"},
		"by the pods' own":                               {slow("abcd", 0, 30*time.Minute), 2, 2 * (oneRound + 30*time.Minute), "AB"},
		"once, if only one node's are slow":              {slow("d", 0, 30*time.Minute), 2, 2*oneRound + 30*time.Minute, "AB"},
		"by another rollout's notice":                    {slow("abcd", 3*time.Hour, 0), 2, 2 * (oneRound + 2*time.Hour), "AB"},
		"once, if it shares only one node":               {slow("a", 3*time.Hour, 0), 2, 2*oneRound + 2*time.Hour, "AB"},
		"but not if it is shorter":                       {slow("abcd", time.Minute, 0), 2, 2 * oneRound, "AB"},
		"by the measured time":                           {func(c *cluster) { c.add("z"); c.prove("z") }, 2, 2 * (102*time.Minute + 30*time.Second), "AB"},
		"by a window's end":                              {window("00:00", "12:00"), 2, 12*time.Hour + 65*time.Minute + oneRound, "AB"},
		"not by a notice that fits no window":            {func(c *cluster) { window("00:00", "12:00")(c); slow("d", 13*time.Hour, 0)(c) }, 2, 12*time.Hour + 65*time.Minute + oneRound, "AB"},
		"by a canary's soak":                             {func(c *cluster) { c.spec().Batches.Canary = &v1alpha1.Canary{Soak: "3h"} }, 2, 4*oneRound + 3*time.Hour, "A"},
		"Rolling takes only those that do not fit later": {func(c *cluster) { rolls(c); delete(c.Nodes, "d") }, 2, 2 * oneRound, "aB"},
		"with the rest of their jobs":                    {func(c *cluster) { rolls(c); delete(c.Nodes, "d"); c.run("x", "ab", 0) }, 2, 2 * oneRound, "AB"},
		"an immovable node takes no round":               {func(c *cluster) { c.firm("c", time.Time{}); c.firm("d", time.Time{}) }, 2, oneRound, "AB"},
	} {
		c := hurried()
		tc.setUp(c)
		c.waitOn(tc.quota)
		c.before(tc.left + time.Second)
		early, wake := c.dues(), Next(c.Facts, c.now).WakeAt
		if c.before(tc.left); early != strings.ToLower(tc.want) || c.dues() != tc.want || !wake.Equal(c.now) {
			t.Errorf("%s: got %s and then %s, with a wake %s off; want %s", name, early, c.dues(), wake.Sub(c.now), tc.want)
		}
	}
}

func TestWhatADeadlineDoes(t *testing.T) {
	warned := func(events func(*cluster)) func(*cluster) {
		return func(c *cluster) { c.waitOn(2); c.before(2 * oneRound); events(c) }
	}
	late := func(setUp func(*cluster)) func(*cluster) {
		return func(c *cluster) { setUp(c); c.before(time.Minute); c.grant(2, 2) }
	}
	landsDuringPull := func(c *cluster) {
		late(func(c *cluster) { c.vacate("abcd") })(c)
		c.settle()
		c.train("a", 8, 0)
	}
	for name, tc := range map[string]struct {
		events func(*cluster)
		want   string
	}{
		"idle nodes still go first":     {late(func(c *cluster) { c.vacate("d") }), "Ad"},
		"then the emptiest":             {late(func(c *cluster) { c.train("c", 1, 99); c.train("d", 2, 99) }), "CD"},
		"a job is not split":            {late(func(c *cluster) { c.train("a", 1, 1); c.run("x", "bc", 0) }), "AD"},
		"one that ends in time is left": {late(func(c *cluster) { c.run("x", "a", 47); c.run("y", "b", 99) }), "BC"},
		"a warned node is not swapped":  {warned(func(c *cluster) { c.vacate("d") }), "AB"},
		"a pause releases it":           {warned(func(c *cluster) { c.spec().Paused = true }), "a?b?"},
		"no deadline calls it off":      {warned(func(c *cluster) { c.spec().FinishWithin = "" }), "ab"},
		"and so does a later one":       {warned(func(c *cluster) { c.spec().FinishWithin = "48h" }), "ab"},
		"but not a slightly later one":  {warned(func(c *cluster) { c.spec().FinishWithin = "26h" }), "AB"},
		"a later one does so in a window's last hour too": {func(c *cluster) {
			c.spec().SpokeRules.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: "00:00", End: "12:00"}}}
			c.waitOn(2)
			c.before(12*time.Hour + 65*time.Minute)
			c.before(12*time.Hour + 30*time.Minute)
			c.spec().FinishWithin = "720h"
		}, "ab"},
		"a job that lands during the pull is not warned": {landsDuringPull, "ab"},
		"since its node can give way":                    {func(c *cluster) { landsDuringPull(c); c.nudge("a") }, "a?b"},
		"nor a restart":                                  {warned(func(c *cluster) { c.Occupancy = occupancy.View{Loading: true} }), "AB"},
		"a lasting pod waits in service":                 {func(c *cluster) { c.lasting("abcd"); c.before(2*oneRound + time.Second); c.grant(2, 2) }, ""},
		"until the deadline needs it":                    {func(c *cluster) { c.lasting("abcd"); c.before(2 * oneRound); c.grant(2, 2) }, "AB"},
		"a budget's node never goes":                     {late(func(c *cluster) { delete(c.Nodes, "c"); delete(c.Nodes, "d"); c.Occupancy.Obstruct("a", "a budget") }), "B"},
		"a firm wait goes last":                          {func(c *cluster) { c.firm("a", time.Time{}); c.grant(2, 2) }, "bc"},
		"and gives up its slot":                          {func(c *cluster) { c.waitOn(2); c.firm("a", time.Time{}); c.before(2 * oneRound) }, "a?B"},
		"unless nobody needs that": {func(c *cluster) {
			c.waitOn(2)
			c.firm("a", time.Time{})
			delete(c.Nodes, "c")
			delete(c.Nodes, "d")
			c.before(0)
		}, "aB"},
		"no warning outlasts its window": {late(func(c *cluster) {
			c.spec().SpokeRules.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{Start: "23:00", End: "00:30"}}}
		}), "ab"},
		"nor one that another rollout makes longer": {func(c *cluster) {
			c.spec().FinishWithin, c.spec().SpokeRules.Maintenance = "48h", &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{End: "04:00"}}}
			slow("a", 3*time.Hour, 0)(c)
			c.waitOn(2)
			c.before(21*time.Hour + 5*time.Minute)
		}, "aB"},
		"a closed spec warns nobody": {func(c *cluster) { c.waitOn(2); c.spec().Open = false; c.before(0) }, "ab"},
		"a stale view hides no waiter": {func(c *cluster) {
			c.waitOn(2)
			c.States["a"].Status.Run.Drain, c.Occupancy.Busy = &v1alpha1.DrainRun{}, nil
			c.before(0)
		}, "Ab"},
		"no job is evicted to repair drift": {func(c *cluster) {
			c.vacate("abcd")
			c.runBatch("", 0)
			c.runBatch("", 0)
			c.drift("a")
			c.repair()
			c.run("x", "a", 0)
			c.waitOn(1)
			c.wait(99 * time.Hour)
		}, "a"},
		"a node that joins too late is left its job": {func(c *cluster) {
			c.lasting("abcd")
			c.Occupancy.Obstruct("a", "a budget")
			delete(c.Nodes, "c")
			delete(c.Nodes, "d")
			delete(c.Nodes, "b")
			c.before(0)
			c.add("z")
			c.run("z", "z", 0)
			c.grant(2, 2)
		}, "z"},
	} {
		c := hurried()
		tc.events(c)
		if c.settle(); c.dues() != tc.want {
			t.Errorf("%s: got %q, want %q", name, c.dues(), tc.want)
		}
	}
}

func TestWhatStartsTheClockAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		events func(*cluster)
		want   bool
	}{
		"not a pause":              {func(c *cluster) { c.spec().Paused = true; c.settle(); c.spec().Paused = false }, false},
		"nor a closed spec":        {func(c *cluster) { c.spec().Open = false; c.settle(); c.spec().Open = true }, false},
		"nor a shorter deadline":   {func(c *cluster) { c.spec().FinishWithin = "2h" }, false},
		"nor a newcomer":           {func(c *cluster) { c.add("z") }, false},
		"unless all were done":     {func(c *cluster) { c.vacate("abcd"); c.runBatch("", 0); c.runBatch("", 0); c.add("z") }, true},
		"a deadline that is added": {func(c *cluster) { c.spec().FinishWithin = ""; c.settle(); c.spec().FinishWithin = "24h" }, true},
		"a revision":               {(*cluster).revise, true},
		"a Reset":                  {func(c *cluster) { c.spec().Resets.All = 1 }, true},
		"one of batches":           {func(c *cluster) { c.spec().BatchReset = 1 }, true},
		"a lost status":            {func(c *cluster) { c.Rollout.Status = v1alpha1.SpokeRolloutStatus{} }, true},
	} {
		c := hurried()
		c.before(12 * time.Hour)
		tc.events(c)
		if c.settle(); c.Rollout.Status.Outlook.OpenTime.Time.Equal(c.now) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}

func TestTheEstimate(t *testing.T) {
	open := func(events func(*cluster)) func(*cluster) {
		return func(c *cluster) { c.spec().FinishWithin = ""; events(c) }
	}
	heldByOther := func(priority int32, within time.Duration) func(*cluster) {
		return func(c *cluster) {
			other := v1alpha1.SpokeRollout{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: v1alpha1.SpokeRolloutSpec{Priority: priority}}
			if within > 0 {
				other.Status.Outlook = &v1alpha1.Outlook{Estimate: &v1alpha1.Estimate{Deadline: new(metav1.NewTime(c.now.Add(within)))}}
			}
			c.state("a").Spec.Claim, c.Others = &v1alpha1.Claim{Rollout: other.Name}, []v1alpha1.SpokeRollout{other}
		}
	}
	for name, tc := range map[string]struct {
		events func(*cluster)
		// end is in hours from the start, and 0 for unknown.
		end     float64
		late    bool
		message string
	}{
		"by the budget":                  {open(func(c *cluster) { c.vacate("abcd") }), 2, false, "at most 2 nodes at a time, and each takes 60 min (assumed"},
		"as measured":                    {open(func(c *cluster) { c.vacate("abcd"); c.prove("a") }), 1.5, false, "each takes 30 min"},
		"after a freeze":                 {open(func(c *cluster) { c.vacate("abcd"); c.freeze() }), 74, false, "as the windows and freezes allow"},
		"by the last job":                {open(func(c *cluster) { c.run("x", "ab", 30); c.run("y", "cd", 34) }), 11, false, "these jobs end last: Job y, Job x"},
		"unknown for a job":              {open(func(c *cluster) { c.train("d", 8, 9) }), 0, false, "these jobs declare no end: Job d, Job a, Job b, and others"},
		"or a lasting pod":               {open(func(c *cluster) { c.lasting("a") }), 0, false, "node a runs a bare pod"},
		"or unread pods":                 {open(func(c *cluster) { c.Occupancy.Trouble = "forbidden" }), 0, false, "have not been read"},
		"or a pause":                     {func(c *cluster) { c.spec().Paused = true }, 0, false, "the rollout is paused"},
		"by the deadline":                {func(*cluster) {}, 24, false, "these jobs are evicted unless they end in time: Job a"},
		"or before it":                   {func(c *cluster) { c.run("x", "abcd", 30) }, 8, false, "these jobs end last: Job x"},
		"unless its rounds begin sooner": {func(c *cluster) { c.run("x", "abcd", 45) }, 24, false, "evicted unless they end in time: Job x"},
		"by an earlier job with many nodes": {open(func(c *cluster) {
			c.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(1))
			c.run("x", "abc", 33)
			c.run("y", "d", 34)
		}), 13, false, "these jobs end last"},
		"unknown with no grant": {func(c *cluster) { c.wait(handOver) }, 0, false, "the hub has granted no slot since 1970-01-02T00:00:00Z"},
		"until one comes":       {func(c *cluster) { c.wait(handOver); c.waitOn(2) }, 24, false, "Job a"},
		"or no room":            {func(c *cluster) { c.allowDown("1"); c.setReady("d", corev1.ConditionFalse) }, 0, false, "leave the budgets no room"},
		"or a sick canary": {open(func(c *cluster) {
			c.spec().Batches.Canary = &v1alpha1.Canary{Soak: "1h"}
			c.vacate("abcd")
			c.prove("a")
			c.setReady("a", corev1.ConditionFalse)
		}), 0, false, "healthy again"},
		"or a node that cannot begin": {open(func(c *cluster) {
			c.waitOn(2)
			c.vacate("abcd")
			c.States["a"].Status.Run.Message = "its Job is refused"
			c.wait(stuckAfter)
		}), 0, false, "node a: its Job is refused"},
		"late for a waitFor on many nodes": {func(c *cluster) {
			for _, node := range []string{"a", "b", "c"} {
				c.firm(node, c.now.Add(23*time.Hour))
			}
		}, 25, true, "node a"},
		"or a rollout that holds a node": {heldByOther(0, 0), 0, true, "node a is held by rollout other, which waits for its jobs; give this rollout a higher priority"},
		"even with a later deadline":     {heldByOther(0, 25*time.Hour), 0, true, "rollout other"},
		"but not with a sooner one":      {heldByOther(0, 23*time.Hour), 0, false, "rollout other"},
		"or if it will give way":         {heldByOther(-1, 0), 0, false, "rollout other"},
		"late for the budget":            {func(c *cluster) { c.spec().FinishWithin = "3h" }, 4, true, "after drain.notice"},
		"or a waitFor":                   {func(c *cluster) { c.firm("c", time.Time{}) }, 0, true, "node c runs pod x (drain.waitFor)"},
		"until its end":                  {func(c *cluster) { c.firm("c", c.now.Add(30*time.Hour)) }, 31, true, "node c"},
		"unless that is in time":         {func(c *cluster) { c.firm("c", c.now.Add(time.Hour)) }, 24, false, ""},
		"or a disruption budget":         {func(c *cluster) { c.Occupancy.Obstruct("b", "has a budget") }, 0, true, "node b has a budget"},
		"or a freeze":                    {(*cluster).freeze, 76, true, "freezes"},
		"or short windows": {
			func(c *cluster) {
				c.spec().SpokeRules.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{End: "00:30"}}}
			}, 0, true, "no window ahead",
		},
		"or another rollout's notice": {slow("abcd", 13*time.Hour, 0), 28, true, "after drain.notice"},
		"or one that fits no window": {func(c *cluster) {
			c.spec().SpokeRules.Maintenance = &v1alpha1.Maintenance{Windows: []v1alpha1.Window{{End: "12:00"}}}
			slow("d", 13*time.Hour, 0)(c)
		}, 0, true, "node d shares its drain with a rollout whose notice of 13h0m0s fits no window"},
		"but not for one that has been given": {func(c *cluster) {
			slow("a", 12*time.Hour, 0)(c)
			c.waitOn(2)
			c.before(2*oneRound + 11*time.Hour)
			c.before(5 * time.Hour)
		}, 24, false, ""},
		"or a long pause": {func(c *cluster) { c.spec().Paused = true; c.before(time.Hour) }, 0, true, "the rollout is paused"},
	} {
		c := hurried()
		start := c.now
		tc.events(c)
		c.settle()
		got, end := c.Rollout.Status.Outlook.Estimate, 0.0
		if got.EndTime != nil {
			end = got.EndTime.Sub(start).Hours()
		}
		if end != tc.end || got.Late != tc.late || !strings.Contains(got.Message, tc.message) || strings.Contains(c.Rollout.Status.Message, "late for finishWithin: "+got.Message) != tc.late {
			t.Errorf("%s: got an end after %v h, %+v, and %q", name, end, got, c.Rollout.Status.Message)
		}
	}
}

func TestTheEstimateDoesNotChurn(t *testing.T) {
	c := hurried()
	c.vacate("abcd")
	job := c.grant(2, 2)
	c.drive("ab", v1alpha1.NodeChanging)
	saved := c.Rollout.Status.DeepCopy()
	if c.wait(9 * time.Minute); !equality.Semantic.DeepEqual(saved, &c.Rollout.Status) {
		t.Errorf("it has moved to %+v", c.Rollout.Status.Outlook.Estimate)
	}
	if c.wait(time.Hour); equality.Semantic.DeepEqual(saved, &c.Rollout.Status) {
		t.Error("it never moves")
	}
	c.drive("ab", v1alpha1.NodeSucceeded)
	c.forget(job)
	c.runBatch("", 0)
	saved = c.Rollout.Status.DeepCopy()
	if c.wait(99 * time.Hour); saved.Outlook.Estimate != nil || !equality.Semantic.DeepEqual(saved, &c.Rollout.Status) || !Next(c.Facts, c.now).WakeAt.IsZero() {
		t.Errorf("once all is done: %+v", c.Rollout.Status.Outlook)
	}
}

func TestAnEstimateBeforeTheRolloutIsApplied(t *testing.T) {
	c := opened("abcd", 4)
	c.now, c.spec().Open, c.Rollout.Spec.FinishWithin = time.Unix(0, 0), false, "7h"
	c.train("abcd", 8, 1)
	for slots, want := range map[int32]time.Duration{4: 7 * time.Hour, 1: 8 * time.Hour} {
		if got := Estimate(c.Facts, c.now, slots); got.EndTime.Sub(c.now) != want || got.Late != (slots == 1) {
			t.Errorf("with %d slots: %+v", slots, got)
		}
	}
	if got := Estimate(c.Facts, c.now, 0); got.EndTime != nil || !got.Late {
		t.Errorf("with no quota: %+v", got)
	}
}
