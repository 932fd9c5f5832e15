package drain_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	. "fleetwright.dev/fleetwright/spoke/drain"
)

type edit func(*corev1.Pod, *Policy)

func labelled(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func batch(pod *corev1.Pod, _ *Policy)       { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
func finished(pod *corev1.Pod, _ *Policy)    { pod.Status.Phase = corev1.PodSucceeded }
func terminating(pod *corev1.Pod, _ *Policy) { pod.DeletionTimestamp = new(metav1.Unix(1, 0)) }
func static(pod *corev1.Pod, _ *Policy) {
	pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
}
func stageLabel(pod *corev1.Pod, _ *Policy) { pod.Labels[v1alpha1.LabelStage] = "apply" }
func ours(pod *corev1.Pod, _ *Policy)       { pod.Namespace = v1alpha1.Namespace }
func evictBatch(_ *corev1.Pod, p *Policy)   { p.Rollout.BatchPods = v1alpha1.PodsEvict }
func thenEvict(_ *corev1.Pod, p *Policy)    { p.Rollout.OnWaitTimeout = v1alpha1.OnWaitTimeoutEvict }
func timedOut(_ *corev1.Pod, p *Policy)     { p.TimedOut = true }

func due(_ *corev1.Pod, p *Policy) { p.Due = true }

func daemon(pod *corev1.Pod, _ *Policy) {
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
}

func bare(pod *corev1.Pod, _ *Policy) { pod.OwnerReferences = nil }

func ownedBy(apiVersion, kind string, uid types.UID) edit {
	return func(pod *corev1.Pod, _ *Policy) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: string(uid), UID: uid, Controller: new(true)}}
	}
}

