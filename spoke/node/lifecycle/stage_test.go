package lifecycle

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/pause"
)

func TestAStage(t *testing.T) {
	stories{
		"is followed as soon as its pod succeeds, but the last waits for its Job": func(w *world) {
			w.needsNoInterrupt()
			w.reaches(v1alpha1.StageApply)
			w.jobHas(completed)
			w.sees(changing, "stage config")
			w.jobHas(completed)
			w.sees(changing, "stage config")
			w.jobSucceeds()
			w.sees(succeeded, "")
		},
		"that is tried again says why": func(w *world) {
			w.pkg().Retries = new(int32(1))
			w.reaches(v1alpha1.StageApply)
			w.jobHas(exited(2))
			w.sees(changing, "!package p, stage apply: trying again after: exited 2")
			w.expect(w.run().Stage.FailedAttempts == 1, "the attempt is counted")
		},
		"that has failed waits for its pod to say why": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.doom()
			w.sees(changing, "!failed, and waiting for its pod to stop")
			w.lastPod().Status = exited(2)
			w.sees(holding, "exited 2")
		},
		"and, with no cordon to keep the node, for a dead one's time to be up": func(w *world) {
			w.needsNoInterrupt()
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.doom()
			w.setReady(false)
			w.sees(changing, "!the node is not Ready")
			w.after(notReadyFor, failed, "after 9m0s, the node is not Ready")
		},
		"on a node that dies fails at stageTimeout, and the node stays held": func(w *world) {
			w.pkg().StageTimeout = "6m"
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.setReady(false)
			w.sees(changing, "!package p, stage apply: waiting since 2030-01-01T12:00:00Z: the node is not Ready")
			w.after(6*time.Minute, holding, "after 6m0s, the node is not Ready")
			w.expect(len(w.jobs) == 0, "its Job is deleted")
		},
		"that overruns is ended by the kubelet, whose word is quoted": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(corev1.PodStatus{Phase: corev1.PodFailed, Reason: "DeadlineExceeded", Message: "too long", StartTime: live.StartTime})
			w.doom()
			w.sees(holding, "stage apply: DeadlineExceeded: too long")
		},
		"that takes its host down gives the kubelet's reason": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.setCondition(corev1.NodeReady, corev1.ConditionFalse)
			w.Node.Status.Conditions[len(w.Node.Status.Conditions)-1].Reason = "KubeletNotReady"
			w.sees(changing, "!not Ready (KubeletNotReady")
			w.after(notReadyFor, holding, "KubeletNotReady")
			w.inService(false)
		},
		"that the agent calls empty gets no Job": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			report := exited(0)
			report.Phase, report.ContainerStatuses[0].State.Terminated.Message = corev1.PodSucceeded, `{"emptyStages":["config","post-interrupt"]}`
			w.jobHas(report)
			w.sees(changing, "rebooting")
			w.finishesStage()
			w.sees(succeeded, "")
			w.expect(slices.Equal(w.ran, []string{"apply", "interrupt"}), "only the other stages run")
		},
		"for a config file whose interrupt is None leaves the node in service": func(w *world) {
			w.finishesStages()
			w.sees(succeeded, "")
			w.pkg().Config, w.pkg().ConfigInterrupts = map[string]string{"notes": "new"}, map[string]v1alpha1.Interrupt{"notes": {Type: v1alpha1.InterruptNone}}
			w.runs("web", "ReplicaSet")
			w.isClaimedAgain()
			w.sees(changing, "stage config")
			w.wrote("StartJob")
			w.jobSucceeds()
			w.sees(succeeded, "")
		},
		"is suspended by a pause, which costs no time": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.Pause = byUser
			w.sees(changing, "!the rollout is paused")
			w.wrote("SuspendJob")
			w.Pause, w.now = pause.State{Disabled: true, Why: "disabled"}, w.now.Add(2*time.Hour)
			w.sees(changing, "!the rollout is disabled")
			w.Pause = pause.State{}
			w.sees(changing, "running package p, stage apply")
			w.expect(len(w.ran) == 1 && !suspended(w.job()) && w.run().Stage.StartTime.Time.Equal(w.now), "the same Job goes on, with its time afresh")
		},
		"names the pod whose step is finishing in a pause": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.Pause = byUser
			w.pass()
			w.sees(changing, "!the rollout is paused; waiting for pod "+w.lastPod().Name+" to stop")
			w.deletePods(w.lastPod().Name)
			w.pass()
			w.expect(w.run().Message == "the rollout is paused", "nothing runs")
		},
		"runs on while the rollout is only disabled": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.Pause = pause.State{Disabled: true, Why: "disabled"}
			w.sees(changing, "running")
			w.jobSucceeds()
			w.sees(changing, "!disabled")
		},
		"whose Job is refused says so, and goes on once it is allowed": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobSucceeds()
			w.refuseCreate = "exceeded quota"
			w.sees(changing, "!stage config: its Job is refused: exceeded quota")
			w.after(time.Minute, changing, "!exceeded quota")
			w.refuseCreate = ""
			w.after(recheck, changing, "running package p, stage config")
			w.expect(w.run().Stage.StuckSince == nil, "it is not stuck")
		},
		"whose Job cannot be created counts as stuck": func(w *world) {
			w.needsNoInterrupt()
			w.breaks = func(action Action) error {
				if _, starts := action.(StartJob); starts {
					return errors.New("the webhook is down")
				}
				return nil
			}
			w.sees(changing, "!the webhook is down")
			w.expect(w.run().Stage.StuckSince != nil, "it is stuck")
		},
		"whose image is mistyped fails at stageTimeout": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(noImage)
			w.sees(changing, "!stage apply: ErrImagePull")
			w.after(time.Hour, holding, "stage apply: ErrImagePull")
		},
		"and says so on a node that stays in service": func(w *world) {
			w.needsNoInterrupt()
			w.reaches(v1alpha1.StageApply)
			w.jobHas(noImage)
			w.sees(changing, "!package p, stage apply: ErrImagePull")
			w.inService(true)
			w.spec().Revision++
			w.now = w.now.Add(blip)
			w.sees(failed, "ErrImagePull")
		},
		"or soon, once the rollout has moved on": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(noImage)
			w.spec().Revision++
			w.pass()
			w.after(blip, holding, "ErrImagePull")
		},
		"that gets no pod says so, and outwaits the Job controller": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.spec().Revision++
			w.pass()
			w.after(Slow, changing, "!has no pod; see its events")
			w.after(longestBackoff, holding, "has no pod")
		},
		"is made again with corrected resources, once no pod runs": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(live)
			w.pkg().Resources.Limits.Memory = new(resource.MustParse("1Gi"))
			w.pass()
			w.wrote()
			w.Pods = nil
			w.pass()
			w.wrote("DeleteJob")
			w.pass()
			w.expect(w.job().Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String() == "1Gi", "the Job has them")
		},
		"that the kubelet refuses costs no attempt": func(w *world) {
			w.reaches(v1alpha1.StageApply)
			w.jobHas(refused)
			w.doom()
			w.sees(changing, "!stage apply: the kubelet refuses its pod: OutOfmemory: no room")
			w.wrote("DeleteJob")
			w.after(5*time.Second, changing, "!the kubelet refuses")
			w.wrote("StartJob")
			w.sees(changing, "!the kubelet refuses")
			w.jobHas(live)
			w.sees(changing, "running")
			w.expect(w.run().Stage.FailedAttempts == 0, "no attempt is spent")
		},
		"is applied again after someone else's reboot, if the rollout says so": func(w *world) {
			w.spec().ReapplyOnReboot = true
			w.finishesStages()
			w.sees(succeeded, "")
			w.boots()
			w.isClaimedAgain()
			w.isPulled()
			w.sees(changing, "stage apply")
		},
		"of a package for other nodes neither runs nor drains, until the node has the label": func(w *world) {
			w.pkg().NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"gpu": "true"}}
			w.Snapshot.Packages = append(w.Snapshot.Packages, v1alpha1.Package{Name: "after", Version: "1.0.0", DependsOn: []v1alpha1.PackageName{"p"}})
			w.spec().Packages = w.Snapshot.Packages
			w.runs("web", "ReplicaSet")
			w.sees(changing, "package after, stage apply")
			w.wrote("StartJob")
			w.reaches(v1alpha1.StageConfig)
			w.jobSucceeds()
			w.sees(succeeded, "")
			w.Node.Labels["gpu"] = "true"
			w.isClaimedAgain()
			w.isPulled()
			w.sees(draining, "apps/web")
			w.deletePods("web")
			w.sees(changing, "package p, stage apply")
		},
		"fails its node if the packages wait for each other": func(w *world) {
			w.pkg().DependsOn = []v1alpha1.PackageName{"p"}
			w.sees(failed, "cycle")
		},
	}.run(t)
}

