package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	testfleet "fleetwright.dev/fleetwright/test/fleet"
	"fleetwright.dev/fleetwright/test/fleet/sim"
	"fleetwright.dev/fleetwright/test/fleet/sim/kubelet"
)

// labelName is on each Spoke, with its name.
const labelName = "name"

// spoke is a member cluster, as its administrator sees it.
type spoke struct {
	client.Client
	name string

	mu sync.Mutex
	// stageJobs holds every Job as it was created, in order.
	stageJobs []*batchv1.Job
}

func newSpoke(suite context.Context, name string) *spoke {
	s := &spoke{Client: clientFor(name), name: name}
	watching, err := client.NewWithWatch(fleet.Cluster(name).Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	// After an outage an informer backs off for longer than a stage takes, and then hands over what it has missed in any order.
	go wait.UntilWithContext(suite, func(ctx context.Context) { s.watchJobs(ctx, watching) }, 200*time.Millisecond)
	return s
}

// watchJobs returns when it loses the API server.
func (s *spoke) watchJobs(ctx context.Context, c client.WithWatch) {
	var jobs batchv1.JobList
	if c.List(ctx, &jobs) != nil {
		return
	}
	for i := range jobs.Items {
		s.noteJob(&jobs.Items[i])
	}
	events, err := c.Watch(ctx, &batchv1.JobList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: jobs.ResourceVersion}})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Added {
			s.noteJob(event.Object.(*batchv1.Job))
		}
	}
}

func (s *spoke) noteJob(job *batchv1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.stageJobs, func(known *batchv1.Job) bool { return known.UID == job.UID }) {
		s.stageJobs = append(s.stageJobs, job)
	}
}

// follow hands each change of a kind of object to a handler, from its return until ctx ends.
func (s *spoke) follow(ctx context.Context, kind client.Object, handler toolscache.ResourceEventHandler) {
	GinkgoHelper()
	objects, err := cache.New(fleet.Cluster(s.name).Config, cache.Options{})
	Expect(err).NotTo(HaveOccurred())
	informer, err := objects.GetInformer(ctx, kind)
	Expect(err).NotTo(HaveOccurred())
	_, err = informer.AddEventHandler(handler)
	Expect(err).NotTo(HaveOccurred())
	go func() {
		defer GinkgoRecover()
		Expect(objects.Start(ctx)).To(Succeed())
	}()
	Expect(objects.WaitForCacheSync(ctx)).To(BeTrue())
}

// worker names the i'th worker, counting from 1.
func (s *spoke) worker(i int) string { return testfleet.WorkerName(s.name, i, workersPerSpoke) }

func (s *spoke) queue() string { return "fleetwright-" + s.name }

// jobsOf returns a rollout's stage Jobs on the i'th worker, or with 0 on all nodes.
func (s *spoke) jobsOf(r *rollout, worker int) (jobs []*batchv1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range s.stageJobs {
		if job.Labels[v1alpha1.LabelRollout] == r.Name && (worker == 0 || job.Labels[v1alpha1.LabelNode] == s.worker(worker)) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// pulls returns a poll for a rollout's pods that pull images.
func (s *spoke) pulls(r *rollout) func(context.Context) ([]corev1.Pod, error) {
	return func(ctx context.Context) ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := s.List(ctx, &pods, client.MatchingLabels{v1alpha1.LabelRollout: r.Name, v1alpha1.LabelPull: "true"})
		return pods.Items, err
	}
}

// stages returns a poll for "package/stage" of each of the Jobs that jobsOf returns.
func (s *spoke) stages(r *rollout, worker int) func() []string {
	return func() (stages []string) {
		for _, job := range s.jobsOf(r, worker) {
			stages = append(stages, job.Labels[v1alpha1.LabelPackage]+"/"+job.Labels[v1alpha1.LabelStage])
		}
		return stages
	}
}

// orders returns the SKYHOOK_NODE_ORDER of each worker's last stage, or "-" where none has run.
func (s *spoke) orders(r *rollout) (orders []string) {
	for worker := 1; worker <= workersPerSpoke; worker++ {
		order := "-"
		for _, job := range s.jobsOf(r, worker) {
			for _, variable := range job.Spec.Template.Spec.Containers[0].Env {
				if variable.Name == "SKYHOOK_NODE_ORDER" {
					order = variable.Value
				}
			}
		}
		orders = append(orders, order)
	}
	return orders
}

func (s *spoke) node(ctx context.Context, worker int) *corev1.Node {
	GinkgoHelper()
	node := &corev1.Node{}
	Expect(s.Get(ctx, client.ObjectKey{Name: s.worker(worker)}, node)).To(Succeed())
	return node
}

// state returns a poll for a worker's NodeState.
func (s *spoke) state(worker int) func(context.Context) (*v1alpha1.NodeState, error) {
	return func(ctx context.Context) (*v1alpha1.NodeState, error) {
		state := &v1alpha1.NodeState{}
		return state, s.Get(ctx, client.ObjectKey{Name: s.worker(worker)}, state)
	}
}

// cordoned returns the numbers of the workers that are cordoned.
func (s *spoke) cordoned(ctx context.Context) (workers []int) {
	for worker := 1; worker <= workersPerSpoke; worker++ {
		if s.node(ctx, worker).Spec.Unschedulable {
			workers = append(workers, worker)
		}
	}
	return workers
}

// label sets a worker's label to "true" until the spec ends, or the returned function is called.
func (s *spoke) label(ctx context.Context, worker int, key string) (remove func(context.Context)) {
	edit(ctx, s, &corev1.Node{}, s.worker(worker), func(node *corev1.Node) { node.Labels[key] = "true" })
	remove = func(ctx context.Context) {
		edit(ctx, s, &corev1.Node{}, s.worker(worker), func(node *corev1.Node) { delete(node.Labels, key) })
	}
	DeferCleanup(remove)
	return remove
}

// setReady takes a worker down, as if its kubelet had gone silent, or brings it back. It is back when the spec ends.
func (s *spoke) setReady(ctx context.Context, worker int, ready bool) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := s.node(ctx, worker)
		kubelet.SetReady(node, ready, time.Now())
		return s.Status().Update(ctx, node)
	})).To(Succeed())
	if !ready {
		DeferCleanup(s.setReady, worker, true)
	}
}

