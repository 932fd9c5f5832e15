package e2e

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// The steps run side by side, so that the specs wait only once for the 30 seconds that a pod has by default.
var _ = Describe("A step whose pod is stopped", Ordered, Label("long"), func() {
	const (
		patient, harmful, hung = "patient", "harmful", "hung"
		// Each sleeps for a time of its own, by which its process is found.
		patientSleep, harmfulSleep, hungSleep = "3001", "3002", "3003"
	)
	sleeping := func(node, seconds string) func(context.Context) bool {
		return func(ctx context.Context) bool {
			return strings.TrimSpace(onHost(ctx, node, "sh", "-c", fmt.Sprintf("pgrep -c -f '^sleep %s' || true", seconds))) != "0"
		}
	}
	start := func(ctx context.Context, name, node, seconds string, timeout v1alpha1.Duration) {
		p := sleeper(seconds)
		p.Name, p.TerminationGracePeriod, p.StageTimeout, p.Retries = v1alpha1.PackageName(name), "", timeout, new(int32(0))
		rollout := newRollout(name, 1, p)
		rollout.Spec.NodeSelector = nodesNamed(node)
		Expect(hub.Create(ctx, rollout)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(hub.Delete(ctx, rollout)).To(Succeed())
			Eventually(ctx, hub.Get).WithArguments(client.ObjectKeyFromObject(rollout), rollout).Should(MatchError(ContainSubstring("not found")))
		})
		Eventually(ctx, sleeping(node, seconds)).Should(BeTrue())
	}
	pause := func(ctx context.Context, name, node string) {
		editRollout(ctx, name, func(rollout *v1alpha1.PackageRollout) { rollout.Spec.Paused = true })
		Eventually(ctx, func(ctx context.Context) ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := spoke.List(ctx, &pods, client.MatchingLabels{v1alpha1.LabelRollout: name}, client.HasLabels{v1alpha1.LabelStage})
			return pods.Items, err
		}).Should(ConsistOf(HaveField("DeletionTimestamp", Not(BeNil()))))
		Eventually(ctx, runOn).WithArguments(node).Should(HaveField("Message", ContainSubstring("paused; waiting for pod")))
	}

	BeforeAll(func(ctx context.Context) {
		Expect(hosts.LoadPackage(ctx, "testdata/sleeper", "sleeper:"+version)).To(Succeed())
		setQuota(ctx, 3)
		start(ctx, patient, workers[0], patientSleep, "")
		pause(ctx, patient, workers[0])
		start(ctx, hung, workers[1], hungSleep, "30s")
		start(ctx, harmful, workers[2], harmfulSleep, "")
		pause(ctx, harmful, workers[2])
	})

	It("can be killed by hand on its host, at no cost in attempts", func(ctx context.Context) {
		onHost(ctx, workers[2], "pkill", "-KILL", "-f", "^/fleetwright/bin/agent run")
		Eventually(ctx, sleeping(workers[2], harmfulSleep)).Should(BeFalse())
		Eventually(ctx, runOn).WithArguments(workers[2]).Should(And(HaveField("Message", HaveSuffix("paused")), HaveField("Stage.FailedAttempts", BeZero())))

		editRollout(ctx, harmful, func(rollout *v1alpha1.PackageRollout) {
			rollout.Spec.Paused, rollout.Spec.Packages[0].Env[0].Value = false, "1"
		})
		Eventually(ctx, condition(harmful, v1alpha1.ConditionReady)).Should(beTrueCondition())
	})

	It("is killed by the agent after its timeout, and fails its node", func(ctx context.Context) {
		Eventually(ctx, condition(hung, v1alpha1.ConditionStalled)).Should(And(HaveField("Status", metav1.ConditionTrue), HaveField("Message", ContainSubstring("DeadlineExceeded"))))
		Expect(sleeping(workers[1], hungSleep)(ctx)).To(BeFalse())
		Expect(kubectl(ctx, spokeName, "logs", "-n", v1alpha1.Namespace, "-l", v1alpha1.LabelRollout+"="+hung)).To(ContainSubstring("has not ended within 1m0s"))
	})

	It("has run on through its pause all that time", func(ctx context.Context) {
		Expect(sleeping(workers[0], patientSleep)(ctx)).To(BeTrue())

		onHost(ctx, workers[0], "pkill", "-f", "^sleep "+patientSleep)
		editRollout(ctx, patient, func(rollout *v1alpha1.PackageRollout) {
			rollout.Spec.Paused, rollout.Spec.Packages[0].Env[0].Value = false, "1"
		})
		Eventually(ctx, condition(patient, v1alpha1.ConditionReady)).Should(beTrueCondition())
	})
})
