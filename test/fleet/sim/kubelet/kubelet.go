// Package kubelet plays what KWOK cannot: our pods, which take time, fail on request and
// reboot their node, the trials of hosts, and the end of every deleted pod. It
// keeps all its state in the API server, so it may be killed at any moment.
package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// How a test steers the simulation. Interrupts get no package env, and pull pods heed only EnvEmptyStages, EnvHooks, and what decides their images.
const (
	// EnvSeconds, in a package's env, is how long each of its stages takes. It may have a fraction.
	EnvSeconds = "SIM_SECONDS"
	// EnvFail, set to "true" in a package's env, fails its stages.
	EnvFail = "SIM_FAIL"
	// EnvFailStage, in a package's env, names the one stage that fails.
	EnvFailStage = "SIM_FAIL_STAGE"
	// EnvKillHost, set to "true" in a package's env, has each of its stages turn the node NotReady, at the end of its time.
	// The stage hangs until the node is healed, and then fails.
	EnvKillHost = "SIM_KILL_HOST"
	// EnvEmptyStages, in a package's env, lists the stages that have no steps, with commas between them.
	EnvEmptyStages = "SIM_EMPTY_STAGES"
	// LabelFail, set to "true" on a node, fails its stages.
	LabelFail = "fleetwright.dev/sim-fail"
	// LabelFailStage, on a node, names the one stage that fails there.
	LabelFailStage = "fleetwright.dev/sim-fail-stage"
	// LabelFailCheck, set to "true" on a node, fails its check Jobs. Those also heed EnvSeconds and EnvFail.
	LabelFailCheck = "fleetwright.dev/sim-fail-check"
	// LabelStuckStage, set to "true" on a node, keeps its stages from ending until the label is removed.
	LabelStuckStage = "fleetwright.dev/sim-stuck-stage"
	// LabelStuckReboot, set to "true" on a node, puts its reboot off until the label is removed.
	LabelStuckReboot = "fleetwright.dev/sim-stuck-reboot"
	// LabelRebootExit, on a node, is the code that a reboot's container exits with as the node goes down.
	LabelRebootExit = "fleetwright.dev/sim-reboot-exit"
	// MissingImage, anywhere in an image's reference, makes it one that cannot be pulled.
	MissingImage = "missing"
)

// What the spoke manager puts on its pods. It is spelled out here, so that a change to it fails the tests.
const (
	labelStage        = "fleetwright.dev/stage"
	labelPull         = "fleetwright.dev/pull"
	labelHealthCheck  = "fleetwright.dev/health-check"
	labelInterrupt    = "fleetwright.dev/interrupt"
	interruptReboot   = "Reboot"
	annotationRequest = "fleetwright.dev/request"
	stageContainer    = "stage"
)

const byNode = "spec.nodeName"

// Run plays the pods and reboots of every node in a cluster until ctx ends.
func Run(ctx context.Context, cluster *rest.Config) error {
	mgr, err := ctrl.NewManager(cluster, ctrl.Options{
		Logger:     zap.New(),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{MaxConcurrentReconciles: 8},
		// A stale boot ID would pass for a reboot that has already happened.
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Node{}}}},
	})
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byNode, func(pod client.Object) []string {
		return []string{pod.(*corev1.Pod).Spec.NodeName}
	})
	if err != nil {
		return fmt.Errorf("indexing pods: %w", err)
	}
	c := mgr.GetClient()
	p := &pods{client: c, clock: clock.RealClock{}}
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(p.on)).
		Complete(reconcile.AsReconciler(c, p))
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.Node{}).
		Complete(reconcile.AsReconciler(c, &hosts{client: c, clock: clock.RealClock{}}))
	if err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	return mgr.Start(ctx)
}
