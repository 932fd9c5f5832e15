package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/spoke/batch/plan"
	"fleetwright.dev/fleetwright/spoke/pause"
	"fleetwright.dev/fleetwright/spoke/snapshot"
	"fleetwright.dev/fleetwright/spoke/survey"
	"fleetwright.dev/fleetwright/spoke/vetting"
)

// maxReaders keeps a cache that lags from costing the one worker a round trip for each node.
const maxReaders = 16

func snapshotsInUse(states map[string]*v1alpha1.NodeState, rollout string) (names []string) {
	for _, state := range states {
		if state.ClaimedBy() == rollout && !slices.Contains(names, state.Spec.Claim.Snapshot) {
			names = append(names, state.Spec.Claim.Snapshot)
		}
	}
	return names
}

// observe shares the cache's objects, which are not to be changed.
func (r *Reconciler) observe(ctx context.Context, name string, rollout *v1alpha1.SpokeRollout) (plan.Facts, error) {
	var (
		jobs     v1alpha1.PackageJobList
		rollouts v1alpha1.SpokeRolloutList
	)
	facts := plan.Facts{Rollout: rollout, Nodes: r.nodes.All(), States: r.states.All()}
	if err := errors.Join(
		r.Client.List(ctx, &rollouts, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &jobs, client.InNamespace(v1alpha1.Namespace), client.MatchingLabels{v1alpha1.LabelRollout: name}),
	); err != nil {
		return plan.Facts{}, fmt.Errorf("reading the caches: %w", err)
	}
	facts.Others, facts.Jobs = rollouts.Items, make(map[string]*v1alpha1.PackageJob, len(jobs.Items))
	for i := range jobs.Items {
		facts.Jobs[jobs.Items[i].Name] = &jobs.Items[i]
	}
	if rollout != nil {
		var err error
		if facts.Pause, err = pause.Read(ctx, r.Client, rollout); err != nil {
			return plan.Facts{}, err
		}
		facts.Snapshot = snapshot.Of(rollout).Name()
		// On a hub that is its own spoke, the jobs for other spokes are here too.
		maps.DeleteFunc(facts.Jobs, func(_ string, job *v1alpha1.PackageJob) bool { return job.Spec.SpokeRolloutUID != rollout.UID })
		if len(rollout.Status.Batches) == 0 && len(snapshotsInUse(facts.States, name)) == 0 {
			return facts, nil
		}
	}
	return facts, refreshClaimed(ctx, r.Uncached, r.states.Get, facts, name)
}

// refreshClaimed makes the NodeStates that a rollout holds, or may hold, as new as the API server's. It asks for their
// versions, and reads only those of which the cache has another: decoding them all would be most of a pass.
func refreshClaimed(ctx context.Context, uncached client.Reader, cached func(node string) *v1alpha1.NodeState, facts plan.Facts, rollout string) error {
	var claimed metav1.PartialObjectMetadataList
	claimed.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("NodeStateList"))
	if err := uncached.List(ctx, &claimed, client.MatchingLabels{v1alpha1.LabelRollout: rollout}); err != nil {
		return fmt.Errorf("listing claimed nodes: %w", err)
	}
	doubtful := sets.New(findDoubtful(facts, rollout)...)
	for i := range claimed.Items {
		listed := &claimed.Items[i]
		if state := cached(listed.Name); state != nil && state.ResourceVersion == listed.ResourceVersion {
			facts.States[listed.Name] = state
			doubtful.Delete(listed.Name)
		} else {
			doubtful.Insert(listed.Name)
		}
	}

	nodes := doubtful.UnsortedList()
	states := make([]*v1alpha1.NodeState, len(nodes))
	var readers errgroup.Group
	readers.SetLimit(maxReaders)
	for i, node := range nodes {
		readers.Go(func() (err error) {
			states[i], err = kube.Find[v1alpha1.NodeState](ctx, uncached, "", node)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for i, node := range nodes {
		if facts.States[node] = states[i]; states[i] == nil {
			delete(facts.States, node)
		}
	}
	return nil
}

// findDoubtful names the nodes on which the cache's word will not do: those that it shows as the rollout's, and those that it shows as back from other rollouts.
func findDoubtful(facts plan.Facts, rollout string) (nodes []string) {
	for node, cached := range facts.States {
		if cached.ClaimedBy() == rollout {
			nodes = append(nodes, node)
		}
	}
	for _, record := range cmp.Or(facts.Rollout, &v1alpha1.SpokeRollout{}).Status.Batches {
		for _, entry := range record.Nodes {
			if entry.PassedOn && !plan.OnSlot(facts.States[entry.Name], record.SlotOf(&entry)) {
				nodes = append(nodes, entry.Name)
			}
		}
	}
	return nodes
}

// observeSlowly adds the facts that are too costly to read afresh in each pass, and returns what to remember of them.
func (r *Reconciler) observeSlowly(ctx context.Context, facts plan.Facts, now time.Time, kept memory) (plan.Facts, memory, error) {
	rollout := facts.Rollout
	if spec := (specID{rollout.UID, rollout.Generation}); kept.vetted != spec {
		unknown, err := vetting.UnknownFields(ctx, r.Uncached, rollout.Name)
		if err != nil {
			return plan.Facts{}, memory{}, err
		}
		kept.unknownFields, kept.vetted = unknown, spec
	}
	facts.Refusal = cmp.Or(kept.unknownFields, r.AllowedImages.Refusal(rollout.Spec.Packages), r.AllowedImages.CheckRefusal(rollout.Spec.HealthCheck.Job))
	facts.Trouble, facts.Reply = kept.trouble.message, r.asker.reply(rollout.Name)

	kept.vacancies, facts.Vacant = findVacancies(ctx, r.Drainer, facts, now, kept.vacancies), map[string]bool{}
	for node, seen := range kept.vacancies {
		facts.Vacant[node] = seen.vacant
	}
	if !plan.NeedsOccupancy(rollout) {
		kept.stranded, kept.heeded = nil, false
		return facts, kept, nil
	}
	facts.Occupancy = r.Occupancy.View(rollout.Name, plan.DrainPolicy(rollout))
	kept.heeded = r.heedCompanions(&facts, now)
	kept.stranded = findStranded(ctx, r.Drainer, facts, now, kept.stranded)
	for node, seen := range kept.stranded {
		if seen.obstacle != "" {
			facts.Occupancy.Obstruct(node, seen.obstacle)
		}
	}
	return facts, kept, nil
}

// heedCompanions counts a node as busy, too, if another rollout that shares its drain would wait there, and notes its notice. It reports whether any has a say.
func (r *Reconciler) heedCompanions(facts *plan.Facts, now time.Time) (heeded bool) {
	for _, judge := range survey.Companions(facts.Rollout, facts.Others, now) {
		other := judge.Object()
		if equality.Semantic.DeepEqual(other.Spec.Drain, facts.Rollout.Spec.Drain) {
			continue
		}
		theirs := r.Occupancy.Peek(plan.DrainPolicy(other))
		facts.Occupancy.Loading, heeded = facts.Occupancy.Loading || theirs.Loading, heeded || theirs.Loading
		for name := range sets.KeySet(theirs.Loads).Union(sets.KeySet(facts.Occupancy.Loads)) {
			if node := facts.Nodes[name]; node != nil && judge.OwesDrain(node, facts.States[name]) {
				facts.Occupancy.Heed(name, other.Name, other.Spec.Drain.NoticePeriod(), &theirs)
				heeded = true
			}
		}
	}
	return heeded
}
