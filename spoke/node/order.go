package node

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
)

// A batch's claims come all at once. If their first passes did too, they would fill the API server, and
// each node would wait out of service for all the others at each step. So news of a node that has
// begun goes first, and only a few nodes begin at a time. No node waits for another's stage or drain.
const (
	beginsAtOnce = 4
	// unhurried is the priority of first passes. Rechecks share it, or many blocked nodes could keep those waiting for ever.
	unhurried = handler.LowPriority
)

// begins reports whether a node's next pass is the first for a claim that is not being asked back.
func begins(state *v1alpha1.NodeState) bool {
	return hasWork(state) && state.ClaimedRun() == nil && state.Spec.Claim.Release == ""
}

// beginning passes the edits of NodeStates that begin, or those of all others.
func beginning(want bool) builder.Predicates {
	return builder.WithPredicates(predicate.GenerationChangedPredicate{},
		predicate.NewPredicateFuncs(func(state client.Object) bool { return begins(state.(*v1alpha1.NodeState)) == want }))
}

// enqueueUnhurried asks for a NodeState's pass behind all news.
var enqueueUnhurried = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, q kube.Queue) { addUnhurried(e.Object, q) },
	UpdateFunc: func(_ context.Context, e event.UpdateEvent, q kube.Queue) { addUnhurried(e.ObjectNew, q) },
}

func addUnhurried(state client.Object, q kube.Queue) {
	if ordered, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: new(unhurried)}, kube.Request(state.GetName()))
		return
	}
	q.Add(kube.Request(state.GetName()))
}

// awaitTurn keeps a first pass waiting while beginsAtOnce others run. It holds its worker meanwhile, but each that ends frees one for news.
func (r *Reconciler) awaitTurn(ctx context.Context, state *v1alpha1.NodeState) (done func(), err error) {
	if !begins(state) {
		return func() {}, nil
	}
	return func() { r.turns.Release(1) }, r.turns.Acquire(ctx, 1)
}
