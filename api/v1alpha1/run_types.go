package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LongestOffer is how long a drained node waits at most for another rollout's turn, and then for that one's first stage.
const LongestOffer = 30 * time.Minute

// NodePhase is how far a run has come.
// +kubebuilder:validation:Enum=Preparing;Draining;Changing;Offered;Holding;Succeeded;Failed;Skipped;Released
type NodePhase string

// The phases of a run.
const (
	// NodePreparing is a held node that is still untouched, though it may be cordoned.
	NodePreparing NodePhase = "Preparing"
	// NodeDraining is a started node on which no stage has begun.
	NodeDraining NodePhase = "Draining"
	// NodeChanging is a node on which a stage has begun.
	NodeChanging NodePhase = "Changing"
	// NodeOffered is a node that has passed, and keeps our cordon for the other rollouts that owe it a drain.
	NodeOffered NodePhase = "Offered"
	// NodeHolding is a failed node that keeps our cordon, and so its slot.
	NodeHolding NodePhase = "Holding"

	NodeSucceeded NodePhase = "Succeeded"
	NodeFailed    NodePhase = "Failed"
	NodeSkipped   NodePhase = "Skipped"
	NodeReleased  NodePhase = "Released"
)

// Ended reports whether a node in this phase has no stage running and no cordon of ours.
func (p NodePhase) Ended() bool {
	return p == NodeSucceeded || p == NodeFailed || p == NodeSkipped || p == NodeReleased
}

// CordonOwner says whose cordon a node has.
// +kubebuilder:validation:Enum=Ours;Foreign
type CordonOwner string

// The owners of a cordon.
const (
	CordonOurs    CordonOwner = "Ours"
	CordonForeign CordonOwner = "Foreign"
)

// Run is the work for one claim.
type Run struct {
	// job is the claim's.
	// +kubebuilder:validation:MaxLength=63
	Job string `json:"job"`

	// attempt is the claim's attempt.
	Attempt Attempt `json:"attempt"`

	// turn is the claim's turn.
	// +optional
	Turn int32 `json:"turn,omitempty"`

	// phase is Preparing, Draining, Changing, Offered or Holding while the node is held,
	// and then Succeeded, Failed, Skipped or Released.
	Phase NodePhase `json:"phase"`

	// started is true once a pod was evicted from the node, or a stage began on it.
	// +optional
	Started bool `json:"started,omitempty"`

	// inherited is true if the run took over a node that an earlier attempt had half changed, with its slot and cordon.
	// +optional
	Inherited bool `json:"inherited,omitempty"`

	// startTime is when the run began.
	StartTime metav1.Time `json:"startTime"`

	// cordon is Ours, or Foreign for one that we found and will leave.
	// +optional
	Cordon CordonOwner `json:"cordon,omitempty"`

	// cordonTime is when the run cordoned the node, or found it so. The next stage moves it to the node's change.
	// +optional
	CordonTime *metav1.Time `json:"cordonTime,omitempty"`

	// acceptedMarks are the other tools' marks that the node had when the run began, with batches.cordonedNodes: Change.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=80
	// +optional
	AcceptedMarks []string `json:"acceptedMarks,omitempty"`

	// terminating is true if the node had a termination mark when it was last seen Ready. Its loss is then no failure.
	// +optional
	Terminating bool `json:"terminating,omitempty"`

	// omittedPackages are those whose nodeSelector left the node out when the run began.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	OmittedPackages []PackageName `json:"omittedPackages,omitempty"`

	// unfit is true if the node had no room for a stage's pod when that was last asked. Other nodes then go first.
	// +optional
	Unfit bool `json:"unfit,omitempty"`

	// pulled is true once the packages' images are on the node, or are left to the stages because only a drain makes room for a pod.
	// +optional
	Pulled bool `json:"pulled,omitempty"`

	// images are those that the pull has found on the node, or without a pull the pins that its stages are held to.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Images []ImagePin `json:"images,omitempty"`

	// cleared names the packages whose preflight has found nothing against them.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Cleared []PackageName `json:"cleared,omitempty"`

	// asWanted names those of them that the host already has as they are wanted. They need no interrupt.
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +optional
	AsWanted []PackageName `json:"asWanted,omitempty"`

	// untried is true once a stage has changed the host outside any trial, so that no undo makes it as it was.
	// +optional
	Untried bool `json:"untried,omitempty"`

	// readyToDrain is true while the node is cordoned, has no job left to wait for, and waits for the rest of its domain.
	// +optional
	ReadyToDrain bool `json:"readyToDrain,omitempty"`

	// firstEvictionTime is when the run first evicted pods.
	// +optional
	FirstEvictionTime *metav1.Time `json:"firstEvictionTime,omitempty"`

	// returning holds the owners whose newer pods are not evicted again.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Returning []Returning `json:"returning,omitempty"`

	// waitedFor holds the jobs that the drain has waited for on another rollout's behalf. They get notice even if that one closes.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	WaitedFor []WorkReference `json:"waitedFor,omitempty"`

	// drain is the drain under way.
	// +optional
	Drain *DrainRun `json:"drain,omitempty"`

	// stage is the stage under way.
	// +optional
	Stage *StageRun `json:"stage,omitempty"`

	// health is the health check under way.
	// +optional
	Health *HealthRun `json:"health,omitempty"`

	// offerTime is when the node passed, if it was then offered to other rollouts.
	// +optional
	OfferTime *metav1.Time `json:"offerTime,omitempty"`

	// retreat is set once the run is over, but for the undoing of its trial.
	// +optional
	Retreat *Retreat `json:"retreat,omitempty"`

	// blocked is true while the node waits for something that may take long.
	// +optional
	Blocked bool `json:"blocked,omitempty"`

	// message says what the node waits for, or why it failed.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`
}

