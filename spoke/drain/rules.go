package drain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/stagejob"
	"fleetwright.dev/fleetwright/spoke/survey"
)

const labelAppName = "app.kubernetes.io/name"

// Treatment is what a drain does about a pod.
type Treatment int

// The treatments.
const (
	// Stay leaves the pod where it is.
	Stay Treatment = iota
	// Evict evicts it, once nothing on the node is waited for.
	Evict
	// Await waits under a cordon for it to end.
	Await
	// Spare waits for a pod that is not expected to end, so a cordon would gain nothing.
	Spare
	// Follow waits for a pod that goes when another has, and holds no eviction up.
	Follow
	// Rival starts no stage beside it.
	Rival
	// Move evicts it if it has somewhere to go.
	Move
)

// Lift says what makes an operator lift the PodDisruptionBudget that it keeps at zero.
type Lift int

// The ways in which a budget is lifted.
const (
	// Never is an ordinary budget: nothing that a drain does would lift it.
	Never Lift = iota
	// OnCordon is lifted after the node is cordoned.
	OnCordon
	// OnRequest is lifted, or the pod is moved, after a real request to evict it.
	OnRequest
)

// Rule is what a pod falls under.
type Rule struct {
	// Name is a setting, an annotation or a kind of workload.
	Name      string
	Treatment Treatment
	Lift      Lift
	// Local is true if the operator lets the pod go even though it has no other node.
	Local bool
	// Last is true if the pod is evicted only once the node's volumes have detached.
	Last bool
	// Remade is true if an operator makes the pod again, whether or not it is named as its controller.
	Remade bool
	// Firm is true of a wait that no deadline overrides.
	Firm bool
	// Overdue is true of a pod that was waited for until time ran out. It is evicted only after notice.
	Overdue bool
	// Companion is set if the rule is that of another rollout.
	Companion string
}

// Waits reports whether the pod must end by itself.
func (r Rule) Waits() bool { return r.Treatment == Await || r.Treatment == Spare }

// Policy is what the rollout and the Spoke say of drains.
type Policy struct {
	Rollout v1alpha1.Drain
	Spoke   v1alpha1.SpokeDrain
	// TimedOut is true once Rollout.WaitTimeout has passed on this node.
	TimedOut bool
	// Due is true once finishWithin allows no more waiting on this node.
	Due bool
	// Returning and WaitedFor are the run's records on this node.
	Returning []v1alpha1.Returning
	WaitedFor []v1alpha1.WorkReference
	// Companions are added by With.
	Companions []Companion
}

// Facts is what the rules need to know beyond a pod itself.
type Facts struct {
	Now time.Time
	// NamespaceLabels is by namespace.
	NamespaceLabels map[string]map[string]string
	// Owners holds what ReadOwner has found, by the UID of the pod's controller.
	Owners map[types.UID]Owner
}

// Validate finds a selector that Sort could not use. The hub checks a rollout's, but not a Spoke's.
func (p Policy) Validate() error {
	for i, match := range p.Spoke.WaitFor {
		if _, err := anyMatches([]v1alpha1.PodMatch{match}, &corev1.Pod{}, nil); err != nil {
			return fmt.Errorf("correct the Spoke's spec.drain.waitFor[%d]: %w", i, err)
		}
	}
	return nil
}

// SelectsNamespaces reports whether the labels of a pod's namespace can matter.
func (p Policy) SelectsNamespaces() bool {
	return slices.ContainsFunc(slices.Concat(p.Rollout.WaitFor, p.Rollout.Evict, p.Spoke.WaitFor), func(match v1alpha1.PodMatch) bool { return match.NamespaceSelector != nil })
}

// BoundsWaits reports whether something happens to a node that has waited too long for pods to end.
func (p Policy) BoundsWaits() bool {
	return p.Rollout.WaitTimeout.Or(0) > 0 && (p.Rollout.OnWaitTimeout == v1alpha1.OnWaitTimeoutSkip || p.Rollout.OnWaitTimeout == v1alpha1.OnWaitTimeoutEvict)
}

// BoundsEvictions reports whether a node fails if its evictions take too long.
func (p Policy) BoundsEvictions() bool { return p.Rollout.EvictionTimeout.Or(0) > 0 }

