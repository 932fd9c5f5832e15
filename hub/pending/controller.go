// Package pending gives each queued PackageJob a status. MultiKueue mirrors the
// spoke's status once a batch runs, and until then the job would be blank.
package pending

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/grants"
	"fleetwright.dev/fleetwright/hub/index"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/kube"
)

// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloadpriorityclasses,verbs=get;list;watch

// workers keeps up with hub/dispatch, which may queue a job for every spoke at once.
const workers = 16

// recheckRestraint paces a job whose cause may change with no event of its own.
const recheckRestraint = 3 * time.Second

// Reconciler keeps Succeeded=Unknown, reason Pending, and the cause, on each job that has not started.
type Reconciler struct {
	Client     client.Client
	Accountant *grants.Accountant
}

// Setup registers the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return r.waiting(ctx, "")
	})
	return ctrl.NewControllerManagedBy(mgr).Named("pending").WithOptions(kube.PromptOptions(workers)).
		For(&v1alpha1.PackageJob{}).
		Owns(kueue.WorkloadKind()).
		Watches(&v1alpha1.Spoke{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, spoke client.Object) []reconcile.Request {
			return r.waiting(ctx, spoke.GetName())
		})).
		Watches(kueue.WorkloadKind(), handler.EnqueueRequestsFromMapFunc(r.twinsOf), builder.WithPredicates(turnedShort)).
		Watches(kueue.PriorityClassKind(), all).
		Watches(&v1alpha1.PackageJob{}, all, builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: func(e event.UpdateEvent) bool { return standsInTheWay(e.ObjectOld) || standsInTheWay(e.ObjectNew) },
			DeleteFunc: func(e event.DeleteEvent) bool { return standsInTheWay(e.Object) },
		})).
		Complete(kube.RetryConflicts(reconcile.AsReconciler(r.Client, r)))
}

// standsInTheWay reports whether a job may be named in other jobs' causes.
func standsInTheWay(object client.Object) bool {
	job := object.(*v1alpha1.PackageJob)
	return job.Spec.Ended == nil && (len(job.Status.FailedNodes) > 0 || job.Spec.Stopped != nil)
}

func (r *Reconciler) waiting(ctx context.Context, spoke string) (requests []reconcile.Request) {
	jobs, err := index.Jobs(ctx, r.Client, index.Scope{Spoke: spoke, Live: true})
	if err != nil {
		log.FromContext(ctx).Error(err, "Listing queued jobs")
	}
	for i := range jobs {
		if isOurs(&jobs[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&jobs[i])})
		}
	}
	return requests
}

// isOurs reports whether a job's status is still this controller's to write. The spoke never says Pending.
func isOurs(job *v1alpha1.PackageJob) bool {
	succeeded := job.SucceededCondition()
	return !kueue.IsCopy(job) && job.Spec.Ended == nil && (succeeded == nil || succeeded.Reason == v1alpha1.ReasonPending)
}

// Reconcile writes one job's cause, if it has changed.
func (r *Reconciler) Reconcile(ctx context.Context, job *v1alpha1.PackageJob) (reconcile.Result, error) {
	if !isOurs(job) {
		return reconcile.Result{}, nil
	}
	seen, err := r.observe(ctx, job)
	if err != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	if seen.restraint.Frozen() || job.Spec.AdmittedNodes != nil || job.Spec.Deferred {
		result.RequeueAfter = recheckRestraint
	}
	if !meta.SetStatusCondition(&job.Status.Conditions, v1alpha1.SucceededCondition(v1alpha1.ReasonPending, message(seen))) {
		return result, nil
	}
	// The update's resourceVersion makes it lose to a status that has just come from the spoke.
	if err := r.Client.Status().Update(ctx, job); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("saving the Pending status: %w", err)
	}
	return result, nil
}

func (r *Reconciler) observe(ctx context.Context, job *v1alpha1.PackageJob) (seen observation, err error) {
	seen.job = job
	if seen.spoke, err = kube.Find[v1alpha1.Spoke](ctx, r.Client, "", job.Spec.Spoke); err != nil {
		return seen, err
	}
	if seen.workload, err = kueue.ReadWorkload(ctx, r.Client, job); err != nil {
		return seen, err
	}
	if seen.workload.Unjudged() {
		jobs, err := index.Jobs(ctx, r.Client, index.Scope{Spoke: job.Spec.Spoke, Live: true})
		if err != nil {
			return seen, err
		}
		if seen.workload.LacksQuota, err = twinLacksQuota(ctx, r.Client, seen.workload, jobs); err != nil {
			return seen, err
		}
	}
	switch {
	case job.Spec.Adopts == "" && (job.Spec.AdmittedNodes != nil || job.Spec.Deferred):
		seen.restraint, err = r.Accountant.Restraint(ctx, job.Spec.Spoke, job.Name)
	case !seen.workload.Exists:
		var missing bool
		if _, missing, err = kueue.Priority(ctx, r.Client, kueue.PriorityClassOf(job)); missing {
			seen.missingPriorityClass = kueue.PriorityClassOf(job)
		}
	case !seen.workload.Reserved:
		seen.holders, err = grants.Holders(ctx, r.Client, r.Accountant.Spokes.All, job)
	}
	return seen, err
}
