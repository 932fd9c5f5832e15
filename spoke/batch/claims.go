package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/batch/plan"
)

// Claims are written side by side, so that a large batch does not occupy the one worker, which all rollouts share, for a round
// trip per node. More writers than that takes would only crowd out the first passes of the nodes that are claimed already.
const (
	minWriters, maxWriters = 4, 16
	claimsPerWriter        = 25
)

// writeClaims returns when every write has ended, with the errors in the order of the nodes' names.
func writeClaims(ctx context.Context, c client.Client, facts plan.Facts, specs map[string]v1alpha1.NodeStateSpec) []error {
	names := slices.Sorted(maps.Keys(specs))
	errs := make([]error, len(names))
	var writers errgroup.Group
	writers.SetLimit(min(max(minWriters, len(names)/claimsPerWriter), maxWriters))
	for i, name := range names {
		state := facts.States[name]
		if state != nil && equality.Semantic.DeepEqual(state.Spec, specs[name]) {
			continue
		}
		if state = state.DeepCopy(); state == nil {
			state = v1alpha1.NewNodeState(facts.Nodes[name])
		}
		writers.Go(func() error {
			if err := writeClaim(ctx, c, state, specs[name]); err != nil {
				errs[i] = fmt.Errorf("writing the claim on node %s: %w", name, err)
			}
			return nil
		})
	}
	_ = writers.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func writeClaim(ctx context.Context, c client.Client, state *v1alpha1.NodeState, spec v1alpha1.NodeStateSpec) error {
	if state.ResourceVersion == "" {
		if err := c.Create(ctx, state); err != nil {
			return err
		}
	}
	// This stops the API server from tracking who wrote which field, which it starts at a create. Nobody applies
	// a NodeState, and those records would swell each one that is stored, sent and decoded.
	state.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	before, run := state.Spec.Claim, state.ClaimedRun().DeepCopy()
	spec.DeepCopyInto(&state.Spec) // The answer is decoded into it, and claims share their parts.
	if spec.Claim != nil {
		metav1.SetMetaDataLabel(&state.ObjectMeta, v1alpha1.LabelRollout, spec.Claim.Rollout)
		controllerutil.AddFinalizer(state, v1alpha1.Finalizer)
	} else {
		delete(state.Labels, v1alpha1.LabelRollout)
		controllerutil.RemoveFinalizer(state, v1alpha1.Finalizer)
	}
	if err := c.Update(ctx, state); err != nil {
		return client.IgnoreNotFound(err)
	}
	logClaim(log.FromContext(ctx, "node", state.Name), before, spec.Claim, run)
	return nil
}

// logClaim tells of a saved change of claim. run is the one that answered the claim before, if any did.
func logClaim(logger logr.Logger, before, after *v1alpha1.Claim, run *v1alpha1.Run) {
	switch {
	case before == nil && after == nil:
	case before == nil, after != nil && after.Job != before.Job:
		logger.Info("Claimed a node", "job", after.Job, "reason", plan.ReasonPicked)
	case after == nil:
		logger.Info("Dropped a node", "job", before.Job, "reason", cmp.Or(run, &v1alpha1.Run{Phase: v1alpha1.NodeReleased}).Phase)
	case after.Attempt != before.Attempt:
		logger.Info("Claimed a node", "job", after.Job, "reason", "NewAttempt")
	case after.Release != before.Release && after.Release != "":
		logger.Info("Asked for a node's release", "job", after.Job, "reason", after.Release)
	}
}
