package stagejob

import (
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/pins"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

// Found returns what the pull's latest pod has shown of a package's image. pods may hold others too.
func (p Pull) Found(pods []corev1.Pod, of *v1alpha1.Package, platform string) v1alpha1.ImagePin {
	var seen pins.Sighting
	latest := -1
	for try, pod := range p.tries(pods) {
		if try > latest {
			latest = try
			seen, _ = sight(pod, string(of.Name))
		}
	}
	return seen.Pin(of, platform)
}

// Ran returns what a stage's latest pod has shown of its image, and whether the agent has refused that as not the pinned one.
// job may be nil, and pods may hold others too.
func Ran(job *batchv1.Job, pods []corev1.Pod) (seen pins.Sighting, refused bool) {
	var latest *corev1.Pod
	for i := range pods {
		if pod := &pods[i]; job != nil && metav1.IsControlledBy(pod, job) && (latest == nil || latest.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			latest = pod
		}
	}
	if latest == nil {
		return seen, false
	}
	seen, failed := sight(latest, containerName)
	return seen, failed && seen.Files != ""
}

func sight(pod *corev1.Pod, name string) (seen pins.Sighting, failed bool) {
	for i := range pod.Spec.Containers {
		if container := &pod.Spec.Containers[i]; container.Name == name {
			seen.Image = container.Image // The status may have it under another name.
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.State.Terminated; container.Name == name && ended != nil {
			var report protocol.Report
			_ = json.Unmarshal([]byte(ended.Message), &report) // A container can die before the agent writes it.
			seen.ImageID, seen.Files, failed = container.ImageID, report.Files, report.Failure != nil
			seen.HasPreflight, seen.HasTrial = slices.Contains(report.Hooks, protocol.HookPreflight), slices.Contains(report.Hooks, protocol.HookTrial)
		}
	}
	return seen, failed
}