// addNode adds a worker until the spec ends, and returns its name once it is Ready.
func (s *spoke) addNode(ctx context.Context, edits ...func(*corev1.Node)) string {
	GinkgoHelper()
	added, err := fleet.AddNodes(ctx, s.name, 1, edits...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) {
		Expect(client.IgnoreNotFound(s.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: added[0]}}))).To(Succeed())
	})
	return added[0]
}

// runPod runs a service's pod on a worker until the spec ends.
func (s *spoke) runPod(ctx context.Context, worker int, edits ...func(*corev1.Pod)) *corev1.Pod {
	GinkgoHelper()
	pod := s.bindPod(ctx, worker, edits...)
	Eventually(ctx, func() (corev1.PodPhase, error) {
		err := s.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase, err
	}).Should(Equal(corev1.PodRunning))
	return pod
}

// bindPod is runPod without the wait.
func (s *spoke) bindPod(ctx context.Context, worker int, edits ...func(*corev1.Pod)) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: fmt.Sprintf("app-%d-", worker)},
		Spec:       corev1.PodSpec{NodeName: s.worker(worker), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	// No cluster knows this kind, so nothing makes the pod again, and the garbage collector leaves it alone.
	service := uuid.NewUUID()
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "App", Name: string(service), UID: service, Controller: new(true)}}
	for _, edit := range edits {
		edit(pod)
	}
	Expect(s.Create(ctx, pod)).To(Succeed())
	DeferCleanup(s.endPod, pod)
	return pod
}

// training makes a pod one that runs to completion, which drains wait for.
func training(pod *corev1.Pod) {
	pod.Spec.RestartPolicy, pod.OwnerReferences = corev1.RestartPolicyNever, nil
}

func (s *spoke) endPod(ctx context.Context, pod *corev1.Pod) {
	Expect(client.IgnoreNotFound(s.Delete(ctx, pod, client.GracePeriodSeconds(0)))).To(Succeed())
}

// runs reports whether a pod is there, and has not been told to go.
func (s *spoke) runs(ctx context.Context, pod *corev1.Pod) (bool, error) {
	current := &corev1.Pod{}
	err := s.Get(ctx, client.ObjectKeyFromObject(pod), current)
	return err == nil && current.DeletionTimestamp.IsZero(), client.IgnoreNotFound(err)
}

func (s *spoke) readiness(ctx context.Context) (metav1.Condition, error) {
	return readinessOf(ctx, s.name)
}

func readinessOf(ctx context.Context, name string) (metav1.Condition, error) {
	object := &v1alpha1.Spoke{}
	err := hub.Get(ctx, client.ObjectKey{Name: name}, object)
	return conditionOf(object.Status.Conditions, v1alpha1.ConditionReady), err
}

// setQuota edits the hub's quota for the spoke in Kueue, and waits until Kueue has seen that.
func (s *spoke) setQuota(ctx context.Context, nodes int64) {
	s.editQueue(ctx, func(queue *kueueapi.ClusterQueue) {
		quotaIn(queue.Spec.ResourceGroups).BorrowingLimit = resource.NewQuantity(nodes, resource.DecimalSI)
	})
}

