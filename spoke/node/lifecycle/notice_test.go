package lifecycle

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/notice"
)

func jobNamed(name string) v1alpha1.WorkReference {
	return v1alpha1.WorkReference{Kind: "Job", Namespace: "apps", Name: name}
}

var precious = []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"keep": "me"}}}}

func (w *world) runsPrecious() { w.runs("precious", "Job").Labels = map[string]string{"keep": "me"} }

// warns checks which jobs the run wants warned.
func (w *world) warns(jobs string) {
	w.Helper()
	var warned []v1alpha1.WorkReference
	if d := w.run().Drain; d != nil {
		warned = d.Warned
	}
	w.expect(fmt.Sprint(warned) == "["+jobs+"]", fmt.Sprintf("it warns [%s], not %v", jobs, warned))
}

// tells plays the Keeper.
func (w *world) tells() {
	for _, job := range w.run().Drain.Warned {
		w.notices[job] = notice.Notice{Job: job, Given: w.now, EvictAt: w.now.Add(w.run().Drain.Notice.Duration)}
	}
}

// fallsDue leaves the job training with a minute's notice ahead of it.
func (w *world) fallsDue() {
	w.Helper()
	w.spec().FinishWithin, w.spec().Drain.Notice, w.claim().Due = "1h", "1m", true
	w.runs("training", "Job")
	w.isPulled()
	w.sees(preparing, "!warning Job apps/training of an eviction")
	w.tells()
	w.sees(preparing, "!waiting until 2030-01-01T12:01:00Z to evict Job apps/training, after notice (finishWithin)")
}

func TestANotice(t *testing.T) {
	stories{
		"comes before the eviction of a job, and of anything beside it": func(w *world) {
			w.runs("web", "ReplicaSet")
			w.fallsDue()
			w.inService(false)
			w.after(time.Minute, draining, "waiting for pods to shut down: apps/web, apps/training")
			w.pass()
			w.warns("")
		},
		"is not waited out for a job that exits": func(w *world) {
			w.fallsDue()
			w.pod("training").Status = completed
			w.after(recheck, changing, "stage apply")
			w.warns("")
		},
		"that another node has given counts here": func(w *world) {
			w.fallsDue()
			w.notices[jobNamed("training")] = notice.Notice{Given: w.now.Add(-40 * time.Second), EvictAt: w.now.Add(20 * time.Second)}
			w.after(20*time.Second, draining, "apps/training")
		},
		"unless it was shorter than this rollout's": func(w *world) {
			w.fallsDue()
			w.notices[jobNamed("training")] = notice.Notice{Given: w.now, EvictAt: w.now.Add(time.Second)}
			w.after(time.Minute, draining, "apps/training")
		},
		"is not cut short by an edit": func(w *world) {
			w.fallsDue()
			w.spec().Drain.Notice = "1s"
			w.after(time.Minute, draining, "apps/training")
		},
		"is not put off by an annotation, or by a new pod": func(w *world) {
			w.fallsDue()
			w.after(30*time.Second, preparing, "!waiting until")
			w.deletePods("training")
			w.runs("training", "Job").Annotations = map[string]string{v1alpha1.AnnotationEvictAt: "2040-01-01T00:00:00Z"}
			w.after(30*time.Second, draining, "apps/training")
		},
		"does not hold for a job that has started again since": func(w *world) {
			w.fallsDue()
			w.now = w.now.Add(time.Hour)
			w.deletePods("training")
			w.runs("training", "Job")
			w.sees(preparing, "!warning Job apps/training")
		},
		"that cannot be given holds the eviction, and says why": func(w *world) {
			w.fallsDue()
			w.notices[jobNamed("training")] = notice.Notice{EvictAt: w.now, Trouble: "a webhook refuses"}
			w.after(2*time.Minute, preparing, "!cannot warn Job apps/training of an eviction: a webhook refuses")
		},
		"stands through an error": func(w *world) {
			w.fallsDue()
			w.breaks = func(Action) error { return errors.New("timeout") }
			w.sees(preparing, "!timeout")
			w.warns("Job apps/training")
		},
		"costs no job while a budget would stop the drain": func(w *world) {
			w.fallsDue()
			w.budgets.Refusal, w.ways[jobNamed("training")] = "is guarded", notice.ByQueue
			w.after(2*time.Minute, preparing, "!it is guarded")
			w.wrote()
			w.warns("Job apps/training")
		},
		"comes ahead of waitTimeout, and the eviction at it": func(w *world) {
			w.spec().Drain = v1alpha1.Drain{WaitTimeout: "182s", OnWaitTimeout: v1alpha1.OnWaitTimeoutEvict, Notice: "1m", WaitFor: precious}
			w.runsPrecious()
			w.isPulled()
			w.pass()
			w.after(120*time.Second, preparing, "!for pods to end")
			w.warns("")
			w.after(2*time.Second, preparing, "!warning Job apps/precious")
			w.notices[jobNamed("precious")] = notice.Notice{Given: w.now.Add(-time.Hour), EvictAt: w.now}
			w.sees(preparing, "!waiting until 2030-01-01T12:03:02Z")
			w.after(time.Minute, draining, "apps/precious")
		},
		"ends no other wait ahead of it": func(w *world) {
			w.spec().Drain = v1alpha1.Drain{WaitTimeout: "1m", OnWaitTimeout: v1alpha1.OnWaitTimeoutEvict, DaemonSetPods: v1alpha1.DaemonSetPodsWait}
			w.runs("daemon", "ReplicaSet").OwnerReferences[0].Kind = "DaemonSet"
			w.isPulled()
			w.pass()
			w.after(time.Minute, changing, "stage apply")
		},
	}.run(t)
}

