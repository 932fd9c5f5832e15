// Package protocol is what the spoke manager and the agent say to each other:
// a Request into the stage pod, and a Report out of it. It imports only the
// standard library, which keeps the agent small.
package protocol

import (
	"cmp"
	"fmt"
)

// Paths inside a stage pod.
const (
	// ImageAgentPath is the agent in its own image.
	ImageAgentPath = "/agent"
	// SharedDir is the emptyDir that carries the agent into the package's container.
	SharedDir = "/fleetwright/bin"
	// SharedAgentPath is the agent inside SharedDir.
	SharedAgentPath = SharedDir + "/agent"
	// RequestDir holds RequestFile.
	RequestDir = "/fleetwright/request"
	// RequestFile holds the Request as JSON.
	RequestFile = "request.json"
	// ConfigDir holds the package's config files, as a ConfigMap volume. It is absent if there are none.
	ConfigDir = "/fleetwright/config"
	// HostDir is the host's root.
	HostDir = "/fleetwright/host"
)

// The agent's commands.
const (
	// CommandInstall copies the agent to the path given as its argument.
	CommandInstall = "install"
	// CommandRun carries out the Request.
	CommandRun = "run"
	// CommandInspect checks that the container's image holds a valid package, and
	// reports like CommandRun. It needs no Request and no privileges, and the host only for EnvOutlook.
	CommandInspect = "inspect"
)

// Variables that the spoke manager sets on the container, and the agent hands to each step.
const (
	EnvResourceID = "SKYHOOK_RESOURCE_ID"
	EnvNodeOrder  = "SKYHOOK_NODE_ORDER"
)

// Stage is one step in a package's life on a node. A stage includes its check.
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

// InterruptType is an interrupt's name in host markers and logs.
type InterruptType string

// The interrupts.
const (
	InterruptReboot      InterruptType = "node_restart"
	InterruptService     InterruptType = "service_restart"
	InterruptAllServices InterruptType = "restart_all_services"
	InterruptNoOp        InterruptType = "no_op"
)

// Request asks for one stage of one package.
type Request struct {
	// RunID is the same for every pod of one stage run, and differs between
	// runs. An agent that finds it finished on the host repeats only the Report.
	RunID string `json:"runID"`
	// Stage is what to run. An upgrade with no upgrade steps runs as an apply that ignores step flags.
	Stage Stage `json:"stage"`

	Rollout    string `json:"rollout"`
	RolloutUID string `json:"rolloutUID"`
	Revision   int64  `json:"revision"`
	Package    string `json:"package"`
	Version    string `json:"version"`

	// AdoptedUID and AdoptedGeneration are those of the NodeWright object that the rollout has taken over from.
	AdoptedUID        string `json:"adoptedUID,omitempty"`
	AdoptedGeneration int64  `json:"adoptedGeneration,omitempty"`

	// Asker and Memo are for the host to keep, so that a NodeState can be rebuilt.
	Asker Asker  `json:"asker,omitzero"`
	Memo  string `json:"memo,omitempty"`

	// Files, if set, is the fingerprint that the image's package must have. The agent refuses any other before it writes to the host.
	Files string `json:"files,omitempty"`

	// LimitSeconds, if set, is how long after its start the agent kills itself, and so its step.
	// The pod's deadline cannot do that, since the kubelet adds the whole grace period to it.
	LimitSeconds int64 `json:"limitSeconds,omitempty"`
	// IgnoreFlags runs steps even if they have left their flag in an earlier run.
	IgnoreFlags bool `json:"ignoreFlags,omitempty"`
	// Env names the container's variables that the user set. The image's own are not passed to steps.
	Env []string `json:"env,omitempty"`
	// SecretEnv names those in Env whose values come from Secrets, and must not appear in a Report or a log.
	SecretEnv []string `json:"secretEnv,omitempty"`

	// Effect is the interrupt that this package's change calls for, if it has one.
	Effect *InterruptMetadata `json:"effect,omitempty"`
	// AsWanted is true if that is left out, since the preflight found the host as wanted. The stage asks again, and fails if it no longer is.
	AsWanted bool `json:"asWanted,omitempty"`
	// AfterOthers is true for a preflight if packages that this one depends on have yet to run.
	AfterOthers bool `json:"afterOthers,omitempty"`
	// Trial is set while the rollout has one on the host.
	Trial *Trial `json:"trial,omitempty"`

	// Interrupt is set for StageInterrupt, which runs in the agent's own image.
	Interrupt *Interrupt `json:"interrupt,omitempty"`
	// Metadata becomes the package's node-metadata folder.
	Metadata Metadata `json:"metadata"`
}

