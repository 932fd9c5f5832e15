package dispatch

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/hub/grants"
	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/text"
)

// maxNewJobs keeps a pass short, because a pause waits for the next one. The new jobs' events bring the rest.
const maxNewJobs = 16

// batch is what a job asks for.
type batch struct {
	compartment string
	nodes       int32
	smallest    v1alpha1.Domain
	adopts      string
	deferred    bool
}

type refresh struct {
	job *v1alpha1.PackageJob
	batch
}

// wanted holds the size of the next batch of each compartment that wants one, as the spoke last said.
func (p *pair) wanted() map[string]int32 {
	if p.remote == nil {
		return nil
	}
	nodes := map[string]int32{}
	for _, compartment := range p.remote.Status.Compartments {
		if compartment.NextBatchNodes > 0 {
			nodes[compartment.Name] = compartment.NextBatchNodes
		}
	}
	return nodes
}

// queue sees to it that, in each compartment, one job asks for the nodes wanted.
func (p *pair) queue(now time.Time) (newJobs []batch, refreshes []refresh) {
	room := grants.MaxLiveJobs
	current := map[string]job{}
	for _, j := range slices.Backward(p.jobs) {
		if j.Spec.Ended != nil {
			continue
		}
		room--
		if record := p.remote.Batch(j.BatchName()); record == nil || !p.mayBeFollowed(record) {
			current[j.Spec.Compartment] = j
		}
	}
	unreturned := p.withUnreturnedSlots()
	for _, compartment := range p.remote.Status.Compartments {
		name, nodes := compartment.Name, min(compartment.NextBatchNodes, v1alpha1.MaxBatchNodes)
		if nodes == 0 {
			continue
		}
		wanted := batch{compartment: name, nodes: nodes, deferred: p.restraint.Defers()}
		if compartment.SmallestDomain.Nodes <= nodes {
			wanted.smallest = compartment.SmallestDomain
		}
		if j, found := current[name]; found {
			if j.Spec.Adopts == "" && j.Spec.AdmittedNodes == nil && j.Spec.Stopped == nil && !j.workload.Reserved {
				refreshes = append(refreshes, refresh{j.PackageJob, wanted})
			}
			continue
		}
		// A job queued before the last one's slots are returned keeps the rollout's place, but
		// Kueue admits it at once if any slot is spare, and so makes a small batch of it.
		waits := now.Before(p.backoffEnd(name)) || p.uncontended && p.awaitsReturn(unreturned, name, now)
		if !waits && len(newJobs) < min(room, maxNewJobs) {
			newJobs = append(newJobs, wanted)
		}
	}
	return newJobs, refreshes
}

// mayBeFollowed reports whether another batch may follow one now, and take the slots that it no longer needs.
func (p *pair) mayBeFollowed(record *v1alpha1.BatchRecord) bool {
	return !record.Running() || p.remote.Spec.Batches.Mode == v1alpha1.BatchesRolling
}

