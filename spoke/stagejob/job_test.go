package stagejob

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
	"fleetwright.dev/fleetwright/spoke/snapshot"
	"fleetwright.dev/fleetwright/spoke/stages"
)

func applyStage() Stage {
	packages := []v1alpha1.Package{{Name: "limits", Image: "example.com/files", Version: "1.2.0", Retries: new(int32(3)), StageTimeout: "5m"}}
	return Stage{
		Step:       &stages.Step{Stage: v1alpha1.StageApply, Package: &packages[0]},
		Node:       &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "gpu-1"}},
		State:      &v1alpha1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: "gpu-1", UID: "state"}, Spec: v1alpha1.NodeStateSpec{Claim: &v1alpha1.Claim{Snapshot: "snap"}}},
		Snapshot:   &snapshot.Snapshot{Rollout: "tuning", Revision: 1, Packages: packages},
		Done:       &v1alpha1.RolloutOnNode{StagesBegun: 1},
		AgentImage: "agent",
	}
}

func build(t *testing.T, s Stage) (job *batchv1.Job, request protocol.Request) {
	t.Helper()
	job = s.Job()
	if err := json.Unmarshal([]byte(job.Spec.Template.Annotations[v1alpha1.AnnotationRequest]), &request); err != nil {
		t.Fatal(err)
	}
	return job, request
}

func expect(t *testing.T, promises map[string]bool) {
	t.Helper()
	for promise, kept := range promises {
		if !kept {
			t.Errorf("not so: %s", promise)
		}
	}
}

func TestAStageRunsInThePackagesImage(t *testing.T) {
	s := applyStage()
	s.Reapply, s.Package.Config = true, map[string]string{"limits.conf": "x"}
	s.Package.Env = []corev1.EnvVar{{Name: "MODE"}, {Name: "TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}}}
	job, request := build(t, s)
	pod, owner := job.Spec.Template.Spec, metav1.GetControllerOf(job)
	expect(t, map[string]bool{
		"it is pinned and privileged":  pod.NodeName == "gpu-1" && *pod.Containers[0].SecurityContext.Privileged,
		"it has no API token":          !*pod.AutomountServiceAccountToken,
		"the agent is copied in":       len(pod.InitContainers) == 1 && pod.InitContainers[0].Image == "agent",
		"the package's image runs it":  pod.Containers[0].Image == "example.com/files:1.2.0" && pod.Containers[0].Command[0] == protocol.SharedAgentPath,
		"it belongs to the NodeState":  len(job.OwnerReferences) == 1 && owner.Kind == "NodeState" && owner.UID == "state",
		"a pod ends before the next":   *job.Spec.PodReplacementPolicy == batchv1.Failed,
		"each attempt has the timeout": *pod.ActiveDeadlineSeconds == 300 && *job.Spec.BackoffLimit == 3,
		"the agent knows the secrets":  slices.Equal(request.SecretEnv, []string{"TOKEN"}),
		"and to ignore flags":          request.IgnoreFlags,
		"it has our labels, and no queue's": metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: job.Labels}) ==
			"fleetwright.dev/node=gpu-1,fleetwright.dev/package=limits,fleetwright.dev/rollout=tuning,fleetwright.dev/stage=apply",
		"config comes from the claim's snapshot": slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.ConfigMap != nil && v.ConfigMap.Name == "snap" && v.ConfigMap.Items[0].Path == "limits.conf"
		}),
	})
}

func TestOnlyItsTimeoutOrItsOwnGracePeriodKillsAStep(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout, grace                     v1alpha1.Duration
		wantDeadline, wantGrace, wantLimit int64
	}{
		"by default":          {wantDeadline: 3600, wantGrace: 3630, wantLimit: 3630},
		"with a timeout":      {timeout: "5s", wantDeadline: 5, wantGrace: 35, wantLimit: 35},
		"with a grace period": {grace: "2m", wantDeadline: 3600, wantGrace: 120, wantLimit: 3720},
	} {
		t.Run(name, func(t *testing.T) {
			s := applyStage()
			s.Package.StageTimeout, s.Package.TerminationGracePeriod = tc.timeout, tc.grace
			job, request := build(t, s)
			pod := job.Spec.Template.Spec
			expect(t, map[string]bool{
				"the pod's deadline":     *pod.ActiveDeadlineSeconds == tc.wantDeadline,
				"the pod's grace period": *pod.TerminationGracePeriodSeconds == tc.wantGrace,
				"the agent's limit":      request.LimitSeconds == tc.wantLimit,
			})
		})
	}
}

func TestAStageHasThePackagesResources(t *testing.T) {
	s := applyStage()
	s.Package.Resources = v1alpha1.Resources{Requests: v1alpha1.Amounts{CPU: new(resource.MustParse("2"))}, Limits: v1alpha1.Amounts{Memory: new(resource.MustParse("1Gi"))}}
	job, _ := build(t, s)
	pod := job.Spec.Template.Spec
	requests, limits := pod.Containers[0].Resources.Requests, pod.Containers[0].Resources.Limits
	memory, requested := requests[corev1.ResourceMemory]
	expect(t, map[string]bool{
		"it requests what it is told to": requests.Cpu().Value() == 2,
		"a limit implies no request":     requested && memory.IsZero() && limits.Memory().String() == "1Gi" && len(limits) == 1,
	})
}

