package fleet

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	testfleet "fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
	"fleetwright.dev/fleetwright/test/promises"
)

// setSchedule gives the Spoke a schedule until the spec ends, and returns its generation.
func (s *spoke) setSchedule(ctx context.Context, schedule v1alpha1.Maintenance) int64 {
	object := &v1alpha1.Spoke{}
	edit(ctx, hub, object, s.name, func(object *v1alpha1.Spoke) { object.Spec.Maintenance = &schedule })
	DeferCleanup(s.editSpec, func(spec *v1alpha1.SpokeSpec) { spec.Maintenance = nil })
	return object.Generation
}

// maintain also waits until the hub has seen it.
func (s *spoke) maintain(ctx context.Context, schedule v1alpha1.Maintenance) {
	Eventually(ctx, s.status).Should(HaveField("ObservedGeneration", s.setSchedule(ctx, schedule)))
}

func momentIn(d time.Duration) v1alpha1.Moment {
	return v1alpha1.Moment(time.Now().Add(d).UTC().Format(time.RFC3339))
}

var _ = Describe("Maintenance windows", Label("local"), func() {
	It("queue nothing until they open, fail closed, and give way only to an override that is recorded", func(ctx context.Context) {
		zone, err := time.LoadLocation("Europe/Berlin")
		Expect(err).NotTo(HaveOccurred())
		day := time.Now().In(zone).AddDate(0, 0, 4)
		schedule := v1alpha1.Maintenance{TimeZone: "Europe/Berln", Windows: []v1alpha1.Window{{Days: []v1alpha1.Days{v1alpha1.Days(day.Format("Monday"))}, Start: "22:00", End: "02:00"}}}
		local.maintain(ctx, schedule)
		Eventually(ctx, local.readiness).Should(says(v1alpha1.ReasonInvalidSchedule, `spec.maintenance.timeZone: "Europe/Berln"`))
		r := newRollout(local).only(ctx, local, 1).apply(ctx)
		Eventually(ctx, r.condition(v1alpha1.ConditionStalled)).Should(And(beTrue, says(v1alpha1.ReasonRefused, "spec.maintenance.timeZone")))

		schedule.TimeZone = zone.String()
		local.maintain(ctx, schedule)
		opening := "the next opening is " + day.Format("Mon 2006-01-02") + " 22:00 CE"
		Eventually(ctx, r.ready).Should(says(v1alpha1.ReasonOutsideWindow, opening))
		Eventually(ctx, local.readiness).Should(says(v1alpha1.ReasonReady, opening))
		Expect(r.jobs(ctx)).To(BeEmpty())

		By("heeding a freeze under an override of windows, and going on when it ends")
		schedule.Freezes = []v1alpha1.Freeze{{Name: "launch", End: momentIn(3 * time.Second)}}
		local.maintain(ctx, schedule)
		r.edit(ctx, ignoringWindows)
		r.finishes(ctx)
		Expect(time.Parse(time.RFC3339, string(schedule.Freezes[0].End))).To(BeTemporally("<=", r.jobs(ctx)[0].CreationTimestamp.Time))
		Eventually(ctx, local.status).Should(HaveField("Maintenance.State", v1alpha1.MaintenanceClosed))

		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.MaintenanceOverride = nil })
		r.finishes(ctx)
		Expect(r.status(ctx).MaintenanceOverrides).To(ConsistOf(And(
			HaveField("Revision", int64(1)), HaveField("Reason", "a CVE"), HaveField("Ignored", v1alpha1.OverrideWindows), HaveField("Spokes", ConsistOf(local.name)))))
		Expect(r.command(ctx, "report")).To(ContainSubstring("| 1 | Windows | a CVE | " + local.name + " |"))
	})

	It("close while the hub is away: an untouched node is let go, and a started one finishes", func(ctx context.Context) {
		job := local.runPod(ctx, 2, training)
		reboot := local.label(ctx, 1, kubelet.LabelStuckReboot)
		r := newRollout(local).only(ctx, local, 1, 2).rebooting().apply(ctx)
		Eventually(local.stages(r, 1)).Should(ContainElement("tune/interrupt"))
		Eventually(ctx, local.cordoned).Should(Equal([]int{1, 2}))

		// The test hands the spoke its schedule as the hub would, so that nothing depends on how soon the hub stops.
		DeferCleanup(watcher.Excuse(promises.NoSilentWait))
		startHub := stop(ctx, testfleet.HubName, sim.Manager)
		schedule := v1alpha1.Maintenance{Freezes: []v1alpha1.Freeze{{Name: "launch", Start: momentIn(2 * time.Second)}}}
		local.setSchedule(ctx, schedule)
		edit(ctx, local, &v1alpha1.SpokeRollout{}, r.Name, func(remote *v1alpha1.SpokeRollout) { remote.Spec.SpokeRules.Maintenance = &schedule })
		Eventually(ctx, local.state(2)).Should(And(HaveField("Spec.Claim", BeNil()), HaveField("Status.Run.Phase", v1alpha1.NodeReleased)))
		Expect(local.cordoned(ctx)).To(Equal([]int{1}))
		local.endPod(ctx, job)
		startHub(ctx)
		reboot(ctx)

		Eventually(ctx, r.ready).Should(And(says(v1alpha1.ReasonOutsideWindow, "in the freeze launch"), HaveField("Status", metav1.ConditionFalse)))
		Eventually(ctx, local.slotsInUse).Should(BeZero())
		Expect(r.jobs(ctx)).To(HaveLen(1))
		Expect(local.cordoned(ctx)).To(BeEmpty())
		Expect(local.stages(r, 1)()).To(Equal(rebooted))
		Expect(local.stages(r, 2)()).To(BeEmpty())
	})
})
