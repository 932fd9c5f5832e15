package lifecycle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/custody"
	"fleetwright.dev/fleetwright/spoke/drain"
	"fleetwright.dev/fleetwright/spoke/notice"
	"fleetwright.dev/fleetwright/spoke/snapshot"
	"fleetwright.dev/fleetwright/spoke/stagejob"
)

// world is one claimed node on a fake clock. It stands in for the reconciler and the API server.
// Nothing in it moves by itself: a test plays the kubelet, the Job controller and the user.
type world struct {
	*testing.T
	// Facts is the cluster. Each pass fills in Job.
	Facts
	now  time.Time
	jobs map[string]*batchv1.Job
	// made counts the objects created, and ran has the stage of each Job.
	made int
	ran  []string

	// The answers to questions.
	devices                               corev1.ResourceList
	budgets                               Budgets
	volumes                               []string
	refuseEviction, refuseDryRun, webhook string
	refuseCreate                          string
	notices                               map[v1alpha1.WorkReference]notice.Notice
	ways                                  map[v1alpha1.WorkReference]notice.Way
	shy                                   []v1alpha1.WorkReference
	protection                            string
	// plansLate leaves the pins to the test. Otherwise each package's first push is pinned before each pass.
	plansLate bool
	// breaks is asked before each action, and may fail it.
	breaks func(Action) error

	// last ended the last pass, which made these writes.
	last    Decision
	writes  []string
	changes []Change
}

// newWorld has a healthy node, just claimed for one package that needs a reboot.
func newWorld(t *testing.T) *world {
	w := &world{T: t, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), jobs: map[string]*batchv1.Job{}, devices: corev1.ResourceList{}}
	w.notices, w.ways = map[v1alpha1.WorkReference]notice.Notice{}, map[v1alpha1.WorkReference]notice.Way{}
	w.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "n"}, Status: corev1.NodeStatus{
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:    corev1.NodeSystemInfo{BootID: "boot", MachineID: "machine"},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourcePods: resource.MustParse("110")},
	}}
	w.Rollout = &v1alpha1.SpokeRollout{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: v1alpha1.SpokeRolloutSpec{RolloutUID: "r", Revision: 1}}
	w.Rollout.Spec.Packages = []v1alpha1.Package{{Name: "p", Version: "1.0.0", Image: "example.com/p", Interrupt: &v1alpha1.Interrupt{Type: v1alpha1.InterruptReboot}}}
	w.Snapshot = snapshot.Of(w.Rollout)
	w.State = v1alpha1.NewNodeState(w.Node)
	w.State.Spec.Claim = &v1alpha1.Claim{Rollout: "r", Job: "batch", Attempt: v1alpha1.Attempt{RevisionID: w.Rollout.Spec.RevisionID()}, Snapshot: "packages"}
	return w
}

type stories map[string]func(*world)

func (s stories) run(t *testing.T) {
	for name, story := range s {
		t.Run(name, func(t *testing.T) { story(newWorld(t)) })
	}
}

func (w *world) spec() *v1alpha1.SpokeRolloutSpec { return &w.Rollout.Spec }
func (w *world) pkg() *v1alpha1.Package           { return &w.Snapshot.Packages[0] }
func (w *world) claim() *v1alpha1.Claim           { return w.State.Spec.Claim }
func (w *world) run() *v1alpha1.Run               { return w.State.Status.Run }
func (w *world) done() *v1alpha1.RolloutOnNode    { return w.State.Rollout("r") }
func (w *world) job() *batchv1.Job                { return w.jobs[RecordedJob(w.run())] }

// pass is one of the reconciler's. It checks that Next changes no fact, and that the record comes before each disturbance.
func (w *world) pass() {
	w.Helper()
	if !w.plansLate {
		w.pinsFirstPush()
	}
	f := w.Facts
	f.State, f.Pods, f.Job, w.writes = w.State.DeepCopy(), slices.Clone(w.Pods), w.jobs[RecordedJob(w.State.ClaimedRun())].DeepCopy(), nil
	for range 32 {
		state, node := f.State.DeepCopy(), f.Node.DeepCopy()
		d := Next(f, w.now)
		if !equality.Semantic.DeepEqual(state, f.State) || !equality.Semantic.DeepEqual(node, f.Node) {
			w.Fatal("Next has changed its facts")
		}
		f.State.Status, w.last, w.changes = d.Status, d, append(w.changes, d.Changes...)
		if d.SavesFirst() {
			w.State.Status = *d.Status.DeepCopy()
		}
		if w.breaks != nil && d.Action != nil {
			if err := w.breaks(d.Action); err != nil {
				w.State.Status = AfterError(f, d.Action, err, w.now)
				return
			}
		}
		if w.act(&f, d.Action); !d.Again {
			w.State.Status = d.Status
			return
		}
	}
	w.Fatalf("the pass does not end: %T", w.last.Action)
}

