package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

func TestWhoRides(t *testing.T) {
	type pair struct {
		*spoke
		r, s *cluster
		job  string
	}
	fails := func(p pair) {
		p.fails = func(rollout, _ string) bool { return rollout == "s" }
		p.finish("a")
		p.finish("a")
	}
	busy := func(p pair) { p.s.grant(1, 1); p.settle() }
	for name, tc := range map[string]struct {
		// events begin with rollout r about to change node a, and s with no quota.
		events func(pair)
		// kept is r's slots, and line that of s. mention is from r's message, or after "s: " from that of s.
		holders       string
		kept          int32
		line, mention string
	}{
		"the next takes the node on the same slot": {func(p pair) { p.finish("a") }, "a:s@r", 1, "", "rollout s has node a, in the same drain"},
		"which returns after the last":             {func(p pair) { p.finish("a"); p.finish("a") }, "", 0, "", "waiting for a grant"},
		"a crash between record and claim loses nothing": {func(p pair) {
			for range 3 {
				p.step("a")
			}
			p.plan(p.r, func(string) bool { return true })
			p.plan(p.s, func(string) bool { return false })
			p.plan(p.r, func(string) bool { return false })
			p.plan(p.s, func(string) bool { return true })
		}, "a:s@r", 1, "", ""},
		"a node that is uncordoned first is not taken": {func(p pair) {
			for range 3 {
				p.step("a")
			}
			p.plan(p.r, func(string) bool { return false })
			p.plan(p.s, func(string) bool { return true })
			p.r.States["a"].Status.Run.Phase = v1alpha1.NodeSucceeded
		}, "", 0, "", "s: waiting for a grant"},

		"a rider at its limit gets in line": {func(p pair) { busy(p); p.finish("a") }, "a:r+ b:s", 1, "a", "node a has passed, and stays drained"},
		"and two swap their nodes":          {func(p pair) { busy(p); p.finish("ab") }, "a:s@r b:r@s", 1, "", ""},
		"with room, it adds to its batch": {func(p pair) {
			busy(p)
			p.s.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(2))
			p.finish("a")
		}, "a:s@r b:s", 1, "", "s: working on a, b"},
		"where it has no slot to hand to another node": {func(p pair) {
			busy(p)
			p.s.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(2))
			p.finish("a")
			p.s.run("x", "a", 0)
			p.step("a")
		}, "a:s@r b:s", 1, "", ""},
		"a paused rider holds the lender up no more": {func(p pair) {
			p.finish("a")
			p.step("a")
			p.s.spec().Paused, p.s.Refusal, p.r.States["a"].Status.Run.Blocked = true, "this hides the pause in its status", true
		}, "a:s@r", 1, "", "waiting for a grant"},
		"but not past its strategy": {func(p pair) {
			p.s.spec().Batches.MaxNodesPerSpoke, p.s.spec().Batches.Strategy.Type = new(intstr.FromInt32(2)), v1alpha1.StrategyLinear
			busy(p)
			p.finish("a")
		}, "a:r+ b:s", 1, "a", ""},
		"a node that waits for a job gives way": {func(p pair) {
			p.s.run("x", "bc", 0)
			busy(p)
			p.step("b")
			p.finish("a")
			p.step("b")
		}, "a:s@r", 1, "", ""},
		"a rider whose limit a failed node fills is not waited for": {func(p pair) {
			p.s.spec().FailurePolicy.MaxFailedNodesPerSpoke = new(intstr.FromInt32(1))
			busy(p)
			for range 3 {
				p.step("a")
			}
			p.fails = func(string, string) bool { return true }
			p.finish("b")
		}, "a:r+ b:s", 1, "", ""},
		"nor one whose canary is elsewhere": {func(p pair) {
			p.s.spec().Batches.MaxNodesPerSpoke, p.s.spec().Batches.Canary = new(intstr.FromInt32(2)), &v1alpha1.Canary{}
			busy(p)
			p.finish("a")
		}, "a:r+ b:s", 1, "", ""},
		"one that has closed since takes nothing": {func(p pair) {
			for range 3 {
				p.step("a")
			}
			p.s.spec().Open = false
		}, "a:r+", 1, "", ""},
		"nor does one whose window is closed": {func(p pair) {
			for range 3 {
				p.step("a")
			}
			p.s.freeze()
		}, "a:r+", 1, "", ""},
		"nor does one of lower priority": {func(p pair) {
			for range 3 {
				p.step("a")
			}
			p.r.spec().Priority = 1
		}, "a:r+", 1, "", ""},
		"a pause lets an untouched ride go": {func(p pair) { p.finish("a"); p.s.spec().Paused = true }, "a:s@r?", 1, "", ""},

		"a withdrawn grant lends nothing":  {func(p pair) { p.step("a"); p.r.withdraw(p.job); p.step("a"); p.step("a") }, "a:r+?", 1, "", ""},
		"nor does an evicted job":          {func(p pair) { p.step("a"); p.r.evict(p.job); p.step("a"); p.step("a") }, "a:r+?", 1, "", ""},
		"but a rider that has begun stays": {func(p pair) { p.finish("a"); p.r.withdraw(p.job) }, "a:s@r", 1, "", ""},
		"nor does a lender whose deadline is near": {func(p pair) {
			p.r.spec().FinishWithin = "1m"
			p.r.run("x", "c", 0)
			p.finish("a")
		}, "a:r+?", 1, "", ""},

		"a failed rider keeps the slot, and holds the lender up no more": {fails, "a:s@r", 1, "", "waiting for a grant of up to 1 node"},
		"and has failed by itself":                                       {fails, "a:s@r", 1, "", "s: node a failed: exit 1"},
		"takes its fix there":                                            {func(p pair) { fails(p); p.r.withdraw(p.job); p.fails = nil; p.s.retryAll(); p.finish("a") }, "", 0, "", ""},
		"holds up no deletion":                                           {func(p pair) { fails(p); p.r.Rollout.DeletionTimestamp = new(metav1.Unix(1, 0)) }, "a:s@r?", 1, "", ""},

		"an analysis waits for the node to be back": {func(p pair) {
			p.r.spec().HealthCheck.Analysis, p.r.prometheus = []v1alpha1.AnalysisQuery{{Name: "q", Query: "up"}}, v1alpha1.AnalysisFailed
			busy(p)
			p.finish("ab")
		}, "a:s@r b:s+", 1, "", "waiting for the analysis"},
		"and never judges what a rider has broken": {func(p pair) {
			p.r.spec().HealthCheck.Analysis, p.r.prometheus = []v1alpha1.AnalysisQuery{{Name: "q", Query: "up"}}, v1alpha1.AnalysisFailed
			fails(p)
		}, "a:s@r", 1, "", "until a changed node is back from other rollouts"},
		"a canary does not soak under a rider": {func(p pair) {
			p.r.spec().Batches.MaxNodesPerSpoke, p.r.spec().Batches.Canary = new(intstr.FromInt32(2)), &v1alpha1.Canary{Soak: "1m"}
			p.finish("a")
			p.r.now = p.r.now.Add(time.Hour)
		}, "a:s@r", 1, "", "the canary holds back 2 nodes"},
		"a rack rides only whole": {func(p pair) {
			p.s.rack("ab")
			p.s.spec().Batches.MaxNodesPerSpoke = new(intstr.FromInt32(2))
			p.finish("a")
		}, "a:r+", 1, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := pair{spoke: newSpoke("abc", 9, 1, 1)}
			p.r, p.s = p.rollouts[0], p.rollouts[1]
			p.job = p.r.grant(1, 1)
			p.settle()
			tc.events(p)
			p.settle()
			message, mention := p.r.Rollout.Status.Message, tc.mention
			if rest, found := strings.CutPrefix(mention, "s: "); found {
				message, mention = p.s.Rollout.Status.Message, rest
			}
			kept, line := p.r.Rollout.Batch(p.job).KeptNodes, strings.Join(p.s.Rollout.Status.InLine, "")
			if p.holders() != tc.holders || kept != tc.kept || line != tc.line || !strings.Contains(message, mention) {
				t.Errorf("got  %q, %d kept, line %q: %s\nwant %q, %d kept, line %q: ...%s...", p.holders(), kept, line, message, tc.holders, tc.kept, tc.line, mention)
			}
		})
	}
}