// HonorsBudgets reports whether PodDisruptionBudgets can refuse an eviction.
func (p Policy) HonorsBudgets() bool {
	return p.Rollout.DisruptionBudgets != v1alpha1.DisruptionBudgetsIgnore
}

// ownRule leaves the companions out.
func (p Policy) ownRule(pod *corev1.Pod, facts Facts) (Rule, error) {
	switch {
	case !stagejob.Live(pod):
		return Rule{Name: "a pod that has ended"}, nil
	case isOurJob(pod):
		return Rule{Name: "Fleetwright's own"}, nil
	case isRival(pod):
		return Rule{Name: "NodeWright's package pod", Treatment: Rival, Firm: true}, nil
	case isManager(pod): // It tolerates the cordon, and would wait for itself.
		return Rule{Name: "Fleetwright's manager", Treatment: Move}, nil
	}
	protected, err := anyMatches(p.Spoke.WaitFor, pod, facts.NamespaceLabels[pod.Namespace])
	if err != nil {
		return Rule{}, fmt.Errorf("the Spoke's spec.drain.waitFor: %w", err)
	}
	if protected {
		return Rule{Name: "the Spoke's drain.waitFor", Treatment: Await, Firm: true}, nil
	}
	rule, err := p.rolloutsRule(pod, facts)
	if err != nil {
		return Rule{}, fmt.Errorf("the rollout's spec.drain: %w", err)
	}
	kind := workloadOf(pod, facts)
	timedOut := p.TimedOut && p.Rollout.OnWaitTimeout == v1alpha1.OnWaitTimeoutEvict
	switch {
	case rule.Waits() && !timedOut && (rule.Firm || !p.Due), rule.Treatment == Follow:
		return rule, nil
	case stagejob.OutlastsDrains(pod):
		return Rule{Name: "a static pod, or a DaemonSet's"}, nil
	case p.returned(pod) && (rule.Waits() || kind.Waits()):
		// To evict it too would use up its Job's retries, and to leave it would cut it short.
		return Rule{Name: "work that has landed again", Treatment: Await, Firm: true}, nil
	case p.returned(pod):
		return Rule{Name: "a successor that has landed again"}, nil
	case rule.Waits() && timedOut:
		rule.Name = "drain.onWaitTimeout"
	case rule.Waits():
		rule.Name = "finishWithin"
	}
	// Whoever asks for the eviction, the pod's operator answers it in the same way.
	kind.Name, kind.Treatment, kind.Overdue = rule.Name, Evict, rule.Waits()
	return kind, nil
}

// rolloutsRule is the rule before any timeout has passed, or any pod has been evicted.
func (p Policy) rolloutsRule(pod *corev1.Pod, facts Facts) (Rule, error) {
	awaited, err := anyMatches(p.Rollout.WaitFor, pod, facts.NamespaceLabels[pod.Namespace])
	if awaited || err != nil {
		return Rule{Name: "drain.waitFor", Treatment: Await, Firm: true}, err
	}
	if stagejob.OutlastsDrains(pod) {
		if p.Rollout.DaemonSetPods == v1alpha1.DaemonSetPodsWait && ofDaemonSet(pod) && pod.Namespace != metav1.NamespaceSystem {
			return Rule{Name: "drain.daemonSetPods", Treatment: Await, Firm: true}, nil
		}
		return Rule{}, nil
	}
	if evicted, err := anyMatches(p.Rollout.Evict, pod, facts.NamespaceLabels[pod.Namespace]); evicted || err != nil {
		return Rule{Name: "drain.evict", Treatment: Evict}, err
	}
	kind := workloadOf(pod, facts)
	if rule, found := askedFor(pod, facts.Now); found {
		if rule.Treatment == Spare && kind.Treatment == Await {
			rule.Treatment = Await
		}
		return rule, nil
	}
	return p.ruleByKind(pod, kind), nil
}

// askedFor returns what a pod's annotations say.
func askedFor(pod *corev1.Pod, now time.Time) (rule Rule, found bool) {
	if word, found := pod.Annotations[v1alpha1.AnnotationDrain]; found {
		if rule = (Rule{Name: v1alpha1.AnnotationDrain, Treatment: Spare}); strings.EqualFold(word, "evict") {
			rule.Treatment = Evict
		}
		return rule, true
	}
	return protection(pod, now)
}

