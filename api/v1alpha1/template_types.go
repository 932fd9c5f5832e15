package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutTemplate is the part of a rollout that each spoke carries out.
type RolloutTemplate struct {
	// nodeSelector selects nodes on each spoke by label. {} selects all that run Linux, control planes too.
	// +required
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// packages are the changes to make on each node. Whoever may set them is root on the selected nodes.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(p, !has(p.dependsOn) || p.dependsOn.all(d, self.exists(q, q.name == d)))",message="dependsOn names an unknown package; use the name of another package of this rollout"
	// +kubebuilder:validation:XValidation:rule="self.all(p, !has(p.dependsOn) || !self.exists(q, q.name != p.name && has(q.dependsOn) && q.name in p.dependsOn && p.name in q.dependsOn))",message="dependsOn has a cycle: two packages depend on each other; remove one of the two entries"
	Packages []Package `json:"packages"`

	// batches says how many nodes of a spoke change at once. Kueue quota may allow fewer.
	// +kubebuilder:default={}
	// +optional
	Batches Batches `json:"batches,omitzero"`

	// failurePolicy says how many failures the rollout goes on after.
	// +kubebuilder:default={}
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitzero"`

	// drain says how a node is emptied before a package with an interrupt.
	// +kubebuilder:default={}
	// +optional
	Drain Drain `json:"drain,omitzero"`

	// finishWithin is how long after a revision opens on a spoke that spoke is to be done. Jobs that are in the way are then evicted,
	// as late as can be, and after drain.notice. It never overrides a waitFor, a PodDisruptionBudget, a window or a budget.
	// The default is no deadline. An edit makes no revision, and one that adds it starts the clock.
	// +optional
	FinishWithin Duration `json:"finishWithin,omitempty"`

	// healthCheck is what a node must pass before it goes back into service. By default it must be
	// Ready, with the allocatable resources that it had before. An edit makes no revision.
	// +optional
	HealthCheck HealthCheck `json:"healthCheck,omitzero"`

	// drift has hosts verified on a schedule, and says what becomes of one that has drifted.
	// +optional
	Drift Drift `json:"drift,omitzero"`

	// maintenanceOverride lets nodes start outside their Spoke's windows, or in a freeze. Its use is recorded in the status.
	// It does not reach a spoke that keeps an earlier revision, except while failurePolicy.onFailure sends that back.
	// +optional
	MaintenanceOverride *MaintenanceOverride `json:"maintenanceOverride,omitempty"`

	// tolerations let the rollout onto tainted nodes. Any other NoSchedule or NoExecute taint makes a node wait.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// startup says what the rollout does about nodes that join a cluster.
	// +optional
	Startup Startup `json:"startup,omitzero"`

	// reapplyOnReboot runs the apply and config stages again on a node that has rebooted
	// since, for changes that do not outlast a boot. Reapplying drains the node if a package has an interrupt, but never reboots it.
	// +optional
	ReapplyOnReboot bool `json:"reapplyOnReboot,omitempty"`

	// replaces names a rollout whose packages this one takes over on the hosts, so that nothing runs again or is uninstalled. That is how to rename one.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	Replaces string `json:"replaces,omitempty"`

	// adopt takes over from the Skyhook or NodeWright of the same name: what that has finished on a node does not run
	// again. kubectl fleetwright import --adopt writes it. Keep it, because SKYHOOK_RESOURCE_ID changes without it.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Adopt []Adoption `json:"adopt,omitempty"`

	// paused stops each running stage after its step, at no cost in attempts, and starts no others.
	// Stages resume once paused and disabled are both clear.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// disabled starts no new stage, and lets a running one finish.
	// Stages resume once paused and disabled are both clear.
	// +optional
	Disabled bool `json:"disabled,omitempty"`
}

// Suspended reports whether new work is forbidden.
func (t *RolloutTemplate) Suspended() bool { return t.Paused || t.Disabled }

// Startup says what a rollout does about nodes that join a cluster.
// +kubebuilder:validation:XValidation:rule="(has(self.required) && self.required) || !((has(self.taintNewNodes) && self.taintNewNodes) || (has(self.cordonAfter) && self.cordonAfter))",message="taintNewNodes and cordonAfter need required: true"
type Startup struct {
	// required keeps the Spoke's startup taint on a selected node until it has this revision.
	// While such a node is new and runs no workload, it is prepared at once, and takes no quota.
	// +optional
	Required bool `json:"required,omitempty"`

	// taintNewNodes puts the startup taint on selected nodes that join without it. A pod can land first, so prefer to register nodes with the taint.
	// +optional
	TaintNewNodes bool `json:"taintNewNodes,omitempty"`

	// cordonAfter swaps the startup taint for a cordon, which someone else is to lift.
	// +optional
	CordonAfter bool `json:"cordonAfter,omitempty"`
}

// FailurePolicy says how many failures a rollout goes on after.
type FailurePolicy struct {
	// maxFailedNodesPerSpoke is the number, or percentage rounded down, of a
	// spoke's selected nodes that may fail. One more fails the spoke, and no other node starts there.
	// +kubebuilder:default=0
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 100000) : self.matches('^(100|[1-9]?[0-9])%$')",message="must be an unquoted count from 0 to 100000, or a whole percentage from 0% to 100%"
	// +optional
	MaxFailedNodesPerSpoke *intstr.IntOrString `json:"maxFailedNodesPerSpoke,omitempty"`

	// maxFailedSpokes is the number, or percentage rounded down, of selected
	// spokes that may fail. With one more, no batch is queued for any spoke.
	// +kubebuilder:default=0
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 100000) : self.matches('^(100|[1-9]?[0-9])%$')",message="must be an unquoted count from 0 to 100000, or a whole percentage from 0% to 100%"
	// +optional
	MaxFailedSpokes *intstr.IntOrString `json:"maxFailedSpokes,omitempty"`

	// onFailure says what follows when more spokes have failed than that. Halt, the default, starts no further node.
	// RollBack also returns the wave that failed to the last revision that was complete, with no approval.
	// +optional
	OnFailure FailureResponse `json:"onFailure,omitempty"`
}

// FailureResponse is what a rollout does once it has failed.
// +kubebuilder:validation:Enum=Halt;RollBack
type FailureResponse string

// The responses to failure.
const (
	OnFailureHalt     FailureResponse = "Halt"
	OnFailureRollBack FailureResponse = "RollBack"
)

// SpokeFailed reports whether more of a spoke's nodes have failed than the policy tolerates.
func (p FailurePolicy) SpokeFailed(nodes NodeCounts) bool {
	return nodes.Failed-nodes.Excused > Scale(p.MaxFailedNodesPerSpoke, nodes.Selected)
}

// Scale resolves a count or a percentage of total, rounding down. Unset is 0.
func Scale(amount *intstr.IntOrString, total int32) int32 {
	if amount == nil {
		return 0
	}
	if amount.Type == intstr.Int {
		return amount.IntVal
	}
	// Of 100, a percentage is itself. The API server admits no string that fails here.
	percent, _ := intstr.GetScaledValueFromIntOrPercent(amount, 100, false)
	return total * int32(percent) / 100
}