func TestAPullTouchesNoHostAndIsNoStage(t *testing.T) {
	s := applyStage()
	packages := []v1alpha1.Package{*s.Package, {Name: "install-agent", Image: "example.com/b:1", Env: []corev1.EnvVar{{Name: "A"}}, StageTimeout: "2h"}}
	pull := Pull{State: s.State, Packages: stages.NewTargets(packages), AgentImage: "agent"}
	probing := pull.Pod(0).Spec
	s.State.Status.Recalled = true
	first := pull.Pod(0)
	pod := first.Spec
	s.State.Spec.Claim.Attempt.Retry++
	expect(t, map[string]bool{
		"it pulls each image":             len(pod.Containers) == 2 && pod.Containers[0].Image == "example.com/b:1" && pod.Containers[1].Image == "example.com/files:1.2.0",
		"with the package's env":          len(pod.Containers[0].Env) == 1,
		"no package shares a name":        pod.InitContainers[0].Name != pod.Containers[0].Name,
		"it mounts only the agent":        len(pod.Volumes) == 1 && pod.Volumes[0].EmptyDir != nil && pod.Containers[0].SecurityContext.Privileged == nil,
		"only the agent reads a new host": len(probing.InitContainers) == 2 && probing.InitContainers[1].Image == "agent" && probing.InitContainers[1].VolumeMounts[0].ReadOnly && len(probing.Containers[0].VolumeMounts) == 1,
		"it is labelled a pull":           Pulls(first) && first.Labels[v1alpha1.LabelStage] == "",
		"it has the longest timeout":      pull.Timeout() == 2*time.Hour,
		"a retry gets a pod of its own":   pull.Pod(0).Name != first.Name,
	})
}

func TestARebootNamesTheBootThatItEnds(t *testing.T) {
	s := applyStage()
	s.Stage, s.Interrupt = v1alpha1.StageInterrupt, &v1alpha1.Interrupt{Type: v1alpha1.InterruptReboot}
	s.Done.RebootFrom, s.Package.Retries = "boot-1", new(int32(0))
	job, request := build(t, s)
	expect(t, map[string]bool{
		"a restarted pod does not reboot again":   request.Interrupt.Type == protocol.InterruptReboot && request.Interrupt.BootID == "boot-1",
		"the reboot itself uses up no attempt":    AllowedFailures(s.Step) > 0 && *job.Spec.BackoffLimit > AllowedFailures(s.Step),
		"the kubelet alone can restart the agent": job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && job.Spec.PodFailurePolicy == nil,
	})
}

func TestAnInterruptNamesItsServices(t *testing.T) {
	s := applyStage()
	s.Stage, s.Interrupt = v1alpha1.StageInterrupt, &v1alpha1.Interrupt{Type: v1alpha1.InterruptService, Services: []string{"a", "b"}}
	if _, request := build(t, s); !slices.Equal(request.Interrupt.Services, []string{"a", "b"}) {
		t.Errorf("got %+v", request.Interrupt)
	}
}

func TestNodeOrderIsSetEvenIfZeroAndCannotBeOverridden(t *testing.T) {
	for order, want := range map[int32]string{0: "0", 12: "12"} {
		s := applyStage()
		s.State.Spec.Claim.Order, s.Package.Env = order, []corev1.EnvVar{{Name: "SKYHOOK_NODE_ORDER", Value: "7"}}
		job, _ := build(t, s)
		got := slices.DeleteFunc(job.Spec.Template.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Name != "SKYHOOK_NODE_ORDER" })
		if len(got) != 1 || got[0].Value != want {
			t.Errorf("got %v, want only %q", got, want)
		}
	}
}

func TestTheLargestInputsMakeAValidJob(t *testing.T) {
	s := applyStage()
	s.Stage, s.Package.Name, s.Node.Name = v1alpha1.StagePostInterrupt, v1alpha1.PackageName(strings.Repeat("p", 43)), strings.Repeat("node.", 50)+"com"
	s.Node.Annotations = map[string]string{"small": "kept", "large": strings.Repeat("<", 200<<10), "escaped": strings.Repeat("<", 30<<10)}
	job, request := build(t, s)
	expect(t, map[string]bool{
		"the name is a label":    len(validation.IsDNS1123Label(job.Name)) == 0,
		"the labels are valid":   len(metavalidation.ValidateLabels(job.Labels, nil)) == 0,
		"the request fits":       apivalidation.ValidateAnnotationsSize(job.Spec.Template.Annotations) == nil,
		"small annotations stay": request.Metadata.Annotations["small"] == "kept",
	})
}

func TestANameStandsForOneStageRun(t *testing.T) {
	first := applyStage().Name()
	if again := applyStage().Name(); again != first {
		t.Errorf("%s became %s, so a restart would run the stage twice", first, again)
	}
	for what, edit := range map[string]func(Stage){
		"the next attempt": func(s Stage) { s.Done.StagesBegun++ },
		"another rollout":  func(s Stage) { s.Snapshot.Rollout = "base" },
		"a namesake node":  func(s Stage) { s.State.UID = "new" },
	} {
		s := applyStage()
		if edit(s); s.Name() == first {
			t.Errorf("%s would take the old Job's result for its own", what)
		}
	}
}

func TestTheLargestStageFitsInAJob(t *testing.T) {
	s := applyStage()
	s.Package.ConfigInterrupts = map[string]v1alpha1.Interrupt{"*": {Type: v1alpha1.InterruptService, Services: []string{strings.Repeat("x", 192<<10)}}}
	s.Package.Env = []corev1.EnvVar{{Name: "LARGE", Value: strings.Repeat("x", v1alpha1.MaxSpecBytes-192<<10)}}
	s.Node.Annotations = map[string]string{"small": "x", "escaped": strings.Repeat("<", 30<<10)}
	job, request := build(t, s)
	expect(t, map[string]bool{
		"its annotations are valid":         len(apivalidation.ValidateAnnotations(job.Spec.Template.Annotations, nil)) == 0,
		"the node's small annotation stays": request.Metadata.Annotations["small"] == "x",
		"etcd takes it":                     job.Size() < v1alpha1.MaxObjectBytes,
	})
}
