// Package dispatch carries one rollout to one spoke: it writes the SpokeRollout,
// queues PackageJobs, and takes each through the steps that hub/grants decides.
// Each pair of rollout and spoke has its own pass, so a slow spoke delays no other.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/connections"
	"fleetwright.dev/fleetwright/hub/grants"
	"fleetwright.dev/fleetwright/hub/index"
	"fleetwright.dev/fleetwright/hub/intent"
	"fleetwright.dev/fleetwright/hub/ledger"
	"fleetwright.dev/fleetwright/hub/memory"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/kube"
)

// +kubebuilder:rbac:groups=fleetwright.dev,namespace=fleetwright-system,resources=packagejobs,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=fleetwright.dev,namespace=fleetwright-system,resources=packagejobs/status,verbs=update

// Reconciler reconciles pairs. A request's namespace is the spoke's name, and its name the rollout's.
type Reconciler struct {
	Client client.Client
	// Uncached reads the hub's API server.
	Uncached client.Reader
	Pool     *connections.Pool
	Ledgers  *ledger.Store
	// Accountant is shared with hub/pending and hub/rollouts.
	Accountant *grants.Accountant
	// History is the number of ended PackageJobs kept for each pair.
	History int

	passes    passes
	reminders flowcontrol.PassiveRateLimiter
}

func pairRequest(rollout, spoke string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: spoke, Name: rollout}}
}

// onNewScope passes the changes that alter what a dependent rollout waits for on a node.
var onNewScope = builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := &e.ObjectOld.(*v1alpha1.PackageRollout).Status, &e.ObjectNew.(*v1alpha1.PackageRollout).Status
	return before.ObservedGeneration != after.ObservedGeneration ||
		!slices.EqualFunc(before.Spokes, after.Spokes, func(a, b v1alpha1.SpokeProgress) bool { return a.Name == b.Name && ptr.Equal(a.Kept, b.Kept) })
}})

// onNewLeavers passes the changes that may account for a SpokeRollout on a spoke that the rollout does not select.
var onNewLeavers = builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := &e.ObjectOld.(*v1alpha1.PackageRollout).Status, &e.ObjectNew.(*v1alpha1.PackageRollout).Status
	return !slices.Equal(before.Past.Deleted, after.Past.Deleted) || !equality.Semantic.DeepEqual(before.LeftSpokes, after.LeftSpokes)
}})

// Setup registers the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	r.reminders = flowcontrol.NewTokenBucketPassiveRateLimiter(remindersPerSecond, reminderBurst)
	return ctrl.NewControllerManagedBy(mgr).Named("dispatch").WithOptions(kube.Options(workers)).
		WatchesRawSource(r.Pool.Source(func(ctx context.Context, change connections.Change, wake kube.Wake) {
			if change.Rollout != "" {
				wake(pairRequest(change.Rollout, change.Spoke), 0)
				return
			}
			for _, pair := range r.pairsOfSpoke(ctx, change.Spoke) {
				wake(pair, 0)
			}
		})).
		Watches(&v1alpha1.PackageRollout{}, kube.OnChange(wakeAffected)).
		Watches(&v1alpha1.PackageRollout{}, handler.EnqueueRequestsFromMapFunc(r.pairsOfDependents), onNewScope).
		Watches(&v1alpha1.Spoke{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, spoke client.Object) []reconcile.Request {
			return r.pairsOfSpoke(ctx, spoke.GetName())
		})).
		Watches(&v1alpha1.PackageRollout{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, rollout client.Object) []reconcile.Request {
			return r.pairsWithRemote(ctx, rollout.GetName())
		}), onNewLeavers).
		Watches(&appsv1.ControllerRevision{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, archive client.Object) []reconcile.Request {
			return r.pairsWithRemote(ctx, archive.GetLabels()[v1alpha1.LabelArchive])
		})).
		Watches(&v1alpha1.Spoke{}, handler.Funcs{DeleteFunc: r.enqueueStrays}).
		Watches(&v1alpha1.PackageJob{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			job := object.(*v1alpha1.PackageJob)
			return []reconcile.Request{pairRequest(job.Spec.Rollout, job.Spec.Spoke)}
		})).
		Watches(&v1alpha1.PackageJob{}, r.onAdoption()).
		Watches(&v1alpha1.Spoke{}, r.onNewLimit()).
		Watches(&v1alpha1.PackageRollout{}, kube.OnChange(onNewPeers)).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.pairsBelow)).
		Watches(kueue.WorkloadKind(), handler.EnqueueRequestsFromMapFunc(r.pairOfWorkload)).
		Complete(kube.RetryConflicts(r))
}

