// Package node carries out a claim on one node. It observes the node, asks package lifecycle
// what comes next, saves that in the NodeState, and does it. It has no rule of its own.
package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/spoke/devices"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/node/lifecycle"
	"fleetwright.dev/fleetwright/spoke/notice"
	"fleetwright.dev/fleetwright/spoke/survey"
	"fleetwright.dev/fleetwright/spoke/vetting"
)

// +kubebuilder:rbac:groups=fleetwright.dev,resources=nodestates/status,verbs=update
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=nodes/status,verbs=patch
// +kubebuilder:rbac:groups=batch,namespace=fleetwright-system,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",namespace=fleetwright-system,resources=pods,verbs=list;watch;create

// maxActions is twice what the longest pass needs. It stops a write that a webhook undoes from being made for ever.
const maxActions = 32

// Reconciler reconciles claimed NodeStates.
type Reconciler struct {
	Client client.Client
	// Uncached reads the API server.
	Uncached client.Reader
	Drainer  *drain.Drainer
	Notices  *notice.Keeper
	// Devices reads ResourceSlices.
	Devices *devices.Reader
	// AgentImage holds the agent.
	AgentImage string
	// AllowedImages restricts the check Job's image.
	AllowedImages vetting.ImagePrefixes
	// PullSecrets name the Secrets with which the images of the agent, the packages and the check Jobs are pulled.
	PullSecrets []string

	api         rest.Interface
	nodes       kube.View[*corev1.Node]
	states      kube.View[*v1alpha1.NodeState]
	rollouts    kube.View[*v1alpha1.SpokeRollout]
	rehearsals  rehearsals
	placements  drain.Placements
	firstPasses *semaphore.Weighted
	// versions holds the resourceVersion of each NodeState that has work, as its last pass left it.
	versions sync.Map
	// terminating holds the claimed nodes that had a termination mark when the cache last saw them Ready.
	terminating sync.Map
}

// Reconcile takes one node as far as it can go without waiting.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	done := r.throttle(ctx, r.states.Get(req.Name))
	defer done()

	now := time.Now()
	facts, err := r.observe(ctx, req.Name, now)
	if facts == nil {
		return reconcile.Result{}, err
	}
	store := &store{api: r.api, state: facts.State, saved: facts.State.Status}
	last, err := r.advance(ctx, facts, store, now)
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		facts.State.Status = lifecycle.AfterError(*facts, last.Action, err, now)
	}
	if err = errors.Join(err, store.save(ctx)); err != nil {
		return reconcile.Result{}, err
	}
	if hasWork(facts.State) {
		r.versions.Store(req.Name, facts.State.ResourceVersion)
	}
	result := reconcile.Result{Priority: recheckPriority(facts.State.Status.Run)}
	if !last.WakeAt.IsZero() {
		result.RequeueAfter = last.WakeAt.Sub(now)
	}
	return result, nil
}

// advance carries out decisions until one is to wait, or its action fails, and returns that one.
func (r *Reconciler) advance(ctx context.Context, facts *lifecycle.Facts, store *store, now time.Time) (d lifecycle.Decision, err error) {
	for range maxActions {
		// An action takes a moment, in which another node may have failed.
		if facts.Halted, facts.Suspects, err = r.readContainment(ctx, facts.State.Spec.Claim); err != nil {
			return lifecycle.Decision{}, err
		}
		d = lifecycle.Next(*facts, now)
		facts.State.Status, store.unsaved = d.Status, append(store.unsaved, d.Changes...)
		if d.SavesFirst() {
			if err := store.save(ctx); err != nil {
				return lifecycle.Decision{}, err
			}
		}
		if err := r.act(ctx, facts, d.Action, now); err != nil || !d.Again {
			return d, err
		}
	}
	return d, fmt.Errorf("the action %T has no effect", d.Action)
}

func hasWork(state *v1alpha1.NodeState) bool { return survey.Holder(state) != "" }