// ResourceID is the value of EnvResourceID. Packages split it at its two underscores, and
// know their own work by the name and the UID. The number never repeats one that NodeWright has used.
func (r Request) ResourceID() string {
	return fmt.Sprintf("%s-%s-%d_%s_%s", r.Rollout, cmp.Or(r.AdoptedUID, r.RolloutUID), r.AdoptedGeneration+r.Revision, r.Package, r.Version)
}

// Interrupt says how to make a change take effect.
type Interrupt struct {
	Type     InterruptType `json:"type"`
	Services []string      `json:"services,omitempty"`
	// BootID is the boot that a reboot is to end. On any other boot the reboot has already happened.
	BootID string `json:"bootID,omitempty"`
}

// Metadata describes the node and the rollout to a package's scripts.
type Metadata struct {
	Labels      map[string]string          `json:"labels,omitempty"`
	Annotations map[string]string          `json:"annotations,omitempty"`
	Packages    map[string]PackageMetadata `json:"packages,omitempty"`
}

// PackageMetadata is one entry of packages.json, in NodeWright's spelling.
type PackageMetadata struct {
	Name             string                       `json:"name"`
	Version          string                       `json:"version"`
	Image            string                       `json:"image"`
	Interrupt        *InterruptMetadata           `json:"interrupt,omitempty"`
	ConfigInterrupts map[string]InterruptMetadata `json:"configInterrupts,omitempty"`
}

// InterruptMetadata is an interrupt in packages.json. Type is reboot, service, restartAllServices or noop.
type InterruptMetadata struct {
	Type     string   `json:"type"`
	Services []string `json:"services,omitempty"`
}

// OnHost is the interrupt's type on the host. It is empty for nil.
func (m *InterruptMetadata) OnHost() InterruptType {
	if m == nil {
		return ""
	}
	return map[string]InterruptType{
		"reboot": InterruptReboot, "service": InterruptService, "restartAllServices": InterruptAllServices, "noop": InterruptNoOp,
	}[m.Type]
}

// MaxReportBytes is as much of a termination message as the kubelet keeps.
const MaxReportBytes = 4096

// Report is the agent's termination message, as JSON.
type Report struct {
	// EmptyStages have no step and no check in this package, and nothing is lost
	// if they get no pod. If apply or upgrade is among them, config is not, and must follow.
	EmptyStages []Stage `json:"emptyStages,omitempty"`
	// Lasting are the package's traits that a rollback cannot make up for.
	Lasting []Lasting `json:"lasting,omitempty"`
	// Files is the fingerprint of the image's package, from CommandInspect. Beside a Failure, it is the one that was refused.
	Files string `json:"files,omitempty"`
	// Hooks are those that the package has, from CommandInspect.
	Hooks []Hook `json:"hooks,omitempty"`
	// AsWanted answers CommandPreflight.
	AsWanted bool `json:"asWanted,omitempty"`
	// Trial answers CommandSettle, and tells of a stage that came too late.
	Trial *TrialReport `json:"trial,omitempty"`
	// Recalled answers a Question, with Known or Unknown for each of its packages, in order.
	Recalled string `json:"recalled,omitempty"`
	// Memos answer a Question that has an Asker. More is true if others did not fit.
	Memos []Memo `json:"memos,omitempty"`
	More  bool   `json:"more,omitempty"`
	// Ahead is true if the host has had stages of which the Asker knows nothing. A stage then fails, having changed nothing.
	Ahead bool `json:"ahead,omitempty"`
	// Verdict answers CommandVerify. Drift names the files and the checks that it has found wrong.
	Verdict Verdict `json:"verdict,omitempty"`
	Drift   string  `json:"drift,omitempty"`
	// Failure is set if the stage failed.
	Failure *Failure `json:"failure,omitempty"`
}

// Lasting is spelled as in the API.
type Lasting string

// The lasting traits.
const (
	LastingNoUninstall Lasting = "NoUninstall"
	LastingUpgrade     Lasting = "Upgrade"
	LastingRootDir     Lasting = "RootDir"
)

// Failure says what went wrong, without values from Secrets.
type Failure struct {
	// Step is the failed step's name. It is empty if the fault came before any step.
	Step     string `json:"step,omitempty"`
	ExitCode int32  `json:"exitCode"`
	// Output is the step's last lines, or the agent's own error.
	Output string `json:"output,omitempty"`
}
