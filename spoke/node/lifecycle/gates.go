package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/sizes"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/stagejob"
	"fleetwright.dev/fleetwright/spoke/stages"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// gate returns nil to let a stage start, as far as one rule goes.
type gate func(*moment, *record, stageWork) *verdict

// gates stand before every stage, in this order: since the last, someone may have uncordoned the node, and pods may have come.
// Those above prepare also keep a node from being cordoned. No gate lifts a cordon: for that, a rule must be an exit.
var gates = []gate{
	notPaused,
	nodeIsReady,
	rebootCanBeProved,
	recordHasRoom,
	notHalted,
	noSuspects,
	quorumIsSafe,
	notBeingVerified,
	prepare,
	imagesArePinned,
	noStagePodRuns,
	func(m *moment, r *record, _ stageWork) *verdict { return takeBackCordon(m, r) },
}

// startStage starts a stage that has no Job, or a suspended one, once every gate is open.
func startStage(m *moment, r *record, work stageWork) *verdict {
	for _, gate := range gates {
		if v := gate(m, r, work); v != nil {
			return v
		}
	}
	return launchStage(m, r, work)
}

func notPaused(m *moment, r *record, _ stageWork) *verdict { return awaitResume(m, r.run) }

func awaitResume(m *moment, run *v1alpha1.Run) *verdict {
	if !m.Pause.Suspended() {
		return nil
	}
	run.Drain = nil // The drain's timeouts do not run meanwhile.
	why := Reason{Cause: paused, Detail: m.Pause.Why}
	if i := slices.IndexFunc(m.ours, func(pod corev1.Pod) bool { return stagejob.Live(&pod) && pod.Labels[v1alpha1.LabelStage] != "" }); i >= 0 {
		return block(Reason{Cause: leavingForPod, Inner: &why, Names: []string{m.ours[i].Name}}) // Its step is finishing.
	}
	return block(why)
}

func nodeIsReady(m *moment, r *record, work stageWork) *verdict {
	if m.ready() {
		return nil
	}
	return awaitReady(m, r, work)
}

func rebootCanBeProved(m *moment, _ *record, work stageWork) *verdict {
	if work.Reboots() && m.bootID() == "" {
		return block(Reason{Cause: noBootID})
	}
	return nil
}

// recordHasRoom keeps a node in service whose NodeState could not say what was done to it. A person's edit of its status wakes no pass.
func recordHasRoom(m *moment, r *record, work stageWork) *verdict {
	if r.run.Started || r.run.Inherited || r.run.Cordon != "" {
		return nil
	}
	var packages []*v1alpha1.Package
	for _, target := range work.targets.Pending(r.done) {
		packages = append(packages, target.Package)
	}
	if limit := sizes.NodeFull(m.State, r.done, packages); limit != "" {
		return askAgain(m, r.run, Reason{Cause: recordFull, Detail: limit})
	}
	return nil
}

// notHalted keeps a node from its first stage in the moment between another's failure and the batch's answer to it.
func notHalted(m *moment, r *record, _ stageWork) *verdict {
	if m.Halted && isFirstStage(r) {
		return say(Reason{Cause: halted}).until(m.in(recheck))
	}
	return nil
}

// noSuspects keeps the node, drained or not, since a blip is not worth a second drain. The watch soon decides.
func noSuspects(m *moment, r *record, _ stageWork) *verdict {
	if len(m.Suspects) > 0 && isFirstStage(r) {
		return say(named(otherIsSick, "", m.Suspects[0])).until(m.in(recheck))
	}
	return nil
}

// isFirstStage reports whether the stage that is to start would be the revision's first on the node.
func isFirstStage(r *record) bool {
	return r.run.Phase != changing && (!r.run.Inherited || !stages.Began(r.done, r.run.Attempt.RevisionID))
}

