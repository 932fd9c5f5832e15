package occupancy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/internal/kube"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads,verbs=get

// sameStart is how far apart the pods of one start of a job are made. A later one may belong to a restart, with a new end.
const sameStart = time.Minute

// Read asks the API server once how the nodes stand.
func Read(ctx context.Context, c client.Reader, policy drain.Policy) (View, error) {
	x := newIndex(c, policy)
	if _, err := x.load(ctx); err != nil {
		return View{}, err
	}
	return x.view(time.Now()), nil
}

// index holds the pods that drains under one policy wait for, and those whose eviction a budget can refuse.
type index struct {
	reader client.Reader
	policy drain.Policy
	// pods and guarded are by node, and budgets by namespace.
	pods    map[string][]occupant
	guarded map[string][]guarded
	budgets map[string][]*drain.Budget
	facts   drain.Facts
	// limits holds what each job's Workload and Job tell of its end.
	limits map[string]limit
	// gangs is by job, and gangsOn by node.
	gangs   map[string]*gang
	gangsOn map[string][]*gang
	// touched names the nodes whose gangs have changed, until the feed has told of them.
	touched []string
}

type occupant struct {
	pod types.UID
	Job
	start time.Time
	gpus  int64
	grace time.Duration
	// whyLasting is set if the pod is not expected to end, and whyFirm if no deadline would evict it.
	whyLasting, whyFirm string
}

type guarded struct {
	pod types.UID
	drain.Guarded
	// awaited is true if only a deadline would evict it.
	awaited bool
}

// versions are the resourceVersions to watch from.
type versions struct{ pods, budgets string }

type limit struct {
	end time.Time
	// readFor is when the pod was made for which this was read.
	readFor time.Time
}

func newIndex(c client.Reader, policy drain.Policy) *index {
	return &index{
		reader: c, policy: policy, pods: map[string][]occupant{}, guarded: map[string][]guarded{}, budgets: map[string][]*drain.Budget{}, limits: map[string]limit{},
		gangs: map[string]*gang{}, gangsOn: map[string][]*gang{},
		facts: drain.Facts{NamespaceLabels: map[string]map[string]string{}, Owners: map[types.UID]drain.Owner{}},
	}
}

// load takes in all budgets, and then the pods that they may guard.
func (x *index) load(ctx context.Context) (from versions, err error) {
	from.budgets, err = allBudgets.each(ctx, x.reader, func(pdb runtime.Object) error {
		budget := drain.NewBudget(pdb.(*policyv1.PodDisruptionBudget))
		x.budgets[budget.Namespace] = append(x.budgets[budget.Namespace], budget)
		return nil
	})
	if err == nil {
		from.pods, err = x.loadPods(ctx, allPods)
	}
	return from, err
}

func (x *index) loadPods(ctx context.Context, pods query) (version string, err error) {
	return pods.each(ctx, x.reader, func(pod runtime.Object) error { return x.put(ctx, pod.(*corev1.Pod)) })
}

func (x *index) put(ctx context.Context, whole *corev1.Pod) (err error) {
	if err := cmp.Or(x.readNamespace(ctx, whole.Namespace), x.facts.ReadOwner(ctx, x.reader, whole)); err != nil {
		return err
	}
	x.forget(whole)
	defer x.reviewGangs(whole.Spec.NodeName)
	x.facts.Now = time.Now()
	pod, node := drain.Pod{Pod: whole}, whole.Spec.NodeName
	pod.Rule, err = x.policy.RuleFor(whole, x.facts)
	switch rule := pod.Rule; {
	case rule.Waits() || rule.Treatment == drain.Rival:
		o := occupant{pod: pod.UID, Job: Job{Name: drain.JobOf(whole).String()}, start: podStart(whole), gpus: podGPUs(whole)}
		o.grace = podGrace(whole, x.policy.Rollout.GracePeriod.Or(0))
		if o.End = soonest(podEnd(whole), x.limitOf(ctx, o.Name, whole)); pod.Lasts() {
			o.whyLasting = pod.WhyLasting()
		}
		if rule.Firm {
			o.whyFirm = fmt.Sprintf("runs pod %s, which no deadline evicts (%s)", pod.Key(), rule.Name)
		}
		x.pods[node] = append(x.pods[node], o)
		x.guard(pod)
		x.joinGang(ctx, o.Job, whole)
	case rule.Treatment == drain.Evict:
		x.guard(pod)
	}
	return err
}

func (x *index) guard(pod drain.Pod) {
	if pod.Rule.Lift != drain.Never || pod.Rule.Firm || !x.policy.HonorsBudgets() {
		return
	}
	if g := drain.Guard(pod, x.budgets[pod.Namespace]); len(g.Budgets) > 0 {
		x.guarded[pod.Spec.NodeName] = append(x.guarded[pod.Spec.NodeName], guarded{pod.UID, g, pod.Rule.Waits()})
	}
}

func (x *index) remove(pod *corev1.Pod) {
	x.forget(pod)
	x.reviewGangs(pod.Spec.NodeName)
}

func (x *index) forget(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	if x.pods[node] = slices.DeleteFunc(x.pods[node], func(o occupant) bool { return o.pod == pod.UID }); len(x.pods[node]) == 0 {
		delete(x.pods, node)
	}
	if x.guarded[node] = slices.DeleteFunc(x.guarded[node], func(g guarded) bool { return g.pod == pod.UID }); len(x.guarded[node]) == 0 {
		delete(x.guarded, node)
	}
}

func (x *index) readNamespace(ctx context.Context, name string) error {
	if _, known := x.facts.NamespaceLabels[name]; known || !x.policy.SelectsNamespaces() {
		return nil
	}
	namespace, err := kube.Find[corev1.Namespace](ctx, x.reader, "", name)
	if namespace != nil {
		x.facts.NamespaceLabels[name] = namespace.Labels
	}
	return err
}

// limitOf asks once for each start of a job. An end that cannot be read is unknown.
func (x *index) limitOf(ctx context.Context, job string, pod *corev1.Pod) time.Time {
	if known, found := x.limits[job]; found && pod.CreationTimestamp.Sub(known.readFor) < sameStart {
		return known.end
	}
	var end time.Time
	var workloadErr, jobErr error
	if name := kueue.WorkloadOf(pod); name != "" {
		end, workloadErr = kueue.Deadline(ctx, x.reader, pod.Namespace, name)
	}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" && owner.APIVersion == batchv1.SchemeGroupVersion.String() {
		var owning *batchv1.Job
		if owning, jobErr = kube.Find[batchv1.Job](ctx, x.reader, pod.Namespace, owner.Name); owning != nil {
			end = soonest(end, batchJobEnd(owning, pod))
		}
	}
	if err := cmp.Or(workloadErr, jobErr); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "A job's end is unknown", "job", job)
	}
	x.limits[job] = limit{end, pod.CreationTimestamp.Time}
	return end
}
