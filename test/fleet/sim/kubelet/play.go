package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// backoff lies between a container's runs, and before a failed pull is called ImagePullBackOff.
	backoff = time.Second
	// shutdown counts from a timestamp rounded down to the second, so a deleted pod runs on for one to two.
	shutdown = 2 * time.Second
	// A container's ID is this and its start time, which startedAt would round to the second.
	containerIDPrefix = "sim://"
	exitTerminated    = 143
)

// A kubelet's reasons for a container to wait.
const (
	reasonInitializing = "PodInitializing"
	reasonPullFailed   = "ErrImagePull"
	reasonPullBackOff  = "ImagePullBackOff"
	reasonCrashLoop    = "CrashLoopBackOff"
)

// next is what follows a step of a pod, besides writing its status.
type next struct {
	reboot, remove bool
	// hostKiller is the ID of a container that now kills its host.
	hostKiller string
	// wakeAfter is 0 if only a change to the pod or its node can lead to another step.
	wakeAfter time.Duration
}

// turn is one look at a pod.
type turn struct {
	next
	pod  *corev1.Pod
	node *corev1.Node
	now  time.Time
}

// play moves a pod's status on by one step, and edits the node if that touches its host's trial.
func play(pod *corev1.Pod, node *corev1.Node, now time.Time) next {
	t := &turn{pod: pod, node: node, now: now}
	switch {
	case !Ready(node):
		// A node that is down starts nothing, reports nothing, and removes nothing.
	case pod.DeletionTimestamp != nil:
		t.shutDown()
	case pod.Status.StartTime == nil && node.Labels[LabelRefuse] != "":
		t.refuse()
	case pod.Status.StartTime == nil:
		t.admit()
		t.runContainers()
	case pod.Spec.ActiveDeadlineSeconds != nil && t.reached(pod.Status.StartTime.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds)*time.Second)):
		pod.Status.Reason, pod.Status.Message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
		t.kill()
	default:
		t.runContainers()
	}
	return t.next
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// reached reports whether a time has come, and otherwise asks for a turn then.
func (t *turn) reached(at time.Time) bool {
	left := at.Sub(t.now)
	if left > 0 && (t.wakeAfter == 0 || left < t.wakeAfter) {
		t.wakeAfter = left
	}
	return left <= 0
}

func (t *turn) stamp() metav1.Time { return metav1.NewTime(t.now) }

// shutDown ends a deleted pod before it removes it: a Job may wait for that.
func (t *turn) shutDown() {
	grace := time.Duration(ptr.Deref(t.pod.DeletionGracePeriodSeconds, 0)) * time.Second
	switch {
	case ended(t.pod):
		t.remove = true
	case t.pod.Status.Phase != corev1.PodRunning || t.reached(t.pod.DeletionTimestamp.Add(min(grace, shutdown)-grace)):
		t.kill()
	}
}

func (t *turn) admit() {
	waiting := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, c := range containers {
			statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: waitingFor(reasonInitializing, "")})
		}
		return statuses
	}
	status := &t.pod.Status
	status.StartTime = new(t.stamp())
	status.InitContainerStatuses, status.ContainerStatuses = waiting(t.pod.Spec.InitContainers), waiting(t.pod.Spec.Containers)
}

func (t *turn) runContainers() {
	status := &t.pod.Status
	for i := range status.InitContainerStatuses {
		c := &status.InitContainerStatuses[i]
		if !t.pull(c) {
			return
		}
		if c.State.Terminated == nil {
			t.start(c)
			c.State = t.exited(c, 0, "")
		}
	}
	for i := range status.ContainerStatuses {
		if c := &status.ContainerStatuses[i]; c.State.Terminated == nil && t.pull(c) {
			t.run(c, readWork(t.pod, &t.pod.Spec.Containers[i], t.node))
		}
	}
	t.setPhase(phaseOf(status.ContainerStatuses))
}

// pull reports whether a container's image is on the node.
func (t *turn) pull(c *corev1.ContainerStatus) bool {
	if c.ImageID != "" {
		return true
	}
	if imageID, served := resolve(c.Image, t.node); served {
		c.ImageID = imageID
		return true
	}
	cause := fmt.Sprintf("rpc error: code = NotFound desc = failed to pull and unpack image %q: not found", c.Image)
	if c.State.Waiting.Reason == reasonInitializing {
		c.State = waitingFor(reasonPullFailed, cause)
	} else if t.reached(t.pod.Status.StartTime.Add(backoff)) {
		c.State = waitingFor(reasonPullBackOff, fmt.Sprintf("Back-off pulling image %q: %s: %s", c.Image, reasonPullFailed, cause))
	}
	return false
}