func annotation(key, value string) edit {
	return func(pod *corev1.Pod, _ *Policy) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func evicts(_ *corev1.Pod, p *Policy) {
	p.Rollout.Evict = []v1alpha1.PodMatch{{PodSelector: labelled("kind", "training")}}
}

func scratch(pod *corev1.Pod, _ *Policy) {
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

// evictedAt evicts a pod like this one some seconds after this one's creation.
func evictedAt(seconds int64) edit {
	return func(pod *corev1.Pod, p *Policy) {
		pod.CreationTimestamp = metav1.Unix(100, 0)
		p.Returning = NoteEvicted(nil, pod, nil, nil, metav1.Unix(100+seconds, 0))
	}
}

// thereAt has this very pod on the node at an eviction, some seconds after its creation.
func thereAt(seconds int64) edit {
	return func(pod *corev1.Pod, p *Policy) {
		pod.CreationTimestamp = metav1.Unix(100, 0)
		p.Returning = NoteEvicted(nil, pod, []corev1.Pod{*pod}, nil, metav1.Unix(100+seconds, 0))
	}
}

// landedAgain has a pod like this one evicted that came after the first eviction.
func landedAgain(pod *corev1.Pod, p *Policy) {
	pod.CreationTimestamp = metav1.Unix(100, 0)
	p.Returning = NoteEvicted(nil, pod, nil, new(metav1.Unix(90, 0)), metav1.Unix(100, 0))
}

func label(key, value string) edit {
	return func(pod *corev1.Pod, _ *Policy) { pod.Labels[key] = value }
}

func system(pod *corev1.Pod, _ *Policy)    { pod.Namespace = metav1.NamespaceSystem }
func evictBare(_ *corev1.Pod, p *Policy)   { p.Rollout.BarePods = v1alpha1.PodsEvict }
func keepScratch(_ *corev1.Pod, p *Policy) { p.Rollout.EmptyDirPods = v1alpha1.PodsWait }
func keepDaemons(_ *corev1.Pod, p *Policy) { p.Rollout.DaemonSetPods = v1alpha1.DaemonSetPodsWait }

func toleratesAll(pod *corev1.Pod, _ *Policy) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func spokeWaits(_ *corev1.Pod, p *Policy) {
	p.Spoke.WaitFor = []v1alpha1.PodMatch{{PodSelector: labelled("kind", "training")}}
}

func waitsFor(pods, namespaces *metav1.LabelSelector) edit {
	return func(_ *corev1.Pod, p *Policy) {
		p.Rollout.WaitFor = []v1alpha1.PodMatch{{PodSelector: pods, NamespaceSelector: namespaces}}
	}
}

func TestSort(t *testing.T) {
	training := labelled("kind", "training")
	wait, evict := annotation(v1alpha1.AnnotationDrain, "wait"), annotation(v1alpha1.AnnotationDrain, "evict")
	manager, skyhook := label("app.kubernetes.io/name", "fleetwright-spoke"), label("skyhook.nvidia.com/package", "tuning-1.0.0")
	cases := map[string]struct {
		edits []edit
		want  string
	}{
		"a service's pod is evicted":                     {nil, "evict"},
		"a terminating pod is not gone yet":              {[]edit{terminating}, "leaving"},
		"a finished pod is not in the way":               {[]edit{finished, spokeWaits}, ""},
		"a DaemonSet's pod stays":                        {[]edit{daemon}, ""},
		"a static pod stays":                             {[]edit{static, batch}, ""},
		"so is a pod in kube-system":                     {[]edit{system}, "evict"},
		"and one that tolerates the cordon":              {[]edit{toleratesAll}, "evict"},
		"whose successor stays":                          {[]edit{toleratesAll, evictedAt(0)}, ""},
		"but not an older pod of its controller":         {[]edit{toleratesAll, evictedAt(1)}, "evict"},
		"even one of the same second":                    {[]edit{toleratesAll, thereAt(0)}, "evict"},
		"or one that is newer by the API server's clock": {[]edit{toleratesAll, thereAt(-5)}, "evict"},
		"nor another controller's new one":               {[]edit{toleratesAll, evictedAt(0), ownedBy("apps/v1", "ReplicaSet", "other")}, "evict"},
		"a pod that a cordon keeps off is evicted again": {[]edit{evictedAt(0)}, "evict"},
		"one that names its node is not, for ever":       {[]edit{landedAgain}, ""},
		"a successor that asks for it is waited for":     {[]edit{toleratesAll, evictedAt(0), wait}, "spare"},
		"and even after the timeout":                     {[]edit{toleratesAll, evictedAt(0), wait, thenEvict, timedOut}, "await"},
		"drain.evict outranks the table":                 {[]edit{batch, bare, evicts}, "evict"},
		"and the pod's annotation":                       {[]edit{wait, evicts}, "evict"},
		"but not the rollout's waitFor":                  {[]edit{evicts, waitsFor(training, nil)}, "await"},
		"nor the Spoke's":                                {[]edit{evicts, spokeWaits}, "await"},
		"and evicts no DaemonSet's pod":                  {[]edit{evicts, daemon}, ""},
		"a job can ask to be evicted":                    {[]edit{batch, bare, evict}, "evict"},
		"but not past waitFor":                           {[]edit{evict, spokeWaits}, "await"},
		"a service can ask to be waited for":             {[]edit{wait}, "spare"},
		"a job too, whatever batchPods says":             {[]edit{batch, evictBatch, wait}, "await"},
		"a misspelt word waits":                          {[]edit{annotation(v1alpha1.AnnotationDrain, "evcit")}, "spare"},
		"our annotation outranks Karpenter's":            {[]edit{evict, annotation("karpenter.sh/do-not-disrupt", "true")}, "evict"},
		"our stage pod stays":                            {[]edit{ours, stageLabel, batch}, ""},
		"our label means nothing elsewhere":              {[]edit{stageLabel}, "evict"},
		"batch pods are awaited by default":              {[]edit{batch}, "await"},
		"even if they tolerate the cordon":               {[]edit{batch, toleratesAll}, "await"},
		"unless the rollout says Evict":                  {[]edit{batch, evictBatch}, "evict"},
		"waitFor outranks that":                          {[]edit{batch, evictBatch, waitsFor(training, nil)}, "await"},
		"waitFor passes over other pods":                 {[]edit{waitsFor(labelled("kind", "web"), nil)}, "evict"},
		"waitFor holds in its namespaces":                {[]edit{waitsFor(training, labelled("team", "ml"))}, "await"},
		"and not in others":                              {[]edit{waitsFor(training, labelled("team", "web"))}, "evict"},
		"a timeout alone evicts nothing":                 {[]edit{batch, timedOut}, "await"},
		"onWaitTimeout waits for the timeout":            {[]edit{batch, thenEvict}, "await"},
		"and then evicts":                                {[]edit{waitsFor(training, nil), thenEvict, timedOut}, "evict"},
		"but never what the Spoke protects":              {[]edit{spokeWaits, evictBatch, thenEvict, timedOut}, "await"},
		"a deadline evicts a job":                        {[]edit{batch, due}, "evict"},
		"whatever it asks for":                           {[]edit{bare, wait, due}, "evict"},
		"but not past the rollout's own waitFor":         {[]edit{waitsFor(training, nil), due}, "await"},
		"or the Spoke's":                                 {[]edit{spokeWaits, due}, "await"},
		"or daemonSetPods":                               {[]edit{daemon, keepDaemons, due}, "await"},
		"nor one that has landed again":                  {[]edit{batch, toleratesAll, evictedAt(0), due}, "await"},
		"a bare pod is not expected to end":              {[]edit{bare}, "spare"},
		"unless it has a deadline":                       {[]edit{bare, func(pod *corev1.Pod, _ *Policy) { pod.Spec.ActiveDeadlineSeconds = new(int64(9)) }}, "await"},
		"or is going":                                    {[]edit{bare, terminating}, "await"},
		"batchPods does not give it up":                  {[]edit{bare, batch, evictBatch}, "await"},
		"barePods does":                                  {[]edit{bare, evictBare}, "evict"},
		"and so does the timeout":                        {[]edit{bare, thenEvict, timedOut}, "evict"},
		"an emptyDir is lost by default":                 {[]edit{scratch}, "evict"},
		"or awaited":                                     {[]edit{scratch, keepScratch}, "spare"},
		"but not that of a pod that stays":               {[]edit{scratch, keepScratch, daemon}, ""},
		"a DaemonSet's pod can be awaited":               {[]edit{daemon, keepDaemons}, "await"},
		"but not in kube-system":                         {[]edit{daemon, keepDaemons, system}, ""},
		"and is never evicted":                           {[]edit{daemon, keepDaemons, thenEvict, timedOut}, ""},
		"a batch pod that ignores the cordon is evicted": {[]edit{batch, toleratesAll, evictBatch, evictedAt(1)}, "evict"},
		"but not the one that lands in its place":        {[]edit{batch, toleratesAll, evictBatch, evictedAt(0)}, "await"},
		"our pull pod stays":                             {[]edit{ours, label(v1alpha1.LabelPull, "true"), batch}, ""},
		"our manager never waits for itself":             {[]edit{ours, manager, toleratesAll, spokeWaits}, "manager"},
		"one that is moving is not gone yet":             {[]edit{ours, manager, toleratesAll, terminating}, "leaving"},
		"Skyhook's pod is never evicted":                 {[]edit{skyhook, batch, evictBatch, thenEvict, timedOut}, "rival"},
		"nor NodeWright's, even if terminating":          {[]edit{label("nodewright.nvidia.com/package", "p"), toleratesAll, terminating}, "rival"},
		"one that has finished is not in the way":        {[]edit{skyhook, finished}, ""},
		"a selector that is broken evicts nothing":       {[]edit{waitsFor(labelled("?", ""), nil)}, "error"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if got, _ := sortOne(t, tc.edits...); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

var facts = Facts{
	Now: time.Unix(1000, 0), NamespaceLabels: map[string]map[string]string{"ml": {"team": "ml"}},
	Owners: map[types.UID]Owner{"finished": {Finished: true}, "of-job": {RayOrigin: "RayJob"}, "of-service": {RayOrigin: "RayService"}},
}

// newPod is a Deployment's running pod on node n1, but for the edits.
func newPod(edits ...edit) (*corev1.Pod, Policy) {
	pod, policy := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "p", Labels: map[string]string{"kind": "training"}},
		Spec:       corev1.PodSpec{NodeName: "n1"},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: new(metav1.Unix(100, 0)), Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}, Policy{}
	ownedBy("apps/v1", "ReplicaSet", "web")(pod, &policy)
	for _, apply := range edits {
		apply(pod, &policy)
	}
	return pod, policy
}

// ruled is newPod with its rule.
func ruled(edits ...edit) Pod {
	pod, policy := newPod(edits...)
	rule, _ := policy.RuleFor(pod, facts)
	return Pod{Pod: pod, Rule: rule}
}

func sortOne(t *testing.T, edits ...edit) (got string, rule Rule) {
	t.Helper()
	pod, policy := newPod(edits...)
	sorted, err := Sort([]corev1.Pod{*pod}, facts, policy)
	if err != nil {
		return "error", Rule{}
	}
	first, last := sorted.EvictionOrder()
	got = strings.Repeat("await", len(sorted.Awaited)) + strings.Repeat("evict", len(first)) + strings.Repeat("last", len(last)) +
		strings.Repeat("leaving", len(sorted.Leaving)) + strings.Repeat("rival", len(sorted.Rivals))
	if sorted.Empty() != (got == "") {
		t.Errorf("Empty is %t with %q", sorted.Empty(), got)
	}
	if got == "await" && sorted.Awaited[0].Lasts() {
		got = "spare"
	}
	return got + strings.Repeat("manager", len(sorted.Managers)), ruled(edits...).Rule
}

func TestWorkloads(t *testing.T) {
	ray := func(uid types.UID) edit { return ownedBy("ray.io/v1", "RayCluster", uid) }
	mpi := label("training.kubeflow.org/job-name", "llm")
	soperator := label("slurm.nebius.ai/worker", "true")
	disrupt := func(value string) edit { return annotation("karpenter.sh/do-not-disrupt", value) }
	allocated := func(pod *corev1.Pod, _ *Policy) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: "SlurmNodeStateMixed", Status: corev1.ConditionTrue}}
	}
	attacher := func(pod *corev1.Pod, _ *Policy) {
		pod.Spec.Containers = []corev1.Container{{Image: "example.com/csi-attacher:v4"}}
	}
	for _, tc := range []struct {
		edits      []edit
		want, rule string
		lift       Lift
	}{
		{[]edit{ownedBy("batch/v1", "Job", "j"), batch}, "await", "Job", Never},
		{[]edit{ownedBy("example.com/v1", "Runner", "r"), batch}, "await", "restartPolicy", Never},
		{[]edit{label("jobset.sigs.k8s.io/jobset-name", "s")}, "await", "JobSet", Never},
		{[]edit{mpi}, "await", "Kubeflow", Never},
		{[]edit{mpi, batch, ownedBy("kubeflow.org/v2beta1", "MPIJob", "finished")}, "evict", "finished", Never},
		{[]edit{label("spark-role", "executor")}, "await", "Spark", Never},
		{[]edit{label("workflows.argoproj.io/workflow", "w")}, "await", "Argo", Never},
		{[]edit{label("volcano.sh/job-name", "v")}, "await", "Volcano", Never},
		{[]edit{ray("of-job")}, "await", "RayJob", Never},
		{[]edit{ray("unread"), label("ray.io/originated-from-crd", "RayJob")}, "await", "RayJob", Never},
		{[]edit{ray("of-job"), evictBatch}, "evict", "drain.batchPods", Never},
		{[]edit{ray("finished")}, "evict", "finished", Never},
		{[]edit{ray("of-service"), batch}, "evict", "RayService", Never},
		{[]edit{ray("unread"), batch, label("ray.io/serve", "false")}, "evict", "RayService", Never},
		{[]edit{ray("unread"), batch}, "spare", "RayCluster", Never},
		{[]edit{label("nodeset.slinky.slurm.net/pod-protect", "true")}, "await", "Slinky", Never},
		{[]edit{label("nodeset.slinky.slurm.net/pod-protect", "false")}, "evict", "any other", Never},
		{[]edit{allocated}, "await", "Slinky", Never},
		{[]edit{soperator}, "await", "Soperator", Never},
		{[]edit{soperator, label("slurm.nebius.ai/worker-operation-phase", "ready")}, "evict", "Soperator", Never},
		{[]edit{label("leaderworkerset.sigs.k8s.io/name", "llm")}, "evict", "LeaderWorkerSet", Never},
		{[]edit{label("kubevirt.io", "virt-launcher"), batch}, "evict", "KubeVirt", OnRequest},
		{[]edit{label("kubevirt.io", "virt-launcher"), batch, evicts}, "evict", "drain.evict", OnRequest},
		{[]edit{label("kubevirt.io", "hotplug-disk"), batch, toleratesAll}, "leaving", "KubeVirt", Never},
		{[]edit{label("longhorn.io/component", "instance-manager"), batch, bare}, "evict", "Longhorn", OnCordon},
		{[]edit{label("app", "rook-ceph-osd")}, "evict", "Rook", OnCordon},
		{[]edit{label("strimzi.io/name", "events-kafka")}, "evict", "Strimzi", OnRequest},
		{[]edit{label("strimzi.io/name", "events-entity-operator")}, "evict", "any other", Never},
		{[]edit{label("cnpg.io/cluster", "db")}, "evict", "CloudNativePG", OnCordon},
		{[]edit{label("cnpg.io/cluster", "db"), ownedBy("batch/v1", "Job", "initdb"), batch}, "await", "Job", Never},
		{[]edit{attacher}, "last", "CSI", Never},
		{[]edit{disrupt("true")}, "spare", "do-not-disrupt", Never},
		{[]edit{disrupt("true"), batch, evictBatch}, "await", "do-not-disrupt", Never},
		{[]edit{disrupt("true"), daemon}, "", "DaemonSet", Never},
		{[]edit{disrupt("1h")}, "await", "do-not-disrupt", Never},
		{[]edit{disrupt("1m")}, "evict", "any other", Never},
		{[]edit{disrupt("false")}, "evict", "any other", Never},
		{[]edit{annotation("karpenter.sh/do-not-evict", "true")}, "spare", "do-not-evict", Never},
		{[]edit{annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ownedBy("apps/v1", "StatefulSet", "notebook")}, "spare", "safe-to-evict", Never},
		{[]edit{annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")}, "evict", "any other", Never},
		{[]edit{annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"), batch}, "await", "restartPolicy", Never},
	} {
		t.Run(tc.rule, func(t *testing.T) {
			if got, rule := sortOne(t, tc.edits...); got != tc.want || !strings.Contains(rule.Name, tc.rule) || rule.Lift != tc.lift {
				t.Errorf("got %q by %+v, want %q with lift %d", got, rule, tc.want, tc.lift)
			}
		})
	}
}

func TestWhichDryRunsCallForARealRequest(t *testing.T) {
	for name, tc := range map[string]struct {
		answer Answer
		want   bool
	}{
		"one that is allowed":                {Answer{Pod: ruled()}, true},
		"one that a budget refuses":          {Answer{Pod: ruled(), Refusal: "no"}, false},
		"one that a webhook refuses":         {Answer{Pod: ruled(), Refusal: "no", ByWebhook: true}, true},
		"a budget that a request would lift": {Answer{Pod: ruled(label("kubevirt.io", "virt-launcher")), Refusal: "no"}, true},
		"a budget that the cordon will lift": {Answer{Pod: ruled(label("cnpg.io/cluster", "db")), Refusal: "no"}, false},
	} {
		if tc.answer.Moves() != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}
