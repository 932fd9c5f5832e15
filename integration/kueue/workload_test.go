package kueue

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

func TestTheLongestJobsWorkloadJustFitsALabel(t *testing.T) {
	for length, fits := range map[int]bool{MaxJobName: true, MaxJobName + 1: false} {
		name := jobframework.GetWorkloadNameForOwnerWithGVK(strings.Repeat("a", length), "uid", packageJobKind)
		if objections := validation.IsValidLabelValue(name); (len(objections) == 0) != fits {
			t.Errorf("a job of %d characters has the Workload %s; objections: %q", length, name, objections)
		}
	}
}

func TestACopyFindsItsWorkloadAsEachReleaseNamesIt(t *testing.T) {
	if err := readIdentifierAnnotations(); err != nil {
		t.Fatal(err)
	}
	c := clientWith(t, &kueueapi.Workload{ObjectMeta: metav1.ObjectMeta{Name: "prebuilt"}})
	naming := func(name string) map[string]string {
		return map[string]string{"kueue.x-k8s.io/prebuilt-workload-name": name}
	}
	for name, tc := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"a label, up to v0.17":      {metav1.ObjectMeta{Labels: naming("prebuilt")}, true},
		"an annotation, from v0.18": {metav1.ObjectMeta{Annotations: naming("prebuilt")}, true},
		"one that is gone":          {metav1.ObjectMeta{Annotations: naming("gone")}, false},
	} {
		if got, err := HasWorkload(t.Context(), c, &v1alpha1.PackageJob{ObjectMeta: tc.meta}); err != nil || got != tc.want {
			t.Errorf("%s: got %t and %v", name, got, err)
		}
	}
}

func TestAPodsGroupIsInItsLabelOrItsAnnotation(t *testing.T) {
	group := map[string]string{"kueue.x-k8s.io/pod-group-name": "gang"}
	for _, meta := range []metav1.ObjectMeta{{Labels: group}, {Annotations: group}} {
		if got := GroupOf(&corev1.Pod{ObjectMeta: meta}); got != "gang" {
			t.Errorf("%v: got %q", meta, got)
		}
	}
}

func TestWhyAWorkloadHasNoQuota(t *testing.T) {
	for name, tc := range map[string]struct {
		reason, message      string
		lacksQuota, unjudged bool
	}{
		"not tried, or passed over":      {unjudged: true},
		"too little quota":               {"Pending", "couldn't assign flavors to pod set nodes: insufficient unused quota for fleetwright.dev/nodes", true, false},
		"another obstacle":               {"Inadmissible", "ClusterQueue q is inactive", false, false},
		"passed over, with its reason":   {"WaitingForQuota", "Bypassed scheduling evaluation because an equivalent workload recently failed", true, false},
		"passed over, as too large":      {"ExceedsMaxQuota", "Bypassed scheduling evaluation because an equivalent workload recently failed", true, false},
		"behind a job that is not ready": {"WaitingForPodsReady", "waiting for all admitted workloads to be in PodsReady condition", false, false},
	} {
		wl := &kueueapi.Workload{}
		if tc.reason != "" {
			wl.Status.Conditions = []metav1.Condition{{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionFalse, Reason: tc.reason, Message: tc.message}}
		}
		if got := Describe(wl); got.LacksQuota != tc.lacksQuota || got.Unjudged() != tc.unjudged || got.Obstacle != tc.message {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatAWorkloadBacks(t *testing.T) {
	condition := func(kind, reason string) func(*kueueapi.Workload) {
		return func(wl *kueueapi.Workload) {
			wl.Status.Conditions = append(wl.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason})
		}
	}
	chargedFor := func(resource corev1.ResourceName) func(*kueueapi.Workload) {
		return func(wl *kueueapi.Workload) {
			wl.Status.Admission = &kueueapi.Admission{PodSetAssignments: []kueueapi.PodSetAssignment{{
				Count: new(int32(2)), Flavors: map[corev1.ResourceName]kueueapi.ResourceFlavorReference{resource: "flavor"},
			}}}
		}
	}
	cases := map[string]struct {
		edit              func(*kueueapi.Workload)
		counted, admitted bool
	}{
		"admitted, it may start nodes":        {func(*kueueapi.Workload) {}, true, true},
		"with checks open, it only has quota": {func(wl *kueueapi.Workload) { wl.Status.Conditions = wl.Status.Conditions[:1] }, true, false},
		"charged for no node, it starts none": {chargedFor(corev1.ResourceCPU), true, false},
		"evicted, it keeps its quota":         {condition(kueueapi.WorkloadEvicted, kueueapi.WorkloadEvictedByPreemption), true, false},
		"terminating, it keeps its quota":     {func(wl *kueueapi.Workload) { wl.DeletionTimestamp = new(metav1.Unix(1, 0)) }, true, false},
		"deactivated, it has none at once":    {func(wl *kueueapi.Workload) { wl.Spec.Active = new(false) }, false, false},
		"reactivated, it does not regain it":  {condition(kueueapi.WorkloadEvicted, "DeactivatedDueToAdmissionCheck"), false, false},
		"finished, it has none":               {condition(kueueapi.WorkloadFinished, kueueapi.WorkloadFinishedReasonFailed), false, false},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			wl := &kueueapi.Workload{}
			chargedFor(v1alpha1.ResourceNodes)(wl)
			condition(kueueapi.WorkloadQuotaReserved, "")(wl)
			condition(kueueapi.WorkloadAdmitted, "")(wl)
			tc.edit(wl)
			if got := Describe(wl); got.Counted != tc.counted || got.Admitted != tc.admitted {
				t.Errorf("got %+v, want counted %t and admitted %t", got, tc.counted, tc.admitted)
			}
		})
	}
}
