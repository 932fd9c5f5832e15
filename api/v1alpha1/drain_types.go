package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationDrain on a pod is its owner's word on what a drain does with it: "evict", or "wait". Any other value waits.
const AnnotationDrain = "fleetwright.dev/drain"

// AnnotationEvictAt on a pod that a drain has waited for is the time, in RFC 3339, from which on it may be evicted.
const AnnotationEvictAt = "fleetwright.dev/evict-at"

// LabelPutBack is on a user's Workload while a drain has it deactivated. Its value is since when, in Unix seconds.
const LabelPutBack = "fleetwright.dev/put-back"

// LabelNotice is on the ConfigMap that records a job's notice. Its value is the job's namespace.
const LabelNotice = "fleetwright.dev/notice"

// PodPolicy says what a drain does with a kind of pod.
// +kubebuilder:validation:Enum=Wait;Evict
type PodPolicy string

// The policies for a kind of pod.
const (
	PodsWait  PodPolicy = "Wait"
	PodsEvict PodPolicy = "Evict"
)

// DaemonSetPodPolicy says what a drain does with pods that would only come back if they were evicted.
// +kubebuilder:validation:Enum=Leave;Wait
type DaemonSetPodPolicy string

// The policies for pods of DaemonSets.
const (
	DaemonSetPodsLeave DaemonSetPodPolicy = "Leave"
	DaemonSetPodsWait  DaemonSetPodPolicy = "Wait"
)

// WaitTimeoutPolicy says what happens when a drain has waited too long.
// +kubebuilder:validation:Enum=Wait;Skip;Evict
type WaitTimeoutPolicy string

// The policies for a drain that has waited too long.
const (
	OnWaitTimeoutWait  WaitTimeoutPolicy = "Wait"
	OnWaitTimeoutSkip  WaitTimeoutPolicy = "Skip"
	OnWaitTimeoutEvict WaitTimeoutPolicy = "Evict"
)

// DisruptionBudgetPolicy says whether a drain is bound by PodDisruptionBudgets.
// +kubebuilder:validation:Enum=Honor;Ignore
type DisruptionBudgetPolicy string

// The policies for PodDisruptionBudgets.
const (
	DisruptionBudgetsHonor  DisruptionBudgetPolicy = "Honor"
	DisruptionBudgetsIgnore DisruptionBudgetPolicy = "Ignore"
)

// Drain says how a node is emptied: first the pods that are waited for end by themselves, then the others are evicted.
// +kubebuilder:validation:XValidation:rule="!has(self.onWaitTimeout) || self.onWaitTimeout == 'Wait' || has(self.waitTimeout)",message="onWaitTimeout needs waitTimeout"
type Drain struct {
	// waitFor selects pods that must end by themselves before anything is
	// evicted from their node. It is joined with the Spoke's list.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	WaitFor []PodMatch `json:"waitFor,omitempty"`

	// evict selects pods that are evicted whatever their kind and their annotations.
	// Both waitFor lists come first, and static pods and those of DaemonSets stay.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Evict []PodMatch `json:"evict,omitempty"`

	// batchPods is Wait to let work end by itself, or Evict. Work is the pods of known
	// kinds of job, such as Ray's and Slurm's, and others with restartPolicy Never or OnFailure.
	// +kubebuilder:default=Wait
	// +optional
	BatchPods PodPolicy `json:"batchPods,omitempty"`

	// barePods is Wait to wait for pods that no controller would make again, or Evict.
	// +kubebuilder:default=Wait
	// +optional
	BarePods PodPolicy `json:"barePods,omitempty"`

	// emptyDirPods is Evict, or Wait to wait for pods that would lose the data in an emptyDir.
	// +kubebuilder:default=Evict
	// +optional
	EmptyDirPods PodPolicy `json:"emptyDirPods,omitempty"`

	// daemonSetPods is Leave, or Wait to wait until something else has taken them
	// off the node. They are never evicted, and those in kube-system are always left.
	// +kubebuilder:default=Leave
	// +optional
	DaemonSetPods DaemonSetPodPolicy `json:"daemonSetPods,omitempty"`

	// waitTimeout bounds the wait for all such pods on each node. The default is no limit.
	// +optional
	WaitTimeout Duration `json:"waitTimeout,omitempty"`

	// onWaitTimeout is Wait to go on waiting, Skip to leave the node without
	// this revision unless it is half changed, or Evict, after notice. The pods in a Spoke's waitFor are never evicted.
	// +kubebuilder:default=Wait
	// +optional
	OnWaitTimeout WaitTimeoutPolicy `json:"onWaitTimeout,omitempty"`

	// notice is how long before its eviction a job that was waited for is warned: its pods get
	// the annotation fleetwright.dev/evict-at, and the job gets an Event. The default is 1h.
	// +optional
	Notice Duration `json:"notice,omitempty"`

	// disruptionBudgets is Honor, or Ignore to delete pods whatever their PodDisruptionBudgets say.
	// +kubebuilder:default=Honor
	// +optional
	DisruptionBudgets DisruptionBudgetPolicy `json:"disruptionBudgets,omitempty"`

	// gracePeriod is how long an evicted pod may take to shut down. The default is the pod's own.
	// +optional
	GracePeriod Duration `json:"gracePeriod,omitempty"`

	// evictionTimeout bounds the time from a node's first attempt at an eviction until its pods are
	// gone, and then the wait for their volumes to detach. Then the node has failed; no PodDisruptionBudget
	// is overridden. The default is no limit for pods, and ten minutes for volumes.
	// +optional
	EvictionTimeout Duration `json:"evictionTimeout,omitempty"`
}

// NoticePeriod is notice, or its default.
func (d *Drain) NoticePeriod() time.Duration { return d.Notice.Or(time.Hour) }

// MaxWarned is the bound on a drain's list of warned jobs.
const MaxWarned = 256

// WorkReference names a user's job: pods that start and end together.
type WorkReference struct {
	// kind is Workload for a job of Kueue's, and otherwise that of the pods' group or controller, or pod.
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// namespace is that of the pods.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the job's.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

func (w WorkReference) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// MaxReturning is the bound on a run's list of returning pods.
const MaxReturning = 256

// Returning records the eviction of a pod whose successor can land on the node again, in spite of the cordon.
type Returning struct {
	// owner is the pod's controller, or the pod itself if it has none.
	// +kubebuilder:validation:MaxLength=400
	Owner string `json:"owner"`

	// time is when the first such pod of that owner was evicted, or just after its newest pod there was made, if that is later.
	Time metav1.Time `json:"time"`
}
