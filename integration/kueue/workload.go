package kueue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/workload"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
)

// quotaReasons are given with the feature gate UnadmittedWorkloadsObservability, which v0.19 brought.
var quotaReasons = []string{"WaitingForQuota", "ExceedsMaxQuota"}

// Shape is all that tells the Workloads of one queue apart for Kueue's scheduler.
type Shape struct{ Priority, Nodes, MinNodes int32 }

// Workload is what Kueue says about a PackageJob. The zero value is a job that has no Workload.
type Workload struct {
	Exists bool
	// Reserved is true once the hub's quota is set aside, though admission checks may be open.
	Reserved bool
	// ReservedNodes is how many slots that is.
	ReservedNodes int32
	// Uncharged is true if Kueue has reserved them against no quota, as some of its settings let it.
	Uncharged bool
	// Admitted is true while the job may start nodes.
	Admitted bool
	// Counted is true while Kueue counts the job's slots against the quota.
	Counted bool
	// Reclaimed is how many of the slots asked for have been returned, which Kueue calls reclaimable.
	Reclaimed int32
	// Terminating is true while the Workload is being deleted. jobframework then gives no more of its slots back.
	Terminating bool
	// Finished is true once Kueue has finished the Workload, which is for good.
	Finished bool
	// Protected is true if the Workload has our finalizer.
	Protected bool

	// LacksQuota is true if the scheduler has found too little quota.
	LacksQuota bool
	// Obstacle is Kueue's explanation of why no quota is reserved.
	Obstacle string
	Shape    Shape
	// OpenChecks are the admission checks that have not passed.
	OpenChecks []Check
	// LastStep is when the quota was reserved, or a check passed after that.
	LastStep time.Time
	// Reminded is when Remind last wrote to it, if ever.
	Reminded time.Time
}

// AwaitsOnly returns since when one admission check is all that stands before admission, or the zero time if that is not so.
func (w Workload) AwaitsOnly(check string) time.Time {
	if !w.Counted || len(w.OpenChecks) != 1 || w.OpenChecks[0].Name != check {
		return time.Time{}
	}
	return w.LastStep
}

// Unjudged reports whether Kueue has neither reserved quota nor said why not. From v0.18 on
// that lasts for as long as another Workload of the same Shape, in the same queue, lacks quota.
func (w Workload) Unjudged() bool { return w.Exists && !w.Reserved && !w.Finished && w.Obstacle == "" }

// Check is an admission check that has not passed.
type Check struct {
	Name    string
	Message string
}

// MapWorkloads lets a client with a fixed mapper read Workloads.
func MapWorkloads(mapper *meta.DefaultRESTMapper) {
	mapper.Add(kueueapi.GroupVersion.WithKind("Workload"), meta.RESTScopeNamespace)
}

// WorkloadKind returns an empty Workload, for watches.
func WorkloadKind() client.Object { return &kueueapi.Workload{} }

// JobOf returns the PackageJob that a Workload is for.
func JobOf(wl client.Object) (types.NamespacedName, bool) {
	owner := metav1.GetControllerOf(wl)
	if owner == nil || owner.Kind != packageJobKind.Kind {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: wl.GetNamespace(), Name: owner.Name}, true
}

// getWorkload returns nil if the job has none. It goes by name, because a
// deletion with --cascade=orphan takes the owner reference away.
func getWorkload(ctx context.Context, c client.Reader, job *v1alpha1.PackageJob, opts ...client.GetOption) (*kueueapi.Workload, error) {
	name := jobframework.GetWorkloadNameForOwnerWithGVK(job.Name, job.UID, packageJobKind)
	return kube.Find[kueueapi.Workload](ctx, c, job.Namespace, name, opts...)
}

// HasWorkload reports whether one of MultiKueue's copies has its Workload. Only by that does MultiKueue find a copy to delete.
func HasWorkload(ctx context.Context, c client.Reader, job *v1alpha1.PackageJob) (bool, error) {
	wl, err := kube.Find[kueueapi.Workload](ctx, c, job.Namespace, jobframework.PrebuiltWorkloadNameFor(job), client.UnsafeDisableDeepCopy)
	return wl != nil, err
}

// ReadWorkload returns the state of a hub job's Workload, or with a spoke's client that of MultiKueue's copy.
func ReadWorkload(ctx context.Context, c client.Reader, job *v1alpha1.PackageJob) (Workload, error) {
	wl, err := getWorkload(ctx, c, job, client.UnsafeDisableDeepCopy)
	if wl == nil {
		return Workload{}, err
	}
	return Describe(wl), nil
}

