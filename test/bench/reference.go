package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
)

const (
	referenceNodes, largeNodes = 1000, 5000
	// growthFactor is how many times more nodes the second run of the part large has.
	growthFactor = 10
)

var (
	theSpoke = fleet.SpokeName(1)

	hubManager, hubKueue         = program{fleet.HubName, sim.Manager}, program{fleet.HubName, sim.Kueue}
	spokeManager, spokeAPIServer = program{theSpoke, sim.Manager}, program{theSpoke, sim.APIServer}
	hubAPIServer                 = program{fleet.HubName, sim.APIServer}
	spokeKueue                   = program{theSpoke, sim.Kueue}
)

// outcome is what the reference work, or its floor, took.
type outcome struct {
	cost
	requests
	batches []batch
}

func (c cost) managersCPU() time.Duration { return c.of[hubManager].cpu + c.of[spokeManager].cpu }

// referenceWork rolls one package with a reboot over one spoke, through hub and MultiKueue.
func (b *bench) referenceWork(ctx context.Context, nodes, podsPerNode int) (o outcome, err error) {
	err = b.onFleet(ctx, fleet.Options{Spokes: 1, Nodes: nodes}, func(t *testbed) error {
		ctx, stopRecording := context.WithCancel(ctx)
		defer stopRecording()
		if err := t.giveQuota(ctx, nodes); err != nil {
			return err
		}
		if err := t.addPods(ctx, nodes, podsPerNode); err != nil {
			return err
		}
		recorded, err := t.record(ctx, theSpoke)
		if err != nil {
			return err
		}
		if o.requests, err = t.countRequests(ctx, theSpoke, func() (err error) {
			o.cost, err = t.measure(ctx, func() error { return t.rollOut(ctx, t.newRollout("reference"), nodes) }, hubManager, spokeManager, spokeAPIServer, spokeKueue)
			return err
		}); err != nil {
			return err
		}
		var states v1alpha1.NodeStateList
		if err := t.clients[theSpoke].List(ctx, &states); err != nil {
			return fmt.Errorf("listing NodeStates: %w", err)
		}
		if len(states.Items) != nodes {
			return fmt.Errorf("%d nodes have %d NodeStates", nodes, len(states.Items))
		}
		if o.batches, err = recorded.batches(states.Items); err != nil {
			return err
		}
		return t.awaitPods(ctx, nodes*podsPerNode)
	})
	return o, err
}

func median(sorted []time.Duration) time.Duration { return sorted[len(sorted)/2] }

// reference compares the reference work with its floor.
func (b *bench) reference(ctx context.Context) error {
	nodes := cmp.Or(b.Nodes, referenceNodes)
	ours, err := b.referenceWork(ctx, nodes, 0)
	if err != nil {
		return err
	}
	jobs := 0
	for _, node := range slices.Concat(ours.batches...) {
		jobs += len(node.jobs)
	}
	b.report("nodes", float64(nodes))
	b.report("batches", float64(len(ours.batches)))
	b.report("jobs", float64(jobs))
	b.report("seconds", ours.took.Seconds())
	b.report("machine_cpu_seconds", ours.machine.Seconds())
	b.report("hub_cpu_seconds", ours.of[hubManager].cpu.Seconds())
	b.report("spoke_cpu_seconds", ours.of[spokeManager].cpu.Seconds())
	b.report("apiserver_cpu_seconds", ours.of[spokeAPIServer].cpu.Seconds())
	b.report("spoke_kueue_cpu_seconds", ours.of[spokeKueue].cpu.Seconds())
	b.report("spoke_peak_mib", ours.of[spokeManager].peakMiB)
	b.report("spoke_file_mib", ours.of[spokeManager].fileMiB)
	if between := gaps(ours.batches, batch.firstJob); len(between) > 0 {
		b.report("batch_gap_seconds", between[len(between)-1].Seconds())
		b.report("batch_gap_median_seconds", median(between).Seconds())
		b.report("batch_gap_median_to_queued_seconds", median(gaps(ours.batches, batch.queued)).Seconds())
		b.report("batch_gap_median_to_admitted_seconds", median(gaps(ours.batches, batch.admitted)).Seconds())
		b.report("batch_gap_median_to_pull_seconds", median(gaps(ours.batches, batch.start)).Seconds())
	}
	b.reportPerNode("writes_per_node", ours.writes, nodes)
	b.report("refused_writes_per_node", ours.refused/float64(nodes))
	b.report("dry_run_writes_per_node", ours.dryRun/float64(nodes))
	b.reportPerNode("reads_per_node", ours.reads, nodes)

	floor, err := b.floor(ctx, ours.batches)
	if err != nil {
		return fmt.Errorf("the floor: %w", err)
	}
	b.report("floor_seconds", floor.took.Seconds())
	b.report("floor_machine_cpu_seconds", floor.machine.Seconds())
	b.report("floor_apiserver_cpu_seconds", floor.of[floorAPIServer].cpu.Seconds())
	b.reportPerNode("floor_writes_per_node", floor.writes, nodes)
	b.report("time_over_floor", ours.took.Seconds()/floor.took.Seconds())
	b.report("cpu_over_floor", ours.managersCPU().Seconds()/floor.of[floorAPIServer].cpu.Seconds())
	return nil
}

// large compares the managers' CPU for each node at two sizes, in clusters that are full of other pods, and finds the spoke manager's memory in the larger.
func (b *bench) large(ctx context.Context) error {
	most := cmp.Or(b.Nodes, largeNodes)
	if most < growthFactor {
		return fmt.Errorf("it needs %d nodes or more, not %d", growthFactor, most)
	}
	var perNode []float64
	for _, nodes := range []int{most, most / growthFactor} {
		ours, err := b.referenceWork(ctx, nodes, b.PodsPerNode)
		if err != nil {
			return err
		}
		if nodes == most {
			b.report("large_nodes", float64(most))
			b.report("large_other_pods", float64(most*b.PodsPerNode))
			b.report("large_seconds", ours.took.Seconds())
			b.report("large_spoke_peak_mib", ours.of[spokeManager].peakMiB)
		}
		milliseconds := 1000 * ours.managersCPU().Seconds() / float64(nodes)
		b.report(fmt.Sprintf("cpu_ms_per_node_at_%d", nodes), milliseconds)
		b.report(fmt.Sprintf("apiserver_cpu_ms_per_node_at_%d", nodes), 1000*ours.of[spokeAPIServer].cpu.Seconds()/float64(nodes))
		b.reportPerNode(fmt.Sprintf("writes_per_node_at_%d", nodes), ours.writes, nodes)
		b.reportPerNode(fmt.Sprintf("reads_per_node_at_%d", nodes), ours.reads, nodes)
		perNode = append(perNode, milliseconds)
	}
	b.report("cpu_growth", perNode[0]/perNode[1])
	return nil
}
