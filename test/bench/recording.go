package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/test/fleet"
)

// stagesOfAReboot are what each node must run, after its pull.
var stagesOfAReboot = []v1alpha1.Stage{v1alpha1.StageApply, v1alpha1.StageConfig, v1alpha1.StageInterrupt, v1alpha1.StagePostInterrupt}

// nodeWork is what a rollout did on one node.
type nodeWork struct {
	name string
	// pull is the pod that came first, and jobs are in the order of their creation.
	pull *corev1.Pod
	jobs []*batchv1.Job
	// pulled and firstJob are when those were seen made, and done when the node was seen back in service.
	pulled, firstJob, done time.Time
	queueing
}

// queueing is when a PackageJob was seen made on the hub, and admitted there.
type queueing struct{ queued, admitted time.Time }

// batch holds the nodes of one PackageJob.
type batch []nodeWork

// recording follows a rollout from outside. It keeps its own times, because the API's are whole seconds.
type recording struct {
	mu    sync.Mutex
	nodes map[string]nodeWork
	jobs  map[string]queueing
}

func newRecording() *recording {
	return &recording{nodes: map[string]nodeWork{}, jobs: map[string]queueing{}}
}

// record goes on until ctx ends.
func (t *testbed) record(ctx context.Context, spoke string) (*recording, error) {
	r := newRecording()
	onHub := func(job any) { r.queues(job.(*v1alpha1.PackageJob), time.Now()) }
	if err := t.watch(ctx, fleet.HubName, &v1alpha1.PackageJob{}, toolscache.ResourceEventHandlerFuncs{
		AddFunc: onHub, UpdateFunc: func(_, job any) { onHub(job) },
	}); err != nil {
		return nil, err
	}
	if err := t.watch(ctx, spoke, &batchv1.Job{}, toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(job any) { r.created(job.(*batchv1.Job), time.Now()) },
	}); err != nil {
		return nil, err
	}
	if err := t.watch(ctx, spoke, &corev1.Pod{}, toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { r.pulls(pod.(*corev1.Pod), time.Now()) },
	}); err != nil {
		return nil, err
	}
	return r, t.watch(ctx, spoke, &corev1.Node{}, toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if node := after.(*corev1.Node); before.(*corev1.Node).Spec.Unschedulable && !node.Spec.Unschedulable {
			r.returned(node.Name, time.Now())
		}
	}})
}

func (r *recording) queues(job *v1alpha1.PackageJob, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.jobs[job.Name]
	if seen.queued.IsZero() {
		seen.queued = now
	}
	if seen.admitted.IsZero() && job.Spec.AdmittedNodes != nil {
		seen.admitted = now
	}
	r.jobs[job.Name] = seen
}

func (r *recording) created(job *batchv1.Job, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := job.Spec.Template.Spec.NodeName
	work := r.nodes[name]
	if len(work.jobs) == 0 {
		work.name, work.firstJob = name, now
	}
	work.jobs = append(work.jobs, job)
	r.nodes[name] = work
}

func (r *recording) pulls(pod *corev1.Pod, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work := r.nodes[pod.Spec.NodeName]
	work.pull, work.pulled = pod, now
	r.nodes[pod.Spec.NodeName] = work
}

func (r *recording) returned(node string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work := r.nodes[node]
	work.done = now
	r.nodes[node] = work
}

// batches returns them in the order in which they ran. It fails unless every node was seen to do the whole work.
func (r *recording) batches(states []v1alpha1.NodeState) ([]batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	byJob := map[string]batch{}
	for i := range states {
		name, run := states[i].Name, states[i].Status.Run
		work := r.nodes[name]
		var stages []v1alpha1.Stage
		for _, job := range work.jobs {
			stages = append(stages, v1alpha1.Stage(job.Labels[v1alpha1.LabelStage]))
		}
		if !slices.Equal(stages, stagesOfAReboot) {
			return nil, fmt.Errorf("node %s ran the stages %v, not %v", name, stages, stagesOfAReboot)
		}
		if run == nil || work.pull == nil || work.done.IsZero() {
			return nil, fmt.Errorf("node %s was not seen to pull its images, and to leave a batch", name)
		}
		if work.queueing = r.jobs[run.Job]; work.admitted.IsZero() {
			return nil, fmt.Errorf("PackageJob %s was not seen admitted", run.Job)
		}
		byJob[run.Job] = append(byJob[run.Job], work)
	}
	var batches []batch
	for _, b := range byJob {
		batches = append(batches, b)
	}
	slices.SortFunc(batches, func(a, b batch) int { return a.start().Compare(b.start()) })
	return batches, nil
}

func (b batch) queued() time.Time   { return b[0].queued }
func (b batch) admitted() time.Time { return b[0].admitted }

func (b batch) start() time.Time {
	return slices.MinFunc(b, func(x, y nodeWork) int { return x.pulled.Compare(y.pulled) }).pulled
}

func (b batch) firstJob() time.Time {
	return slices.MinFunc(b, func(x, y nodeWork) int { return x.firstJob.Compare(y.firstJob) }).firstJob
}

func (b batch) end() time.Time {
	return slices.MaxFunc(b, func(x, y nodeWork) int { return x.done.Compare(y.done) }).done
}

// gaps returns the times from each batch's last node to a moment of the next, shortest first.
func gaps(batches []batch, moment func(batch) time.Time) (between []time.Duration) {
	for i := 1; i < len(batches); i++ {
		between = append(between, moment(batches[i]).Sub(batches[i-1].end()))
	}
	slices.Sort(between)
	return between
}
