package occupancy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fleetwright.dev/fleetwright/integration/kueue"
	"fleetwright.dev/fleetwright/spoke/drain"
)

// gang is a job that Kueue would evict for a cordon on one of its nodes, even on one where its pod has ended.
type gang struct {
	Job
	nodes []string
	// safe is true if the job turns out to be in no such danger.
	safe bool
	// protection has the firm wait that holds for all its nodes, if there is one.
	protection Load
}

// joinGang notes the job of a pod that topology-aware scheduling has placed. It asks once, and again if a node was replaced.
// A job whose Workload cannot be read counts as in danger.
func (x *index) joinGang(ctx context.Context, job Job, pod *corev1.Pod) {
	known := cmp.Or(x.gangs[job.Name], &gang{})
	if !kueue.Placed(pod) || slices.Contains(known.nodes, pod.Spec.NodeName) {
		return
	}
	nodes, err := kueue.CordonShy(ctx, x.reader, pod.Namespace, kueue.WorkloadOf(pod))
	if err != nil {
		log.FromContext(ctx).Error(err, "A job's nodes are unknown", "job", job.Name)
		nodes = known.nodes
	}
	safe := err == nil && len(nodes) == 0
	if !slices.Contains(nodes, pod.Spec.NodeName) {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	x.disband(job.Name)
	x.gangs[job.Name], x.touched = &gang{Job: job, nodes: nodes, safe: safe}, append(x.touched, nodes...)
	for _, node := range nodes {
		x.gangsOn[node] = append(x.gangsOn[node], x.gangs[job.Name])
	}
}

// reviewGangs forgets those of a node's gangs that have no pod left, and notes what protects the others.
func (x *index) reviewGangs(node string) {
	for _, g := range slices.Clone(x.gangsOn[node]) {
		if !slices.ContainsFunc(g.nodes, func(node string) bool {
			return slices.ContainsFunc(x.pods[node], func(o occupant) bool { return o.Name == g.Name })
		}) {
			x.disband(g.Name)
		} else if protection := x.protectionOf(g); protection != g.protection {
			g.protection, x.touched = protection, append(x.touched, g.nodes...)
		}
	}
}

// protectionOf goes by a gang's pods on all nodes, since a cordon on one can cost it them all.
func (x *index) protectionOf(g *gang) (protection Load) {
	var pods []drain.Guarded
	for _, node := range g.nodes {
		for _, o := range x.pods[node] {
			if o.Name != g.Name {
				continue
			}
			if o.whyFirm != "" {
				protection.hold(fmt.Sprintf("shares %s with node %s, which %s", g.Name, node, o.whyFirm), o.End)
			}
			if i := slices.IndexFunc(x.guarded[node], func(pod guarded) bool { return pod.pod == o.pod }); i >= 0 {
				pods = append(pods, x.guarded[node][i].Guarded)
			}
		}
	}
	if !drain.MayAllGo(pods) {
		protection.hold(fmt.Sprintf("runs %s, which Kueue would evict whole, and a disruption budget cannot do without all its pods", g.Name), g.End)
	}
	return protection
}

func (x *index) disband(job string) {
	g := x.gangs[job]
	if g == nil {
		return
	}
	delete(x.gangs, job)
	for _, node := range g.nodes {
		if x.gangsOn[node] = slices.DeleteFunc(x.gangsOn[node], func(other *gang) bool { return other == g }); len(x.gangsOn[node]) == 0 {
			delete(x.gangsOn, node)
		}
	}
	x.touched = append(x.touched, g.nodes...)
}

func (g *gang) why() string {
	return fmt.Sprintf("is not cordoned while %s runs, which Kueue's topology-aware scheduling could evict for that", g.Name)
}
