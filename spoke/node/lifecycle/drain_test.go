package lifecycle

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/custody"
)

func (w *world) announces(condition corev1.NodeConditionType) bool {
	return slices.ContainsFunc(w.Node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition })
}

func runsManager(w *world) {
	pod := w.runs("manager", "ReplicaSet")
	pod.Namespace, pod.Labels = v1alpha1.Namespace, map[string]string{"app.kubernetes.io/name": "fleetwright-spoke"}
}

func TestWhatKeepsANodeFromItsCordon(t *testing.T) {
	for name, tc := range map[string]struct {
		cause func(*world)
		words string
	}{
		"a bare pod":                   {func(w *world) { w.runs("bare", "") }, "!for a pod to end: it runs pod apps/bare"},
		"a spent budget":               {func(w *world) { w.budgets.Refusal = "is guarded" }, "!it is guarded"},
		"a pod with nowhere to go":     {func(w *world) { w.budgets = Budgets{"is guarded", "would be stranded"} }, "!it would be stranded"},
		"a webhook that we would need": {func(w *world) { w.webhook = "runs the webhook" }, "!it runs the webhook"},
		"a Spoke's selector that is invalid": {func(w *world) {
			w.spec().SpokeRules.Drain.WaitFor = []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}}}
		}, "!correct the Spoke's spec.drain.waitFor[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.runs("web", "ReplicaSet")
			w.isPulled()
			tc.cause(w)
			w.sees(preparing, tc.words)
			w.wrote("DeletePods")
		})
	}
}