func (w *world) act(f *Facts, action Action) {
	w.Helper()
	job := RecordedJob(f.State.Status.Run)
	switch a := action.(type) {
	case Announce:
		custody.Hold(w.Node, "r", nil)
		custody.Announce(w.Node, "r", a.Draining, metav1.NewTime(w.now))
		f.Announced = &a
		return
	case Cordon:
		w.expect(w.run().Cordon == v1alpha1.CordonOurs, "the cordon is recorded first")
		custody.Cordon(w.Node, "r")
		f.Sorted = nil
	case DisownCordon:
		delete(w.Node.Annotations, v1alpha1.AnnotationCordonedBy)
	case Evict:
		w.expect(w.run().Started && w.Node.Spec.Unschedulable, "the start is recorded, and the node cordoned, before an eviction")
		f.Evicted = w.evict(a.Pods, false)
	case PutBack:
		w.expect(w.run().Started && w.Node.Spec.Unschedulable, "the start is recorded, and the node cordoned, before a job is put back")
		if f.Ways = w.ways; !slices.ContainsFunc(a.Jobs, func(job v1alpha1.WorkReference) bool { return w.ways[job] == notice.ByQueue }) {
			return
		}
	case StartPull:
		if f.Started = (&Started{w.refuseCreate}); w.refuseCreate == "" {
			a.Pod.CreationTimestamp = metav1.NewTime(w.now)
			w.Pods = append(w.Pods, *a.Pod)
		}
	case SendErrand:
		w.expect(a.Pod.Labels[v1alpha1.LabelErrand] != v1alpha1.ErrandTrial || stagejob.Order(w.State, w.done().Trial, "").Name == a.Pod.Name, "an order is recorded first")
		if f.Sent = (&Started{w.refuseCreate}); w.refuseCreate == "" {
			a.Pod.CreationTimestamp = metav1.NewTime(w.now)
			w.Pods = append(w.Pods, *a.Pod)
		}
	case DeletePods:
		w.deletePods(a.Names...)
		f.Pods = slices.Clone(w.Pods)
	case StartJob:
		w.expect(RecordedJob(w.run()) == a.Job.Name && w.run().Phase == changing, "a Job is recorded first")
		f.Started = w.startJob(a.Job)
	case SuspendJob:
		w.jobs[job].Spec.Suspend = new(true)
	case DoomJob:
		w.doom()
	case DeleteJob:
		delete(w.jobs, job)
		f.Job = nil
	case RestoreSnapshot:
		w.SnapshotLost, f.SnapshotLost = false, false
	case End:
		w.end(a)
		f.Ended = &a
	default:
		w.answer(f, action)
		return
	}
	w.writes = append(w.writes, reflect.TypeOf(action).Name())
}

func (w *world) answer(f *Facts, question Action) {
	switch q := question.(type) {
	case nil:
	case CountDevices:
		f.Devices = w.devices
	case Rehearse:
		for _, sample := range q.Samples {
			f.Rehearsed = append(f.Rehearsed, Rehearsal{sample.Task, stagejob.PodOf(sample.Job()), w.refuseDryRun})
		}
	case SortPods:
		pods, err := drain.Sort(f.Pods, drain.Facts{Now: w.now}, q.Policy)
		w.expect(err == nil, "the pods can be sorted")
		f.Sorted = &Sorted{Pods: pods, WebhookObstacle: w.webhook, Movable: pods.Managers}
		if q.InService {
			f.Sorted.Shy = w.shy
		}
		if q.Policy.TimedOut = true; q.Ahead {
			ahead, _ := drain.Sort(f.Pods, drain.Facts{Now: w.now}, q.Policy)
			f.Sorted.Ahead = &ahead
		}
	case ReadNotices:
		f.Notices = w.notices
	case TryPutBack:
		f.TriedWays = w.ways
	case FindProtection:
		f.Protection = &w.protection
	case AskBudgets:
		f.Budgets = &w.budgets
	case TryEvict:
		f.Tried = w.evict(q.Pods, true)
	case FindVolumes:
		f.Volumes = &Volumes{w.volumes}
	default:
		w.Fatalf("the world knows no action %T", question)
	}
}

