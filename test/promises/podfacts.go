package promises

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

type pod struct {
	name, namespace   string
	labels            labels.Set
	node              string
	phase             corev1.PodPhase
	deleting, evicted bool
	// lineage is the same for a pod and its successors.
	lineage string
	// owner is the UID of its controller, which for a stage is its Job.
	owner types.UID
	// stage is nil for an ordinary pod, and for one that pulls images.
	stage *stage
	// ours is true for a manager, and for a pod that pulls images, checks health, looks for drift, runs an errand or asks a host for its records. No drain waits for those.
	ours bool
	// emptyStages are those that the agent found no steps for, by image.
	emptyStages map[string][]protocol.Stage
	digests     []string
	// foundAsWanted is true for a preflight that has found nothing to do.
	foundAsWanted bool
	trial         hostTrial
	// nodeWright is true for a package's pod of NodeWright or Skyhook.
	nodeWright                                bool
	static, ofDaemonSet, ignoresCordon, ready bool
	// These decide whether a drain waits for it. asks is the value of its annotation fleetwright.dev/drain.
	asks              string
	nature            nature
	bare, hasEmptyDir bool
	volumeClaims      []string
	// evictAt is the time that it has been warned of, and workload what Kueue has admitted it under.
	evictAt, workload string
}

func (p *pod) belongsToNode() bool { return p.static || p.ofDaemonSet }
func (p *pod) leaving() bool       { return p.evicted || p.deleting }
func (p *pod) succeeded() bool     { return p.phase == corev1.PodSucceeded }
func (p *pod) live() bool          { return !p.succeeded() && p.phase != corev1.PodFailed }

func isPull(meta *metav1.ObjectMeta) bool { return meta.Labels[v1alpha1.LabelPull] == "true" }

func isCheck(podLabels labels.Set) bool { return podLabels[v1alpha1.LabelHealthCheck] == "true" }

func isHostCheck(podLabels labels.Set) bool { return podLabels[v1alpha1.LabelHostCheck] == "true" }

func isVerify(podLabels labels.Set) bool { return podLabels.Has(v1alpha1.LabelVerify) }

func isErrand(podLabels labels.Set) bool { return podLabels.Has(v1alpha1.LabelErrand) }

func isOurs(p *corev1.Pod) bool {
	return p.Namespace == v1alpha1.Namespace && (isPull(&p.ObjectMeta) || isCheck(p.Labels) || isHostCheck(p.Labels) || isVerify(p.Labels) || isErrand(p.Labels) || isManager(p))
}

func readPod(p *corev1.Pod) *pod {
	owner := metav1.GetControllerOf(p)
	seen := &pod{
		name: p.Namespace + "/" + p.Name, namespace: p.Namespace, labels: p.Labels, node: p.Spec.NodeName,
		phase: p.Status.Phase, deleting: p.DeletionTimestamp != nil,
		evicted: slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
		}),
		stage: readStage(&p.ObjectMeta, &p.Spec), ours: isOurs(p), emptyStages: readEmptyStages(p), digests: readDigests(p), foundAsWanted: readAsWanted(p),
		trial:      readReportedTrial(p),
		nodeWright: metav1.HasLabel(p.ObjectMeta, "skyhook.nvidia.com/package") || metav1.HasLabel(p.ObjectMeta, "nodewright.nvidia.com/package"),
		static:     metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey), ignoresCordon: ignoresCordon(p),
		ready: slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
		asks: p.Annotations[v1alpha1.AnnotationDrain], nature: natureOf(p),
		evictAt: p.Annotations[v1alpha1.AnnotationEvictAt], workload: p.Annotations[kueue.WorkloadAnnotation],
		bare:        owner == nil,
		hasEmptyDir: slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }),
		ofDaemonSet: owner != nil && owner.Kind == "DaemonSet",
	}
	if seen.lineage = seen.name; owner != nil {
		seen.lineage = p.Namespace + "/" + owner.Kind + "/" + owner.Name
		seen.owner = owner.UID
	}
	for _, volume := range p.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			seen.volumeClaims = append(seen.volumeClaims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			seen.volumeClaims = append(seen.volumeClaims, p.Name+"-"+volume.Name)
		}
	}
	return seen
}

func isManager(p *corev1.Pod) bool {
	return slices.Contains([]string{"fleetwright-hub", "fleetwright-spoke"}, p.Labels["app.kubernetes.io/name"])
}

func ignoresCordon(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

func readEmptyStages(p *corev1.Pod) map[string][]protocol.Stage {
	empty := map[string][]protocol.Stage{}
	for _, status := range p.Status.ContainerStatuses {
		var report protocol.Report
		ended := status.State.Terminated
		// The status may have the image under another name.
		i := slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if i >= 0 && ended != nil && json.Unmarshal([]byte(ended.Message), &report) == nil {
			image := p.Spec.Containers[i].Image
			empty[image] = append(empty[image], report.EmptyStages...)
		}
	}
	return empty
}

// foundEmpty reports whether the agent has found no steps for a stage in an image. The pod may name that by a digest, with or without its tag.
func (p *pod) foundEmpty(reference string, stage v1alpha1.Stage) bool {
	for image, stages := range p.emptyStages {
		name, _, pinned := strings.Cut(image, "@")
		if (image == reference || pinned && (name == reference || strings.HasPrefix(reference, name+":"))) && slices.Contains(stages, protocol.Stage(stage)) {
			return true
		}
	}
	return false
}

type disruptionBudget struct {
	name, namespace string
	selector        *metav1.LabelSelector
	exhausted       bool
}

func (b *disruptionBudget) covers(p *pod) bool {
	return b.namespace == p.namespace && matcher(b.selector)(p.labels)
}

func readDisruptionBudget(b *policyv1.PodDisruptionBudget) *disruptionBudget {
	return &disruptionBudget{name: b.Name, namespace: b.Namespace, selector: b.Spec.Selector, exhausted: b.Status.DisruptionsAllowed == 0}
}

type volumeClaim struct{ name, namespace, volume string }

func readVolumeClaim(c *corev1.PersistentVolumeClaim) *volumeClaim {
	return &volumeClaim{name: c.Name, namespace: c.Namespace, volume: c.Spec.VolumeName}
}

type attachment struct{ node, volume string }

// readAttachment returns nil unless a PersistentVolume is attached.
func readAttachment(a *storagev1.VolumeAttachment) *attachment {
	if !a.Status.Attached || a.Spec.Source.PersistentVolumeName == nil {
		return nil
	}
	return &attachment{node: a.Spec.NodeName, volume: *a.Spec.Source.PersistentVolumeName}
}
