package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/custody"
)

func (w *world) hasCompanion() { w.Companions = []Companion{{Name: "driver"}} }

func (w *world) isOffered() {
	w.Helper()
	w.hasCompanion()
	w.finishesStages()
	w.sees(offered, "it has passed, and stays drained for rollout driver")
}

// rides has the node just claimed, under the cordon and on the slot of another rollout.
func (w *world) rides() {
	custody.Cordon(w.Node, "kernel")
	custody.Hold(w.Node, "kernel", nil)
	custody.Announce(w.Node, "kernel", false, metav1.NewTime(w.now))
	w.State.Status.Run, w.claim().Slot = &v1alpha1.Run{Job: "lender", Phase: offered, Started: true, Cordon: v1alpha1.CordonOurs}, "lender"
}

func TestAnOffer(t *testing.T) {
	stories{
		"counts as a pass, and keeps the cordon": func(w *world) {
			w.isOffered()
			w.inService(false)
			w.expect(w.done().Changes[0].Outcome == succeeded && w.done().Watch != nil && w.done().Baseline == nil, "the pass is recorded")
			w.expect(w.Node.Labels[v1alpha1.LabelHeldBy] == "r", "the node is held still")
		},
		"ends soon if nobody answers": func(w *world) {
			w.isOffered()
			w.expect(w.done().Watch.Deferred, "the watch has yet to begin")
			w.after(answerWithin, succeeded, "")
			w.inService(true)
			w.expect(!custody.Held(w.Node) && w.done().Watch.Start().Equal(w.now) && !w.done().Watch.Deferred, "nothing is left, and the watch runs from now")
			w.expect(w.done().Watch.PassTime.Equal(w.run().OfferTime), "the order of the passes, by which blame goes, stands")
		},
		"lasts for a rollout that is in line, but not for ever": func(w *world) {
			w.isOffered()
			w.Companions[0].InLine = true
			w.after(v1alpha1.LongestOffer, succeeded, "")
			w.inService(true)
		},
		"of a node that was mended leaves no cordon": func(w *world) {
			w.failsStage()
			w.claim().Attempt.Retry++
			w.isOffered()
			w.after(answerWithin, succeeded, "")
			w.inService(true)
		},
		"leaves the cordon to a tool that marks the node": func(w *world) {
			w.isOffered()
			w.isMarked(v1alpha1.MarkFault)
			w.sees(succeeded, "")
			w.leftCordoned("tool")
		},
		"is not made of a node that stayed in service": func(w *world) {
			w.hasCompanion()
			w.needsNoInterrupt()
			w.reaches(v1alpha1.StageConfig)
			w.jobSucceeds()
			w.sees(succeeded, "")
		},
		"nor of one that has failed": func(w *world) { w.hasCompanion(); w.failsStage() },
	}.run(t)
}

func TestWhatEndsAnOfferAtOnce(t *testing.T) {
	for name, event := range map[string]func(*world){
		"the other rollout closes": func(w *world) { w.Companions = nil },
		"the batch wants its slot": func(w *world) { w.claim().Release = v1alpha1.ReleaseIfUnchanged },
		"a pause":                  func(w *world) { w.Pause.Paused = true },
		"the rollout is gone":      func(w *world) { w.Orphaned = true },
		"the node goes down":       func(w *world) { w.setReady(false) },
		"someone uncordons it":     func(w *world) { w.Node.Spec.Unschedulable = false },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.isOffered()
			w.Companions[0].InLine = true
			event(w)
			w.sees(succeeded, "")
			w.inService(true)
		})
	}
}

