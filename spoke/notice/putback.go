package notice

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads,verbs=get;list;patch

const (
	// heedWithin is how long Kueue and the job's controller have to delete its pods. It outlasts a restart of either.
	heedWithin = 5 * time.Minute
	// lostAfter is how long past its grace period a pod keeps its job out of the queue. One on a dead node never goes.
	lostAfter = time.Minute
)

// Way is how a job leaves its nodes.
type Way int

// The ways.
const (
	// ByEviction leaves the job's pods to each node's drain.
	ByEviction Way = iota
	// ByQueue has Kueue stop the whole job.
	ByQueue
	// NotYet waits for a budget to count the pods of another job that Kueue is stopping.
	NotYet
)

// PutBack deactivates the Workloads of those jobs that can be put back. They have had their notice. With dryRun it only learns which.
func (k *Keeper) PutBack(ctx context.Context, jobs []v1alpha1.WorkReference, policy drain.Policy, dryRun bool) (map[v1alpha1.WorkReference]Way, error) {
	byNamespace := map[string][]v1alpha1.WorkReference{}
	for _, ref := range jobs {
		byNamespace[ref.Namespace] = append(byNamespace[ref.Namespace], ref)
	}
	ways := map[v1alpha1.WorkReference]Way{}
	for _, refs := range byNamespace {
		if err := k.putBackTogether(ctx, refs, policy, dryRun, ways); err != nil {
			return nil, err
		}
	}
	return ways, nil
}

// putBackTogether adds the ways of some jobs of one namespace, which share one list of its pods.
func (k *Keeper) putBackTogether(ctx context.Context, refs []v1alpha1.WorkReference, policy drain.Policy, dryRun bool, ways map[v1alpha1.WorkReference]Way) error {
	namespace := refs[0].Namespace
	defer k.lock(namespace)()
	due := map[v1alpha1.WorkReference]*job{}
	for _, ref := range refs {
		switch r, err := k.read(ctx, ref); {
		case err != nil:
			return err
		case r.Given.IsZero() || time.Now().Before(r.EvictAt):
			ways[ref] = NotYet // The notice has been withdrawn or renewed since the node read it.
		case r.Unheeded:
			ways[ref] = ByEviction
		default:
			due[ref] = &job{record: r}
		}
	}
	if len(due) == 0 {
		return nil
	}
	stopped, err := k.findStopped(ctx, namespace)
	if err != nil {
		return err
	}
	if err := k.findPods(ctx, namespace, due, stopped); err != nil {
		return err
	}
	for _, ref := range refs {
		if j := due[ref]; j != nil {
			if ways[ref], err = k.putBack(ctx, j, stopped, policy, dryRun); err != nil {
				return err
			}
		}
	}
	return nil
}

// putBack adds a job that it deactivates to stopped, so that the next does not spend the same budget.
func (k *Keeper) putBack(ctx context.Context, j *job, stopped map[string]*stoppedJob, policy drain.Policy, dryRun bool) (Way, error) {
	if len(j.pods) == 0 {
		return NotYet, nil
	}
	work, err := kueue.FindQueuedWork(ctx, k.uncached, &j.pods[0])
	switch {
	case work == nil:
		return ByEviction, err
	case work.Deactivated():
		return ByQueue, nil
	case !slices.ContainsFunc(j.pods, func(pod corev1.Pod) bool { return j.Covers(&pod) }):
		return NotYet, nil // It has been put back, and has started again, since the node looked.
	}
	var stopping []drain.Pod
	for _, other := range stopped {
		for i := range other.pods {
			stopping = append(stopping, drain.Pod{Pod: &other.pods[i]})
		}
	}
	switch whole, err := k.askAboutWhole(ctx, j.pods, policy); {
	case err != nil || whole.protection() != "":
		return ByEviction, err
	case !drain.Affordable(slices.Concat(whole.Evictable, stopping), whole.budgets):
		return NotYet, nil
	case dryRun:
		return ByQueue, nil
	}
	stopped[work.Name()] = &stoppedJob{QueuedWork: work, pods: j.pods}
	return ByQueue, work.Deactivate(ctx, k.client, time.Now())
}

// stoppedJob is one whose Workload bears our mark.
type stoppedJob struct {
	*kueue.QueuedWork
	// pods are those that have not ended.
	pods []corev1.Pod
}

// findStopped returns them by their Workloads' names, with no pods yet.
func (k *Keeper) findStopped(ctx context.Context, namespace string) (map[string]*stoppedJob, error) {
	marked, err := kueue.ListPutBack(ctx, k.uncached, namespace)
	stopped := map[string]*stoppedJob{}
	for _, work := range marked {
		stopped[work.Name()] = &stoppedJob{QueuedWork: work}
	}
	return stopped, err
}

// staysOut reports whether a deactivated job still has pods that are to go. It must not start again beside them.
func (s *stoppedJob) staysOut(wanted bool, now time.Time) bool {
	return slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
		if pod.DeletionTimestamp.IsZero() {
			return wanted && now.Before(s.Since().Add(heedWithin))
		}
		return now.Before(pod.DeletionTimestamp.Add(lostAfter))
	})
}

// reactivate puts a job in its queue again, unless it stays out.
func (k *Keeper) reactivate(ctx context.Context, s *stoppedJob, jobs map[v1alpha1.WorkReference]*job, now time.Time) error {
	if !s.Deactivated() || len(s.pods) == 0 {
		return s.Reactivate(ctx, k.client)
	}
	var period time.Duration
	j := jobs[drain.JobOf(&s.pods[0])]
	if j != nil {
		period, _ = j.need()
	}
	if s.staysOut(period > 0, now) {
		return nil
	}
	if period > 0 {
		j.Unheeded = true
		if err := k.save(ctx, j.record); err != nil {
			return err
		}
	}
	return s.Reactivate(ctx, k.client)
}
