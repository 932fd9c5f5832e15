package v1alpha1

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PackageName names a package within its rollout.
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
type PackageName string

// PackageState says whether a package is on a host.
// +kubebuilder:validation:Enum=Present;Absent
type PackageState string

// The states of a package.
const (
	PackagePresent PackageState = "Present"
	PackageAbsent  PackageState = "Absent"
)

// Package is one host-level change, carried by an image.
// +kubebuilder:validation:XValidation:rule="!has(self.dependsOn) || !(self.name in self.dependsOn)",message="a package cannot depend on itself",fieldPath=".dependsOn"
type Package struct {
	// name identifies the package on hosts and in status. A renamed package is a new one.
	Name PackageName `json:"name"`

	// image holds the package under /skyhook-package. With no tag or digest, version is the tag.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9\[][-a-zA-Z0-9._:/@\[\]]*$`
	Image string `json:"image"`

	// version is the package's semantic version. A higher one runs the upgrade
	// stage, and a lower one the apply stage.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?(0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})(-[-0-9A-Za-z]+([.][-0-9A-Za-z]+)*)?([+][-0-9A-Za-z]+([.][-0-9A-Za-z]+)*)?)?)?$')",message="must be a semantic version such as 1.2.0; put any other tag in image"
	Version string `json:"version"`

	// state is Present to install the package, or Absent to uninstall it.
	// Removing a package from the list leaves it on the hosts.
	// +kubebuilder:default=Present
	// +optional
	State PackageState `json:"state,omitempty"`

	// nodeSelector narrows the package to some of the rollout's nodes. On the others it runs
	// nothing, and packages that depend on it do not wait. The default is all.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// deletionPolicy overrides the rollout's for this package.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// config holds files, by name, that scripts find in $SKYHOOK_DIR/configmaps.
	// A change runs the config stage. All packages of a rollout share 512 KiB.
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.all(file, size(file) <= 253 && file.matches('^[-._a-zA-Z0-9]+$') && file != '.' && !file.startsWith('..'))",message="file names take up to 253 letters, digits, '-', '_' and '.', and cannot be '.' or start with '..'"
	// +optional
	Config map[string]string `json:"config,omitempty"`

	// env holds variables for the package's scripts. Secrets and ConfigMaps are
	// read on the spoke, from fleetwright-system. A change runs the apply stage.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// dependsOn names packages of this rollout that finish on a node, their
	// interrupts included, before this one starts there.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +optional
	DependsOn []PackageName `json:"dependsOn,omitempty"`

	// interrupt makes a change take effect. With one, the node is cordoned and
	// drained before its first stage. The default is None.
	// +optional
	Interrupt *Interrupt `json:"interrupt,omitempty"`

	// configInterrupts overrides interrupt for config files that are added, changed or removed.
	// Each key is a file name, or a pattern such as *.conf. All entries that match are merged.
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.all(pattern, size(pattern) >= 1 && size(pattern) <= 253)",message="keys take from 1 to 253 characters"
	// +optional
	ConfigInterrupts map[string]Interrupt `json:"configInterrupts,omitempty"`

	// trial has the host undo a change by itself, unless the node passes its health check in time.
	// The default is a trial for a package that has a trial hook, as the standard ones do.
	// +optional
	Trial *Trial `json:"trial,omitempty"`

	// resources are those of the package's stage pods. By default they request nothing, so that they fit on a full node.
	// +optional
	Resources Resources `json:"resources,omitzero"`

	// terminationGracePeriod is how long a step may take to finish once its pod is told to stop, as by a pause.
	// By default it may go on until 30s after its stageTimeout.
	// +optional
	TerminationGracePeriod Duration `json:"terminationGracePeriod,omitempty"`

	// retries is how often a failed stage is tried again before the node has failed for good.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=20
	// +optional
	Retries *int32 `json:"retries,omitempty"`

	// stageTimeout bounds each attempt at a stage; all attempts at an interrupt
	// together; pulling the image; and the wait for a node that is not Ready.
	// +kubebuilder:default="1h"
	// +optional
	StageTimeout Duration `json:"stageTimeout,omitempty"`
}

// Resources are a stage pod's CPU and memory.
type Resources struct {
	// requests must be free on the node, or the kubelet refuses the pod.
	// +optional
	Requests Amounts `json:"requests,omitzero"`

	// limits bound the package's scripts, and whatever they start outside systemd.
	// +optional
	Limits Amounts `json:"limits,omitzero"`
}

// Amounts are quantities of CPU and memory.
type Amounts struct {
	// cpu is in cores, such as 2 or 500m.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// memory is in bytes, such as 512Mi.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// DeletionPolicy says what deleting a rollout does to hosts.
// +kubebuilder:validation:Enum=Leave;Uninstall
type DeletionPolicy string

// The deletion policies.
const (
	DeletionLeave     DeletionPolicy = "Leave"
	DeletionUninstall DeletionPolicy = "Uninstall"
)

// ImageReference is the image to pull.
func (p *Package) ImageReference() string {
	// A colon before the last slash is a registry's port.
	if strings.ContainsAny(p.Image[strings.LastIndex(p.Image, "/")+1:], ":@") {
		return p.Image
	}
	return p.Image + ":" + p.Version
}

// Absent reports whether the package is to be uninstalled.
func (p *Package) Absent() bool { return p.State == PackageAbsent }

// Interrupts reports whether installing the package takes its node out of service.
func (p *Package) Interrupts() bool {
	return p.Interrupt != nil && p.Interrupt.Type != InterruptNone
}

// InterruptType is a way to make a change take effect.
// +kubebuilder:validation:Enum=Reboot;Service;AllServices;Drain;None
type InterruptType string

// The interrupts.
const (
	InterruptReboot      InterruptType = "Reboot"
	InterruptService     InterruptType = "Service"
	InterruptAllServices InterruptType = "AllServices"
	InterruptDrain       InterruptType = "Drain"
	InterruptNone        InterruptType = "None"
)

// Interrupt makes a change take effect.
// +kubebuilder:validation:XValidation:rule="(self.type == 'Service') == has(self.services)",message="services is required for type Service, and allowed for no other"
type Interrupt struct {
	// type is Reboot; Service, to restart systemd units; AllServices, to reload
	// sysctls; Drain, to only empty the node; or None, to leave it in service.
	Type InterruptType `json:"type"`

	// services are the systemd units to restart.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:Pattern=`^[a-zA-Z0-9_][-a-zA-Z0-9_.:@\\]*$`
	// +optional
	Services []string `json:"services,omitempty"`
}

// Stage is one step in a package's life on a node.
// +kubebuilder:validation:Enum=uninstall;upgrade;apply;config;interrupt;post-interrupt
type Stage string

// The stages.
const (
	StageUninstall     Stage = "uninstall"
	StageUpgrade       Stage = "upgrade"
	StageApply         Stage = "apply"
	StageConfig        Stage = "config"
	StageInterrupt     Stage = "interrupt"
	StagePostInterrupt Stage = "post-interrupt"
)