// DrainRun is a drain under way.
type DrainRun struct {
	// startTime is when the drain first found pods in its way. After a pause, it starts again.
	StartTime metav1.Time `json:"startTime"`

	// warned holds the jobs that are to be evicted after their notice. A job's warning stands while any node has it here.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Warned []WorkReference `json:"warned,omitempty"`

	// notice is how long those jobs are to have.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`

	// evictionTime is when no pod was left to wait for, and evictions began.
	// +optional
	EvictionTime *metav1.Time `json:"evictionTime,omitempty"`

	// detachTime is when the pods had gone, and the wait for their volumes began.
	// +optional
	DetachTime *metav1.Time `json:"detachTime,omitempty"`
}

// StageRun is a stage under way.
type StageRun struct {
	// name is the stage.
	Name Stage `json:"name"`

	// package is the stage's package. An interrupt may serve other packages too.
	Package PackageName `json:"package"`

	// jobName names the stage's Job.
	// +kubebuilder:validation:MaxLength=63
	JobName string `json:"jobName"`

	// startTime is when the stage began, or was last resumed.
	StartTime metav1.Time `json:"startTime"`

	// bootTime is when a reboot's new boot ID was seen, on a node that was not Ready yet.
	// +optional
	BootTime *metav1.Time `json:"bootTime,omitempty"`

	// stuckSince is set while the stage's Job or pod cannot be created, or the pod cannot start.
	// +optional
	StuckSince *metav1.Time `json:"stuckSince,omitempty"`

	// refusal is set once the kubelet has refused a pod of the stage.
	// +optional
	Refusal *PodRefusal `json:"refusal,omitempty"`

	// strayImage names what the package's tag gave in place of the pinned image, if the agent has refused that.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	StrayImage string `json:"strayImage,omitempty"`

	// reapplyBootID is the node's boot ID when the stage began, if the rollout has reapplyOnReboot.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ReapplyBootID string `json:"reapplyBootID,omitempty"`

	// repair is true if drifted packages were to be applied again when the stage began.
	// +optional
	Repair bool `json:"repair,omitempty"`

	// failedAttempts counts the stage's pods that have failed, or for an
	// interrupt its container's restarts. Being evicted, paused or refused by the kubelet does not count.
	// +optional
	FailedAttempts int32 `json:"failedAttempts,omitempty"`

	// lastFailure describes the last failed attempt.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	LastFailure string `json:"lastFailure,omitempty"`
}
