package batch

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
)

func TestOnlyProgressWaitsForTheBatch(t *testing.T) {
	claimed := func(run *v1alpha1.Run) *v1alpha1.NodeState {
		if run != nil {
			run.Job = "j"
		}
		return &v1alpha1.NodeState{Spec: v1alpha1.NodeStateSpec{Claim: &v1alpha1.Claim{Job: "j"}}, Status: v1alpha1.NodeStateStatus{Run: run}}
	}
	for name, tc := range map[string]struct {
		after            *v1alpha1.NodeState
		progress, atWork bool
	}{
		"claimed":   {claimed(nil), true, true},
		"started":   {claimed(&v1alpha1.Run{Phase: v1alpha1.NodeChanging}), true, true},
		"succeeded": {claimed(&v1alpha1.Run{Phase: v1alpha1.NodeSucceeded}), true, false},
		"dropped":   {&v1alpha1.NodeState{}, true, false},
		"blocked":   {after: claimed(&v1alpha1.Run{Phase: v1alpha1.NodeChanging, Blocked: true})},
		"holding":   {after: claimed(&v1alpha1.Run{Phase: v1alpha1.NodeHolding})},
		"failed":    {after: claimed(&v1alpha1.Run{Phase: v1alpha1.NodeFailed})},
		"released":  {after: claimed(&v1alpha1.Run{Phase: v1alpha1.NodeReleased})},
		"deleted":   {},
	} {
		progress := progressOf(kube.Change[v1alpha1.NodeState]{Before: claimed(nil), After: tc.after}) == "j"
		if atWork := jobAtWork(tc.after) == "j"; progress != tc.progress || atWork != tc.atWork {
			t.Errorf("%s: progress is %t, and at work %t", name, progress, atWork)
		}
	}
	for working, want := range map[int]time.Duration{0: gather, 100: 5 * time.Second, v1alpha1.MaxBatchNodes: slowestPace} {
		if got := paceOf(working); got != want {
			t.Errorf("with %d nodes at work, progress waits %s, not %s", working, got, want)
		}
	}
}

func TestOnlyAHeldNodeThatKeepsItsLabelsIsUnderOurHands(t *testing.T) {
	labelled := func(keys ...string) *corev1.Node {
		node := &corev1.Node{}
		for _, key := range keys {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, "true")
		}
		return node
	}
	free, held := labelled(), labelled(v1alpha1.LabelHeldBy)
	for name, tc := range map[string]struct {
		before, after *corev1.Node
		want          bool
	}{
		"marked": {free, held, true}, "rebooted": {held, held, true}, "returned": {held, free, true},
		"not ours": {free, free, false}, "skipped": {held, labelled(v1alpha1.LabelHeldBy, v1alpha1.LabelSkip), false}, "deleted": {held, nil, false},
	} {
		if got := underOurHands(kube.Change[corev1.Node]{Before: tc.before, After: tc.after}); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestThePaceFollowsTheNodesAtWork(t *testing.T) {
	var w workforce
	for i := range 10 {
		w.note(strconv.Itoa(i), "a")
	}
	w.note("0", "a") // The same node's next event.
	w.note("1", "b")
	w.note("2", "")
	w.note("never seen", "")
	if got := w.pace("a"); got != paceOf(8) {
		t.Errorf("with eight nodes at work, progress waits %s", got)
	}
	for i := range 10 {
		w.note(strconv.Itoa(i), "")
	}
	if len(w.jobs)+len(w.sizes) > 0 {
		t.Errorf("with no node at work, %v and %v are left", w.jobs, w.sizes)
	}
}

func TestABatchsLastNodeIsKnown(t *testing.T) {
	var w workforce
	for i, step := range []struct {
		node, job string
		wasLast   bool
	}{
		{"x", "a", false},
		{"x", "a", false},
		{"y", "a", false},
		{"x", "", false},
		{"y", "", true},
		{"y", "", false},
	} {
		if got := w.note(step.node, step.job); got != step.wasLast {
			t.Errorf("step %d: got %t", i, got)
		}
	}
}