func (t *turn) run(c *corev1.ContainerStatus, w work) {
	switch {
	case c.State.Running != nil:
		if t.reached(startOf(c).Add(w.duration)) && !w.stuck {
			t.finish(c, w)
		}
	case c.State.Waiting.Reason != reasonCrashLoop:
		t.begin(c, w)
	case w.rebootExit != 0:
		// Its exit is on record, so the node may go down now. It starts again in the next boot.
		t.reboot = true
	case t.reached(startOf(c).Add(w.duration + backoff)):
		c.RestartCount++
		t.begin(c, w)
	}
}

func (t *turn) begin(c *corev1.ContainerStatus, w work) {
	if t.start(c); w.onTrial != nil {
		w.onTrial.begin(t.node, t.now.Add(w.duration))
	}
}

func (t *turn) finish(c *corev1.ContainerStatus, w work) {
	ends := true
	switch {
	case w.onTrial != nil:
		w, ends = w.onTrial.end(w, t.node, t.now)
	case w.order != nil:
		w.trial = obey(*w.order, t.node, t.now)
		ends = w.trial != nil
	}
	if !ends {
		return
	}
	if w.killsHost && t.node.Annotations[annotationKilledBy] != c.ContainerID {
		t.hostKiller = c.ContainerID
		return
	}
	if w.reboots && w.rebootExit == 0 {
		if t.reboot = true; t.node.Labels[LabelStuckReboot] != "true" {
			return // The node goes down under it.
		}
	}
	code, message := w.result()
	c.Ready, c.State = false, t.exited(c, code, message)
	if code != 0 && t.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		c.LastTerminationState = c.State
		c.State = waitingFor(reasonCrashLoop, fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backoff, c.Name, t.pod.Name))
	}
}

func (t *turn) start(c *corev1.ContainerStatus) {
	c.ContainerID = containerIDPrefix + t.now.UTC().Format(time.RFC3339Nano)
	c.Ready, c.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: t.stamp()}}
}

func startOf(c *corev1.ContainerStatus) time.Time {
	started, _ := time.Parse(time.RFC3339Nano, strings.TrimPrefix(c.ContainerID, containerIDPrefix)) // start wrote it.
	return started
}

// exited is the state of a running container that ends now.
func (t *turn) exited(c *corev1.ContainerStatus, code int32, message string) corev1.ContainerState {
	end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Completed", Message: message, StartedAt: c.State.Running.StartedAt, FinishedAt: t.stamp()}
	if code != 0 {
		end.Reason = "Error"
	}
	return corev1.ContainerState{Terminated: end}
}

// kill fails the pod, with whatever has not ended in it.
func (t *turn) kill() {
	for i := range t.pod.Status.ContainerStatuses {
		c := &t.pod.Status.ContainerStatuses[i]
		switch c.Ready = false; {
		case c.State.Running != nil:
			c.State = t.exited(c, exitTerminated, "")
		case c.LastTerminationState.Terminated != nil:
			c.State = c.LastTerminationState
		case c.State.Waiting != nil:
			c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: 137, Reason: "ContainerStatusUnknown", Message: "The container could not be located when the pod was terminated",
			}}
		}
	}
	t.setPhase(corev1.PodFailed)
}

func waitingFor(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func phaseOf(containers []corev1.ContainerStatus) corev1.PodPhase {
	switch {
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.ContainerID == "" }):
		return corev1.PodPending
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil }):
		return corev1.PodRunning
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Terminated.ExitCode != 0 }):
		return corev1.PodFailed
	default:
		return corev1.PodSucceeded
	}
}

func (t *turn) setPhase(phase corev1.PodPhase) {
	status := &t.pod.Status
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: t.stamp()}
	if status.Phase = phase; phase != corev1.PodRunning || slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		ready.Status = corev1.ConditionFalse
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if i < 0 {
		status.Conditions = append(status.Conditions, ready)
	} else if status.Conditions[i].Status != ready.Status {
		status.Conditions[i] = ready
	}
}
