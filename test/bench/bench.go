// Package bench measures Fleetwright's speed and size on simulated fleets, and on kind. It judges
// nothing: a part fails only if its work was not done. docs/performance.md has the targets.
package bench

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
)

// Options choose the parts and their sizes.
type Options struct {
	Parts []string
	// Nodes is the size of the one spoke, in all parts but hub and kind. With 0, each part has its own.
	Nodes        int
	BatchPercent int
	// PodsPerNode counts the other pods of the part large.
	PodsPerNode int
	// Idle is how long the part idle counts writes.
	Idle time.Duration

	// Spokes counts those of the part hub. RealSpokes of them are control planes, and the rest stand-ins.
	Spokes, RealSpokes, Rollouts int
	// HubQuota is the fleet's there, and Window how long batches are counted once all are queued.
	// Kueue's first scheduling cycle after that takes minutes, so a short window may count none.
	HubQuota int
	Window   time.Duration
	// Slow is how long the slow spoke takes over each request.
	Slow time.Duration
	// HubKueueSettings is YAML, laid over the shipped settings in the part hub.
	HubKueueSettings string

	// Profiles is a folder for profiles of the managers and API servers. Taking them costs CPU and memory, so there are none without it.
	Profiles string
	// Timeout bounds each part.
	Timeout time.Duration
}

// FullSize returns the options that the targets are set for.
func FullSize() Options {
	return Options{
		Parts:        []string{"reference", "large", "idle", "hub", "kind"},
		BatchPercent: 10, PodsPerNode: 10, Idle: 5 * time.Minute,
		Spokes: 500, RealSpokes: 10, Rollouts: 10, HubQuota: 100, Window: 20 * time.Minute, Slow: 3 * time.Second,
		Timeout: 3 * time.Hour,
	}
}

var parts = map[string]func(*bench, context.Context) error{
	"reference": (*bench).reference, "large": (*bench).large, "idle": (*bench).idle, "hub": (*bench).hub, "kind": (*bench).kind,
}

func (o Options) validate() error {
	for _, name := range o.Parts {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q, only %v", name, FullSize().Parts)
		}
	}
	switch {
	case o.Nodes < 0 || o.PodsPerNode < 0:
		return fmt.Errorf("a spoke cannot have %d nodes with %d pods each", o.Nodes, o.PodsPerNode)
	case o.BatchPercent < 1 || o.BatchPercent > 100:
		return fmt.Errorf("a batch takes 1%% to 100%% of the nodes, not %d%%", o.BatchPercent)
	case o.RealSpokes < 1 || o.Spokes <= o.RealSpokes:
		return fmt.Errorf("of %d spokes, %d cannot be real: at least one must be, and the slow one is a stand-in", o.Spokes, o.RealSpokes)
	case o.Rollouts < 1:
		return fmt.Errorf("the hub needs a rollout or more, not %d", o.Rollouts)
	case o.HubQuota < 1 || o.Window <= 0:
		return fmt.Errorf("the hub's quota (%d) and window (%s) must be positive", o.HubQuota, o.Window)
	case o.Idle <= 0 || o.Slow <= 0 || o.Timeout <= 0:
		return fmt.Errorf("the idle time (%s), the slow spoke's (%s) and the timeout (%s) must be positive", o.Idle, o.Slow, o.Timeout)
	}
	return nil
}

// bench is a run under way.
type bench struct {
	Options
	figures, progress io.Writer
	began             time.Time
}

// Run writes each figure as soon as it is known, and a line of progress for each step.
func Run(ctx context.Context, opts Options, figures, progress io.Writer) error {
	if err := opts.validate(); err != nil {
		return err
	}
	b := &bench{Options: opts, figures: figures, progress: progress, began: time.Now()}
	for _, name := range opts.Parts {
		b.say("Part %s", name)
		ctx, cancel := context.WithTimeout(ctx, opts.Timeout)
		err := parts[name](b, ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("part %s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) report(name string, value float64) {
	_, _ = fmt.Fprintln(b.figures, name, strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64))
}

func (b *bench) say(format string, args ...any) {
	_, _ = fmt.Fprintf(b.progress, "%7s %s\n", time.Since(b.began).Round(time.Second), fmt.Sprintf(format, args...))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
