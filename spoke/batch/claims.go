package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// Claims are written side by side, so that a large batch does not occupy the one worker, which all rollouts share, for a round
// trip per node. More writers than that takes would only crowd out the first passes of the nodes that are claimed already.
const (
	minWriters, maxWriters = 4, 16
	claimsPerWriter        = 25
)

// writeClaims returns when every write has ended, with the errors in the order of the nodes' names.
func (r *Reconciler) writeClaims(ctx context.Context, w world, specs map[string]v1alpha1.NodeStateSpec) []error {
	names := slices.Sorted(maps.Keys(specs))
	errs := make([]error, len(names))
	var writers errgroup.Group
	writers.SetLimit(min(max(minWriters, len(names)/claimsPerWriter), maxWriters))
	for i, name := range names {
		state := w.states[name]
		if state != nil && equality.Semantic.DeepEqual(state.Spec, specs[name]) {
			continue
		}
		if state = state.DeepCopy(); state == nil {
			state = v1alpha1.NewNodeState(w.nodes[name])
		}
		spec := specs[name]
		spec.DeepCopyInto(&state.Spec) // The answer is decoded into it, and claims share their parts.
		writers.Go(func() error {
			if err := r.writeClaim(ctx, state); err != nil {
				errs[i] = fmt.Errorf("writing the claim on node %s: %w", name, err)
			}
			return nil
		})
	}
	_ = writers.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (r *Reconciler) writeClaim(ctx context.Context, state *v1alpha1.NodeState) error {
	if state.Spec.Claim != nil {
		metav1.SetMetaDataLabel(&state.ObjectMeta, v1alpha1.LabelRollout, state.Spec.Claim.Rollout)
		controllerutil.AddFinalizer(state, v1alpha1.Finalizer)
	} else {
		delete(state.Labels, v1alpha1.LabelRollout)
		controllerutil.RemoveFinalizer(state, v1alpha1.Finalizer)
	}
	if state.ResourceVersion == "" {
		return r.Client.Create(ctx, state)
	}
	return client.IgnoreNotFound(r.Client.Update(ctx, state))
}
