package node

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/custody"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/node/lifecycle"
	"fleetwright.dev/fleetwright/spoke/stagejob"
)

// act does an action, which may be nil, and adds what came of it to the facts.
func (r *Reconciler) act(ctx context.Context, f *lifecycle.Facts, action lifecycle.Action, now time.Time) (err error) {
	name, claim, job := f.State.Name, f.State.Spec.Claim, lifecycle.RecordedJob(f.State.Status.Run)
	switch a := action.(type) {
	case nil:
	case lifecycle.Announce:
		// A patch of the status can carry labels and annotations too.
		f.Announced, err = &a, patchNodeStatus(ctx, r.Client, f.Node, func(node *corev1.Node) {
			custody.Hold(node, claim.Rollout, f.Rollout.Spec.SpokeRules.HeldNodeLabels)
			custody.Announce(node, claim.Rollout, a.Draining, metav1.NewTime(now).Rfc3339Copy())
		})
	case lifecycle.Cordon:
		if err = cordon(ctx, r.Client, f.Node, r.nodes.List(), claim.Rollout); err == nil {
			f.Sorted = nil
			f.Pods, err = drain.List(ctx, r.Uncached, name)
		}
	case lifecycle.DisownCordon:
		err = patchNode(ctx, r.Client, f.Node, func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationCordonedBy) })
	case lifecycle.Evict:
		f.Evicted, err = r.Drainer.Evict(ctx, a.Pods, a.Policy, false)
	case lifecycle.PutBack:
		f.Ways, err = r.Notices.PutBack(ctx, a.Jobs, a.Policy, false)
	case lifecycle.StartPull:
		f.Started, err = startPod(ctx, r.Client, a.Pod, r.PullSecrets)
	case lifecycle.SendErrand:
		f.Sent, err = startPod(ctx, r.Client, a.Pod, r.PullSecrets)
	case lifecycle.DeletePods:
		err = deletePods(ctx, r.Client, f.Pods, a.Names)
	case lifecycle.StartJob:
		f.Started, err = startJob(ctx, r.Client, a, r.PullSecrets)
	case lifecycle.SuspendJob:
		err = patchJob(ctx, r.Client, job, `{"suspend":true}`)
	case lifecycle.DoomJob:
		err = patchJob(ctx, r.Client, job, `{"activeDeadlineSeconds":1}`)
	case lifecycle.DeleteJob:
		f.Job, err = nil, deleteJob(ctx, r.Client, job, a.UID)
	case lifecycle.RestoreSnapshot:
		f.SnapshotLost, err = false, f.Snapshot.Restore(ctx, r.Uncached, r.Client, claim.Snapshot)
	case lifecycle.End:
		if err = r.end(ctx, f, a); err == nil {
			f.Ended = &a
		}
	default:
		err = r.answer(ctx, f, action, now)
	}
	return err
}

func (r *Reconciler) end(ctx context.Context, f *lifecycle.Facts, e lifecycle.End) (err error) {
	switch {
	case e.KeepJob != "":
		err = patchJob(ctx, r.Client, e.KeepJob, fmt.Sprintf(`{"ttlSecondsAfterFinished":%d}`, int(stagejob.KeepFailed.Seconds())))
	case e.DeleteJob != "":
		err = deleteJob(ctx, r.Client, e.DeleteJob, "")
	}
	if err != nil {
		return err
	}
	if err := deletePods(ctx, r.Client, f.Pods, e.DeletePods); err != nil || !e.GiveBack {
		return err
	}
	if err := patchNodeStatus(ctx, r.Client, f.Node, custody.Retract); err != nil {
		return err
	}
	return patchNode(ctx, r.Client, f.Node, func(node *corev1.Node) { custody.Release(node, e.WhyLeftCordoned) })
}

// answer is act for the questions.
func (r *Reconciler) answer(ctx context.Context, f *lifecycle.Facts, question lifecycle.Action, now time.Time) (err error) {
	name := f.State.Name
	switch q := question.(type) {
	case lifecycle.CountDevices:
		f.Devices, err = r.Devices.Count(ctx, name, now)
	case lifecycle.Rehearse:
		f.Rehearsed = r.rehearse(ctx, f, q.Samples, now)
	case lifecycle.SortPods:
		f.Sorted, err = r.sortPods(ctx, name, f.Pods, q, now)
	case lifecycle.ReadNotices:
		f.Notices, err = r.Notices.Read(ctx, q.Jobs)
	case lifecycle.TryPutBack:
		f.TriedWays, err = r.Notices.PutBack(ctx, q.Jobs, q.Policy, true)
	case lifecycle.FindProtection:
		f.Protection = new("")
		*f.Protection, err = r.Notices.FindProtection(ctx, q.Jobs, q.Policy)
	case lifecycle.AskBudgets:
		f.Budgets = &lifecycle.Budgets{}
		f.Budgets.Refusal, f.Budgets.Stranded, err = r.Drainer.BudgetObstacles(ctx, name, q.Pods, q.Policy)
	case lifecycle.TryEvict:
		f.Tried, err = r.Drainer.Evict(ctx, q.Pods, q.Policy, true)
	case lifecycle.FindVolumes:
		f.Volumes = &lifecycle.Volumes{}
		f.Volumes.Attached, err = r.Drainer.Attached(ctx, name, q.Staying)
	default:
		err = fmt.Errorf("the action %T has no case in act.go", question)
	}
	return err
}

func (r *Reconciler) sortPods(ctx context.Context, node string, pods []corev1.Pod, q lifecycle.SortPods, now time.Time) (s *lifecycle.Sorted, err error) {
	if s = (&lifecycle.Sorted{}); q.InService {
		if pods, err = r.placements.WithStandIns(ctx, r.Uncached, node, pods); err != nil {
			return nil, err
		}
		if s.Shy, pods, err = r.Drainer.CordonShy(ctx, node, pods); err != nil {
			return nil, err
		}
	}
	if s.Pods, err = r.Drainer.Classify(ctx, pods, q.Policy, now); err != nil {
		return nil, err
	}
	if q.Ahead {
		s.Ahead, q.Policy.TimedOut = &drain.Pods{}, true
		if *s.Ahead, err = r.Drainer.Classify(ctx, pods, q.Policy, now); err != nil {
			return nil, err
		}
	}
	if s.WebhookObstacle, err = r.Drainer.WebhookObstacle(ctx, node, s.Evictable); err != nil {
		return nil, err
	}
	s.Movable, err = r.Drainer.Movable(ctx, node, s.Managers)
	return s, err
}