func TestARider(t *testing.T) {
	stories{
		"takes the cordon over, and lifts it": func(w *world) {
			w.rides()
			w.isPulled()
			w.reaches(v1alpha1.StageApply)
			w.expect(w.Node.Annotations[v1alpha1.AnnotationCordonedBy] == "r" && w.Node.Status.Conditions[1].Message == "held by rollout r", "the Node names it")
			w.finishesStages()
			w.sees(succeeded, "")
			w.inService(true)
		},
		"offers in its turn": func(w *world) { w.rides(); w.isPulled(); w.isOffered() },
		"never drains a node that is in service": func(w *world) {
			w.rides()
			custody.Release(w.Node, "")
			w.sees(released, "let go before any change")
			w.inService(true)
		},
		"does not wait under the cordon for a refusal to pass": func(w *world) {
			w.rides()
			w.refuseDryRun = "a policy refuses it"
			w.sees(released, "so as not to wait under another rollout's cordon: a policy refuses it")
			w.inService(true)
		},
		"nor for a job": func(w *world) {
			w.rides()
			w.runs("train", "Job")
			w.isPulled()
			w.sees(released, "for pods to end: apps/train")
			w.inService(true)
		},
		"waits for a slow pull": func(w *world) {
			w.rides()
			w.sees(preparing, "pulling images")
			w.after(Slow, preparing, "!its pod has not succeeded")
		},
		"and for a suspect, but not for ever": func(w *world) {
			w.rides()
			w.Suspects = []string{"m"}
			w.sees(preparing, "node m has turned sick")
			w.after(v1alpha1.LongestOffer, released, "node m has turned sick")
			w.inService(true)
		},
		"evicts no successor again": func(w *world) {
			w.rides()
			pod := w.runs("web", "ReplicaSet")
			pod.CreationTimestamp, pod.Spec.Tolerations = metav1.NewTime(w.now), []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			w.run().Returning = []v1alpha1.Returning{{Owner: "ReplicaSet apps/" + pod.OwnerReferences[0].Name, Time: metav1.NewTime(w.now.Add(-time.Minute))}}
			w.isPulled()
			w.sees(changing, "stage apply")
		},
		"that fails keeps the cordon": func(w *world) { w.rides(); w.isPulled(); w.failsStage(); w.inService(false) },
	}.run(t)
}

func TestADrainHeedsACompanion(t *testing.T) {
	waits := func(w *world) {
		w.spec().Drain.BatchPods, w.spec().Drain.Notice = v1alpha1.PodsEvict, "1m"
		w.hasCompanion()
		w.runs("train", "Job")
		w.isPulled()
		w.sees(preparing, "!for pods to end: apps/train (for rollout driver)")
	}
	stories{
		"whose job gets notice once that has closed": func(w *world) {
			waits(w)
			w.Companions = nil
			w.runs("newer", "Job")
			w.after(recheck, preparing, "!warning Job apps/train of an eviction")
			w.warns("Job apps/train")
			w.tells()
			w.sees(preparing, "!to evict Job apps/train, after notice (another rollout has stopped waiting for it)")
			w.after(time.Minute, draining, "waiting for pods to shut down: apps/train")
		},
		"and is waited for again if that opens again": func(w *world) {
			waits(w)
			w.Companions = nil
			w.after(recheck, preparing, "!warning Job apps/train of an eviction")
			w.hasCompanion()
			w.sees(preparing, "!for pods to end: apps/train (for rollout driver)")
			w.warns("")
		},
		"and is forgotten when it has ended": func(w *world) {
			waits(w)
			w.deletePods("train")
			w.sees(changing, "stage apply")
			w.expect(len(w.run().WaitedFor) == 0, "the run remembers no job")
		},
	}.run(t)
}

func TestANodeWaitsForItsDomain(t *testing.T) {
	stories{
		"under its cordon, with its pods": func(w *world) {
			w.claim().AwaitsDomain = "rack"
			w.runs("web", "ReplicaSet")
			w.isPulled()
			w.sees(preparing, "!waiting for the other nodes of domain rack")
			w.wrote("Cordon", "DeletePods")
			w.expect(w.run().ReadyToDrain, "it says that it is ready")
			w.runs("late", "Job")
			w.sees(preparing, "!for pods to end: apps/late")
			w.expect(!w.run().ReadyToDrain, "and takes that back for a job")
			w.deletePods("late")
			w.claim().AwaitsDomain = ""
			w.sees(draining, "waiting for pods to shut down: apps/web")
		},
		"also with a job that has had its notice": func(w *world) {
			w.claim().AwaitsDomain = "rack"
			w.fallsDue()
			w.after(time.Minute, preparing, "!waiting for the other nodes of domain rack")
			w.claim().AwaitsDomain = ""
			w.sees(draining, "waiting for pods to shut down: apps/training")
		},
	}.run(t)
}