func (s *spoke) editQueue(ctx context.Context, change func(*kueueapi.ClusterQueue)) {
	editClusterQueue(ctx, hub, s.queue(), change)
}

// stopQueue sets the stopPolicy of the hub's queue for the spoke, until the spec ends.
func (s *spoke) stopQueue(ctx context.Context, policy kueueapi.StopPolicy) {
	s.editQueue(ctx, func(queue *kueueapi.ClusterQueue) { queue.Spec.StopPolicy = &policy })
	if policy != kueueapi.None {
		DeferCleanup(s.stopQueue, kueueapi.None)
	}
}

// stopOwnQueue sets the stopPolicy of the spoke's own ClusterQueue, until the spec ends.
func (s *spoke) stopOwnQueue(ctx context.Context, policy kueueapi.StopPolicy) {
	editClusterQueue(ctx, s, "fleetwright", func(queue *kueueapi.ClusterQueue) { queue.Spec.StopPolicy = &policy })
	if policy != kueueapi.None {
		DeferCleanup(s.stopOwnQueue, kueueapi.None)
	}
}

// setOwnQuota edits the spoke's own ClusterQueue, until the spec ends.
func (s *spoke) setOwnQuota(ctx context.Context, nodes int64) {
	const generous = 10000
	editClusterQueue(ctx, s, "fleetwright", func(queue *kueueapi.ClusterQueue) {
		quotaIn(queue.Spec.ResourceGroups).NominalQuota = *resource.NewQuantity(nodes, resource.DecimalSI)
	})
	if nodes != generous {
		DeferCleanup(s.setOwnQuota, int64(generous))
	}
}

// slotsInUse is what the hub's Kueue counts against the spoke's quota.
func (s *spoke) slotsInUse(ctx context.Context) (int64, error) {
	queue := &kueueapi.ClusterQueue{}
	if err := hub.Get(ctx, client.ObjectKey{Name: s.queue()}, queue); err != nil {
		return 0, err
	}
	return queue.Status.FlavorsReservation[0].Resources[0].Total.Value(), nil
}

// cut takes the hub's link to the spoke away until the spec ends, or the returned function is called.
func (s *spoke) cut(ctx context.Context) (restore func(context.Context)) {
	Expect(fleet.CutLink(ctx, s.name)).To(Succeed())
	restore = func(ctx context.Context) { Expect(fleet.RestoreLink(ctx, s.name)).To(Succeed()) }
	DeferCleanup(restore)
	return restore
}

// stop kills a component until the spec ends, or the returned function is called.
func stop(ctx context.Context, cluster string, component sim.Component) (start func(context.Context)) {
	Expect(fleet.Stop(ctx, cluster, component)).To(Succeed())
	start = func(ctx context.Context) { Expect(fleet.Start(ctx, cluster, component)).To(Succeed()) }
	DeferCleanup(start)
	return start
}

func editClusterQueue(ctx context.Context, c client.Client, name string, change func(*kueueapi.ClusterQueue)) {
	GinkgoHelper()
	queue := &kueueapi.ClusterQueue{}
	edit(ctx, c, queue, name, change)
	generation := queue.Generation
	Eventually(ctx, func() (int64, error) {
		err := c.Get(ctx, client.ObjectKey{Name: name}, queue)
		return conditionOf(queue.Status.Conditions, kueueapi.ClusterQueueActive).ObservedGeneration, err
	}).Should(BeNumerically(">=", generation))
}

func setFleetQuota(ctx context.Context, nodes int64) {
	edit(ctx, hub, &kueueapi.Cohort{}, "fleetwright", func(cohort *kueueapi.Cohort) {
		quotaIn(cohort.Spec.ResourceGroups).NominalQuota = *resource.NewQuantity(nodes, resource.DecimalSI)
	})
}

func quotaIn(groups []kueueapi.ResourceGroup) *kueueapi.ResourceQuota {
	return &groups[0].Flavors[0].Resources[0]
}

// edit changes an object, in the namespace that it has, and leaves the result in it.
func edit[T client.Object](ctx context.Context, c client.Client, object T, name string, change func(T)) {
	GinkgoHelper()
	Expect(c.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: name}, object)).To(Succeed())
	before := object.DeepCopyObject().(client.Object)
	change(object)
	Expect(c.Patch(ctx, object, client.MergeFrom(before))).To(Succeed())
}

// create makes an object that goes when the spec ends.
func create(ctx context.Context, c client.Client, object client.Object) {
	GinkgoHelper()
	Expect(c.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { Expect(client.IgnoreNotFound(c.Delete(ctx, object))).To(Succeed()) })
}

func conditionOf(conditions []metav1.Condition, conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}
