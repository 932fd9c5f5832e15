// Package stagejob makes the batch/v1 Job for a stage, and reads how it went.
package stagejob

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/fingerprint"
	"fleetwright.dev/fleetwright/internal/pins"
	"fleetwright.dev/fleetwright/internal/text"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
	"fleetwright.dev/fleetwright/spoke/snapshot"
	"fleetwright.dev/fleetwright/spoke/stages"
)

const (
	// KeepFailed is how long a failed Job, and so its logs, stay.
	KeepFailed    = 24 * time.Hour
	keepSucceeded = time.Hour

	containerName = "stage"
	// annotationResources holds the fingerprint of what the package asked for. A webhook may change what the Job says.
	annotationResources = "fleetwright.dev/resources"
	// annotationDefaultContainer spares kubectl logs the choice.
	annotationDefaultContainer = "kubectl.kubernetes.io/default-container"

	// restartsOfAReboot are not failures: one as the host goes down, and one as it comes back.
	restartsOfAReboot = 2
	// spareForEvictions widens an interrupt's backoffLimit. Its Job cannot have the failure policy
	// that ignores evictions, so the spoke counts its attempts, and the limit is only a backstop.
	spareForEvictions = 20
	// overtime is what a step gets after its stage's timeout, unless its package has a grace period.
	overtime = 30 * time.Second
)

// Stage is all that a stage's Job is made from.
type Stage struct {
	*stages.Step
	Node     *corev1.Node
	State    *v1alpha1.NodeState
	Snapshot *snapshot.Snapshot
	// Done is what the rollout has done on the node, with this stage begun.
	Done       *v1alpha1.RolloutOnNode
	AgentImage string
	// Image is the one that the stage is held to, or zero.
	Image v1alpha1.ImagePin
	// RebootAhead is true if a reboot is among the stages to come. Only a trial needs to know.
	RebootAhead bool
	// SpentAttempts have failed in Jobs that this one replaces.
	SpentAttempts int32
}

// Name is the same until the next stage begins, so creating the Job twice is harmless.
func (s Stage) Name() string {
	unique := fingerprint.Of([]string{string(s.State.UID), s.Snapshot.Rollout, strconv.FormatInt(s.Done.StagesBegun, 10)})
	return text.Name(s.Node.Name+"-"+string(s.Package.Name), string(s.Stage)+"-"+unique[:10])
}

// Timeout bounds each attempt.
func Timeout(p *v1alpha1.Package) time.Duration { return p.StageTimeout.Or(time.Hour) }

// limit is how long after its start an attempt is killed.
func limit(p *v1alpha1.Package) time.Duration {
	return Timeout(p) + p.TerminationGracePeriod.Or(overtime)
}

// AllowedFailures is how often a step may fail, and still be tried again.
func AllowedFailures(step *stages.Step) int32 {
	retries := ptr.Deref(step.Package.Retries, 0)
	if step.Reboots() {
		return retries + restartsOfAReboot
	}
	return retries
}

// Job makes the stage's Job. It has no queue label, and no owner that Kueue
// manages: its slot is the PackageJob's, and Kueue must not suspend it.
func (s Stage) Job() *batchv1.Job {
	request := s.request()
	encoded, _ := json.Marshal(request) // It has only text, numbers, and lists and maps of those.
	job := newJob(s.Name(), s.Snapshot.Rollout, s.State, s.pod(request))
	job.Labels[v1alpha1.LabelPackage], job.Labels[v1alpha1.LabelStage] = string(s.Package.Name), string(s.Stage)
	job.Spec.Template.Annotations = map[string]string{v1alpha1.AnnotationRequest: string(encoded), annotationDefaultContainer: containerName}
	job.Spec.BackoffLimit = new(max(0, AllowedFailures(s.Step)-s.SpentAttempts))
	pod, timeout := &job.Spec.Template.Spec, new(int64(Timeout(s.Package).Seconds()))
	if s.Interrupt == nil {
		s.runInPackage(pod)
		job.Annotations = map[string]string{annotationResources: fingerprint.Of(s.Package.Resources)}
		pod.ActiveDeadlineSeconds = timeout
		// A killed dpkg can leave a host unbootable, and more than a pause stops a pod: the Job controller
		// makes a second one if it has missed the first, and then deletes either. The agent keeps the limit.
		pod.TerminationGracePeriodSeconds = new(int64(s.Package.TerminationGracePeriod.Or(limit(s.Package)).Seconds()))
		job.Spec.PodFailurePolicy = ignoreEvictions()
		return job
	}

	job.Labels[v1alpha1.LabelInterrupt] = string(s.Interrupt.Type)
	// An interrupt may kill its own pod. The kubelet restarts it, even while the API server is away.
	pod.RestartPolicy = corev1.RestartPolicyOnFailure
	job.Spec.ActiveDeadlineSeconds = timeout
	*job.Spec.BackoffLimit += spareForEvictions
	return job
}

// Resized reports whether a step's Job was made before its package's resources were edited.
func Resized(job *batchv1.Job, step *stages.Step) bool {
	return step.Interrupt == nil && job.Annotations[annotationResources] != fingerprint.Of(step.Package.Resources)
}

// pod runs the stage in the agent's own image.
func (s Stage) pod(request protocol.Request) corev1.PodSpec {
	pod := agentPod(s.AgentImage, protocol.CommandRun)
	pod.Containers[0].Env = []corev1.EnvVar{
		{Name: protocol.EnvNodeOrder, Value: strconv.Itoa(int(s.State.Spec.Claim.Order))},
		{Name: protocol.EnvResourceID, Value: request.ResourceID()},
	}
	return pod
}

// runInPackage moves the agent into the package's image.
func (s Stage) runInPackage(pod *corev1.PodSpec) {
	stage := &pod.Containers[0]
	shareAgent(pod, s.AgentImage)
	runAgentIn(stage, s.Package)
	stage.Image = pins.Reference(s.Package, s.Image)
	stage.Resources = resources(s.Package.Resources)

	if len(s.Package.Config) == 0 {
		return
	}
	files := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: s.State.Spec.Claim.Snapshot}}
	for _, file := range slices.Sorted(maps.Keys(s.Package.Config)) {
		files.Items = append(files.Items, corev1.KeyToPath{Key: snapshot.FileKey(s.Package.Name, file), Path: file})
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: files}})
	stage.VolumeMounts = append(stage.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: protocol.ConfigDir, ReadOnly: true})
}