func (w *world) evict(pods []drain.Pod, dryRun bool) (answers []drain.Answer) {
	for _, pod := range pods {
		if answers = append(answers, drain.Answer{Pod: pod, Refusal: w.refuseEviction}); !dryRun && w.refuseEviction == "" {
			w.pod(pod.Name).DeletionTimestamp = new(metav1.NewTime(w.now))
		}
	}
	return answers
}

func (w *world) startJob(job *batchv1.Job) *Started {
	switch existing := w.jobs[job.Name]; {
	case existing != nil:
		existing.Spec.Suspend = nil
	case w.refuseCreate == "":
		w.made++
		job.UID, job.CreationTimestamp = types.UID(fmt.Sprint(w.made)), metav1.NewTime(w.now)
		w.jobs[job.Name], w.ran = job, append(w.ran, cmp.Or(job.Labels[v1alpha1.LabelStage], "check"))
	}
	return &Started{w.refuseCreate}
}

func (w *world) end(e End) {
	if kept := w.jobs[e.KeepJob]; kept != nil {
		kept.Spec.TTLSecondsAfterFinished = new(int32(stagejob.KeepFailed.Seconds()))
	}
	delete(w.jobs, e.DeleteJob)
	if w.deletePods(e.DeletePods...); e.GiveBack {
		custody.Retract(w.Node)
		custody.Release(w.Node, e.WhyLeftCordoned)
	}
}

func (w *world) expect(ok bool, what string) {
	w.Helper()
	if !ok {
		w.Fatalf("expected that %s; the run is %+v", what, w.run())
	}
}

// sees makes a pass, and checks the phase and the message. Words that begin with "!" are of a blocked wait.
func (w *world) sees(phase v1alpha1.NodePhase, words string) {
	w.Helper()
	w.pass()
	w.shows(phase, words)
}

func (w *world) shows(phase v1alpha1.NodePhase, words string) {
	w.Helper()
	message, blocked := strings.CutPrefix(words, "!")
	if run := w.run(); run.Phase != phase || run.Blocked != blocked || !strings.Contains(run.Message, message) || message == "" && run.Message != "" {
		w.Fatalf("the node is %s, blocked %t: %q; want %s: %q", run.Phase, run.Blocked, run.Message, phase, words)
	}
}

// wrote checks the last pass's writes, Announce aside.
func (w *world) wrote(actions ...string) {
	w.Helper()
	if !slices.Equal(w.writes, actions) {
		w.Fatalf("the pass wrote %v, want %v", w.writes, actions)
	}
}

// after follows the decisions' own timers, and checks that the node stands as it did until just that much later.
func (w *world) after(d time.Duration, phase v1alpha1.NodePhase, words string) {
	w.Helper()
	for end, before := w.now.Add(d), w.run().Phase; w.now.Before(end); w.pass() {
		w.expect(w.run().Phase == before, fmt.Sprintf("the phase stays until %s, and it is %s", end, w.now))
		w.expect(w.last.WakeAt.After(w.now) && !w.last.WakeAt.After(end), fmt.Sprintf("a timer is set for %s or sooner, not %s", end, w.last.WakeAt))
		w.now = w.last.WakeAt
	}
	w.shows(phase, words)
}

func (w *world) inService(want bool) {
	w.Helper()
	w.expect(w.Node.Spec.Unschedulable != want, fmt.Sprintf("the node's being in service is %t", want))
}

func (w *world) leftCordoned(words string) {
	w.Helper()
	why := w.Node.Annotations[v1alpha1.AnnotationLeftCordoned]
	w.expect(w.Node.Spec.Unschedulable && !custody.Cordoned(w.Node) && strings.Contains(why, words), fmt.Sprintf("the cordon is left with %q, not %q", words, why))
}
