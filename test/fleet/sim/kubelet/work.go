package kubelet

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

// work is what a container does: it takes its time, then fails or reboots its node or just succeeds.
type work struct {
	duration    time.Duration
	stuck       bool
	emptyStages []protocol.Stage
	recalled    string
	verdict     protocol.Verdict
	drift       string
	files       string
	hooks       []protocol.Hook
	asWanted    bool
	trial       *protocol.TrialReport
	failure     string
	// answers is true if it exits 0 even with a failure.
	answers bool
	// order is set for an errand that settles a trial, and onTrial for a stage under one.
	order   *protocol.Order
	onTrial *stageOnTrial
	// reboots is true while the node is still in the boot that the container is to end.
	reboots bool
	// rebootExit, unless 0, is the code that it exits with as the node goes down.
	rebootExit int32
	// killsHost is true if the node turns NotReady before the container ends.
	killsHost bool
	// agentless is true for a user's own container, whose message is plain text.
	agentless bool
}

func pulls(pod *corev1.Pod) bool { return pod.Labels[labelPull] == "true" }

func checks(pod *corev1.Pod) bool { return pod.Labels[labelHealthCheck] == "true" }

func readWork(pod *corev1.Pod, container *corev1.Container, node *corev1.Node) (w work) {
	if recalls(pod) {
		return readRecall(pod, node)
	}
	if strays(pod, container, node) {
		return work{files: filesOf(container, node), failure: "the image holds other files than the one that this revision runs"}
	}
	env := map[string]string{EnvSeconds: "0"}
	for _, variable := range container.Env {
		env[variable.Name] = variable.Value
	}
	if verifies(pod) {
		return readVerify(pod, env, node)
	}
	if runsErrand(pod) {
		return readErrand(pod, container, env, node)
	}
	w.emptyStages = list[protocol.Stage](env[EnvEmptyStages])
	if pulls(pod) {
		w.files, w.hooks = filesOf(container, node), list[protocol.Hook](env[EnvHooks])
		return w
	}

	var err error
	w.duration, err = time.ParseDuration(env[EnvSeconds] + "s")
	if checks(pod) {
		if w.agentless = true; err != nil || env[EnvFail] == "true" || node.Labels[LabelFailCheck] == "true" {
			w.failure = "simulated failure of the check"
		}
		return w
	}
	var request protocol.Request
	_ = json.Unmarshal([]byte(pod.Annotations[annotationRequest]), &request) // Only a reboot cannot do without.
	switch stage := pod.Labels[labelStage]; {
	case container.Name != stageContainer:
		w.failure = fmt.Sprintf("the container is named %s, not %s", container.Name, stageContainer)
	case err != nil:
		w.failure = fmt.Sprintf("%s is %q, which is no number of seconds", EnvSeconds, env[EnvSeconds])
	case env[EnvKillHost] == "true":
		w.killsHost, w.failure = true, "simulated failure: "+EnvKillHost+" is true"
	case env[EnvFail] == "true":
		w.failure = "simulated failure: " + EnvFail + " is true"
	case env[EnvFailStage] == stage:
		w.failure = "simulated failure: " + EnvFailStage + " is " + stage
	case node.Labels[LabelFail] == "true":
		w.failure = "simulated failure: the node is labelled " + LabelFail + "=true"
	case node.Labels[LabelFailStage] == stage:
		w.failure = "simulated failure: the node is labelled " + LabelFailStage + "=" + stage
	case request.AsWanted && node.Labels[LabelAsWanted] != "true":
		w.failure = "simulated failure: the host is no longer as wanted"
	case pod.Labels[labelInterrupt] == interruptReboot:
		w = readReboot(request, node)
	}
	w.stuck = node.Labels[LabelStuckStage] == "true"
	if request.Trial != nil {
		w.onTrial = &stageOnTrial{Request: request, cutOff: env[EnvCutOff], badBoot: env[EnvBadBoot] == "true"}
	}
	return w
}

// list splits a variable's value at its commas.
func list[T ~string](value string) (items []T) {
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ' ' }) {
		items = append(items, T(item))
	}
	return items
}

func readReboot(request protocol.Request, node *corev1.Node) work {
	if request.Interrupt == nil || request.Interrupt.BootID == "" {
		return work{failure: "the request for a reboot names no boot ID"}
	}
	w := work{reboots: request.Interrupt.BootID == node.Status.NodeInfo.BootID}
	if label, found := node.Labels[LabelRebootExit]; found && w.reboots {
		code, err := strconv.ParseUint(label, 10, 8)
		if err != nil {
			return work{failure: fmt.Sprintf("%s is %q, which is no exit code", LabelRebootExit, label)}
		}
		w.rebootExit = int32(code)
	}
	return w
}

// result is the container's exit code and termination message.
func (w work) result() (code int32, message string) {
	switch {
	case w.rebootExit != 0:
		return w.rebootExit, ""
	case w.agentless && w.failure != "":
		return 1, w.failure
	case w.agentless:
		return 0, ""
	}
	report := protocol.Report{
		EmptyStages: w.emptyStages, Recalled: w.recalled, Files: w.files, Verdict: w.verdict, Drift: w.drift,
		Hooks: w.hooks, AsWanted: w.asWanted, Trial: w.trial,
	}
	if w.failure != "" {
		if report.Failure = (&protocol.Failure{Step: "simulated", ExitCode: 1, Output: w.failure}); !w.answers {
			code = 1
		}
	}
	return code, encode(report)
}
