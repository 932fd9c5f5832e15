package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/spoke/health"
	"fleetwright.dev/fleetwright/spoke/node/lifecycle"
	"fleetwright.dev/fleetwright/spoke/pause"
	"fleetwright.dev/fleetwright/spoke/stagejob"
	"fleetwright.dev/fleetwright/spoke/survey"
)

const (
	workers = 32
	// routine is how long news waits that only confirms what a pass has set going. Each pass asks the API
	// server, and the end of a short stage comes first. No event is dropped, so a misjudged one is only late.
	routine = lifecycle.Slow
)

// The indexes.
const (
	// byTroubledRollout finds the NodeStates on which a rollout has failed, or may be about to.
	byTroubledRollout = "troubledRollout"
	// byRole finds the control planes.
	byRole           = "role"
	roleControlPlane = "control-plane"
)

func rolesOf(node client.Object) []string {
	if survey.ControlPlane(node.(*corev1.Node)) {
		return []string{roleControlPlane}
	}
	return nil
}

// Setup registers the controller.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) (err error) {
	if r.api, err = newAPI(mgr); err != nil {
		return fmt.Errorf("making a client for NodeStates: %w", err)
	}
	if r.nodes, err = kube.NewView(mgr.GetCache(), &corev1.Node{}); err != nil {
		return err
	}
	if r.states, err = kube.NewView(mgr.GetCache(), &v1alpha1.NodeState{}); err != nil {
		return err
	}
	if r.rollouts, err = kube.NewView(mgr.GetCache(), &v1alpha1.SpokeRollout{}); err != nil {
		return err
	}
	if err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, byRole, rolesOf),
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.NodeState{}, byTroubledRollout, func(state client.Object) []string {
			return survey.TroubledRollouts(state.(*v1alpha1.NodeState))
		}),
	); err != nil {
		return fmt.Errorf("indexing nodes: %w", err)
	}
	r.firstPasses, r.rehearsals.passed = semaphore.NewWeighted(beginsAtOnce), cache.NewExpiring()
	heldBy := func(ctx context.Context, rollout string) []reconcile.Request {
		return kube.Requests(ctx, r.Client, &v1alpha1.NodeStateList{}, client.MatchingLabels{v1alpha1.LabelRollout: rollout})
	}
	return ctrl.NewControllerManagedBy(mgr).Named("node").WithOptions(kube.Options(workers)).
		For(&v1alpha1.NodeState{}, beginning(false)).
		Watches(&v1alpha1.NodeState{}, enqueueUnhurried, beginning(true)).
		Watches(&v1alpha1.NodeState{}, kube.OnChange(func(_ context.Context, c kube.Change[v1alpha1.NodeState], wake kube.Wake) {
			if verificationEnded(c) {
				wake(kube.Request(c.After.Name), 0)
			}
		})).
		Watches(&corev1.Node{}, kube.OnChange(func(_ context.Context, c kube.Change[corev1.Node], wake kube.Wake) {
			if name := c.Latest().Name; r.noteMarks(c) {
				wake(kube.Request(name), 0)
			} else if nodeMatters(c) {
				wake(kube.Request(name), delay(routineForNode(c, hintOf(r.states.Get(name)))))
			}
		})).
		Watches(&batchv1.Job{}, kube.OnChange(func(_ context.Context, c kube.Change[batchv1.Job], wake kube.Wake) {
			name := c.Latest().Spec.Template.Spec.NodeName
			wake(kube.Request(name), delay(routineForJob(c, hintOf(r.states.Get(name)))))
		})).
		Watches(&corev1.Pod{}, kube.OnChange(func(_ context.Context, c kube.Change[corev1.Pod], wake kube.Wake) {
			name := c.Latest().Spec.NodeName
			wake(kube.Request(name), delay(routineForPod(c, hintOf(r.states.Get(name)))))
		})).
		Watches(&v1alpha1.SpokeRollout{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, rollout client.Object) []reconcile.Request {
			return heldBy(ctx, rollout.GetName())
		}), builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, pause.Toggled(), pinned))).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, lost client.Object) []reconcile.Request {
			return heldBy(ctx, lost.GetLabels()[v1alpha1.LabelRollout])
		}), builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
			return kube.Requests(ctx, r.Client, &v1alpha1.NodeStateList{}, client.HasLabels{v1alpha1.LabelRollout})
		}), builder.WithPredicates(pause.Toggled())).
		Complete(kube.RetryConflicts(r))
}

