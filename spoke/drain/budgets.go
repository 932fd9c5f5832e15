package drain

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/spoke/survey"
)

// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

const (
	// Patience is how long a budget that lacks pods may be at zero before its nodes give up their slots. Every eviction takes it there for a moment.
	Patience = 30 * time.Second

	pastBudgets = "spec.drain.disruptionBudgets: Ignore gets past it"
)

// Budget is what a drain needs of a PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Selector        labels.Selector
	allowed         int32
	// letsUnreadyGo is true if a pod that is not Ready can be evicted whatever allowed is.
	letsUnreadyGo bool
	// Firm is when its being at zero is no longer a passing matter.
	Firm time.Time
}

// NewBudget reads a PodDisruptionBudget as the eviction API does.
func NewBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	status := &pdb.Status
	b := &Budget{Namespace: pdb.Namespace, Name: pdb.Name, Selector: survey.Selector(pdb.Spec.Selector), allowed: max(status.DisruptionsAllowed, 0)}
	b.letsUnreadyGo = ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	// If it would allow nothing even with all its pods healthy, waiting is of no use.
	if hopeless := status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods; b.allowed == 0 && !hopeless {
		b.Firm = pdb.CreationTimestamp.Add(Patience)
		if condition := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); condition != nil {
			b.Firm = condition.LastTransitionTime.Add(Patience)
		}
	}
	return b
}

// ReadBudgets returns the budgets in the namespaces of some pods.
func ReadBudgets(ctx context.Context, uncached client.Reader, pods []Pod) (budgets []*Budget, err error) {
	read := map[string]bool{}
	for _, pod := range pods {
		if read[pod.Namespace] {
			continue
		}
		read[pod.Namespace] = true
		var list policyv1.PodDisruptionBudgetList
		if err := uncached.List(ctx, &list, client.InNamespace(pod.Namespace)); err != nil {
			return nil, fmt.Errorf("listing PodDisruptionBudgets: %w", err)
		}
		for i := range list.Items {
			budgets = append(budgets, NewBudget(&list.Items[i]))
		}
	}
	return budgets, nil
}

// Guarded is a pod whose eviction is up to PodDisruptionBudgets.
type Guarded struct {
	// Key is its namespace and name.
	Key     string
	Ready   bool
	Budgets []*Budget
}

// Guard finds an evictable pod's budgets. The API server asks none about a pod that is Pending, or is going already.
func Guard(pod Pod, budgets []*Budget) Guarded {
	g := Guarded{Key: pod.Key(), Ready: hasCondition(pod.Pod, corev1.PodReady)}
	if pod.Status.Phase == corev1.PodPending || !pod.DeletionTimestamp.IsZero() {
		return g
	}
	for _, b := range budgets {
		if b.Namespace == pod.Namespace && b.Selector.Matches(labels.Set(pod.Labels)) {
			g.Budgets = append(g.Budgets, b)
		}
	}
	return g
}

// spends reports whether the pod's eviction would use up one of its budget's disruptions.
func (g Guarded) spends() bool {
	return len(g.Budgets) == 1 && (g.Ready || !g.Budgets[0].letsUnreadyGo)
}

// Refusal is said of the pod's node if the pod could not be evicted now. From firm on, that is not expected to change soon.
func (g Guarded) Refusal() (why string, firm time.Time) {
	switch {
	case len(g.Budgets) > 1:
		return fmt.Sprintf("runs pod %s, which cannot be evicted while more than one disruption budget selects it; %s", g.Key, pastBudgets), time.Time{}
	case g.spends() && g.Budgets[0].allowed == 0:
		return fmt.Sprintf("runs pod %s, and its disruption budget %s allows no eviction; %s", g.Key, g.Budgets[0].Name, pastBudgets), g.Budgets[0].Firm
	}
	return "", time.Time{}
}

// Refusal is said of a node if a budget that no cordon would lift refuses one of its evictable pods now.
func Refusal(evictable []Pod, budgets []*Budget) string {
	for _, pod := range evictable {
		if why, _ := Guard(pod, budgets).Refusal(); why != "" && pod.Rule.Lift == Never {
			return why
		}
	}
	return ""
}

// Affordable reports whether the budgets would let all of some pods go at once.
func Affordable(pods []Pod, budgets []*Budget) bool {
	guarded := make([]Guarded, len(pods))
	for i, pod := range pods {
		guarded[i] = Guard(pod, budgets)
	}
	return MayAllGo(guarded)
}

// MayAllGo is Affordable for pods whose budgets have been found.
func MayAllGo(pods []Guarded) bool {
	spent := map[*Budget]int32{}
	for _, g := range pods {
		switch {
		case len(g.Budgets) > 1:
			return false
		case g.spends():
			b := g.Budgets[0]
			if spent[b]++; spent[b] > b.allowed {
				return false
			}
		}
	}
	return true
}

// StrandedByBudget is said of a node whose drain would stop half way: more of a budget's pods have nowhere to go than it can do without.
func StrandedByBudget(evictable []Pod, budgets []*Budget, refuges []*corev1.Node) string {
	homeless := map[*Budget]int32{}
	for _, pod := range evictable {
		g := Guard(pod, budgets)
		if !g.spends() || pod.Rule.Local || ignoresCordon(pod.Pod) || HasRoom(pod.Pod, refuges) {
			continue
		}
		b := g.Budgets[0]
		// A budget that is at zero for the moment will let one pod go.
		if homeless[b]++; homeless[b] > b.allowed && (homeless[b] > 1 || b.Firm.IsZero()) {
			return fmt.Sprintf("runs pod %s, which has no other node to go to, so its disruption budget %s would stop the drain; %s", g.Key, b.Name, pastBudgets)
		}
	}
	return ""
}