func TestAFailedRiderIsNamedOnTheLendersJob(t *testing.T) {
	s := newSpoke("a", 1, 1, 1, 1)
	s.fails = func(rollout, _ string) bool { return rollout == "s" }
	r := s.rollouts[0]
	job := r.grant(1, 1)
	s.finish("a")
	s.finish("a")
	record, next := r.Rollout.Batch(job), r.pass(func(string) bool { return false })
	if !record.OnlyLends() || !strings.Contains(record.Message, "rollout s has failed on node a") || !slices.Equal(next.FailedNodes[job], []string{"a"}) {
		t.Errorf("the record is %+v, and names %v", record, next.FailedNodes)
	}
	if status := r.Rollout.Status; status.Reason != v1alpha1.ReasonSucceeded || status.Healthy != 0 || s.holders() != "a:s@r" {
		t.Errorf("the lender is %s with %d nodes as evidence, and the holders are %s", status.Reason, status.Healthy, s.holders())
	}
}

// checkSlots fails unless each held node has a slot behind it, and each rollout keeps to its own budget.
func (s *spoke) checkSlots() error {
	slots, working := s.slots(), map[string]int32{}
	for node, claim := range s.rollouts[0].holding() {
		if slots[claim.SlotJob()]--; slots[claim.SlotJob()] < 0 {
			return fmt.Errorf("node %s has no slot of job %s behind it", node, claim.SlotJob())
		}
		if !s.rollouts[0].States[node].Offered() {
			working[claim.Rollout]++
		}
	}
	for _, c := range s.rollouts {
		if name := c.Rollout.Name; working[name] > c.Rollout.Spec.Batches.MaxNodesPerSpoke.IntVal {
			return fmt.Errorf("rollout %s has %d nodes", name, working[name])
		}
	}
	return nil
}

