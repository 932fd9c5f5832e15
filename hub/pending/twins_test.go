package pending

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/integration/kueue"
)

// oneWorkload answers for any name.
type oneWorkload struct {
	client.Reader
	*kueueapi.Workload
}

func (c oneWorkload) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.DeepCopyInto(into.(*kueueapi.Workload))
	return nil
}

func TestOnlyATwinsLackOfQuotaExplainsKueuesSilence(t *testing.T) {
	unjudged := kueue.Workload{Exists: true, Shape: kueue.Shape{Nodes: 4, MinNodes: 1}}
	for name, tc := range map[string]struct {
		edit func(*kueueapi.Workload)
		want bool
	}{
		"a twin":           {func(*kueueapi.Workload) {}, true},
		"another priority": {func(wl *kueueapi.Workload) { wl.Spec.Priority = new(int32(1)) }, false},
		"another size":     {func(wl *kueueapi.Workload) { wl.Spec.PodSets[0].Count = 5 }, false},
		"all or nothing":   {func(wl *kueueapi.Workload) { wl.Spec.PodSets[0].MinCount = nil }, false},
		"unjudged as well": {func(wl *kueueapi.Workload) { wl.Status.Conditions = nil }, false},
		"finished": {func(wl *kueueapi.Workload) {
			wl.Status.Conditions = append(wl.Status.Conditions, metav1.Condition{Type: kueueapi.WorkloadFinished, Status: metav1.ConditionTrue})
		}, false},
	} {
		other := &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{PodSets: []kueueapi.PodSet{{Count: 4, MinCount: new(int32(1))}}}}
		other.Status.Conditions = []metav1.Condition{{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionFalse, Message: "insufficient unused quota"}}
		tc.edit(other)
		if got, err := twinLacksQuota(t.Context(), oneWorkload{Workload: other}, unjudged, make([]v1alpha1.PackageJob, 1)); err != nil || got != tc.want {
			t.Errorf("%s: got %t and %v", name, got, err)
		}
	}
}

func TestTwinsAreWokenOnlyByNewsOfALackOfQuota(t *testing.T) {
	workload := func(nodes int32, obstacle string) *kueueapi.Workload {
		wl := &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{PodSets: []kueueapi.PodSet{{Count: nodes}}}}
		wl.Status.Conditions = []metav1.Condition{{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionFalse, Message: obstacle}}
		return wl
	}
	short, larger, inactive := workload(4, "insufficient unused quota"), workload(5, "insufficient unused quota"), workload(4, "the queue is inactive")
	updated := func(before, after *kueueapi.Workload) bool {
		return turnedShort.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
	}
	for name, tc := range map[string]struct{ got, want bool }{
		"it turns short":        {updated(inactive, short), true},
		"it is first seen so":   {turnedShort.Create(event.CreateEvent{Object: short}), true},
		"its shape changes":     {updated(short, larger), true},
		"it stays as it is":     {updated(short, short), false},
		"it is short no longer": {updated(short, inactive), false},
		"the manager starts":    {turnedShort.Create(event.CreateEvent{Object: short, IsInInitialList: true}), false},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %t", name, tc.got)
		}
	}
}
