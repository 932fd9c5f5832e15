package crash

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fleetwright.dev/fleetwright/test/fleet/sim/writefault"
	"fleetwright.dev/fleetwright/test/promises"
)

const (
	cleanRuns  = 3
	sideBySide = 14
)

// creations are the first writes of what a rollout has to clean up. They cover each way from a manager to an API server.
var creations = []writefault.Kind{
	{Manager: "hub", Cluster: spokeName, Verb: http.MethodPost, Resource: "spokerollouts", Purpose: "no grant"},
	{Manager: "hub", Cluster: "hub", Verb: http.MethodPost, Resource: "packagejobs"},
	{Manager: "hub", Cluster: "hub", Verb: http.MethodPost, Resource: "workloads"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPost, Resource: "configmaps"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPut, Resource: "nodestates", Purpose: "claim"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPost, Resource: "pods", Purpose: "pull"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPost, Resource: "jobs", Purpose: "apply"},
}

// recordsOfLoss are the writes by which the failure of a vanished node passes from its NodeState to its rollout.
var recordsOfLoss = []writefault.Kind{
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPut, Resource: "nodestates/status", Purpose: "Failed"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPut, Resource: "spokerollouts/status", Purpose: "batch Failed"},
	{Manager: "spoke", Cluster: spokeName, Verb: http.MethodPut, Resource: "nodestates", Purpose: "drop"},
}

var _ = Describe("A rollout", Label("long"), func() {
	It("ends right whichever write fails", func(ctx context.Context) {
		c := &campaign{}
		By("recording clean runs")
		c.round(ctx, cleanRuns, nil)
		Expect(c.usual.Kinds()).To(ContainElements(creations))

		faults := c.usual.Share(rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 1)))
		if allWrites {
			faults = c.usual.Every()
		}
		for ; len(faults) > 0; faults = c.missing() {
			By(fmt.Sprintf("running with %d faults to go", len(faults)))
			if fired := c.round(ctx, min(sideBySide, cleanRuns+len(faults)), faults); fired == 0 {
				break
			}
		}

		AddReportEntry("Coverage", c.summary())
		Expect(c.missing()).To(BeEmpty(), "these faults never fired")
		Expect(injector.Record("").Writes.Kinds()).To(HaveEach(HaveField("Resource", BeElementOf("spokes/status", "clusterqueues", "localqueues", "configmaps"))),
			"only the upkeep of the Spoke, its queues and the records of their limits may belong to no run, and so escape the faults")
	})

	It("goes on to no other node after one has vanished, whichever write of that loss fails", func(ctx context.Context) {
		var faults, fired []writefault.Fault
		for _, kind := range recordsOfLoss {
			for _, mode := range writefault.Modes {
				faults = append(faults, writefault.Fault{Kind: kind, Mode: mode})
			}
		}
		injector.Arm(faults, 1)
		for _, r := range playRuns(ctx, len(faults), run.playLoss) {
			for _, fault := range injector.Record(string(r)).Fired {
				fault.Nth = 0
				fired = append(fired, fault)
			}
		}
		Expect(fired).To(ConsistOf(faults))
	})

	It("leaves nothing if it is deleted before the caches show what it has created", func(ctx context.Context) {
		// Long enough for a deletion to finish, and so too long for a manager to explain every wait in time.
		const lag = 7 * time.Second
		DeferCleanup(watcher.Excuse(promises.NoSilentWait))
		var faults, fired []writefault.Fault
		for _, kind := range creations {
			faults = append(faults, writefault.Fault{Kind: kind, Nth: 1, Mode: writefault.Stale, Lag: lag})
		}
		injector.Arm(faults, 1)
		for _, r := range playRuns(ctx, len(faults), run.playUntilFault) {
			fired = append(fired, injector.Record(string(r)).Fired...)
		}
		Expect(fired).To(ConsistOf(faults))
	})
})

// campaign is the runs so far.
type campaign struct {
	runs []run
	// usual holds the writes that every run without a fault has made.
	usual writefault.Writes
	fired []writefault.Fault
}

// round plays runs that share some faults, and returns how many of those have fired.
func (c *campaign) round(ctx context.Context, runs int, faults []writefault.Fault) (fired int) {
	injector.Arm(faults, faultsPerRun)
	for _, r := range playRuns(ctx, runs, run.playWhole) {
		record := injector.Record(string(r))
		c.runs, c.fired = append(c.runs, r), append(c.fired, record.Fired...)
		switch fired += len(record.Fired); {
		case len(record.Fired) > 0:
		case c.usual == nil:
			c.usual = record.Writes
		default:
			c.usual = c.usual.Common(record.Writes)
		}
	}
	for _, r := range c.runs {
		for _, node := range r.nodes() {
			r.gomega(ctx).Expect(seen.story(node)).To(Equal(rightStory), "on node %s", node)
		}
	}
	return fired
}

// missing returns the faults that are yet to fire: at each usual write, or else at any one of each kind.
func (c *campaign) missing() (faults []writefault.Fault) {
	done := map[writefault.Fault]bool{}
	key := func(f writefault.Fault) writefault.Fault {
		if !allWrites {
			f.Nth = 0
		}
		return f
	}
	for _, f := range c.fired {
		done[key(f)] = true
	}
	for _, f := range c.usual.Every() {
		if f = key(f); !done[f] {
			done[f], faults = true, append(faults, f)
		}
	}
	return faults
}

func (c *campaign) summary() string {
	fired := map[writefault.Mode]int{}
	for _, f := range c.fired {
		fired[f.Mode]++
	}
	text := fmt.Sprintf("Every clean run made %d writes of %d kinds. %d runs met %d faults", c.usual.Total(), len(c.usual), len(c.runs), len(c.fired))
	for _, mode := range writefault.Modes {
		text += fmt.Sprintf("; %s: %d", mode, fired[mode])
	}
	for _, kind := range c.usual.Kinds() {
		text += fmt.Sprintf("\n%3d  %s", c.usual[kind], kind)
	}
	return text
}
