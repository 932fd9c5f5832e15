package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
)

const (
	// fleetQuota never binds. The part hub has its own.
	fleetQuota = 1_000_000
	// A wait looks this often, or less often where looking would take over a pollShare'th of the time.
	pollEvery, pollShare = 100 * time.Millisecond, 20
	slowestPoll          = 5 * time.Second
	sayEvery             = 30 * time.Second

	// patientLease keeps each Kueue the leader while its API server is saturated.
	patientLease = "leaderElection: {leaseDuration: 60s, renewDeadline: 45s, retryPeriod: 5s}"
	writers      = 16
)

// testbed is one fleet, for one measurement.
type testbed struct {
	*bench
	// fleet is nil on kind.
	fleet  *sim.Fleet
	spokes []string
	// configs and clients are by cluster.
	configs   map[string]*rest.Config
	clients   map[string]client.Client
	hubClient client.Client
}

// onFleet measures on a new fleet, so that nothing is left in any store or heap. After a failure its logs are kept.
func (b *bench) onFleet(ctx context.Context, opts fleet.Options, measure func(*testbed) error) (err error) {
	if opts.Dir, err = os.MkdirTemp("", "fleetwright-bench-"); err != nil {
		return err
	}
	opts.StockRuntime, opts.Progress, opts.HubArgs = true, b.progress, append([]string{fmt.Sprintf("--fleet-quota=%d", fleetQuota)}, opts.HubArgs...)
	opts.HubKueueSettings, opts.SpokeKueueSettings = cmp.Or(opts.HubKueueSettings, patientLease), patientLease
	t := &testbed{bench: b}
	if t.fleet, err = sim.Up(ctx, opts); err != nil {
		return err
	}
	t.spokes = t.fleet.Spokes()
	if err = t.connect(func(cluster string) (*rest.Config, error) { return t.fleet.Cluster(cluster).Config, nil }); err == nil {
		err = measure(t)
	}
	if crashed := t.fleet.Crashes(); len(crashed) > 0 {
		err = errors.Join(err, fmt.Errorf("%s exited, so this fleet's figures do not count", strings.Join(crashed, ", ")))
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%w; the logs are in %s", err, opts.Dir), t.fleet.Halt())
	}
	return t.fleet.Down()
}

func (t *testbed) connect(configOf func(cluster string) (*rest.Config, error)) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), kueueapi.AddToScheme(scheme)); err != nil {
		return err
	}
	t.configs, t.clients = map[string]*rest.Config{}, map[string]client.Client{}
	for _, name := range append([]string{fleet.HubName}, t.spokes...) {
		config, err := configOf(name)
		if t.configs[name] = config; err == nil {
			t.clients[name], err = client.New(config, client.Options{Scheme: scheme})
		}
		if err != nil {
			return fmt.Errorf("making a client for %s: %w", name, err)
		}
	}
	t.hubClient = t.clients[fleet.HubName]
	return nil
}

// await repeats look until it has nothing to wait for. Unlike fleet.Wait, it may take hours, and says what it waits for meanwhile.
func (b *bench) await(ctx context.Context, look func() (waitsFor string, err error)) error {
	for said := time.Now(); ; {
		began := time.Now()
		waitsFor, err := look()
		if err != nil || waitsFor == "" {
			return err
		}
		if time.Since(said) >= sayEvery {
			said = time.Now()
			b.say("%.200s", waitsFor)
		}
		if err := sleep(ctx, min(max(pollEvery, pollShare*time.Since(began)), slowestPoll)); err != nil {
			return fmt.Errorf("%w: %s", err, waitsFor)
		}
	}
}

// giveQuota sets the quota of the fleet's own Spokes, and waits until all Spokes are Ready with that much.
func (t *testbed) giveQuota(ctx context.Context, nodes int) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"queue":{"maxNodes":%d}}}`, nodes))
	for _, name := range t.spokes {
		if err := t.hubClient.Patch(ctx, &v1alpha1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch); err != nil {
			return fmt.Errorf("setting the quota of %s: %w", name, err)
		}
	}
	return t.awaitSpokes(ctx, nodes)
}

func (t *testbed) awaitSpokes(ctx context.Context, quota int) error {
	return t.await(ctx, func() (string, error) {
		var spokes v1alpha1.SpokeList
		if err := t.hubClient.List(ctx, &spokes); err != nil {
			return "", fmt.Errorf("listing Spokes: %w", err)
		}
		unready := 0
		for i := range spokes.Items {
			if status := &spokes.Items[i].Status; !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) || ptr.Deref(status.MaxNodes, 0) != int64(quota) {
				unready++
			}
		}
		if unready == 0 {
			return "", nil
		}
		return fmt.Sprintf("%d of %d Spokes are not Ready with their quota", unready, len(spokes.Items)), nil
	})
}

// inParallel calls do with each number below count.
func inParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
