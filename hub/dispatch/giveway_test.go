package dispatch

import (
	"testing"
	"time"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/grants"
	"fleetwright.dev/fleetwright/integration/kueue"
)

func TestGivingWay(t *testing.T) {
	running, released := recorded(v1alpha1.ReasonRunning), recorded(v1alpha1.ReasonWithdrawn)
	waits := func(p *pair) { p.remote.Batch(last(p).Name).WaitingNodes = 1 }
	starving := func(p *pair) { p.above.Starved, p.above.QueuedAt = "urgent", now.Add(-time.Hour) }
	short := func(p *pair) { p.above.Short = "urgent" }
	forgotten := func(p *pair) { p.remote.Spec.Grants = nil }
	cases := map[string]struct {
		pair *pair
		at   time.Duration
		want string
	}{
		"waiting nodes give their slots to a job that has none": {given(granted, running, waits, noDemand, starving), 0, "revision 1 -j1"},
		"or too few":                                    {given(granted, running, waits, noDemand, short), 0, "revision 1 -j1"},
		"nodes at work do not":                          {given(granted, running, noDemand, starving), 0, ""},
		"nor waiting ones, for no one":                  {given(granted, running, waits, noDemand), 0, ""},
		"the slots are freed before a successor queues": {given(granted, withdrawn, released, starving), 0, "end j1"},
		"which then leaves a head start":                {given(granted, released, ended, forgotten, starving), headStart - time.Second, ""},
		"and takes its place behind":                    {given(granted, released, ended, forgotten, starving), headStart, "queue 10"},
		"nothing is queued beside a short batch":        {given(short), time.Hour, ""},
	}
	for name, tc := range cases {
		if got := writes(plan(tc.pair, 2, now.Add(tc.at))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	if n := plan(given(granted, running, waits, noDemand), 2, now); n.wakeAfter == 0 {
		t.Error("nothing would bring a pass when an urgent job comes")
	}
}

// limited reserves four slots for the job, under a limit of so many nodes.
func limited(nodes int64) edit {
	return func(p *pair) {
		last(p).workload = kueue.Workload{Exists: true, Reserved: true, ReservedNodes: 4, LastStep: now}
		p.spoke.Status.Limits = []v1alpha1.QuotaLimit{{Kind: "ClusterQueue", MaxNodes: &nodes}}
	}
}

func TestAQueuedJobThatIsOutdatedEnds(t *testing.T) {
	escalated := func(p *pair) { p.rollout.Spec.PriorityClassName = "urgent" }
	cases := map[string]struct {
		pair *pair
		at   time.Duration
		want string
	}{
		"for another priority class":       {given(queued, reserved, escalated), 0, "end j1"},
		"also before it has quota":         {given(queued, escalated), 0, "refresh j1, end j1"},
		"but not once it is admitted":      {given(granted, escalated), 0, ""},
		"for a lowered limit":              {given(queued, limited(3)), kueueGrace, "end j1"},
		"but not for a status that lags":   {given(queued, limited(3)), 0, ""},
		"nor for a limit that it is under": {given(queued, limited(4)), time.Hour, ""},
	}
	for name, tc := range cases {
		if got := writes(plan(tc.pair, 2, now.Add(tc.at))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAJobThatIsChargedToNoQuotaIsReplacedInTime(t *testing.T) {
	p := given(admitted, func(p *pair) {
		last(p).workload = kueue.Workload{Exists: true, Reserved: true, Counted: true, Uncharged: true, LastStep: now}
	})
	if n := plan(p, 2, now); writes(n) != "" || n.wakeAfter != maxBackoff {
		t.Errorf("at first the plan is %q, and it wakes in %s", writes(n), n.wakeAfter)
	}
	if steps := plan(p, 2, now.Add(maxBackoff)).steps; len(steps) != 1 || steps[0].Action != grants.Withdraw {
		t.Errorf("then its steps are %+v", steps)
	}
}

func TestAPauseAndAWithdrawalGetPastARefusedSpec(t *testing.T) {
	p := given(granted, recorded(v1alpha1.ReasonRunning), revised, paused, func(p *pair) { p.refused = true })
	fallback := plan(p, 2, now).fallback
	if fallback == nil || fallback.Revision != 1 || !fallback.Paused || fallback.Open || !fallback.Grants[0].Withdrawn {
		t.Fatalf("got %+v", fallback)
	}
	if p.remote.Spec = *fallback; plan(p, 2, now).fallback != nil {
		t.Error("it is written again")
	}
}
