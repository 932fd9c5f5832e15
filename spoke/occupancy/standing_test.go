package occupancy

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// unreadable refuses each Workload.
type unreadable struct{ client.Reader }

func (unreadable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errors.New("forbidden")
}

func gpuPod(i int, gpus int64, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := busyPod(i)
	pod.Status.StartTime = new(metav1.Unix(int64(1000+i), 0))
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"amd.com/gpu": *resource.NewQuantity(gpus, resource.DecimalSI), "cpu": resource.MustParse("9")}
	for _, edit := range edits {
		edit(&pod)
	}
	return &pod
}

func indexOf(t *testing.T, policy drain.Policy, pods ...*corev1.Pod) *index {
	t.Helper()
	x := newIndex(unreadable{}, policy)
	x.budgets["team"] = []*drain.Budget{drain.NewBudget(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "none-may-go"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "true"}}},
	})}
	for _, pod := range pods {
		if err := x.put(t.Context(), pod); err != nil {
			t.Fatal(err)
		}
	}
	return x
}

func TestALoadSumsUpItsPods(t *testing.T) {
	got := indexOf(t, drain.Policy{}, gpuPod(2, 1), gpuPod(3, 2), gpuPod(1, 4)).view(time.Now()).Loads["node-0"]
	if got.GPUs != 7 || got.Oldest.Unix() != 1001 || got.Newest.Unix() != 1003 {
		t.Errorf("got %+v", got)
	}
}

func TestHowLongALoadMayTakeToShutDown(t *testing.T) {
	queued := func(pod *corev1.Pod) { pod.Annotations = map[string]string{"kueue.x-k8s.io/workload": "llm"} }
	for name, tc := range map[string]struct {
		seconds int64
		given   v1alpha1.Duration
		edits   []func(*corev1.Pod)
		want    time.Duration
	}{
		"the slowest pod's own time":       {seconds: 1800, want: 30 * time.Minute},
		"up to an hour":                    {seconds: math.MaxInt64, want: time.Hour},
		"the drain's, if it has one":       {seconds: 1800, given: "1m", want: time.Minute},
		"but not for a job of Kueue's":     {1800, "1m", []func(*corev1.Pod){queued}, 30 * time.Minute},
		"unless the drain's is the longer": {1800, "2h", []func(*corev1.Pod){queued}, 2 * time.Hour},
	} {
		slowest := gpuPod(1, 1, tc.edits...)
		slowest.Spec.TerminationGracePeriodSeconds = &tc.seconds
		view := indexOf(t, drain.Policy{Rollout: v1alpha1.Drain{GracePeriod: tc.given}}, slowest, gpuPod(2, 1)).view(time.Now())
		if got := view.Loads["node-0"].Grace; got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func placed(pod *corev1.Pod) {
	pod.Annotations = map[string]string{"kueue.x-k8s.io/workload": "llm", "kueue.x-k8s.io/podset-required-topology": "rack"}
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: pod.Spec.NodeName}
}

func TestWhatADeadlineCanGetPast(t *testing.T) {
	guarded := func(pod *corev1.Pod) { pod.Labels = map[string]string{"guarded": "true"} }
	bare := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }
	evicts := v1alpha1.Drain{WaitTimeout: "1h", OnWaitTimeout: v1alpha1.OnWaitTimeoutEvict}
	for name, tc := range map[string]struct {
		drain             v1alpha1.Drain
		edit              func(*corev1.Pod)
		obstruction, firm string
	}{
		"a job":                       {edit: func(*corev1.Pod) {}},
		"a bare pod":                  {edit: bare, obstruction: "is not expected to end"},
		"not a waitFor":               {v1alpha1.Drain{WaitFor: []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{}}}}, bare, "", "drain.waitFor"},
		"nor a job's own budget":      {edit: guarded, firm: "none-may-go"},
		"unless budgets are ignored":  {drain: v1alpha1.Drain{DisruptionBudgets: v1alpha1.DisruptionBudgetsIgnore}, edit: guarded},
		"nor an evictable pod's":      {v1alpha1.Drain{BatchPods: v1alpha1.PodsEvict, BarePods: v1alpha1.PodsEvict}, guarded, "none-may-go", "none-may-go"},
		"a job that may be a gang":    {edit: placed, obstruction: "Workload team/llm"},
		"which a timeout evicts, too": {drain: evicts, edit: placed},
	} {
		view := indexOf(t, drain.Policy{Rollout: tc.drain}, gpuPod(0, 1, tc.edit)).view(time.Now())
		for got, want := range map[*string]string{new(view.Obstructed["node-0"]): tc.obstruction, new(view.Loads["node-0"].Firm): tc.firm} {
			if !strings.Contains(*got, want) || (*got == "") != (want == "") {
				t.Errorf("%s: got %q, want %q", name, *got, want)
			}
		}
	}
}

func TestAGangKeepsItsNodesUntilItsLastPodHasGone(t *testing.T) {
	first, last := gpuPod(0, 8, placed), gpuPod(10, 8, placed)
	x := indexOf(t, drain.Policy{}, first, last)
	x.remove(first)
	if view := x.view(time.Now()); view.Busy["node-0"].Name != "Workload team/llm" || len(view.Obstructed) != 2 {
		t.Errorf("with one pod left: %+v", view)
	}
	x.touched = nil
	x.remove(last)
	if view := x.view(time.Now()); len(view.Busy)+len(view.Obstructed)+len(x.gangs) > 0 || len(x.touched) != 2 {
		t.Errorf("with none: %+v, and news of %v", view, x.touched)
	}
}

func TestAnArrivalWakesOnlyForASparedNode(t *testing.T) {
	woken := 0
	tracker := NewTracker(nil)
	tracker.launch, tracker.wake = func(*feed) func() { return func() {} }, func(string, time.Duration) { woken++ }
	tracker.View("r", drain.Policy{})
	arrive := func(at int64) {
		tracker.update(tracker.followers["r"].feed, "a", standing{job: Job{Name: "j"}, load: Load{Newest: time.Unix(at, 0)}})
	}
	for i, step := range []struct {
		do   func()
		want int
	}{
		{func() { arrive(1) }, 0},
		{func() { tracker.FollowArrivals("r", map[string]bool{"a": true}) }, 1},
		{func() { arrive(1) }, 1},
		{func() { arrive(2) }, 2},
	} {
		if step.do(); woken != step.want {
			t.Fatalf("step %d: woken %d times", i, woken)
		}
	}
}

func TestWhatProtectsOnePodOfAGangHoldsAllItsNodes(t *testing.T) {
	policy := drain.Policy{Rollout: v1alpha1.Drain{WaitFor: []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"precious": "true"}}}}}}
	for label, want := range map[string]string{"precious": "with node node-1, which runs pod", "guarded": "cannot do without all its pods", "other": ""} {
		x := indexOf(t, policy, gpuPod(0, 8, placed), gpuPod(10, 8, placed))
		x.touched = nil
		if err := x.put(t.Context(), gpuPod(10, 8, placed, func(pod *corev1.Pod) { pod.Labels = map[string]string{label: "true"} })); err != nil {
			t.Fatal(err)
		}
		if got := x.on("node-0", time.Now()).load.Firm; !strings.Contains(got, want) || (got == "") != (want == "") || slices.Contains(x.touched, "node-0") != (want != "") {
			t.Errorf("%s: got %q, and news of %v; want %q", label, got, x.touched, want)
		}
	}
}
