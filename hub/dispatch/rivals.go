package dispatch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/index"
	"fleetwright.dev/fleetwright/hub/priority"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/kube"
)

// slots counts what the hub's jobs hold or ask for, on a pair's spoke and on all spokes.
type slots struct{ onSpoke, inFleet int64 }

func (p *pair) take(spoke string, count int32) {
	p.taken.inFleet += int64(count)
	if spoke == p.spokeName {
		p.taken.onSpoke += int64(count)
	}
}

// observeRivals looks at the other pairs' waiting jobs. They decide only when
// this pair's next job is queued; what it gets is for Kueue to say.
func (r *Reconciler) observeRivals(ctx context.Context, p *pair) error {
	admitted, err := index.JobsIn(ctx, r.Client, index.Admitted)
	if err != nil {
		return err
	}
	inUse := map[string]int64{}
	for i := range admitted {
		inUse[admitted[i].Spec.Spoke] += int64(priority.Slots(&admitted[i]))
		p.take(admitted[i].Spec.Spoke, priority.Slots(&admitted[i]))
	}
	queued, err := index.JobsIn(ctx, r.Client, index.Queued)
	if err != nil {
		return err
	}
	for i := range queued {
		other := &queued[i]
		p.take(other.Spec.Spoke, other.Spec.Nodes)
		if other.Spec.Spoke == p.spokeName && other.Spec.Rollout == p.rolloutName {
			continue
		}
		if contends, err := r.contends(ctx, p, other, inUse[other.Spec.Spoke]); contends || err != nil {
			return err
		}
	}
	p.uncontended = true
	return nil
}

// contends reports whether a job that is not admitted could use slots that the pair frees. inUse counts those of the job's spoke.
func (r *Reconciler) contends(ctx context.Context, p *pair, other *v1alpha1.PackageJob, inUse int64) (bool, error) {
	workload, err := kueue.ReadWorkload(ctx, r.Client, other)
	if err != nil || workload.Reserved {
		return false, err
	}
	if other.Spec.Spoke == p.spokeName {
		return true, nil
	}
	spoke, err := kube.Find[v1alpha1.Spoke](ctx, r.Client, "", other.Spec.Spoke, client.UnsafeDisableDeepCopy)
	if spoke == nil || len(spoke.Status.Limits) == 0 || !meta.IsStatusConditionTrue(spoke.Status.Conditions, v1alpha1.ConditionQueueReady) {
		return false, err
	}
	ownLimit := spoke.Status.Limits[0].MaxNodes
	return spoke.Status.QuotaRoot() == p.spoke.Status.QuotaRoot() && (ownLimit == nil || inUse < *ownLimit), nil
}
