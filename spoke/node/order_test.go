package node

import (
	"context"
	"errors"
	"testing"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
)

func claimedState(claim v1alpha1.Claim, run *v1alpha1.Run) *v1alpha1.NodeState {
	return &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: "new"}, Spec: v1alpha1.NodeStateSpec{Claim: &claim}, Status: v1alpha1.NodeStateStatus{Run: run}}
}

func TestOnlyFirstPassesTakeTurns(t *testing.T) {
	r := &Reconciler{turns: semaphore.NewWeighted(1)}
	fresh := claimedState(v1alpha1.Claim{Job: "j"}, nil)
	done, err := r.awaitTurn(t.Context(), fresh)
	if err != nil {
		t.Fatal(err)
	}
	// With this, a pass that would wait fails instead.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, tc := range map[string]struct {
		state *v1alpha1.NodeState
		waits bool
	}{
		"claimed":                {fresh, true},
		"claimed by another job": {claimedState(v1alpha1.Claim{Job: "j"}, &v1alpha1.Run{Job: "earlier", Phase: v1alpha1.NodeSucceeded}), true},
		"begun":                  {claimedState(v1alpha1.Claim{Job: "j"}, &v1alpha1.Run{Job: "j", Phase: v1alpha1.NodePreparing}), false},
		"asked back":             {claimedState(v1alpha1.Claim{Job: "j", Release: v1alpha1.ReleaseIfUntouched}, nil), false},
		"unclaimed":              {&v1alpha1.NodeState{}, false},
		"gone":                   {nil, false},
	} {
		if _, err := r.awaitTurn(ended, tc.state); errors.Is(err, context.Canceled) != tc.waits {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if r.turns.TryAcquire(1) {
		t.Fatal("a first pass took no turn")
	}
	if done(); !r.turns.TryAcquire(1) {
		t.Error("a first pass kept its turn")
	}
}

func TestNewsGoesAheadOfFirstPasses(t *testing.T) {
	q := priorityqueue.New[reconcile.Request]("")
	defer q.ShutDown()
	enqueueUnhurried.Create(t.Context(), event.CreateEvent{Object: claimedState(v1alpha1.Claim{Job: "j"}, nil)}, q)
	q.Add(kube.Request("begun"))
	if q.Len() != 2 { // It waits until both are in their places.
		t.Fatal("a request is missing")
	}
	if first, _ := q.Get(); first.Name != "begun" {
		t.Errorf("node %s comes first", first.Name)
	}
}