// notBeingVerified waits for a verification, which ends itself when it sees the claim. None begins on a held node.
func notBeingVerified(m *moment, r *record, _ stageWork) *verdict {
	if verifying := m.State.Status.Verifying; verifying != nil {
		return tell(m, named(beingVerified, "", verifying.Rollout), r.run.StartTime.Add(Slow))
	}
	return nil
}

// quorumIsSafe lets a control plane go on only while the others are up.
func quorumIsSafe(m *moment, _ *record, _ stageWork) *verdict {
	var down, withoutEtcd []string
	for i := range m.ControlPlanes {
		other := &m.ControlPlanes[i]
		switch why := survey.ControlPlaneDown(other, m.Rollout.Spec.SpokeRules); {
		case other.Name == m.Node.Name:
		case why != "":
			down = append(down, why)
		case etcdDown(m.EtcdPods, other.Name):
			withoutEtcd = append(withoutEtcd, other.Name)
		}
	}
	switch {
	case len(down) > 0:
		return block(Reason{Cause: controlPlaneDown, Detail: slices.Min(down)}).until(m.in(recheck))
	case len(withoutEtcd) > 0:
		return block(named(otherEtcdDown, "", slices.Min(withoutEtcd))).until(m.in(recheck))
	}
	return nil
}

// EtcdLabels are those of kubeadm's static pods, in kube-system.
var EtcdLabels = labels.Set{"component": "etcd"}

// etcdDown is needed because a node is Ready before its member of etcd has caught up, and stays so if that dies.
func etcdDown(members []corev1.Pod, node string) bool {
	return slices.ContainsFunc(members, func(pod corev1.Pod) bool {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
		return pod.Spec.NodeName == node && !ready
	})
}

// prepare gets the node ready for what is left to do: in service if it can be, and otherwise pulled, cordoned and empty.
func prepare(m *moment, r *record, work stageWork) *verdict {
	pending := work.targets.Pending(r.done)
	if work.targets.Interrupt(r.done) {
		return announced(m, r.run, takeOutOfService(m, r, work, pending))
	}
	return announced(m, r.run, prepareInService(m, r, pending))
}

func prepareInService(m *moment, r *record, pending stages.Targets) *verdict {
	if !r.run.Started {
		if v := rehearse(m, r, pending); v != nil {
			return v
		}
	}
	return awaitRivals(m, drain.Rivals(m.Pods))
}

func takeOutOfService(m *moment, r *record, work stageWork, pending stages.Targets) *verdict {
	if r.run.Cordon == "" && !r.run.Started {
		if v := pull(m, r, work, pending); v != nil {
			return v
		}
	}
	return drainNode(m, r)
}

// announced has the Node show that it is held before anything else is done, and how its drain stands once that is settled. v may be nil.
func announced(m *moment, run *v1alpha1.Run, v *verdict) *verdict {
	if v != nil {
		if _, deletes := v.action.(DeletePods); deletes { // What the pod said is on record by now, so no later rule would ask again.
			return v
		}
	}
	due, settled := Announce{Draining: run.Drain != nil}, v == nil || v.waits()
	if m.Announced == nil && (settled || v.again) || settled && *m.Announced != due {
		return ask(due)
	}
	return v
}

func noStagePodRuns(m *moment, _ *record, _ stageWork) *verdict {
	if pod := m.livePod(); pod != "" {
		return block(named(stagePodLive, "", pod))
	}
	return nil
}

// takeBackCordon makes a cordon that was left for this rollout its own. The node counts as changed first, so that only success or a person lifts it.
func takeBackCordon(m *moment, r *record) *verdict {
	if !survey.TakesBack(m.Rollout, m.Node, m.State) {
		return nil
	}
	if r.keepBaseline(m); r.run.Phase != changing {
		r.run.Untried = true // Whatever left it cordoned is in no trial.
		return enter(CordonTakenBack)
	}
	r.run.Cordon = v1alpha1.CordonOurs
	return ask(Cordon{})
}
