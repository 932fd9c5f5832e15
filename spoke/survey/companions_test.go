package survey

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

func TestWhichRolloutsShareADrain(t *testing.T) {
	says := func(reason string) edit {
		return func(s *scene) {
			s.rollout.Status.RevisionID, s.rollout.Status.Reason = s.rollout.Spec.RevisionID(), reason
		}
	}
	changing := func(s *scene) {
		s.state.Spec.Claim, s.state.Status.Run = &v1alpha1.Claim{Rollout: "root"}, &v1alpha1.Run{Phase: v1alpha1.NodeChanging}
	}
	baseRuns := func(s *scene) { s.base.Spec.Open, s.base.Status.Reason = true, v1alpha1.ReasonRunning }
	for name, tc := range map[string]struct {
		edits  []edit
		shares bool
	}{
		"a new one, with no status yet":      {nil, true},
		"one that waits for quota":           {[]edit{says(v1alpha1.ReasonPending)}, true},
		"of a higher priority":               {[]edit{func(s *scene) { s.rollout.Spec.Priority = 1 }}, true},
		"behind a rollout that goes ahead":   {[]edit{followsBase, baseRuns}, true},
		"behind one that is done there":      {[]edit{followsBase, baseInstalled}, true},
		"not behind one that is not open":    {[]edit{followsBase}, false},
		"not of a lower priority":            {[]edit{func(s *scene) { s.rollout.Spec.Priority = -1 }}, false},
		"not in a closed wave":               {[]edit{func(s *scene) { s.rollout.Spec.Open = false }}, false},
		"not paused":                         {[]edit{says(v1alpha1.ReasonRunning), func(s *scene) { s.rollout.Spec.Paused = true }}, false},
		"not paused on the spoke":            {[]edit{says(v1alpha1.ReasonPaused)}, false},
		"not failed":                         {[]edit{says(v1alpha1.ReasonFailed)}, false},
		"not failed elsewhere":               {[]edit{func(s *scene) { s.rollout.Spec.Halted = true }}, false},
		"not soaking":                        {[]edit{says(v1alpha1.ReasonSoaking)}, false},
		"not aborted":                        {[]edit{func(s *scene) { s.rollout.Spec.AbortedRevisions = []int64{1} }}, false},
		"not deleted":                        {[]edit{func(s *scene) { s.rollout.DeletionTimestamp = new(metav1.Unix(1, 0)) }}, false},
		"not done with the node":             {[]edit{installed}, false},
		"not for other nodes":                {[]edit{unlabelled}, false},
		"not one that has skipped it":        {[]edit{skipped}, false},
		"not one that a taint keeps off":     {[]edit{tainted("gpu", "NoSchedule")}, false},
		"but maybe while another changes it": {[]edit{tainted(corev1.TaintNodeUnreachable, "NoExecute"), changing}, true},
		"not one that changes it in service": {[]edit{func(s *scene) { s.rollout.Spec.Packages[0].Interrupt = nil }}, false},
	} {
		s := newScene(append([]edit{func(s *scene) {
			s.rollout.Spec.Open, s.rollout.Spec.Packages[0].Name = true, "own"
			s.rollout.Spec.Packages[0].Interrupt = &v1alpha1.Interrupt{Type: v1alpha1.InterruptDrain}
		}}, tc.edits...))
		shares := false
		for _, companion := range Companions(s.root, []v1alpha1.SpokeRollout{*s.rollout, *s.base, *s.root}, time.Unix(0, 0)) {
			shares = shares || companion.Object().Name == "r" && companion.OwesDrain(s.node, s.state)
		}
		if shares != tc.shares {
			t.Errorf("%s: got %t", name, shares)
		}
	}
}
