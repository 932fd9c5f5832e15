package e2e

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// These specs reboot nothing, because others count the boots. They leave the last worker alone, where the managers may be.

var _ = Describe("A cluster with a guarded Deployment in kube-system, a Job and a quarantined node", Ordered, func() {
	const (
		name       = "patch"
		record     = "/var/log/probe-patch"
		trained    = "/var/log/trained"
		quarantine = "quarantineHealthEvent"
	)
	var (
		idle, busy, quarantined string
		dns                     *appsv1.Deployment
		training                *batchv1.Job
	)
	drainedAndPatched := And(HaveLen(3), HaveEach(HaveField("Bystander", false)))
	// unharmed fails the spec at once, so it is for every poll.
	unharmed := func(ctx context.Context) {
		GinkgoHelper()
		Expect(readyOn(ctx, dns)).NotTo(BeEmpty(), "the budget keeps one replica")
		Expect(spoke.Get(ctx, client.ObjectKeyFromObject(training), training)).To(Succeed())
		Expect(training.Status.Failed).To(BeZero())
		Expect(cordonedNodes(ctx)).To(ContainElement(quarantined))
	}
	watching := func(conditionType string) func(context.Context) (metav1.Condition, error) {
		return func(ctx context.Context) (metav1.Condition, error) {
			unharmed(ctx)
			return condition(name, conditionType)(ctx)
		}
	}
	setQuarantine := func(ctx context.Context, on bool) {
		editNode(ctx, quarantined, func(node *corev1.Node) {
			if node.Spec.Unschedulable = on; on {
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, quarantine, `[{"checkName":"GpuXidError","isFatal":true}]`)
			} else {
				delete(node.Annotations, quarantine)
			}
		})
	}

	BeforeAll(func(ctx context.Context) {
		idle, busy, quarantined = workers[0], workers[1], workers[2]
		setQuarantine(ctx, true)
		DeferCleanup(setQuarantine, false)

		dns, training = guardedService(ctx, idle, busy), jobUntil(ctx, busy, trained)
		budget := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: dns.Namespace, Name: dns.Name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: dns.Spec.Selector, MinAvailable: new(intstr.FromInt32(1))},
		}
		for _, object := range []client.Object{dns, budget, training} {
			Expect(spoke.Create(ctx, object)).To(Succeed())
			DeferCleanup(func(ctx context.Context) {
				Expect(spoke.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
			})
		}
		Eventually(ctx, readyOn).WithArguments(dns).WithTimeout(2 * time.Minute).Should(ConsistOf(idle, busy))
		Eventually(ctx, hosts.Exec).WithArguments(busy, "pgrep", "-f", " training "+bystanderMark+"$").WithTimeout(2 * time.Minute).ShouldNot(BeEmpty())

		setQuota(ctx, 2)
		rollout := newRollout(name, 2, probe("patch", record, v1alpha1.InterruptDrain))
		rollout.Spec.NodeSelector = nodesNamed(idle, busy, quarantined)
		Expect(hub.Create(ctx, rollout)).To(Succeed())
	})

	It("has its idle node drained and patched, while the Job is waited for", func(ctx context.Context) {
		Eventually(ctx, func(ctx context.Context) []sighting {
			unharmed(ctx)
			return sightings(ctx, idle, record)
		}).Should(HaveLen(3))
		Expect(sightings(ctx, idle, record)).To(drainedAndPatched)

		Eventually(ctx, watching(v1alpha1.ConditionReady)).Should(HaveField("Message", ContainSubstring(training.Name)))
		Expect(sightings(ctx, busy, record)).To(BeEmpty())
	})

	It("is complete once the Job has ended by itself, and names the quarantined node, which is untouched", func(ctx context.Context) {
		onHost(ctx, busy, "touch", trained)
		Eventually(ctx, watching(v1alpha1.ConditionComplete)).Should(beTrueCondition())

		Expect(training.Status.Succeeded).To(BeEquivalentTo(1))
		Expect(sightings(ctx, busy, record)).To(drainedAndPatched)
		Eventually(ctx, watching(v1alpha1.ConditionReady)).Should(And(
			HaveField("Status", metav1.ConditionFalse), HaveField("Message", And(ContainSubstring(quarantined), ContainSubstring("NVSentinel"))),
		))
		Expect(sightings(ctx, quarantined, record)).To(BeEmpty())
		Expect(cordonedNodes(ctx)).To(ConsistOf(quarantined))
	})

	It("has that node patched when it is back", func(ctx context.Context) {
		setQuarantine(ctx, false)
		Eventually(ctx, condition(name, v1alpha1.ConditionReady)).Should(beTrueCondition())

		Expect(sightings(ctx, quarantined, record)).To(drainedAndPatched)
		Expect(cordonedNodes(ctx)).To(BeEmpty())
	})
})