// wakeAffected ignores mere progress, which would wake every spoke's pair for each spoke's news.
func wakeAffected(_ context.Context, change kube.Change[v1alpha1.PackageRollout], wake kube.Wake) {
	none := &v1alpha1.PackageRollout{}
	before, after := cmp.Or(change.Before, none), cmp.Or(change.After, none)
	edited := before.Generation != after.Generation || before.Observed() != after.Observed() || intent.PhaseOf(before) != intent.PhaseOf(after) ||
		!slices.Equal(before.Status.Stops, after.Status.Stops) || before.Status.DefaultsVersion != after.Status.DefaultsVersion ||
		before.Status.LedgerHash != after.Status.LedgerHash
	edited = edited || before.Lineage() != after.Lineage() || before.Outdated() != after.Outdated() ||
		!equality.Semantic.DeepEqual(memory.Shared(before), memory.Shared(after)) || !equality.Semantic.DeepEqual(before.Status.Learning, after.Status.Learning)
	last := make(map[string]v1alpha1.SpokeProgress, len(before.Status.Spokes))
	for _, spoke := range before.Status.Spokes {
		last[spoke.Name] = spoke
	}
	for _, spoke := range after.Status.Spokes {
		was, selected := last[spoke.Name]
		soakMoved := len(after.Spec.HealthCheck.Analysis) > 0 && intent.Soaks(&before.Status, &was) != intent.Soaks(&after.Status, &spoke)
		if edited || !selected || was.Open != spoke.Open || was.Learned != spoke.Learned || soakMoved ||
			!equality.Semantic.DeepEqual(memory.StandingOf(&before.Status, &was), memory.StandingOf(&after.Status, &spoke)) {
			wake(pairRequest(after.Name, spoke.Name), 0)
		}
		delete(last, spoke.Name)
	}
	for spoke := range last {
		wake(pairRequest(before.Name, spoke), 0)
	}
	for _, left := range after.Status.LeftSpokes {
		if edited {
			wake(pairRequest(after.Name, left.Name), 0)
		}
	}
}

func (r *Reconciler) pairsOfDependents(ctx context.Context, first client.Object) (pairs []reconcile.Request) {
	for _, request := range index.Dependents(ctx, r.Client, first) {
		if rollout, _ := kube.Find[v1alpha1.PackageRollout](ctx, r.Client, "", request.Name); rollout != nil {
			for _, spoke := range rollout.Status.Spokes {
				pairs = append(pairs, pairRequest(rollout.Name, spoke.Name))
			}
		}
	}
	return pairs
}

// pairsWithRemote asks for the spokes that have a SpokeRollout of a name, which may be empty.
func (r *Reconciler) pairsWithRemote(ctx context.Context, rollout string) (pairs []reconcile.Request) {
	if rollout == "" {
		return nil
	}
	for _, spoke := range kube.Requests(ctx, r.Client, &v1alpha1.SpokeList{}) {
		if link := r.Pool.State(spoke.Name).Link; link != nil && link.Rollouts.Get(rollout) != nil {
			pairs = append(pairs, pairRequest(rollout, spoke.Name))
		}
	}
	return pairs
}

func (r *Reconciler) pairsOfSpoke(ctx context.Context, spoke string) (pairs []reconcile.Request) {
	for _, rollout := range kube.Requests(ctx, r.Client, &v1alpha1.PackageRolloutList{}) {
		pairs = append(pairs, pairRequest(rollout.Name, spoke))
	}
	if link := r.Pool.State(spoke).Link; link != nil {
		for _, remote := range link.Rollouts.List() {
			pairs = append(pairs, pairRequest(remote.Name, spoke))
		}
	}
	jobs, err := index.Jobs(ctx, r.Client, index.Scope{Spoke: spoke, Live: true})
	if err != nil {
		log.FromContext(ctx).Error(err, "Listing a spoke's jobs", "spoke", spoke)
	}
	for i := range jobs {
		pairs = append(pairs, pairRequest(jobs[i].Spec.Rollout, spoke))
	}
	return pairs
}

// enqueueStrays wakes the pairs of other Spokes that lead to a SpokeRollout of the deleted one.
func (r *Reconciler) enqueueStrays(ctx context.Context, deleted event.DeleteEvent, q kube.Queue) {
	for _, spoke := range kube.Requests(ctx, r.Client, &v1alpha1.SpokeList{}) {
		link := r.Pool.State(spoke.Name).Link
		if link == nil {
			continue
		}
		for _, remote := range link.Rollouts.List() {
			if remote.Spec.Spoke == deleted.Object.GetName() {
				q.Add(pairRequest(remote.Name, spoke.Name))
			}
		}
	}
}

func (r *Reconciler) pairOfWorkload(ctx context.Context, workload client.Object) []reconcile.Request {
	job := index.JobOf(ctx, r.Client, workload)
	if job == nil {
		return nil
	}
	return []reconcile.Request{pairRequest(job.Spec.Rollout, job.Spec.Spoke)}
}

// Reconcile takes one pair a step further.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if req.Name == "" || req.Namespace == "" {
		return reconcile.Result{}, nil // An empty name would match every spoke's jobs.
	}
	if !r.passes.begin(req.Namespace) {
		return reconcile.Result{RequeueAfter: busyRetry}, nil
	}
	defer r.passes.end(req.Namespace)
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	now := time.Now()
	p, err := r.observe(ctx, req.Name, req.Namespace, now)
	if p == nil {
		return reconcile.Result{}, err
	}
	next := plan(p, r.History, now)
	// Each part is safe without the others, so a spoke that refuses a write does not keep a job from ending.
	if err := errors.Join(r.queue(ctx, p, next), r.refresh(ctx, next), r.deliver(ctx, p, next), r.advance(ctx, p, next), r.remind(ctx, next), r.retire(ctx, p, next)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: next.wakeAfter}, nil
}