func (p Policy) ruleByKind(pod *corev1.Pod, kind Rule) Rule {
	hasEmptyDir := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil })
	spared := Spare
	if kind.Treatment == Await {
		spared = Await
	}
	switch {
	case kind.Treatment == Follow, kind.Waits() && p.Rollout.BatchPods != v1alpha1.PodsEvict:
		return kind
	case metav1.GetControllerOf(pod) == nil && !kind.Remade && p.Rollout.BarePods != v1alpha1.PodsEvict:
		return Rule{Name: "drain.barePods", Treatment: spared}
	case hasEmptyDir && p.Rollout.EmptyDirPods == v1alpha1.PodsWait:
		return Rule{Name: "drain.emptyDirPods", Treatment: spared}
	case kind.Waits():
		return Rule{Name: "drain.batchPods", Treatment: Evict}
	}
	return kind
}

// returned reports whether a pod has taken the place of one that was evicted from its node.
func (p Policy) returned(pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.Returning, func(r v1alpha1.Returning) bool {
		return r.Owner == ownerName(pod) && !pod.CreationTimestamp.Before(&r.Time)
	})
}

// NoteEvicted adds to a run's record, if an evicted pod's successor could land on the node. A pod that is
// newer than the first eviction has shown that it can, as those do that name their node. first may be nil.
// before holds the node's pods as they were before the eviction.
func NoteEvicted(record []v1alpha1.Returning, pod *corev1.Pod, before []corev1.Pod, first *metav1.Time, now metav1.Time) []v1alpha1.Returning {
	owner := ownerName(pod)
	returns := ignoresCordon(pod) || first != nil && first.Before(&pod.CreationTimestamp)
	if !returns || len(record) >= v1alpha1.MaxReturning || slices.ContainsFunc(record, func(r v1alpha1.Returning) bool { return r.Owner == owner }) {
		return record
	}
	// Times are whole seconds, and the API server's clock may be ahead. No pod that was there may pass for a successor.
	since := now
	for i := range before {
		if made := before[i].CreationTimestamp; ownerName(&before[i]) == owner && !made.Before(&since) {
			since = metav1.NewTime(made.Add(time.Second))
		}
	}
	return append(record, v1alpha1.Returning{Owner: owner, Time: since})
}

func ownerName(pod *corev1.Pod) string {
	kind, name := "Pod", pod.Name
	if owner := metav1.GetControllerOf(pod); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	return fmt.Sprintf("%.63s %s/%.253s", kind, pod.Namespace, name)
}

func isOurJob(pod *corev1.Pod) bool {
	kinds := []string{v1alpha1.LabelStage, v1alpha1.LabelPull, v1alpha1.LabelHealthCheck, v1alpha1.LabelVerify, v1alpha1.LabelErrand}
	return pod.Namespace == v1alpha1.Namespace && slices.ContainsFunc(kinds, func(label string) bool { return pod.Labels[label] != "" })
}

func isManager(pod *corev1.Pod) bool {
	name := pod.Labels[labelAppName]
	return pod.Namespace == v1alpha1.Namespace && (name == "fleetwright-hub" || name == "fleetwright-spoke")
}

func isRival(pod *corev1.Pod) bool {
	return pod.Labels["skyhook.nvidia.com/package"] != "" || pod.Labels["nodewright.nvidia.com/package"] != ""
}

func ofDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// ignoresCordon reports whether the pod's replacement could land on the same node again.
func ignoresCordon(pod *corev1.Pod) bool {
	return survey.Tolerates(pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

func anyMatches(matches []v1alpha1.PodMatch, pod *corev1.Pod, namespaceLabels map[string]string) (bool, error) {
	for _, match := range matches {
		pods, err := metav1.LabelSelectorAsSelector(match.PodSelector)
		if err != nil {
			return false, err
		}
		namespaces := labels.Everything()
		if match.NamespaceSelector != nil {
			if namespaces, err = metav1.LabelSelectorAsSelector(match.NamespaceSelector); err != nil {
				return false, err
			}
		}
		if pods.Matches(labels.Set(pod.Labels)) && namespaces.Matches(labels.Set(namespaceLabels)) {
			return true, nil
		}
	}
	return false, nil
}
