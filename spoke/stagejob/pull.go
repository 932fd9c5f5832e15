package stagejob

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/fingerprint"
	"fleetwright.dev/fleetwright/internal/pins"
	"fleetwright.dev/fleetwright/internal/text"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
	"fleetwright.dev/fleetwright/spoke/stages"
)

const (
	// pullRetries is for a pod that is killed. The kubelet itself tries a pull again.
	pullRetries = 3
	// pullBackoff doubles with each pod, up to maxDoublings times.
	pullBackoff, maxDoublings = 10 * time.Second, 6
	// exitInvalid means that the agent has found the package invalid, or the host unfit for it, and would again.
	exitInvalid = 1
)

// Pull brings images to a claimed node, before their stages. It runs only the agent, but the pod is enough like a stage's to
// find a bad image, a missing Secret or a policy that refuses it, and before a drain a host that cannot take the change.
// It has no Job, which would cost six more writes for each node.
type Pull struct {
	State      *v1alpha1.NodeState
	Packages   stages.Targets
	AgentImage string
	// Pins are those of the packages that are to be pulled by digest.
	Pins []v1alpha1.ImagePin
}

// PullName begins the names of the pull's pods for a NodeState's claim.
func PullName(state *v1alpha1.NodeState) string {
	claim := state.Spec.Claim
	unique := fingerprint.Of([]string{string(state.UID), claim.Job, string(claim.Attempt.RevisionID), strconv.FormatInt(claim.Attempt.Retry, 10)})
	return text.Name(state.Name, "pull-"+unique[:10])
}

// prefix is followed by the try. Other digests make another pull.
func (p Pull) prefix() string {
	if len(p.Pins) == 0 {
		return PullName(p.State) + "-"
	}
	return PullName(p.State) + "-" + fingerprint.Of(p.Pins)[:6] + "-"
}

// tries returns the pull's pods, by their numbers.
func (p Pull) tries(pods []corev1.Pod) map[int]*corev1.Pod {
	prefix, tries := p.prefix(), map[int]*corev1.Pod{}
	for i := range pods {
		if suffix, ours := strings.CutPrefix(pods[i].Name, prefix); ours {
			if try, err := strconv.Atoi(suffix); err == nil && try >= 0 {
				tries[try] = &pods[i]
			}
		}
	}
	return tries
}

// Pulls reports whether one of our pods is a pull's.
func Pulls(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelPull] == "true" }

// Timeout bounds the whole pull.
func (p Pull) Timeout() (longest time.Duration) {
	for _, target := range p.Packages {
		longest = max(longest, Timeout(target.Package))
	}
	return longest
}

// Pod makes the pod of one try, with a container named after each package.
func (p Pull) Pod(try int) *corev1.Pod {
	var spec corev1.PodSpec
	shareAgent(&spec, p.AgentImage)
	outlooks := p.outlooks()
	for _, target := range p.Packages {
		container := corev1.Container{
			Name:            string(target.Name),
			ImagePullPolicy: corev1.PullIfNotPresent,
			Command:         []string{protocol.SharedAgentPath, protocol.CommandInspect},
			Resources:       resources(v1alpha1.Resources{}),
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		}
		runAgentIn(&container, target.Package)
		if outlook, ok := outlooks[target.Name]; ok {
			showHost(&container, outlook)
		}
		for _, pin := range p.Pins {
			if pin.Package == target.Name {
				container.Image = pins.Reference(target.Package, pin)
			}
		}
		spec.Containers = append(spec.Containers, container)
	}
	pod := &corev1.Pod{ObjectMeta: ownedBy(p.State, p.prefix()+strconv.Itoa(try), p.State.Spec.Claim.Rollout), Spec: pinned(spec, p.State)}
	pod.Labels[v1alpha1.LabelPull] = "true"
	addProbe(pod, p.State, p.AgentImage)
	if outlooks != nil && !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == hostVolume }) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, hostRoot())
	}
	return pod.DeepCopy() // The API server's answer is decoded into it.
}

// PullProgress is how a pull stands.
type PullProgress struct {
	Progress
	// Began is when its first pod since the last refusal was made, and zero if there is none. A refusal uses up no time.
	Began time.Time
	// Crowded is true if the last refusal was for lack of room.
	Crowded bool
	// Outdated names the refused pods but the last, which are of no more use.
	Outdated []string
	// NextTry numbers its next pod, which is due at NextTime if none is live.
	NextTry  int
	NextTime time.Time
}

// Read sums up the pull. pods may hold others too.
func (p Pull) Read(pods []corev1.Pod) (progress PullProgress) {
	tries := p.tries(pods)
	failures, lastRefused := 0, ""
	for _, try := range slices.Sorted(maps.Keys(tries)) {
		pod := tries[try]
		progress.Pods++
		progress.readPod(pod)
		if Refused(pod) {
			if lastRefused != "" {
				progress.Outdated = append(progress.Outdated, lastRefused)
			}
			lastRefused, progress.Began, progress.Crowded = pod.Name, time.Time{}, strings.HasPrefix(pod.Status.Reason, outOf)
			progress.NextTry, progress.NextTime = try+1, pod.CreationTimestamp.Add(Backoff(soonestRetry<<min(try, maxDoublings)))
			continue
		}
		if progress.Began.IsZero() {
			progress.Began = pod.CreationTimestamp.Time
		}
		progress.Succeeded = progress.Succeeded || pod.Status.Phase == corev1.PodSucceeded
		if failedByItself(pod) && pod.DeletionTimestamp.IsZero() {
			failures++
			progress.Doomed = progress.Doomed || failures > pullRetries || slices.ContainsFunc(pod.Status.ContainerStatuses, foundInvalid)
		}
		progress.NextTry, progress.NextTime = try+1, pod.CreationTimestamp.Add(pullBackoff<<min(try, maxDoublings))
	}
	return progress
}

// NeedsDrain reports whether a node has no room for the pull, and runs pods that a drain would take away.
// The pull would wait for ever there, so the stages fetch their own images.
func (p Pull) NeedsDrain(progress PullProgress, node *corev1.Node, pods []corev1.Pod) bool {
	if progress.Live > 0 || progress.Doomed || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return Live(&pod) && !OutlastsDrains(&pod) }) {
		return false
	}
	return progress.Refusal != "" && progress.Crowded || Crowded(p.Pod(0), node, pods) != ""
}

func foundInvalid(container corev1.ContainerStatus) bool {
	return container.State.Terminated != nil && container.State.Terminated.ExitCode == exitInvalid
}
