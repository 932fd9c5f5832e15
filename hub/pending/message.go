package pending

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/grants"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/text"
)

// maxMessageBytes is what a rollout's status keeps for each spoke, so that it can show the same.
const maxMessageBytes = 512

type observation struct {
	job *v1alpha1.PackageJob
	// spoke is nil if it is gone.
	spoke                *v1alpha1.Spoke
	workload             kueue.Workload
	missingPriorityClass string
	// holders are the jobs whose failed nodes keep slots that this one could use.
	holders []v1alpha1.PackageJob
	// restraint is observed for a job that is admitted or deferred.
	restraint grants.Restraint
}

// Message says why a batch has not been admitted. A Local Spoke's goes through plain Kueue.
func Message(local bool, cause string) string {
	if local {
		return "waiting for Kueue admission: " + cause
	}
	return "waiting for MultiKueue admission: " + cause
}

func message(seen observation) string {
	return text.Line(Message(seen.job.Spec.ManagedBy != v1alpha1.ManagedByMultiKueue, cause(seen)), maxMessageBytes)
}

// cause names the first obstacle on the way from the queue to the spoke.
func cause(seen observation) string {
	spec := &seen.job.Spec
	if seen.spoke == nil {
		return fmt.Sprintf("Spoke %s is missing", spec.Spoke)
	}
	connected := meta.FindStatusCondition(seen.spoke.Status.Conditions, v1alpha1.ConditionConnected)
	queue := meta.FindStatusCondition(seen.spoke.Status.Conditions, v1alpha1.ConditionQueueReady)
	switch {
	case connected != nil && connected.Status == metav1.ConditionFalse:
		return connected.Message
	case spec.Stopped != nil:
		return "Kueue stopped this batch, and another will take its place: " + spec.Stopped.Message
	case spec.Adopts != "":
		return adoptionCause(seen, queue)
	case seen.workload.Uncharged:
		return fmt.Sprintf("Kueue charged this batch to no quota, so it does not start; give ClusterQueue %s a quota for %s, or run kubectl fleetwright doctor",
			kueue.ClusterQueueName(seen.spoke), v1alpha1.ResourceNodes)
	case seen.restraint.Frozen():
		return seen.restraint.Why()
	case spec.AdmittedNodes != nil:
		return fmt.Sprintf("%s admitted, and the manager of spoke %s has yet to start the batch", text.Count(*spec.AdmittedNodes, "node"), spec.Spoke)
	case seen.missingPriorityClass != "":
		return fmt.Sprintf("WorkloadPriorityClass %s is missing; create it, or change spec.priorityClassName", seen.missingPriorityClass)
	case queue != nil && queue.Status == metav1.ConditionFalse && (!seen.workload.Reserved || queue.Reason == v1alpha1.ReasonUnreachable):
		return queue.Message
	case seen.workload.Reserved:
		return checksCause(seen)
	}
	return quotaCause(seen)
}

// adoptionCause takes the Spoke's QueueReady condition, which may be nil.
func adoptionCause(seen observation, queue *metav1.Condition) string {
	adopts := fmt.Sprintf("it adopts %s of the lost job %s", text.Count(seen.job.Slots(), "node"), seen.job.Spec.Adopts)
	switch tightest := seen.spoke.Status.TightestLimit(); {
	case seen.workload.Counted:
		return adopts + ", which the hub's quota counts again"
	case tightest != nil && *tightest.MaxNodes < int64(seen.job.Slots()):
		return fmt.Sprintf("%s, but %s allows only %d; no batch starts until that is raised, or enough of them are back", adopts, tightest, *tightest.MaxNodes)
	case queue != nil && queue.Status == metav1.ConditionFalse:
		return adopts + ": " + queue.Message
	}
	return adopts + ", and no batch starts until it has slots for all: " + quotaCause(seen)
}

func checksCause(seen observation) string {
	spoke := seen.spoke.Name
	// MultiKueue dispatches only once the other checks have passed.
	for _, check := range seen.workload.OpenChecks {
		switch {
		case check.Name == kueue.ObjectName(spoke):
		case check.Message == "":
			return fmt.Sprintf("AdmissionCheck %s has not passed", check.Name)
		default:
			return fmt.Sprintf("AdmissionCheck %s has not passed: %s", check.Name, check.Message)
		}
	}
	if seen.spoke.IsLocal() {
		return "quota is reserved"
	}
	own := fmt.Sprintf("waiting for the spoke's own quota (ClusterQueue %s on %s)", kueue.SharedName, spoke)
	if domain := seen.job.Spec.SmallestDomain; domain.Nodes > 0 {
		return fmt.Sprintf("%s, for the %d nodes of domain %s", own, domain.Nodes, domain.Name)
	}
	return own
}

func quotaCause(seen observation) string {
	tightest, domain := seen.spoke.Status.TightestLimit(), seen.job.Spec.SmallestDomain
	switch {
	case tightest != nil && *tightest.MaxNodes == 0:
		return fmt.Sprintf("not enough quota: %s allows 0 nodes", tightest)
	case tightest != nil && *tightest.MaxNodes < int64(domain.Nodes):
		return fmt.Sprintf("not enough quota: domain %s has %d nodes, but %s allows %d", domain.Name, domain.Nodes, tightest, *tightest.MaxNodes)
	case !seen.workload.Exists:
		return "its Workload is being created; if this lasts, check that Kueue is running"
	case !seen.workload.LacksQuota && seen.workload.Obstacle != "":
		return seen.workload.Obstacle
	case !seen.workload.LacksQuota:
		return "queued in ClusterQueue " + kueue.ClusterQueueName(seen.spoke)
	case len(seen.holders) > 0:
		var failed []string
		for i := range seen.holders {
			for _, node := range seen.holders[i].Status.FailedNodes {
				failed = append(failed, fmt.Sprintf("%s (spoke %s, batch of rollout %s)", node, seen.holders[i].Spec.Spoke, seen.holders[i].Spec.Rollout))
			}
		}
		return "not enough quota: failed nodes hold slots until they are fixed, skipped or deleted: " + text.List(failed, ", ", 4)
	}
	var limits []string
	for _, limit := range seen.spoke.Status.Limits {
		if limit.MaxNodes != nil {
			limits = append(limits, fmt.Sprintf("%s allows %s", limit, text.Count(*limit.MaxNodes, "node")))
		}
	}
	if domain.Nodes > 0 {
		return fmt.Sprintf("not enough quota for the %d nodes of domain %s: other batches use it (%s)", domain.Nodes, domain.Name, strings.Join(limits, ", "))
	}
	return "not enough quota: other batches use it (" + strings.Join(limits, ", ") + ")"
}