func TestWhatCallsANoticeOff(t *testing.T) {
	for name, tc := range map[string]struct {
		cause func(*world)
		phase v1alpha1.NodePhase
		words string
	}{
		"a deadline that has moved": {func(w *world) { w.claim().Due = false }, preparing, "!for pods to end: apps/training"},
		"or is removed":             {func(w *world) { w.spec().FinishWithin = "" }, preparing, "!for pods to end: apps/training"},
		"a pause":                   {func(w *world) { w.Pause = byUser }, preparing, "!paused"},
		"a release":                 {func(w *world) { w.claim().Release = v1alpha1.ReleaseIfUntouched }, released, "let go"},
		"a deleted rollout":         {func(w *world) { w.Orphaned = true }, released, "let go"},
		"a deleted Node":            {func(w *world) { w.Node = nil }, released, "deleted"},
		"the rollout's waitFor":     {func(w *world) { w.spec().Drain.WaitFor = precious; w.runsPrecious() }, preparing, "!for pods to end: apps/precious"},
		"the Spoke's":               {func(w *world) { w.spec().SpokeRules.Drain.WaitFor = precious; w.runsPrecious() }, preparing, "!for pods to end: apps/precious"},
		"a webhook that we need":    {func(w *world) { w.webhook = "runs the webhook" }, preparing, "!it runs the webhook"},
		"NodeWright":                {func(w *world) { w.runs("p", "").Labels = map[string]string{"skyhook.nvidia.com/package": "p"} }, preparing, "!NodeWright"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fallsDue()
			tc.cause(w)
			w.now = w.now.Add(time.Hour)
			w.sees(tc.phase, tc.words)
			w.warns("")
			w.expect(w.pod("training").DeletionTimestamp == nil, "the job runs on")
		})
	}
}

func TestAJobOfKueue(t *testing.T) {
	training := jobNamed("training")
	stories{
		"is put back before anything is evicted, since Kueue may run beside it": func(w *world) {
			w.runs("kueue", "ReplicaSet")
			w.fallsDue()
			w.ways[training] = notice.ByQueue
			w.after(time.Minute, draining, "!waiting for Kueue to put Job apps/training back in the queue")
			w.wrote("PutBack")
			w.pod("training").DeletionTimestamp = new(metav1.NewTime(w.now))
			w.sees(draining, "waiting for pods to shut down: apps/training, apps/kueue")
			w.wrote("Evict")
		},
		"is evicted after all if it runs on": func(w *world) {
			w.fallsDue()
			w.ways[training] = notice.ByQueue
			w.after(time.Minute, draining, "!waiting for Kueue")
			w.ways[training] = notice.ByEviction
			w.sees(draining, "waiting for pods to shut down: apps/training")
		},
		"leaves the node untouched while it must wait its turn": func(w *world) {
			w.fallsDue()
			w.ways[training] = notice.NotYet
			w.after(2*time.Minute, preparing, "!waiting for Kueue")
			w.wrote()
		},
		"is not put back again and again if it lands in spite of the cordon": func(w *world) {
			tolerant := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			w.fallsDue()
			w.ways[training], w.pod("training").Spec.Tolerations = notice.ByQueue, tolerant
			w.after(time.Minute, draining, "!waiting for Kueue")
			w.deletePods("training")
			w.runs("training", "Job").Spec.Tolerations = tolerant
			w.sees(draining, "!for pods to end: apps/training")
			w.warns("")
		},
		"that a cordon could evict is waited for in service": func(w *world) {
			w.shy = []v1alpha1.WorkReference{training}
			w.runs("training", "Job")
			w.isPulled()
			w.sees(preparing, "!for Job apps/training to end, with no cordon")
			w.inService(true)
			w.shy = nil
			w.sees(preparing, "!for pods to end")
			w.inService(false)
		},
		"even past a deadline, if a pod of it on any node is protected": func(w *world) {
			w.shy, w.protection = []v1alpha1.WorkReference{training}, "Job apps/training (guarded)"
			w.fallsDue()
			w.after(time.Minute, preparing, "!for Job apps/training (guarded) to end, with no cordon")
			w.inService(true)
			w.protection = ""
			w.after(recheckWholeJobs, draining, "apps/training")
		},
		"and has its notice there, which no job that lands meanwhile prolongs": func(w *world) {
			w.shy = []v1alpha1.WorkReference{training}
			w.fallsDue()
			w.after(30*time.Second, preparing, "!waiting until")
			w.runs("late", "Job")
			w.pass()
			w.warns("Job apps/late Job apps/training")
			w.notices[jobNamed("late")] = notice.Notice{Given: w.now, EvictAt: w.now.Add(time.Minute)}
			w.after(25*time.Second, preparing, "!waiting until 2030-01-01T12:01:00Z")
			w.inService(true)
			w.after(recheck, preparing, "!waiting until 2030-01-01T12:01:30Z")
			w.inService(false)
			w.after(30*time.Second, draining, "apps/training, apps/late")
		},
	}.run(t)
}
