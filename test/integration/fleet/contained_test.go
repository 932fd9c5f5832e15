package fleet

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/cli"
	testfleet "fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
	"fleetwright.dev/fleetwright/test/promises"
)

var _ = Describe("The hub contains a revision", func() {
	It("that is aborted during a stage, until a fix comes", Label("local"), func(ctx context.Context) {
		release := local.label(ctx, 1, kubelet.LabelStuckStage)
		r := newRollout(local).only(ctx, local, 1, 2).batchesOf(1).drainingOnly().apply(ctx)
		local.runningStagePod(ctx, r, 1)
		r.command(ctx, "abort --yes")
		Eventually(ctx, local.state(1)).Should(HaveField("Status.Run.Message", ContainSubstring("aborted")))
		release(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonAborted, "revision 1 was aborted", local.worker(1), "failed"))
		Expect(local.stages(r, 0)()).To(Equal(installed[:1]))
		Expect(local.cordoned(ctx)).To(Equal([]int{1}))
		expectArgoHealth(ctx, "PackageRollout", r.Name, "Degraded", "was aborted")

		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.Packages[0].Version = "1.0.1" })
		r.finishes(ctx)
		Expect(r.sentTo(local)(ctx)).To(HaveField("AbortedRevisions", ConsistOf(int64(1))))
	})

	It("whose canary has no spoke, until the next wave is approved", Label("local"), func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1).with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Waves = []v1alpha1.Wave{{Name: "canary", SpokeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "misspelt"}}}}
		}).apply(ctx)
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonWaiting, "nothing shows that it is safe", "--wave '(others)'"))
		Expect(r.jobs(ctx)).To(BeEmpty())
		r.command(ctx, "approve --wave (others)")
		r.finishes(ctx)
	})

	It("and is not Ready while the spoke's manager is silent, also after its own restart", Label("local", "long"), func(ctx context.Context) {
		DeferCleanup(watcher.Excuse(promises.NoSilentWait))
		r := newRollout(local).only(ctx, local, 1).apply(ctx)
		r.finishes(ctx)
		start := stop(ctx, local.name, sim.Manager)
		unknown := And(says(v1alpha1.ReasonSilent, "has gone silent"), HaveField("Status", metav1.ConditionUnknown))
		Eventually(ctx, r.ready).WithTimeout(2 * time.Minute).Should(unknown)
		Expect(local.readiness(ctx)).To(unknown)
		Expect(plugin("status " + r.Name)(ctx)).To(exitsWith(cli.ExitOK, "has gone silent", "fleetwright doctor"))

		Expect(fleet.Restart(ctx, testfleet.HubName, sim.Manager)).To(Succeed())
		Consistently(ctx, r.ready, "5s").Should(HaveField("Status", metav1.ConditionUnknown))
		start(ctx)
		r.finishes(ctx)
	})
})