// pinned passes a change of the spoke's own pins, which its first nodes wait for.
var pinned = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return !slices.Equal(e.ObjectOld.(*v1alpha1.SpokeRollout).Status.Images, e.ObjectNew.(*v1alpha1.SpokeRollout).Status.Images)
}}

func delay(isRoutine bool) time.Duration {
	if isRoutine {
		return routine
	}
	return 0
}

// hint is what the cache says of a node's run. It may lag.
type hint struct {
	// stage and job are empty between stages.
	stage v1alpha1.Stage
	job   string
	// last is true if no package that has begun has a stage after this one.
	last    bool
	blocked bool
}

func hintOf(state *v1alpha1.NodeState) (h hint) {
	run := state.ClaimedRun()
	if run == nil {
		return h
	}
	if h.blocked = run.Blocked; run.Stage == nil {
		return h
	}
	h.stage, h.job = run.Stage.Name, run.Stage.JobName
	if done := state.Rollout(state.Spec.Claim.Rollout); done != nil {
		remaining := 0
		for i := range done.Packages {
			remaining += len(done.Packages[i].Remaining)
		}
		h.last = remaining == 1
	}
	return h
}

// noteMarks reports whether another tool has marked a held node, or given it back.
func (r *Reconciler) noteMarks(c kube.Change[corev1.Node]) bool {
	if c.Before == nil || c.After == nil || c.Before.UID != c.After.UID {
		return false
	}
	state := r.states.Get(c.After.Name)
	if !hasWork(state) {
		return false
	}
	var rules v1alpha1.SpokeRules
	if rollout := r.rollouts.Get(state.Spec.Claim.Rollout); rollout != nil {
		rules = rollout.Spec.SpokeRules
	}
	switch {
	case !survey.Ready(c.After):
	case survey.HasMark(c.After, rules, v1alpha1.MarkTermination):
		r.terminating.Store(c.After.Name, true)
	default:
		r.terminating.Delete(c.After.Name)
	}
	return survey.MarksDiffer(c.Before, c.After, rules.Marks)
}

// verificationEnded is the one change of a held node's status that is news, since the node's own passes make all others.
func verificationEnded(c kube.Change[v1alpha1.NodeState]) bool {
	return c.Before != nil && hasWork(c.After) && c.Before.Status.Verifying != nil && c.After.Status.Verifying == nil
}

func nodeMatters(c kube.Change[corev1.Node]) bool {
	before, after := c.Before, c.After
	return before == nil || after == nil || before.UID != after.UID || before.Spec.Unschedulable != after.Spec.Unschedulable ||
		before.Status.NodeInfo != after.Status.NodeInfo || health.Differs(before, after)
}

// routineForNode is true for our own cordon and uncordon, and for a node that goes down in its interrupt.
func routineForNode(c kube.Change[corev1.Node], run hint) bool {
	before, after := c.Before, c.After
	switch {
	case before == nil || after == nil || before.UID != after.UID || before.Status.NodeInfo.BootID != after.Status.NodeInfo.BootID:
		return false
	case health.Differs(before, after):
		return run.stage == v1alpha1.StageInterrupt && !survey.Ready(after) && after.Spec.Unschedulable
	}
	// Nobody else changes the cordon and its owner together.
	return before.Annotations[v1alpha1.AnnotationCordonedBy] != after.Annotations[v1alpha1.AnnotationCordonedBy]
}

// routineForJob is true while a Job goes well, and when one that the node has gone on from leaves the cache, as it does on success.
func routineForJob(c kube.Change[batchv1.Job], run hint) bool {
	if c.After == nil {
		return run.job != "" && run.job != c.Before.Name
	}
	return !run.blocked && stagejob.GoesWell(c.After) && (c.Before == nil || c.Before.Generation == c.After.Generation)
}

// routineForPod is true while a pod goes well, and when that of the last stage succeeds: that one waits for its Job.
func routineForPod(c kube.Change[corev1.Pod], run hint) bool {
	if run.blocked || c.Before != nil && !stagejob.PodGoesWell(c.Before) {
		return false
	}
	if c.After == nil {
		return run.last && c.Before.GenerateName == run.job+"-"
	}
	return stagejob.PodGoesWell(c.After)
}