func TestRolloutsOfOneSizeDrainEachNodeOnce(t *testing.T) {
	const letters = "abcdef"
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, racked := 1+random.Int32N(3), random.IntN(4) == 0
		s := newSpoke(letters, size+random.Int32N(6), size, size, size)
		for _, c := range s.rollouts {
			c.spec().Batches.Mode = []v1alpha1.BatchMode{v1alpha1.BatchesSticky, v1alpha1.BatchesRolling}[random.IntN(2)]
			for at := int32(0); racked && int(at) < len(letters); at += size {
				c.rack(letters[at : at+size])
			}
		}
		for _, node := range random.Perm(len(letters))[:random.IntN(len(letters))] {
			s.rollouts[0].run(fmt.Sprint(node), letters[node:node+1], 0)
		}
		s.settle()
		for step := 0; !s.done(); step++ {
			if random.IntN(40) == 0 {
				s.rollouts[0].vacate(string(letters[random.IntN(len(letters))]))
			}
			s.stepAtRandom(random)
			if err := s.checkSlots(); err != nil || step > 5000 {
				t.Fatalf("seed %d, step %d: %v, with %s", seed, step, err, s.holders())
			}
		}
		for node, drains := range s.drains {
			if drains != 1 {
				t.Errorf("seed %d: node %s was drained %d times", seed, node, drains)
			}
		}
	}
}

func TestEveryNodeHasASlotWhateverBefallsItsRollouts(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newSpoke("abcde", 1+random.Int32N(5), 1+random.Int32N(3), 1+random.Int32N(3), 1+random.Int32N(3))
		calm := false
		s.fails = func(string, string) bool { return !calm && random.IntN(6) == 0 }
		for step := 0; !calm || !s.done(); step++ {
			c := s.rollouts[random.IntN(len(s.rollouts))]
			switch grants := c.Rollout.Spec.Grants; {
			case step == 400:
				calm = true
				for _, each := range s.rollouts {
					each.spec().Paused = false
					each.retryAll()
				}
			case calm || random.IntN(15) > 0:
			case random.IntN(4) == 0:
				c.spec().Paused = !c.Rollout.Spec.Paused
			case random.IntN(3) == 0:
				c.retryAll()
			case len(grants) > 0 && c.Rollout.Batch(grants[0].Job) != nil:
				[]func(string){c.withdraw, c.evict}[random.IntN(2)](grants[0].Job)
			}
			s.stepAtRandom(random)
			if err := s.checkSlots(); err != nil || step > 5000 {
				t.Fatalf("seed %d, step %d: %v, with %s", seed, step, err, s.holders())
			}
		}
	}
}