func TestAReboot(t *testing.T) {
	rebootsOnce := func(w *world) {
		w.Helper()
		w.finishesStages()
		w.sees(succeeded, "")
		w.expect(len(slices.DeleteFunc(w.ran, func(stage string) bool { return stage != "interrupt" })) == 1, "the node is told to reboot once")
	}
	stories{
		"needs a new boot ID, whatever its Job says; one that comes late counts": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.jobSucceeds()
			w.sees(changing, "rebooting")
			w.after(Slow, changing, "!rebooting")
			w.after(time.Hour-Slow, holding, "the node was not Ready with a new boot ID within 1h0m0s")
			w.boots()
			w.claim().Attempt.Retry++
			rebootsOnce(w)
		},
		"that came late costs no drain, even if the node is back in service": func(w *world) {
			w.pkg().State, w.State.Status.Rollouts = v1alpha1.PackageAbsent, []v1alpha1.RolloutOnNode{{
				Name: "r", Packages: []v1alpha1.InstalledPackage{{Name: "p", Version: "1.0.0", State: v1alpha1.PackagePresent}},
			}}
			w.reaches(v1alpha1.StageInterrupt)
			w.doom()
			w.pass()
			w.after(goDownWithin, holding, "did not come back")
			w.boots()
			w.Node.Spec.Unschedulable = false
			w.sees(failed, "did not come back")
			w.runs("web", "ReplicaSet")
			w.isClaimedAgain()
			w.claim().Attempt.Retry++
			w.sees(succeeded, "")
			w.wrote("End")
		},
		"may take a large host longer than it may be down otherwise": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.jobHas(live)
			w.setReady(false)
			w.pass()
			w.after(Slow, changing, "!rebooting")
			w.now = w.now.Add(30 * time.Minute)
			w.boots()
			w.sees(changing, "!waiting since 2030-01-01T12:30:30Z: the node is not Ready")
			w.after(notReadyFor, holding, "after 9m0s")
		},
		"is not repeated for a later stage that keeps failing": func(w *world) {
			for range 2 {
				w.reaches(v1alpha1.StagePostInterrupt)
				w.doom()
				w.sees(holding, "stage post-interrupt")
				w.claim().Attempt.Retry++
			}
			rebootsOnce(w)
		},
		"is seen through though the rollout has a newer revision": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.jobHas(live)
			w.spec().Revision, w.spec().Packages = 2, nil
			w.sees(changing, "rebooting")
			w.wrote()
			rebootsOnce(w)
		},
		"counts even though its Job has failed first": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.doom()
			w.sees(changing, "!waiting to see if the node reboots, though the Job has failed: out of attempts")
			w.boots()
			rebootsOnce(w)
		},
		"that does not follow a failed Job fails the node": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.doom()
			w.pass()
			w.after(goDownWithin, holding, "the node did not come back with a new boot ID: out of attempts")
		},
		"is not made again if its Job goes while the node is down": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			clear(w.jobs)
			w.setReady(false)
			w.sees(changing, "!the node is not Ready")
			w.boots()
			w.setReady(true)
			rebootsOnce(w)
		},
		"that happened under a pause leaves no suspended Job": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.job().Spec.Suspend = new(true)
			w.boots()
			w.sees(changing, "post-interrupt")
			w.wrote("DeleteJob", "StartJob")
		},
		"stops if someone uncordons the node, until it is cordoned and empty again": func(w *world) {
			w.reaches(v1alpha1.StageInterrupt)
			w.Node.Spec.Unschedulable = false
			w.runs("web", "ReplicaSet")
			w.sees(changing, "stopping, because someone has uncordoned the node")
			w.wrote("DisownCordon", "SuspendJob")
			w.sees(changing, "apps/web")
			w.wrote("Cordon", "Evict")
			w.deletePods("web")
			w.sees(changing, "rebooting")
			w.expect(!suspended(w.job()), "it is resumed")
		},
		"has two restarts of its container for free, and another interrupt none": func(w *world) {
			restarted := func(times int32) corev1.PodStatus {
				status := exited(1)
				status.Phase, status.ContainerStatuses[0].RestartCount = corev1.PodRunning, times
				return status
			}
			w.reaches(v1alpha1.StageInterrupt)
			w.jobHas(restarted(1))
			w.sees(changing, "rebooting")
			w.lastPod().Status = restarted(2)
			w.pass()
			w.wrote("DoomJob")

			w = newWorld(w.T)
			w.pkg().Interrupt.Type = v1alpha1.InterruptAllServices
			w.reaches(v1alpha1.StageInterrupt)
			w.jobHas(restarted(0))
			w.pass()
			w.wrote("DoomJob")
			w.sees(holding, "stage interrupt: exited 1")
		},
	}.run(t)
}
