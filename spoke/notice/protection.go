package notice

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// wholeJob is a job's pods on all nodes. budgets is empty if the drain ignores them.
type wholeJob struct {
	drain.Pods
	budgets []*drain.Budget
}

// askAboutWhole asks for all of a job's pods what an eviction would, since Kueue asks nothing. It sends no eviction, which a webhook might act on.
func (k *Keeper) askAboutWhole(ctx context.Context, pods []corev1.Pod, policy drain.Policy) (whole wholeJob, err error) {
	policy.Returning = nil // That is about one node.
	if whole.Pods, err = k.sorter.Classify(ctx, pods, policy, time.Now()); err == nil && len(whole.Awaited) == 0 && policy.HonorsBudgets() {
		whole.budgets, err = drain.ReadBudgets(ctx, k.uncached, whole.Evictable)
	}
	return whole, err
}

// protection is empty if the job may be stopped.
func (w wholeJob) protection() string {
	switch {
	case len(w.Awaited) > 0:
		return fmt.Sprintf("its pod %s is waited for: %s", w.Awaited[0].Name, w.Awaited[0].Rule.Name)
	case !drain.Affordable(w.Evictable, w.budgets):
		return "a disruption budget cannot do without all its pods"
	}
	return ""
}

// FindProtection names the first of some jobs that Kueue must not be made to evict, and why. It is empty if there is none.
func (k *Keeper) FindProtection(ctx context.Context, refs []v1alpha1.WorkReference, policy drain.Policy) (string, error) {
	jobs, namespaces := map[v1alpha1.WorkReference]*job{}, sets.New[string]()
	for _, ref := range refs {
		jobs[ref] = &job{}
		namespaces.Insert(ref.Namespace)
	}
	for namespace := range namespaces {
		if err := k.findPods(ctx, namespace, jobs, nil); err != nil {
			return "", err
		}
	}
	for _, ref := range refs {
		switch whole, err := k.askAboutWhole(ctx, jobs[ref].pods, policy); {
		case err != nil:
			return "", err
		case whole.protection() != "":
			return fmt.Sprintf("%s (%s)", ref, whole.protection()), nil
		}
	}
	return "", nil
}