// Describe takes an object of WorkloadKind.
func Describe(object client.Object) Workload {
	wl := object.(*kueueapi.Workload)
	evicted := meta.FindStatusCondition(wl.Status.Conditions, kueueapi.WorkloadEvicted)
	isEvicted := evicted != nil && evicted.Status == metav1.ConditionTrue
	// Even if it is reactivated, Kueue may have given a deactivated Workload's quota to another meanwhile.
	deactivated := !workload.IsActive(wl) || isEvicted && strings.HasPrefix(evicted.Reason, kueueapi.WorkloadDeactivated)

	seen := Workload{
		Exists:      true,
		Terminating: !wl.DeletionTimestamp.IsZero(),
		Reserved:    workload.HasQuotaReservation(wl),
		Finished:    workload.IsFinished(wl),
		Protected:   controllerutil.ContainsFinalizer(wl, v1alpha1.Finalizer),
	}
	if reminded, found := wl.Annotations[annotationReminded]; found {
		seen.Reminded, _ = time.Parse(time.RFC3339, reminded) // A spoilt one counts as none.
	}
	if admission := wl.Status.Admission; admission != nil && len(admission.PodSetAssignments) > 0 {
		slots := &admission.PodSetAssignments[0]
		seen.ReservedNodes = ptr.Deref(slots.Count, 0)
		seen.Uncharged = seen.ReservedNodes > 0 && slots.Flavors[v1alpha1.ResourceNodes] == ""
	}
	seen.Counted = seen.Reserved && !deactivated && !seen.Finished
	seen.Admitted = seen.Counted && workload.IsAdmitted(wl) && !isEvicted && !seen.Terminating && !seen.Uncharged

	if reserved := meta.FindStatusCondition(wl.Status.Conditions, kueueapi.WorkloadQuotaReserved); reserved != nil && !seen.Reserved {
		seen.Obstacle = reserved.Message
		// By default Kueue gives the one reason, Pending, for want of quota and for other obstacles.
		seen.LacksQuota = slices.Contains(quotaReasons, reserved.Reason) || strings.Contains(reserved.Message, "insufficient")
	}
	if sets := wl.Spec.PodSets; len(sets) > 0 {
		seen.Shape = Shape{ptr.Deref(wl.Spec.Priority, 0), sets[0].Count, ptr.Deref(sets[0].MinCount, sets[0].Count)}
	}
	if seen.Reserved {
		seen.LastStep = meta.FindStatusCondition(wl.Status.Conditions, kueueapi.WorkloadQuotaReserved).LastTransitionTime.Time
	}
	for _, pods := range wl.Status.ReclaimablePods {
		seen.Reclaimed += pods.Count
	}
	for _, check := range wl.Status.AdmissionChecks {
		if check.State != kueueapi.CheckStateReady {
			seen.OpenChecks = append(seen.OpenChecks, Check{Name: string(check.Name), Message: check.Message})
		} else if check.LastTransitionTime.After(seen.LastStep) {
			seen.LastStep = check.LastTransitionTime.Time
		}
	}
	return seen
}

// ProtectWorkload adds our finalizer, so that Kueue goes on counting the Workload if someone deletes it.
func ProtectWorkload(ctx context.Context, c client.Client, job *v1alpha1.PackageJob) error {
	wl, err := getWorkload(ctx, c, job)
	if wl == nil {
		return err
	}
	return kube.SetFinalizer(ctx, c, wl, true)
}

// UnprotectWorkload undoes ProtectWorkload for a job that has ended. It reads
// through uncached, because a stale Workload might not show the finalizer.
func UnprotectWorkload(ctx context.Context, c client.Client, uncached client.Reader, job *v1alpha1.PackageJob) error {
	wl, err := getWorkload(ctx, uncached, job)
	if wl == nil {
		return err
	}
	if err := kube.SetFinalizer(ctx, c, wl, false); err != nil || job.DeletionTimestamp.IsZero() {
		return err
	}
	// jobframework does not finish a deleted job's Workload, and an orphaned one would keep its quota for ever.
	if _, err := workload.Delete(ctx, c, wl); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Workload %s: %w", wl.Name, err)
	}
	return nil
}
