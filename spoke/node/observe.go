package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/internal/pins"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/node/lifecycle"
	"fleetwright.dev/fleetwright/spoke/pause"
	"fleetwright.dev/fleetwright/spoke/snapshot"
	"fleetwright.dev/fleetwright/spoke/survey"
)

// observe returns nil if there is nothing to do. Acting on a NodeState or a Node from before our own last write could cordon
// a node that we have released, or leave our cordon behind. So the Node and its pods are read uncached, and so is the
// NodeState, unless the last pass went well and the cache has the very version that it left.
func (r *Reconciler) observe(ctx context.Context, name string, now time.Time) (*lifecycle.Facts, error) {
	left, _ := r.versions.LoadAndDelete(name)
	state, err := kube.Find[v1alpha1.NodeState](ctx, r.Client, "", name)
	if hasWork(state) && state.ResourceVersion != left {
		state, err = kube.Find[v1alpha1.NodeState](ctx, r.Uncached, "", name)
	}
	if !hasWork(state) {
		if err == nil {
			r.terminating.Delete(name)
		}
		return nil, err
	}
	watched := r.nodes.Get(name)
	f := &lifecycle.Facts{State: state, AgentImage: r.AgentImage, AllowedImages: r.AllowedImages}
	// The Job comes before its pods: with older pods, one that it has just counted would count twice.
	if err := errors.Join(readRollout(ctx, r.Client, r.Uncached, f), readJob(ctx, r.Client, r.Uncached, f), readNode(ctx, r.Client, r.Uncached, f)); err != nil {
		return nil, err
	}
	// Only the watch can tell whether a Node that is gone had a termination mark. Its news of the deletion brings the next pass.
	if f.Node == nil && watched != nil && survey.Describes(state, watched) {
		return nil, nil
	}
	if f.Companions, err = readCompanions(ctx, r.Client, f, now); err != nil {
		return nil, err
	}
	_, f.WasTerminating = r.terminating.Load(name)

	// Any pass may come to take the baseline, which has the devices. A lack of the right would last, and keep the
	// pass from saying so or letting the node go; the rehearsal and the health check ask again, and wait.
	if done := state.Rollout(state.Spec.Claim.Rollout); f.Node != nil && (done == nil || done.Baseline == nil) {
		if f.Devices, err = r.Devices.Count(ctx, name, now); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return f, nil
}

func readRollout(ctx context.Context, cache, uncached client.Reader, f *lifecycle.Facts) (err error) {
	claim := f.State.Spec.Claim
	rollout, err := kube.Find[v1alpha1.SpokeRollout](ctx, cache, "", claim.Rollout, client.UnsafeDisableDeepCopy)
	if f.Rollout, f.Orphaned = (&v1alpha1.SpokeRollout{}), rollout == nil; err != nil {
		return err
	}
	if rollout != nil {
		// The status grows with the batch, and a node needs only its pins. Parts of the spec end up in Jobs, into which answers are decoded.
		f.Rollout = (&v1alpha1.SpokeRollout{ObjectMeta: rollout.ObjectMeta, Spec: rollout.Spec}).DeepCopy()
		f.Pins = pins.Of(rollout)
	}
	if f.Pause, err = pause.Read(ctx, cache, f.Rollout); err != nil {
		return err
	}
	if f.Snapshot, err = snapshot.Load(ctx, cache, claim.Snapshot); f.Snapshot == nil && err == nil {
		f.Snapshot, err = snapshot.Load(ctx, uncached, claim.Snapshot)
	}
	if f.Snapshot != nil {
		f.Snapshot.Follow(f.Rollout)
	} else if !f.Orphaned && f.Rollout.Spec.RevisionID() == claim.Attempt.RevisionID {
		f.Snapshot, f.SnapshotLost = snapshot.Of(f.Rollout), true
	}
	return err
}

func readCompanions(ctx context.Context, cache client.Reader, f *lifecycle.Facts, now time.Time) (companions []lifecycle.Companion, err error) {
	if f.Node == nil || f.Orphaned {
		return nil, nil
	}
	var rollouts v1alpha1.SpokeRolloutList
	if err := cache.List(ctx, &rollouts, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the other rollouts: %w", err)
	}
	for _, judge := range survey.Companions(f.Rollout, rollouts.Items, now) {
		if other := judge.Object(); judge.OwesDrain(f.Node, f.State) {
			companions = append(companions, lifecycle.Companion{Name: other.Name, Drain: other.Spec.Drain, InLine: f.State.Offered() && other.IsToTake(f.Node.Name)})
		}
	}
	slices.SortFunc(companions, func(a, b lifecycle.Companion) int { return cmp.Compare(a.Name, b.Name) })
	return companions, nil
}

// readJob finds none only if the API server itself has no such Job.
func readJob(ctx context.Context, cache, uncached client.Reader, f *lifecycle.Facts) (err error) {
	run := f.State.ClaimedRun()
	name := lifecycle.RecordedJob(run)
	if name == "" || run.Stage == nil && run.Health.JobPassed {
		return nil
	}
	if f.Job, err = kube.Find[batchv1.Job](ctx, cache, v1alpha1.Namespace, name); f.Job == nil && err == nil {
		f.Job, err = kube.Find[batchv1.Job](ctx, uncached, v1alpha1.Namespace, name)
	}
	// Only a check that claims devices goes through the scheduler.
	if check := f.Rollout.Spec.HealthCheck.Job; f.Job == nil || run.Stage != nil || check == nil || check.ResourceClaimTemplateName == "" {
		return err
	}
	var pods corev1.PodList
	if err := uncached.List(ctx, &pods, client.InNamespace(v1alpha1.Namespace), client.MatchingLabels{batchv1.JobNameLabel: name}, client.MatchingFields{"spec.nodeName": ""}); err != nil {
		return fmt.Errorf("listing the pods of Job %s: %w", name, err)
	}
	f.Unscheduled = pods.Items
	return nil
}

func readNode(ctx context.Context, cache, uncached client.Reader, f *lifecycle.Facts) error {
	node, err := kube.Find[corev1.Node](ctx, uncached, "", f.State.Name)
	if err != nil {
		return err
	}
	if node != nil && survey.Describes(f.State, node) {
		f.Node = node
	}
	if f.Pods, err = drain.List(ctx, uncached, f.State.Name); err != nil || f.Node == nil || !survey.ControlPlane(f.Node) {
		return err
	}
	var controlPlanes corev1.NodeList
	if err := cache.List(ctx, &controlPlanes, client.MatchingFields{byRole: roleControlPlane}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the control planes: %w", err)
	}
	var members corev1.PodList
	if err := uncached.List(ctx, &members, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels(lifecycle.EtcdLabels)); err != nil {
		return fmt.Errorf("listing etcd's pods: %w", err)
	}
	f.ControlPlanes, f.EtcdPods = controlPlanes.Items, members.Items
	return nil
}

// readContainment also counts the failures and suspects that the SpokeRollout's status does not show yet.
func (r *Reconciler) readContainment(ctx context.Context, claim *v1alpha1.Claim) (halted bool, suspects []string, err error) {
	rollout := r.rollouts.Get(claim.Rollout)
	if rollout == nil {
		return false, nil, nil
	}
	var states v1alpha1.NodeStateList
	if err := r.Client.List(ctx, &states, client.MatchingFields{byTroubledRollout: claim.Rollout}, client.UnsafeDisableDeepCopy); err != nil {
		return false, nil, fmt.Errorf("listing the failed and sick nodes: %w", err)
	}
	troubled := make([]survey.Troubled, len(states.Items))
	for i := range troubled {
		troubled[i] = survey.Troubled{State: &states.Items[i], Node: r.nodes.Get(states.Items[i].Name)}
	}
	halted, suspects = survey.Contain(rollout, claim.Attempt.RevisionID, troubled)
	return halted, suspects, nil
}
