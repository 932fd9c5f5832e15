package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
)

// bystanderMark ends the bystanders' command line, by which the probe package finds them on a host.
const bystanderMark = "31337"

var workerLabels = map[string]string{fleet.PoolLabel: fleet.WorkerPool}

// kubectl runs as a user's would, through the fleet's kubeconfig.
func kubectl(ctx context.Context, contextName string, args ...string) (string, error) {
	tool, err := fleet.Tool(ctx, "kubectl", GinkgoWriter)
	if err != nil {
		return "", err
	}
	args = append([]string{"--kubeconfig", fleet.KubeconfigPath(hosts.Dir), "--context", contextName}, args...)
	out, err := exec.CommandContext(ctx, tool, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl: %w: %s", err, out)
	}
	return string(out), nil
}

// describeFleet prints what explains a failure, before the fleet is removed.
func describeFleet(ctx context.Context) {
	for _, query := range []struct{ cluster, args string }{
		{fleet.HubName, "get spokes,packagerollouts,packagejobs,workloads,pods -A -o wide"},
		{fleet.HubName, "logs -n " + fleet.Namespace + " --tail=60 deployment/" + fleet.HubDeployment},
		{spokeName, "get nodes,spokerollouts,nodestates,packagejobs,workloads,jobs,pods -A -o wide"},
		{spokeName, "get nodestates -o yaml"},
		{spokeName, "logs -n " + fleet.Namespace + " --tail=60 deployment/" + fleet.SpokeDeployment},
	} {
		out, err := kubectl(ctx, query.cluster, strings.Fields(query.args)...)
		if err != nil {
			out = err.Error()
		}
		GinkgoWriter.Printf("--- %s: kubectl %s\n%s\n", query.cluster, query.args, out)
	}
}

func setQuota(ctx context.Context, nodes int) {
	GinkgoHelper()
	patch := fmt.Sprintf(`[{"op":"add","path":"/spec/resourceGroups/0/flavors/0/resources/0/borrowingLimit","value":%d}]`, nodes)
	Expect(kubectl(ctx, fleet.HubName, "patch", "clusterqueue", "fleetwright-"+spokeName, "--type=json", "-p", patch)).Error().NotTo(HaveOccurred())
}

func editRollout(ctx context.Context, name string, edit func(*v1alpha1.PackageRollout)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var rollout v1alpha1.PackageRollout
		if err := hub.Get(ctx, client.ObjectKey{Name: name}, &rollout); err != nil {
			return err
		}
		edit(&rollout)
		return hub.Update(ctx, &rollout)
	})).To(Succeed())
}

// condition polls a rollout's condition, once its status answers its present spec.
func condition(name, conditionType string) func(context.Context) (metav1.Condition, error) {
	return func(ctx context.Context) (metav1.Condition, error) {
		var rollout v1alpha1.PackageRollout
		if err := hub.Get(ctx, client.ObjectKey{Name: name}, &rollout); err != nil {
			return metav1.Condition{}, err
		}
		found := meta.FindStatusCondition(rollout.Status.Conditions, conditionType)
		if found == nil || rollout.Status.ObservedGeneration != rollout.Generation {
			return metav1.Condition{}, fmt.Errorf("no %s condition for generation %d in %+v", conditionType, rollout.Generation, rollout.Status)
		}
		return *found, nil
	}
}

func beTrueCondition() types.GomegaMatcher { return HaveField("Status", metav1.ConditionTrue) }

func jobsOf(ctx context.Context, rollout string) ([]v1alpha1.PackageJob, error) {
	var jobs v1alpha1.PackageJobList
	err := hub.List(ctx, &jobs, client.InNamespace(v1alpha1.Namespace), client.MatchingFields{"spec.rollout": rollout})
	return jobs.Items, err
}

// nodeJobs lists a rollout's stage Jobs.
func nodeJobs(ctx context.Context, rollout string) []batchv1.Job {
	GinkgoHelper()
	var jobs batchv1.JobList
	Expect(spoke.List(ctx, &jobs, client.InNamespace(v1alpha1.Namespace), client.MatchingLabels{v1alpha1.LabelRollout: rollout})).To(Succeed())
	Expect(jobs.Items).NotTo(BeEmpty())
	return jobs.Items
}

// runOn returns the work for a node's present or last claim.
func runOn(ctx context.Context, node string) (v1alpha1.Run, error) {
	var state v1alpha1.NodeState
	err := spoke.Get(ctx, client.ObjectKey{Name: node}, &state)
	return ptr.Deref(state.Status.Run, v1alpha1.Run{}), err
}

func cordonedNodes(ctx context.Context) ([]string, error) {
	var nodes corev1.NodeList
	if err := spoke.List(ctx, &nodes); err != nil {
		return nil, err
	}
	var names []string
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

// startBystanders runs an ordinary pod on each worker.
func startBystanders(ctx context.Context) *appsv1.Deployment {
	GinkgoHelper()
	deployment := bystanders(ctx, metav1.NamespaceDefault, "bystander", workerCount)
	Expect(spoke.Create(ctx, deployment)).To(Succeed())
	return deployment
}

// bystanders are pods that the probe can see, each on a worker of its own.
func bystanders(ctx context.Context, namespace, name string, replicas int) *appsv1.Deployment {
	GinkgoHelper()
	labels := map[string]string{"app": name}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: selector,
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					NodeSelector: workerLabels,
					// Long enough for a stage to find the pod, if the drain did not wait for it to end.
					TerminationGracePeriodSeconds: ptr.To[int64](6),
					Containers:                    []corev1.Container{{Name: "idle", Image: pauseImage(ctx), Args: []string{bystanderMark}}},
					Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
						RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
							{LabelSelector: selector, TopologyKey: corev1.LabelHostname},
						},
					}},
				},
			},
		},
	}
}

// borrowShell gives a pod's container its host's programs and logs, since no image here has a shell.
func borrowShell(ctx context.Context, pod *corev1.PodSpec) {
	GinkgoHelper()
	container := &pod.Containers[0]
	container.Image = pauseImage(ctx)
	for name, dir := range map[string]string{"bin": "/bin", "lib": "/lib", "lib64": "/lib64", "usr": "/usr", "log": "/var/log"} {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true})
	}
}

// pauseImage finds the one image that idles and that every kind of node has.
func pauseImage(ctx context.Context) string {
	GinkgoHelper()
	for name := range strings.FieldsSeq(onHost(ctx, workers[0], "ctr", "--namespace=k8s.io", "images", "list", "--quiet")) {
		if strings.Contains(name, "/pause:") {
			return name
		}
	}
	Fail("the nodes have no pause image")
	return ""
}