var _ = Describe("A package that stops containerd", Ordered, func() {
	const name, record = "runtime", "/var/log/probe-runtime"
	var (
		first   string
		rollout *v1alpha1.PackageRollout
	)
	mendAndDelete := func(ctx context.Context) {
		GinkgoHelper()
		Expect(client.IgnoreNotFound(hub.Delete(ctx, rollout))).To(Succeed())
		onHost(ctx, first, "systemctl", "start", "containerd")
		Eventually(ctx, getNode).WithArguments(first).Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue),
		))))
		Eventually(ctx, hub.Get).WithArguments(client.ObjectKeyFromObject(rollout), &v1alpha1.PackageRollout{}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}

	BeforeAll(func(ctx context.Context) {
		first = workers[0]
		breaker := probe("breaker", record, v1alpha1.InterruptDrain)
		breaker.Env = append(breaker.Env, corev1.EnvVar{Name: "BREAK_HOST", Value: "true"})
		rollout = newRollout(name, 1, breaker)
		rollout.Spec.NodeSelector, rollout.Spec.HealthCheck.Timeout = nodesNamed(workers[:3]...), "5s"

		setQuota(ctx, 2) // So that it is not the failed node's slot which keeps the next one safe.
		Expect(hub.Create(ctx, rollout)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			mendAndDelete(ctx)
			editNode(ctx, first, func(node *corev1.Node) { node.Spec.Unschedulable = false })
			// Its taints go a little later, and until then the next rollout would rightly pass it over.
			Eventually(ctx, getNode).WithArguments(first).Should(HaveField("Spec.Taints", BeEmpty()))
		})
	})

	It("costs one node, and the hub gives the kubelet's reason", func(ctx context.Context) {
		Eventually(ctx, condition(name, v1alpha1.ConditionStalled)).Should(And(beTrueCondition(), HaveField("Message", And(
			ContainSubstring(first), ContainSubstring("container runtime is down"),
		))))

		Consistently(ctx, cordonedNodes).WithTimeout(5 * time.Second).Should(ConsistOf(first))
		Expect(sightings(ctx, first, record)).To(HaveExactElements(HaveField("Stage", "apply")))
		for _, node := range workers[1:] {
			Expect(sightings(ctx, node, record)).To(BeEmpty(), node)
		}
	})

	It("leaves that node out of service, with the reason, when the rollout has gone", func(ctx context.Context) {
		mendAndDelete(ctx)
		Expect(getNode(ctx, first)).To(And(
			HaveField("Spec.Unschedulable", true), HaveField("Annotations", HaveKey(v1alpha1.AnnotationLeftCordoned)),
		))
		Expect(sightings(ctx, first, record)).To(HaveLen(1))
	})
})

func getNode(ctx context.Context, name string) (corev1.Node, error) {
	var node corev1.Node
	err := spoke.Get(ctx, client.ObjectKey{Name: name}, &node)
	return node, err
}

// guardedService is a bystander in kube-system on each of some nodes, which can move to other workers.
func guardedService(ctx context.Context, nodes ...string) *appsv1.Deployment {
	GinkgoHelper()
	deployment := bystanders(ctx, metav1.NamespaceSystem, "guarded", len(nodes))
	deployment.Spec.Template.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: nodes}},
		}}},
	}
	return deployment
}

// jobUntil is a bystander that succeeds once a file in /var/log appears on its host.
func jobUntil(ctx context.Context, node, file string) *batchv1.Job {
	GinkgoHelper()
	pod := corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelHostname: node}, RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{
			Name:    "train",
			Command: []string{"/bin/sh", "-c", `until [ -e "$0" ]; do /bin/sleep 1; done`, file, "training", bystanderMark},
		}},
	}
	borrowShell(ctx, &pod)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "training"},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: pod}},
	}
}

// readyOn names the node of each of a Deployment's pods that is ready, and is not being evicted.
func readyOn(ctx context.Context, deployment *appsv1.Deployment) (nodes []string, err error) {
	var pods corev1.PodList
	err = spoke.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))
	for _, pod := range pods.Items {
		if containers := pod.Status.ContainerStatuses; len(containers) > 0 && containers[0].Ready && pod.DeletionTimestamp == nil {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes, err
}
