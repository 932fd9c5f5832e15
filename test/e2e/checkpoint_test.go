package e2e

import (
	"context"
	"os"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// checkpointSample is the sample Job, on the first two workers, and with stand-ins for the image and the storage that they lack.
func checkpointSample(ctx context.Context) *batchv1.Job {
	GinkgoHelper()
	data, err := os.ReadFile("../../config/samples/job-checkpoint.yaml")
	Expect(err).NotTo(HaveOccurred())
	job := &batchv1.Job{}
	Expect(yaml.UnmarshalStrict(data, job)).To(Succeed())

	pod := &job.Spec.Template.Spec
	borrowShell(ctx, pod)
	state := slices.IndexFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })
	pod.Volumes[state].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	pod.TerminationGracePeriodSeconds = new(int64(1))
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: workers[:2]}},
		}},
	}}}
	return job
}

var _ = It("The sample Job reads its warning, saves its work and starts again, and is not waited for any longer", Label("long"), func(ctx context.Context) {
	const name = "checkpoint"
	job := checkpointSample(ctx)
	queue := job.Labels["kueue.x-k8s.io/queue-name"]
	for _, object := range []client.Object{
		&kueueapi.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: queue}},
		&kueueapi.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: queue}, Spec: kueueapi.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			ResourceGroups: []kueueapi.ResourceGroup{{CoveredResources: []corev1.ResourceName{corev1.ResourceCPU}, Flavors: []kueueapi.FlavorQuotas{{
				Name: kueueapi.ResourceFlavorReference(queue), Resources: []kueueapi.ResourceQuota{{Name: corev1.ResourceCPU, NominalQuota: resource.MustParse("1")}},
			}}}},
		}},
		&kueueapi.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: queue}, Spec: kueueapi.LocalQueueSpec{ClusterQueue: kueueapi.ClusterQueueReference(queue)}},
		job,
	} {
		Expect(spoke.Create(ctx, object)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(spoke.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
			Eventually(ctx, spoke.Get).WithArguments(client.ObjectKeyFromObject(object), object).Should(MatchError(ContainSubstring("not found")))
		})
	}
	var pods corev1.PodList
	running := func(ctx context.Context) ([]corev1.Pod, error) {
		err := spoke.List(ctx, &pods, client.MatchingLabels{batchv1.JobNameLabel: job.Name}, client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		return pods.Items, err
	}
	Eventually(ctx, running).WithTimeout(2 * time.Minute).Should(HaveLen(1))
	first, node := pods.Items[0].Name, pods.Items[0].Spec.NodeName

	setQuota(ctx, 1)
	rollout := newRollout(name, 1, probe(name, "/var/log/probe-checkpoint", v1alpha1.InterruptDrain))
	rollout.Spec.NodeSelector, rollout.Spec.FinishWithin = nodesNamed(node), "1s"
	Expect(hub.Create(ctx, rollout)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(hub.Delete(ctx, rollout)).To(Succeed())
		Eventually(ctx, hub.Get).WithArguments(client.ObjectKeyFromObject(rollout), rollout).Should(MatchError(ContainSubstring("not found")))
	})
	Eventually(ctx, condition(name, v1alpha1.ConditionReady)).Should(beTrueCondition(), "the notice is an hour")

	Expect(kubectl(ctx, spokeName, "logs", "-n", job.Namespace, first)).To(MatchRegexp(`saved step \d+, ahead of an eviction at 2\d{3}-`))
	Eventually(ctx, running).Should(ConsistOf(HaveField("Name", Not(Equal(first)))))
	Expect(spoke.Get(ctx, client.ObjectKeyFromObject(job), job)).To(Succeed())
	Expect(job.Status.Failed).To(BeZero())
})
