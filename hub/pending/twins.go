package pending

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/index"
	"fleetwright.dev/fleetwright/integration/kueue"
)

// twinLacksQuota reports whether Kueue has found no quota for a Workload just like an unjudged one,
// among the jobs of its spoke. Kueue then passes this one over, and says nothing.
func twinLacksQuota(ctx context.Context, cache client.Reader, unjudged kueue.Workload, jobs []v1alpha1.PackageJob) (bool, error) {
	for i := range jobs {
		other, err := kueue.ReadWorkload(ctx, cache, &jobs[i])
		if err != nil {
			return false, err
		}
		if other.LacksQuota && !other.Finished && other.Shape == unjudged.Shape {
			return true, nil
		}
	}
	return false, nil
}

// turnedShort passes the event by which a Workload is first seen to lack quota.
var turnedShort = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList && kueue.Describe(e.Object).LacksQuota },
	UpdateFunc: func(e event.UpdateEvent) bool {
		after := kueue.Describe(e.ObjectNew)
		if !after.LacksQuota {
			return false
		}
		before := kueue.Describe(e.ObjectOld)
		return !before.LacksQuota || before.Shape != after.Shape
	},
	DeleteFunc: func(event.DeleteEvent) bool { return false },
}

// twinsOf asks for the jobs that wait in a Workload's queue.
func (r *Reconciler) twinsOf(ctx context.Context, workload client.Object) []reconcile.Request {
	job := index.JobOf(ctx, r.Client, workload)
	if job == nil {
		return nil
	}
	return r.waiting(ctx, job.Spec.Spoke)
}