// withUnreturnedSlots returns the jobs that may be followed, and of which Kueue is yet to take spare slots back.
// It takes none from a job or a Workload that is being deleted, for as long as a failed node keeps that.
func (p *pair) withUnreturnedSlots() (jobs []job) {
	for _, j := range p.jobs {
		var needed int32
		record := p.remote.Batch(j.BatchName())
		if record != nil {
			needed = record.KeptNodes
		}
		followed := j.Spec.Ended != nil || record != nil && p.mayBeFollowed(record)
		deleted := j.workload.Terminating || !j.DeletionTimestamp.IsZero()
		counted := min(ptr.Deref(j.Spec.AdmittedNodes, 0), j.Spec.Nodes-j.workload.Reclaimed)
		if followed && !deleted && j.workload.Counted && counted > needed {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// awaitsReturn reports whether a compartment's next job is to wait for unreturned slots.
// For those of another compartment it waits only while they are sure to come soon.
func (p *pair) awaitsReturn(unreturned []job, compartment string, now time.Time) bool {
	return slices.ContainsFunc(unreturned, func(j job) bool {
		switch {
		case j.Spec.Compartment == compartment:
			return true
		case j.Spec.Ended != nil:
			return now.Before(j.returnDue())
		}
		return p.remote.Batch(j.BatchName()).Ended()
	})
}

// returnDue is when Kueue should have the slots of an ended job that it still counts. It is zero for any other.
func (j job) returnDue() time.Time {
	if j.Spec.Ended == nil || !j.workload.Counted {
		return time.Time{}
	}
	return j.Spec.Ended.Time.Add(kueueGrace)
}

// successorsDue holds the compartments whose newest job Kueue has yet to see.
func (p *pair) successorsDue(newJobs []batch, now time.Time) map[string]bool {
	due := map[string]bool{}
	for _, b := range newJobs {
		if !b.deferred {
			due[b.compartment] = true
		}
	}
	for _, j := range p.jobs {
		if now.Before(j.workloadDue()) {
			due[j.Spec.Compartment] = true
		}
	}
	return due
}

// workloadDue is when a new job should have its Workload. It is zero for any other.
func (j job) workloadDue() time.Time {
	if j.Spec.Ended != nil || j.Spec.AdmittedNodes != nil || j.Spec.Deferred || j.workload.Exists {
		return time.Time{}
	}
	return j.CreationTimestamp.Add(kueueGrace)
}

// backoffEnd is when a compartment may queue again after its rejected jobs. It is zero if it has none.
func (p *pair) backoffEnd(compartment string) time.Time {
	rejected := p.lastRejected(compartment)
	if len(rejected) == 0 {
		return time.Time{}
	}
	var delay time.Duration
	for range rejected {
		delay = min(max(2*delay, firstBackoff), maxBackoff)
	}
	return rejected[0].Spec.Ended.Time.Add(delay)
}

// lastRejected returns the compartment's last ended jobs that were stopped before admission, newest first.
func (p *pair) lastRejected(compartment string) (rejected []job) {
	for _, j := range slices.Backward(p.jobs) {
		switch {
		case j.Spec.Compartment != compartment, j.Spec.Ended == nil && j.Spec.AdmittedNodes == nil:
		case j.Spec.Stopped != nil && j.Spec.AdmittedNodes == nil:
			rejected = append(rejected, j)
		default:
			return rejected
		}
	}
	return rejected
}

// whyOutdated is empty unless a job that is not admitted has missed a change that only a new job would follow.
func (p *pair) whyOutdated(j job, now time.Time) string {
	switch {
	case passed(j.unchargedEnd(), now):
		return "Kueue charged it to no quota"
	case j.Spec.AdmittedNodes != nil || j.Spec.Adopts != "" || !p.selected():
	case kueue.PriorityClassOf(j.PackageJob) != p.rollout.Spec.PriorityClassName:
		return "the rollout's priority class has changed"
	case passed(p.oversizedAt(j), now):
		tightest := p.spoke.Status.TightestLimit()
		return fmt.Sprintf("%s now allows only %s", tightest, text.Count(*tightest.MaxNodes, "node"))
	}
	return ""
}

// oversizedAt is when a reservation above the spoke's limit is to go, or zero if the job has none. Kueue keeps
// one under a lowered limit, and a check may take days. The Spoke's status lags a raised limit, hence the grace.
func (p *pair) oversizedAt(j job) time.Time {
	if j.Spec.AdmittedNodes != nil || !j.workload.Reserved || !p.selected() {
		return time.Time{}
	}
	tightest := p.spoke.Status.TightestLimit()
	exact := tightest != nil && (*tightest.MaxNodes == 0 || tightest == &p.spoke.Status.Limits[0])
	if !exact || int64(j.workload.ReservedNodes) <= *tightest.MaxNodes {
		return time.Time{}
	}
	return j.workload.LastStep.Add(kueueGrace)
}

// unchargedEnd is when a job that Kueue has charged to no quota is to go, or zero for any other. Kueue
// never judges an admission again, so only a new job can find out whether the queue or the setting is mended.
func (j job) unchargedEnd() time.Time {
	if !j.workload.Uncharged {
		return time.Time{}
	}
	return j.workload.LastStep.Add(maxBackoff)
}
