package pending

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/integration/kueue"
)

type edit func(*observation)

func given(edits ...edit) observation {
	seen := observation{
		job: &v1alpha1.PackageJob{Spec: v1alpha1.PackageJobSpec{Spoke: "s", ManagedBy: v1alpha1.ManagedByMultiKueue}},
		spoke: &v1alpha1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Status: v1alpha1.SpokeStatus{Limits: []v1alpha1.QuotaLimit{
			{Kind: "ClusterQueue", Name: "fleetwright-s", MaxNodes: new(int64(4))}, {Kind: "Cohort", Name: "eu"}, {Kind: "Cohort", Name: "fleetwright", MaxNodes: new(int64(6))},
		}}},
		workload: kueue.Workload{Exists: true},
	}
	for _, apply := range edits {
		apply(&seen)
	}
	return seen
}

func lacksQuota(o *observation) { o.workload.LacksQuota = true }

func ofDomain(nodes int32) edit {
	return func(o *observation) { o.job.Spec.SmallestDomain = v1alpha1.Domain{Name: "rack", Nodes: nodes} }
}

func reserved(checks ...kueue.Check) edit {
	return func(o *observation) { o.workload.Reserved, o.workload.OpenChecks = true, checks }
}

func spokeSays(condition, reason, message string) edit {
	return func(o *observation) {
		o.spoke.Status.Conditions = append(o.spoke.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionFalse, Reason: reason, Message: message})
	}
}

func TestMessageNamesTheCause(t *testing.T) {
	dispatch := kueue.Check{Name: "fleetwright-s"}
	onHold := spokeSays(v1alpha1.ConditionQueueReady, v1alpha1.ReasonQueueHeld, "queue is held")
	cases := map[string]struct {
		seen observation
		want string
	}{
		"a job just queued is not blank": {given(), "ClusterQueue fleetwright-s"},
		"nor is one with no Workload":    {given(func(o *observation) { o.workload = kueue.Workload{} }), "Workload"},
		"quota in use":                   {given(lacksQuota), "not enough quota: other batches use it (ClusterQueue fleetwright-s allows 4 nodes, Cohort fleetwright allows 6 nodes)"},
		"the level that allows nothing":  {given(func(o *observation) { *o.spoke.Status.Limits[2].MaxNodes = 0 }), "not enough quota: Cohort fleetwright allows 0"},
		"failed nodes that hold the slots": {given(lacksQuota, func(o *observation) {
			o.holders = []v1alpha1.PackageJob{{Spec: v1alpha1.PackageJobSpec{Spoke: "t", Rollout: "base"}, Status: v1alpha1.PackageJobStatus{FailedNodes: []string{"gpu-7"}}}}
		}), "gpu-7 (spoke t, batch of rollout base)"},
		"a domain that can never fit":           {given(lacksQuota, ofDomain(5)), "not enough quota: domain rack has 5 nodes, but ClusterQueue fleetwright-s allows 4"},
		"one that can":                          {given(lacksQuota, ofDomain(4)), "not enough quota for the 4 nodes of domain rack: other batches use it"},
		"one that the spoke has no room for":    {given(reserved(dispatch), ofDomain(4)), "on s), for the 4 nodes of domain rack"},
		"a queue on hold, before quota":         {given(lacksQuota, onHold), "queue is held"},
		"a hold does not stop a reserved job":   {given(onHold, reserved(dispatch)), "the spoke's own quota"},
		"an unreachable spoke, before quota":    {given(lacksQuota, spokeSays(v1alpha1.ConditionConnected, v1alpha1.ReasonUnreachable, "s is unreachable")), "s is unreachable"},
		"a spoke that only MultiKueue has lost": {given(reserved(dispatch), spokeSays(v1alpha1.ConditionQueueReady, v1alpha1.ReasonUnreachable, "s is unreachable")), "s is unreachable"},
		"the user's own check, before dispatch": {given(reserved(dispatch, kueue.Check{Name: "freeze", Message: "until Monday"})), "freeze has not passed: until Monday"},
		"a missing Spoke":                       {given(func(o *observation) { o.spoke = nil }), "Spoke s is missing"},
		"a missing priority class":              {given(func(o *observation) { o.workload, o.missingPriorityClass = kueue.Workload{}, "urgent" }), "WorkloadPriorityClass urgent"},
		"an eviction":                           {given(func(o *observation) { o.job.Spec.Stopped = &v1alpha1.JobStop{Message: "preempted"} }), "preempted"},
		"nodes held with no quota": {given(func(o *observation) {
			o.job.Spec.AdmittedNodes, o.restraint.Unbacked = new(int32(2)), []string{"base-t-1"}
		}), "base-t-1"},
		"an admission that is charged to no quota": {given(func(o *observation) {
			o.job.Spec.AdmittedNodes, o.workload.Uncharged = new(int32(2)), true
		}), "give ClusterQueue fleetwright-s a quota for fleetwright.dev/nodes"},
		"a spoke's manager that does not start": {given(func(o *observation) { o.job.Spec.AdmittedNodes = new(int32(2)) }), "manager of spoke s"},
		"Kueue's own words, cut to fit":         {given(func(o *observation) { o.workload.Obstacle = strings.Repeat("no\nflavor ", 500) }), "no flavor"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if got := message(tc.seen); !strings.HasPrefix(got, "waiting for MultiKueue admission") || !strings.Contains(got, tc.want) || len(got) > 512 {
				t.Errorf("got %q, want %q in it", got, tc.want)
			}
		})
	}
}

func TestALocalSpokeWaitsForPlainKueue(t *testing.T) {
	got := message(given(reserved(), func(o *observation) {
		o.job.Spec.ManagedBy, o.spoke.Spec.Connection.Type = "", v1alpha1.ConnectionLocal
	}))
	if !strings.HasPrefix(got, "waiting for Kueue admission") || strings.Contains(got, "own quota") {
		t.Errorf("got %q", got)
	}
}

func TestTheSpokesStatusIsNeverOverwritten(t *testing.T) {
	for reason, want := range map[string]bool{
		v1alpha1.ReasonPending: true, v1alpha1.ReasonRunning: false, v1alpha1.ReasonHolding: false, v1alpha1.ReasonSucceeded: false, v1alpha1.ReasonFailed: false,
	} {
		job := &v1alpha1.PackageJob{Status: v1alpha1.PackageJobStatus{Conditions: []metav1.Condition{v1alpha1.SucceededCondition(reason, "")}}}
		if got := isOurs(job); got != want {
			t.Errorf("%s: ours is %t, want %t", reason, got, want)
		}
	}
	if !isOurs(&v1alpha1.PackageJob{}) {
		t.Error("a blank job is left blank")
	}
}
