package fleet

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
	"fleetwright.dev/fleetwright/test/promises"
)

// shortTrial is as long as a manager may take between two stages.
var shortTrial = v1alpha1.Duration(promises.Patience.String())

func (r *rollout) setting(name, value string) *rollout {
	r.Spec.Packages[0].Env = append(r.Spec.Packages[0].Env, corev1.EnvVar{Name: name, Value: value})
	return r
}

func (r *rollout) onTrial(within v1alpha1.Duration) *rollout {
	r.Spec.Packages[0].Trial = &v1alpha1.Trial{Within: within}
	return r
}

// trial is how the first worker's last trial stands on its host.
func (s *spoke) trial(ctx context.Context) protocol.TrialState {
	return kubelet.TrialOf(s.node(ctx, 1)).State
}

// stuckInCheck applies a rollout, and returns once the first worker waits for conditionXid to turn False.
func (r *rollout) stuckInCheck(ctx context.Context, s *spoke) *rollout {
	GinkgoHelper()
	s.report(ctx, 1, xid(corev1.ConditionTrue))
	r.Spec.HealthCheck.Conditions.RequireFalse = []string{string(conditionXid)}
	r.apply(ctx)
	Eventually(ctx, s.state(1)).Should(reportOn("condition XidError is True"))
	return r
}

// isUndoneOn waits for the first worker to be back in service as it was, and for the hub to say why.
func (r *rollout) isUndoneOn(ctx context.Context, s *spoke, why string) {
	GinkgoHelper()
	Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonFailed, s.worker(1), "undone", "tune", why))
	Eventually(ctx, s.state(1)).Should(WithTransform(func(state *v1alpha1.NodeState) *v1alpha1.RolloutOnNode { return state.Rollout(r.Name) },
		And(HaveField("Exception.Undone", true), HaveField("Trial", BeNil()), HaveField("Packages", BeEmpty()))))
	Expect(s.trial(ctx)).To(Equal(protocol.TrialUndone))
	Expect(s.node(ctx, 1)).To(Satisfy(kubelet.Ready))
	Expect(s.cordoned(ctx)).To(BeEmpty())
	Expect(r.status(ctx).Nodes).To(And(HaveField("Updated", BeZero()), HaveField("Failed", BeEquivalentTo(1))))
}

var _ = Describe("A trial", func() {
	It("comes with its hook, and is kept after the health check and before the uncordon", Label("local"), func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1).drainingOnly().setting(kubelet.EnvHooks, "trial").stuckInCheck(ctx, local)
		Consistently(ctx, local.trial, "1s").Should(Equal(kubelet.TrialArmed))
		local.report(ctx, 1, xid(corev1.ConditionFalse))
		r.finishes(ctx)
		Expect(local.trial(ctx)).To(Equal(protocol.TrialKept), "the watcher sees to the order")
		Expect(local.cordoned(ctx)).To(BeEmpty())
	})

	It("brings back a node that was cut off, stops the rollout, and runs all again for a Retry", Label("local"), func(ctx context.Context) {
		mend := local.label(ctx, 1, kubelet.LabelCutOff)
		edit(ctx, local, &corev1.Node{}, local.worker(1), func(node *corev1.Node) { node.Labels[kubelet.LabelCutOff] = "interrupt" })
		r := newRollout(local).only(ctx, local, 1, 2).batchesOf(1).rebooting().onTrial(shortTrial).apply(ctx)
		r.isUndoneOn(ctx, local, kubelet.WhyOverdue)
		Expect(local.stages(r, 0)()).To(Equal(rebooted[:3]))

		mend(ctx)
		local.label(ctx, 2, v1alpha1.LabelSkip) // It would only take time.
		r.act(ctx, v1alpha1.RolloutActionSpec{Type: v1alpha1.ActionRetry, Spoke: local.name, Nodes: []string{local.worker(1)}})
		Eventually(ctx, r.status).Should(HaveField("Nodes.Updated", BeEquivalentTo(1)))
		Expect(local.stages(r, 1)()).To(Equal(slices.Concat(rebooted[:3], rebooted)))
		Expect(local.trial(ctx)).To(Equal(protocol.TrialKept))
	})

	It("fails a node whose boot has fallen back", Label("local"), func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1).rebooting().onTrial("").setting(kubelet.EnvBadBoot, "true").apply(ctx)
		r.isUndoneOn(ctx, local, kubelet.WhyFellBack)
	})

	It("has its clock stopped by a pause", Label("local"), func(ctx context.Context) {
		release := local.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(local).only(ctx, local, 1).drainingOnly().onTrial("").apply(ctx)
		local.runningStagePod(ctx, r, 1)
		r.edit(ctx, switching(true, false))
		Eventually(ctx, local.trial).Should(Equal(protocol.TrialHeld))
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonPaused))
		release(ctx)
		r.edit(ctx, switching(false, false))
		r.finishes(ctx)
		Expect(local.trial(ctx)).To(Equal(protocol.TrialKept))
	})

	It("that runs out while the spoke's manager is down never counts as an update", Label("long"), func(ctx context.Context) {
		DeferCleanup(watcher.Excuse(promises.NoSilentWait))
		r := newRollout(one).only(ctx, one, 1).rebooting().onTrial(shortTrial).stuckInCheck(ctx, one)
		start := stop(ctx, one.name, sim.Manager)
		one.report(ctx, 1, xid(corev1.ConditionFalse))
		Eventually(ctx, one.trial).Should(Equal(protocol.TrialUndone))
		start(ctx)
		r.isUndoneOn(ctx, one, kubelet.WhyOverdue)
	})
})

var _ = Describe("A preflight", Label("local"), func() {
	It("fails a node that it refuses, and spares one that is as wanted, both in service", func(ctx context.Context) {
		mend := local.label(ctx, 1, kubelet.LabelUnfit)
		// A drain would wait for this for ever.
		job, boot := local.runPod(ctx, 1, training), local.node(ctx, 1).Status.NodeInfo.BootID
		r := newRollout(local).only(ctx, local, 1).rebooting().setting(kubelet.EnvHooks, "preflight,trial").apply(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonFailed, local.worker(1), kubelet.LabelUnfit))
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.stages(r, 1)()).To(BeEmpty())

		mend(ctx)
		local.label(ctx, 1, kubelet.LabelAsWanted)
		r.act(ctx, v1alpha1.RolloutActionSpec{Type: v1alpha1.ActionRetry, Spoke: local.name, Nodes: []string{local.worker(1)}})
		Eventually(ctx, func(g Gomega) {
			if len(local.cordoned(ctx)) > 0 {
				StopTrying("the node is cordoned").Now()
			}
			g.Expect(r.ready(ctx)).To(beTrue)
		}).Should(Succeed())
		Expect(local.stages(r, 1)()).To(Equal(installed))
		Expect(local.runs(ctx, job)).To(BeTrue())
		Expect(local.node(ctx, 1).Status.NodeInfo.BootID).To(Equal(boot))
	})
})
