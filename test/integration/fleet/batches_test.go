package fleet

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

var _ = Describe("A rollout", func() {
	It("takes every node of every spoke through its stages, in batches that Kueue sizes", func(ctx context.Context) {
		one.setQuota(ctx, 2)
		two.setQuota(ctx, 3)
		pod := one.runPod(ctx, 3)
		bootID := one.node(ctx, 1).Status.NodeInfo.BootID
		r := newRollout(one, two, local).rebooting().with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Packages = append(spec.Packages, newPackage("after", "tune"))
		}).apply(ctx)
		r.finishes(ctx)

		for _, s := range spokes() {
			for worker := 1; worker <= workersPerSpoke; worker++ {
				Expect(s.stages(r, worker)()).To(Equal(append(rebooted, "after/apply", "after/config")))
			}
			Expect(s.orders(r)).To(Equal([]string{"0", "1", "2", "3"}))
			Expect(s.cordoned(ctx)).To(BeEmpty())
			Eventually(ctx, s.slotsInUse).Should(BeZero())
		}
		Expect(r.admitted(ctx)).To(Equal([]int32{4, 2, 2, 3, 1}), "for local, spoke-1 and spoke-2")
		Expect(one.node(ctx, 1).Status.NodeInfo.BootID).NotTo(Equal(bootID))
		Expect(one.runs(ctx, pod)).To(BeFalse())
		Expect(one.state(1)(ctx)).To(HaveField("ManagedFields", BeEmpty()), "they would double its size")
		Expect(r.status(ctx).Nodes).To(Equal(&v1alpha1.NodeCounts{Selected: 12, Updated: 12}))
		Expect(r.condition(v1alpha1.ConditionComplete)(ctx)).To(beTrue)
		for i, job := range r.jobs(ctx) {
			Eventually(ctx, r.job(i)).Should(beTrue)
			if job.Spec.Spoke == local.name {
				Expect(job.Spec.ManagedBy).To(BeEmpty())
			} else {
				Expect(job.Spec.ManagedBy).To(Equal(v1alpha1.ManagedByMultiKueue))
			}
		}
	})

	It("runs only the stages that an edit calls for, and keeps a bounded history", Label("local"), func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1).apply(ctx)
		r.finishes(ctx)
		expected := installed
		change := func(revision int64, edit func(*v1alpha1.Package), stages ...string) {
			GinkgoHelper()
			r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { edit(&spec.Packages[0]) })
			r.finishes(ctx)
			expected = append(expected, stages...)
			Expect(local.stages(r, 1)()).To(Equal(expected))
			Expect(r.status(ctx).Revision).To(Equal(revision))
		}
		change(1, func(p *v1alpha1.Package) { p.StageTimeout = "2h" })
		change(2, func(p *v1alpha1.Package) { p.Config = map[string]string{"empty.conf": ""} }, "tune/config")
		change(3, func(p *v1alpha1.Package) { p.Version = "1.1.0" }, "tune/upgrade", "tune/config")
		change(4, func(p *v1alpha1.Package) { p.Env = []corev1.EnvVar{{Name: "EMPTY"}} }, "tune/apply", "tune/config")

		By("handing the empty file and the empty variable to the stage")
		pod := local.jobsOf(r, 1)[len(expected)-1].Spec.Template.Spec
		Expect(pod.Containers[0].Env).To(ContainElements(corev1.EnvVar{Name: "EMPTY"}, corev1.EnvVar{Name: "SKYHOOK_NODE_ORDER", Value: "0"}))
		files, stored := pod.Volumes[len(pod.Volumes)-1].ConfigMap, &corev1.ConfigMap{}
		Expect(local.Get(ctx, client.ObjectKey{Namespace: v1alpha1.Namespace, Name: files.Name}, stored)).To(Succeed())
		Expect(files.Items).To(ConsistOf(HaveField("Path", "empty.conf")))
		Expect(stored.Data).To(HaveKeyWithValue(files.Items[0].Key, ""))

		change(5, func(p *v1alpha1.Package) { p.State = v1alpha1.PackageAbsent }, "tune/uninstall")
		Eventually(ctx, r.jobs).Should(And(HaveLen(jobHistory), HaveEach(HaveField("Spec.Sequence", BeNumerically(">", 1)))))
	})

	It("lets a started node finish its revision, and starts node order afresh for the next", Label("local"), func(ctx context.Context) {
		r := newRollout(local).only(ctx, local, 1, 2).batchesOf(1).taking("2").apply(ctx)
		Eventually(local.stages(r, 1)).ShouldNot(BeEmpty())
		r.edit(ctx, func(spec *v1alpha1.PackageRolloutSpec) { spec.Packages[0].Version, spec.Packages[0].Env = "2.0.0", nil })
		r.finishes(ctx)

		Expect(local.stages(r, 1)()).To(Equal([]string{"tune/apply", "tune/config", "tune/upgrade", "tune/config"}))
		Expect(local.jobsOf(r, 1)[1].Spec.Template.Spec.Containers[0].Image).To(ContainSubstring("/tune:1.0.0@sha256:"))
		Expect(local.stages(r, 2)()).To(Equal(installed))
		Expect(local.orders(r)).To(Equal([]string{"0", "1", "-", "-"}))
	})

	It("grows its batches, up to a percentage of the nodes, and none is cut short by the last one's slots", func(ctx context.Context) {
		local.setQuota(ctx, 2)
		two.setQuota(ctx, 0)
		newRollout(two).apply(ctx).isPending(ctx, "not enough quota")
		r := newRollout(local).with(func(spec *v1alpha1.PackageRolloutSpec) {
			spec.Batches = v1alpha1.Batches{MaxNodesPerSpoke: new(intstr.FromString("74%")), Strategy: v1alpha1.Strategy{Type: v1alpha1.StrategyExponential}}
		}).apply(ctx)
		r.finishes(ctx)
		Expect(r.admitted(ctx)).To(Equal([]int32{1, 2, 1}))
	})
})
