package lifecycle

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/notice"
)

// Action is a write for the reconciler to make, or a question for it to ask. Each embeds recorded or unrecorded.
type Action interface{ needsRecord() bool }

// recorded is for an action that disturbs the node, or destroys evidence. The record comes first, so a pass that is cut short forgets none.
type recorded struct{}

// unrecorded is for a question, and for a write that the next pass could simply make again.
type unrecorded struct{}

func (recorded) needsRecord() bool   { return true }
func (unrecorded) needsRecord() bool { return false }

// The writes. Each leaves the facts' Node, Job and Pods as they then are.
type (
	// Announce shows other tools, on the Node, that it is held, and whether pods are still to leave it.
	Announce struct {
		unrecorded
		Draining bool
	}
	// Cordon cordons the node in the rollout's name.
	Cordon struct{ recorded }
	// DisownCordon takes the rollout's name off a node that someone has uncordoned.
	DisownCordon struct{ unrecorded }
	// Evict asks once for each pod to be evicted.
	Evict struct {
		recorded
		Pods   []drain.Pod
		Policy drain.Policy
	}
	// PutBack puts those of some jobs back in their queues that can be.
	PutBack struct {
		recorded
		Jobs   []v1alpha1.WorkReference
		Policy drain.Policy
	}
	// StartPull creates the pod that pulls the images.
	StartPull struct {
		unrecorded
		Pod *corev1.Pod
	}
	// SendErrand creates a pod that asks the host one thing.
	SendErrand struct {
		recorded
		Pod *corev1.Pod
	}
	// DeletePods deletes pulls and errands, which have no Job with which to expire.
	DeletePods struct {
		recorded
		Names []string
	}
	// StartJob creates a Job, or resumes it.
	StartJob struct {
		recorded
		Job  *batchv1.Job
		Task Task
	}
	// SuspendJob stops the run's Job until StartJob.
	SuspendJob struct{ unrecorded }
	// DoomJob has the Job controller fail the run's Job now, which keeps it for its events.
	DoomJob struct{ unrecorded }
	// DeleteJob deletes the run's Job. With a UID, it spares a successor of the same name.
	DeleteJob struct {
		recorded
		UID types.UID
	}
	// RestoreSnapshot makes the ConfigMap of the run's revision again.
	RestoreSnapshot struct{ unrecorded }
	// End takes our work off the node. Only after that does the record say that it has gone.
	End struct {
		unrecorded
		// KeepJob names a failed Job whose logs are to stay, and DeleteJob one that is not waited for.
		KeepJob, DeleteJob string
		DeletePods         []string
		// GiveBack takes all that we have written off the Node. Given WhyLeftCordoned, it leaves the cordon.
		GiveBack        bool
		WhyLeftCordoned string

		event  Event
		reason Reason
	}
)

// The questions. They cost requests, so a pass asks only those that it comes to.
type (
	// CountDevices asks for the devices in the node's ResourceSlices.
	CountDevices struct{ unrecorded }
	// Rehearse asks what admission would make of some Jobs and their pods.
	Rehearse struct {
		unrecorded
		Samples []Sample
	}
	// SortPods asks which rule each of the node's pods falls under.
	SortPods struct {
		unrecorded
		Policy drain.Policy
		// Ahead asks also how they will stand once waitTimeout has passed.
		Ahead bool
		// InService asks also which jobs a cordon would put at risk.
		InService bool
	}
	// ReadNotices asks what some jobs have been told.
	ReadNotices struct {
		unrecorded
		Jobs []v1alpha1.WorkReference
	}
	// TryPutBack is PutBack as a dry run.
	TryPutBack struct {
		unrecorded
		Jobs   []v1alpha1.WorkReference
		Policy drain.Policy
	}
	// FindProtection asks what would forbid stopping some jobs whole, on any of their nodes.
	FindProtection struct {
		unrecorded
		Jobs   []v1alpha1.WorkReference
		Policy drain.Policy
	}
	// AskBudgets asks what PodDisruptionBudgets would say to the eviction of some pods.
	AskBudgets struct {
		unrecorded
		Pods   []drain.Pod
		Policy drain.Policy
	}
	// TryEvict is Evict as a dry run.
	TryEvict struct {
		unrecorded
		Pods   []drain.Pod
		Policy drain.Policy
	}
	// FindVolumes asks which attached volumes none of the staying pods uses.
	FindVolumes struct {
		unrecorded
		Staying []drain.Pod
	}
)

// Answers is what has come of this pass's actions. Each is nil until its action has been done.
type Answers struct {
	Announced *Announce
	// Started answers StartPull and StartJob.
	Started *Started
	// Sent answers SendErrand.
	Sent  *Started
	Ended *End
	// Devices may be counted unasked.
	Devices corev1.ResourceList
	// Rehearsed ends with the first sample that is refused.
	Rehearsed []Rehearsal
	// Sorted is nil again after Cordon, since a pod may have landed just before it.
	Sorted         *Sorted
	Budgets        *Budgets
	Tried, Evicted []drain.Answer
	Volumes        *Volumes
	// Protection names a job, and what protects it. It is empty if nothing does.
	Protection *string
	// Notices has the zero value for a job that has none.
	Notices map[v1alpha1.WorkReference]notice.Notice
	// Ways answers PutBack, and TriedWays TryPutBack.
	TriedWays, Ways map[v1alpha1.WorkReference]notice.Way
}

// Started tells of a pod or Job that was created, unless the API server gave a Refusal.
type Started struct{ Refusal string }

// Sample stands for all of a node's Jobs of one shape.
type Sample struct {
	// Job is called only if no other node's rehearsal stands for this one.
	Job  func() *batchv1.Job
	Task Task
}

// Rehearsal is what admission made of a Sample.
type Rehearsal struct {
	Task Task
	// Pod has a LimitRange's defaults and a RuntimeClass's overhead. It is nil if there is a Refusal.
	Pod     *corev1.Pod
	Refusal string
}

// Sorted is the node's pods, by what a drain does about them.
type Sorted struct {
	drain.Pods
	// Ahead is nil unless it was asked for.
	Ahead *drain.Pods
	// Shy are the jobs that Kueue could evict for a cordon. Their pods count as running, even if they have ended.
	Shy []v1alpha1.WorkReference
	// WebhookObstacle is set if the evictions would leave a webhook that we depend on with no pod.
	WebhookObstacle string
	// Movable are those of Managers that have another node to go to.
	Movable []drain.Pod
}

// Budgets is what would stop a drain: a budget's Refusal now, or pods that would be Stranded half way.
type Budgets struct{ Refusal, Stranded string }

// Volumes names those that have yet to detach.
type Volumes struct{ Attached []string }
