package fleet

import (
	"context"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/cli"
)

var expectedEndLine = regexp.MustCompile(`(?m)^Expected end: ([^,\s]+)`)

// expectedEnd is the zero time unless a command has printed one.
func expectedEnd(o outcome) (end time.Time) {
	if found := expectedEndLine.FindStringSubmatch(o.Stdout); found != nil {
		end, _ = time.Parse(time.RFC3339, found[1])
	}
	return end
}

var _ = Describe("The estimate", Label("local"), func() {
	It("is a node's time after the last job's end, and unknown once a job declares none, in plan and status alike", func(ctx context.Context) {
		// A node's time is assumed until one has passed, and an end is rounded up to five minutes.
		const limit, nodeTime = 10 * time.Hour, time.Hour
		limited := local.runPod(ctx, 1, training, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(limit.Seconds())) })
		endless := local.runPod(ctx, 2, training)
		r := newRollout(local).only(ctx, local, 1).drainingOnly()

		known := And(exitsWith(cli.ExitOK, `local: \S+: these jobs end last: pod default/`+limited.Name+`\n`),
			WithTransform(expectedEnd, BeTemporally("~", limited.Status.StartTime.Add(limit+nodeTime), 5*time.Minute)))
		Eventually(ctx, plugin("plan -f "+r.file())).Should(known)
		r.apply(ctx)
		Eventually(ctx, plugin("status "+r.Name)).Should(known)

		local.label(ctx, 2, r.Name)
		unknown := exitsWith(cli.ExitOK, `Expected end: unknown\n +local: unknown: these jobs declare no end: pod default/`+endless.Name+`\n`)
		Eventually(ctx, plugin("status "+r.Name)).Should(unknown)
		Expect(plugin("plan " + r.Name)(ctx)).To(unknown)
	})
})

var _ = It("A plan warns of a batch that could take every replica of a service", Label("local"), func(ctx context.Context) {
	local.serve(ctx, 1)
	const warning = "every ready replica of ReplicaSet default/service-"
	Eventually(ctx, plugin("plan -f "+newRollout(local).only(ctx, local, 1).rebooting().file())).Should(exitsWith(cli.ExitOK, warning))
	Expect(plugin("plan -f " + newRollout(local).only(ctx, local, 2).rebooting().file())(ctx)).To(And(exitsWith(cli.ExitOK), HaveField("Stdout", Not(ContainSubstring(warning)))))
})
