// Package index finds the hub's objects in its cache by what they refer to.
package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/kube"
)

const (
	jobScope      = "scope"
	jobClass      = "priorityClass"
	jobState      = "state"
	actionRollout = "spec.rollout"
	dependencies  = "spec.dependsOn"
)

// Scope is a set of PackageJobs. An empty field matches any value.
type Scope struct {
	Rollout string
	Spoke   string
	// Live leaves out jobs that have ended.
	Live bool
}

// key leaves out the rollout where there is a spoke: an entry for each pair would outweigh the jobs themselves.
func (s Scope) key() string {
	if s.Spoke != "" {
		s.Rollout = ""
	}
	return fmt.Sprintf("%s/%s/%t", s.Rollout, s.Spoke, s.Live)
}

// State sorts the jobs that have not ended. A job can be in more than one.
type State string

// The states.
const (
	Queued   State = "queued"
	Admitted State = "admitted"
	// Failing jobs keep slots for failed nodes.
	Failing State = "failing"
)

// Setup registers the indexes.
func Setup(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.PackageJob{}, jobScope, scopesOf),
		indexer.IndexField(ctx, &v1alpha1.PackageJob{}, jobState, statesOf),
		indexer.IndexField(ctx, &v1alpha1.PackageJob{}, jobClass, func(object client.Object) []string {
			if job := object.(*v1alpha1.PackageJob); !kueue.IsCopy(job) {
				return []string{kueue.PriorityClassOf(job)}
			}
			return nil
		}),
		indexer.IndexField(ctx, &v1alpha1.RolloutAction{}, actionRollout, func(object client.Object) []string {
			return []string{object.(*v1alpha1.RolloutAction).Spec.Rollout}
		}),
		indexer.IndexField(ctx, &v1alpha1.PackageRollout{}, dependencies, func(object client.Object) (names []string) {
			for _, dependency := range object.(*v1alpha1.PackageRollout).Spec.DependsOn {
				names = append(names, dependency.Name)
			}
			return names
		}),
	)
}

// Dependents asks for each rollout that depends on the given one to be reconciled.
func Dependents(ctx context.Context, cache client.Reader, rollout client.Object) []reconcile.Request {
	return kube.Requests(ctx, cache, &v1alpha1.PackageRolloutList{}, client.MatchingFields{dependencies: rollout.GetName()})
}

func scopesOf(object client.Object) (keys []string) {
	job := object.(*v1alpha1.PackageJob)
	if kueue.IsCopy(job) {
		return nil // It is another hub's.
	}
	for _, scope := range []Scope{{}, {Rollout: job.Spec.Rollout}, {Spoke: job.Spec.Spoke}} {
		keys = append(keys, scope.key())
		if scope.Live = true; job.Spec.Ended == nil {
			keys = append(keys, scope.key())
		}
	}
	return keys
}

func statesOf(object client.Object) []string {
	job, state := object.(*v1alpha1.PackageJob), Queued
	if kueue.IsCopy(job) || job.Spec.Ended != nil {
		return nil
	}
	if job.Spec.AdmittedNodes != nil {
		state = Admitted
	}
	if len(job.Status.FailedNodes) > 0 {
		return []string{string(state), string(Failing)}
	}
	return []string{string(state)}
}

// Jobs returns this hub's PackageJobs in a scope, each spoke's oldest first. Like all jobs from here, they are the cache's own, for reading only.
func Jobs(ctx context.Context, cache client.Reader, scope Scope) ([]v1alpha1.PackageJob, error) {
	jobs, err := jobsBy(ctx, cache, jobScope, scope.key())
	jobs = slices.DeleteFunc(jobs, func(job v1alpha1.PackageJob) bool { return scope.Rollout != "" && job.Spec.Rollout != scope.Rollout })
	Sort(jobs)
	return jobs, err
}

// JobOf returns the PackageJob that a Workload is for, or nil.
func JobOf(ctx context.Context, cache client.Reader, workload client.Object) *v1alpha1.PackageJob {
	key, found := kueue.JobOf(workload)
	job := &v1alpha1.PackageJob{}
	if !found || cache.Get(ctx, key, job, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return job
}

// Sort orders jobs by spoke, and each spoke's oldest first.
func Sort(jobs []v1alpha1.PackageJob) {
	slices.SortFunc(jobs, func(a, b v1alpha1.PackageJob) int {
		return cmp.Or(cmp.Compare(a.Spec.Spoke, b.Spec.Spoke), cmp.Compare(a.Spec.Sequence, b.Spec.Sequence), cmp.Compare(a.Name, b.Name))
	})
}

// JobsIn returns the PackageJobs in one state, in no order.
func JobsIn(ctx context.Context, cache client.Reader, state State) ([]v1alpha1.PackageJob, error) {
	return jobsBy(ctx, cache, jobState, string(state))
}

// JobsOfClass returns the PackageJobs of one priority class, in no order.
func JobsOfClass(ctx context.Context, cache client.Reader, class string) ([]v1alpha1.PackageJob, error) {
	return jobsBy(ctx, cache, jobClass, class)
}

func jobsBy(ctx context.Context, cache client.Reader, index, key string) ([]v1alpha1.PackageJob, error) {
	var list v1alpha1.PackageJobList
	if err := cache.List(ctx, &list, client.InNamespace(v1alpha1.Namespace), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing PackageJobs: %w", err)
	}
	return list.Items, nil
}

// Actions returns the RolloutActions that name a rollout, for reading only. The ledger says which are in force.
func Actions(ctx context.Context, cache client.Reader, rollout string) ([]v1alpha1.RolloutAction, error) {
	var list v1alpha1.RolloutActionList
	if err := cache.List(ctx, &list, client.MatchingFields{actionRollout: rollout}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing RolloutActions: %w", err)
	}
	return list.Items, nil
}