func TestADrain(t *testing.T) {
	waitsAtMost := func(w *world, then v1alpha1.WaitTimeoutPolicy) {
		w.spec().Drain.WaitTimeout, w.spec().Drain.OnWaitTimeout = "62s", then
	}
	stories{
		"evicts nothing beside a pod that it waits for": func(w *world) {
			w.runs("web", "ReplicaSet")
			w.runs("training", "Job")
			w.isPulled()
			w.sees(preparing, "!waiting since 2030-01-01T12:00:00Z for pods to end: apps/training")
			w.wrote("Cordon", "DeletePods")
			w.expect(w.announces(custody.DrainInProgress), "other tools see the drain")
			w.deletePods("training")
			w.sees(draining, "apps/web")
			w.after(Slow, draining, "!waiting for pods to shut down: apps/web")
			w.deletePods("web")
			w.sees(changing, "stage apply")
			w.expect(w.announces(custody.Drained) && !w.announces(custody.DrainInProgress), "and its end")
		},
		"skips the node at waitTimeout, if told to": func(w *world) {
			waitsAtMost(w, v1alpha1.OnWaitTimeoutSkip)
			w.runs("training", "Job")
			w.isPulled()
			w.pass()
			w.after(62*time.Second, skipped, "spec.drain.waitTimeout passed while waiting since")
			w.inService(true)
			w.expect(w.done().Exception.Outcome == skipped, "it is not picked again")
		},
		"also one with a bare pod, which it never cordons": func(w *world) {
			waitsAtMost(w, v1alpha1.OnWaitTimeoutSkip)
			w.runs("bare", "")
			w.isPulled()
			w.pass()
			w.inService(true)
			w.after(62*time.Second, skipped, "apps/bare")
		},
		"but no half-changed one": func(w *world) {
			halfChange(w)
			waitsAtMost(w, v1alpha1.OnWaitTimeoutSkip)
			w.runs("training", "Job")
			w.isPulled()
			w.pass()
			w.after(62*time.Second, preparing, "!for pods to end")
		},
		"evicts at waitTimeout, if told to, but never what the Spoke protects": func(w *world) {
			waitsAtMost(w, v1alpha1.OnWaitTimeoutEvict)
			w.spec().SpokeRules.Drain.WaitFor = []v1alpha1.PodMatch{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"keep": "me"}}}}
			w.runs("protected", "Job").Labels = map[string]string{"keep": "me"}
			w.runs("bare", "")
			w.isPulled()
			w.pass()
			w.inService(false)
			w.after(62*time.Second, preparing, "!for pods to end: apps/protected")
			w.warns("")
			w.deletePods("protected")
			w.sees(preparing, "!warning pod apps/bare")
			w.tells()
			w.after(time.Hour, draining, "waiting for pods to shut down: apps/bare")
		},
		"does not count a pause toward its timeouts": func(w *world) {
			waitsAtMost(w, v1alpha1.OnWaitTimeoutSkip)
			w.runs("training", "Job")
			w.isPulled()
			w.pass()
			w.Pause = byUser
			w.sees(preparing, "!paused")
			w.Pause.Paused, w.now = false, w.now.Add(time.Hour)
			w.pass()
			w.after(62*time.Second, skipped, "waitTimeout")
		},
		"leaves a node untouched while its evictions would be refused, and fails it at evictionTimeout": func(w *world) {
			w.spec().Drain.EvictionTimeout, w.refuseEviction = "1m", "the budget needs 2"
			w.runs("web", "ReplicaSet")
			w.isPulled()
			w.sees(preparing, "!to evict apps/web (the budget needs 2)")
			w.wrote("Cordon", "DeletePods")
			w.after(time.Minute, failed, "spec.drain.evictionTimeout passed while waiting since")
			w.inService(true)
		},
		"goes on once the budget allows it, and starts no stage until the pod is gone": func(w *world) {
			w.spec().Drain.EvictionTimeout, w.refuseEviction = "1h", "the budget needs 2"
			w.runs("web", "ReplicaSet")
			w.isPulled()
			w.sees(preparing, "!the budget needs 2")
			w.refuseEviction = ""
			w.after(recheck, draining, "waiting for pods to shut down: apps/web")
			w.expect(len(w.jobs) == 0, "no stage starts")
			w.deletePods("web")
			w.sees(changing, "stage apply")
		},
		"fails one whose pod has nowhere to go at evictionTimeout, with no cordon": func(w *world) {
			w.spec().Drain.EvictionTimeout, w.budgets.Stranded = "1m", "would be stranded"
			w.isPulled()
			w.sees(preparing, "!: it would be stranded")
			w.inService(true)
			w.after(time.Minute, failed, "evictionTimeout passed")
		},
		"evicts a pod that tolerates the cordon once, and lets its successor stay": func(w *world) {
			tolerant := func() {
				w.runs("web", "ReplicaSet").Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			}
			tolerant()
			w.isPulled()
			w.sees(draining, "apps/web")
			w.sees(draining, "apps/web") // It was made in the second of its eviction, and is no successor for that.
			w.deletePods("web")
			w.now = w.now.Add(time.Second)
			tolerant()
			w.sees(changing, "stage apply")
			w.wrote("StartJob")
		},
		"moves our own manager, but not one that has landed again": func(w *world) {
			runsManager(w)
			w.isPulled()
			w.sees(draining, "fleetwright-system/manager")
			w.deletePods("manager")
			w.now = w.now.Add(time.Second)
			runsManager(w)
			w.sees(changing, "stage apply")
		},
		"waits for volumes, and skips an unchanged node that keeps one": func(w *world) {
			keepVolume(w)
			w.isPulled()
			w.sees(preparing, "for volumes to detach: pv")
			w.after(slowToDetach, preparing, "!for volumes to detach: pv")
			w.after(detachWithin-slowToDetach, skipped, "10m0s passed while waiting since")
			w.inService(true)
		},
		"or fails it, if the rollout has an evictionTimeout": func(w *world) {
			keepVolume(w)
			w.spec().Drain.EvictionTimeout = "20s"
			w.isPulled()
			w.pass()
			w.after(20*time.Second, failed, "see their VolumeAttachments")
			w.inService(true)
			w.expect(len(w.jobs) == 0, "no stage starts")
		},
		"leaves a cordon that someone has set after lifting ours": func(w *world) {
			w.reaches(v1alpha1.StagePostInterrupt)
			w.Node.Spec.Unschedulable = false
			w.pass()
			w.wrote("DisownCordon")
			w.Node.Spec.Unschedulable = true
			w.jobSucceeds()
			w.sees(released, "claimed by someone else")
			w.inService(false)
		},
		"of a new node needs no quota, unless a pod would have to go": func(w *world) {
			w.claim().Startup = true
			runsManager(w)
			w.reaches(v1alpha1.StageApply)
			w.wrote("Cordon", "StartJob", "DeletePods")

			w = newWorld(w.T)
			w.claim().Startup = true
			w.runs("web", "ReplicaSet")
			w.isPulled()
			w.sees(released, "the new node runs pods, so it must wait for quota")
			w.wrote("End")
		},
	}.run(t)
}
