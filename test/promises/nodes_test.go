package promises

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

func TestSticky(t *testing.T) {
	next := func(phases ...v1alpha1.NodePhase) func(*story) {
		return func(s *story) {
			s.hold("a")
			for _, phase := range phases {
				s.phase("a", phase)
			}
			s.admit("k", 1)
			s.claim("k", "b")
		}
	}
	returned := func(phase v1alpha1.NodePhase, stages ...v1alpha1.Stage) func(*story) {
		return func(s *story) { s.hold("a"); s.run("a", stages...); s.phase("a", phase) }
	}
	// beside starts the batch k beside j, with the mode as given when k is recorded, and the other before and after.
	beside := func(rolling bool) func(*story) {
		return func(s *story) {
			edit := func(change func(*spokeRollout)) { write(s, &s.spoke.spokeRollouts, "r", change) }
			edit(func(r *spokeRollout) { r.rolling = !rolling })
			s.hold("a")
			s.admit("k", 1)
			edit(func(r *spokeRollout) { r.rolling = rolling })
			edit(func(r *spokeRollout) { r.batches = []string{"k"} })
			edit(func(r *spokeRollout) { r.rolling = !rolling })
			s.claim("k", "b")
		}
	}
	followed := func(phase v1alpha1.NodePhase) func(*story) {
		return func(s *story) { s.hold("a"); s.phase("a", phase); s.claim("j", "b") }
	}
	// letGo ends a run after its first stage, and after something else has happened.
	letGo := func(phase v1alpha1.NodePhase, meanwhile func(*story)) func(*story) {
		return func(s *story) {
			s.remote()
			s.identify("first")
			s.hold("a")
			s.run("a", apply)
			meanwhile(s)
			s.phase("a", phase)
		}
	}
	upgraded := func(s *story) { s.mark(driverUpgrade("drain-required")) }
	left := func(s *story) { s.leave("a", "r") }
	deleted := func(s *story) { s.remote(func(r *spokeRollout) { r.deleting = true }) }
	const released = v1alpha1.NodeReleased
	tell(t, Sticky, map[string]tale{
		"let go for a mark":                    {tell: letGo(released, upgraded)},
		"said to be done for a mark":           {tell: letGo(v1alpha1.NodeSucceeded, upgraded), want: "half done"},
		"let go for what is no mark":           {tell: letGo(released, func(s *story) { s.mark(driverUpgrade("upgrade-done")) }), want: "half done"},
		"let go as another host":               {tell: letGo(released, func(s *story) { s.identify("second") })},
		"left by a rollout that goes":          {tell: letGo(released, steps(deleted, left))},
		"left by one that stays":               {tell: letGo(released, left), want: "half done"},
		"in service after one that goes":       {tell: letGo(released, deleted), want: "half done"},
		"a batch beside another, when Rolling": {tell: beside(true)},
		"but not if it was picked in Sticky":   {tell: beside(false), want: "batch k started while node a of batch j"},
		"a swap for a node that was let go":    {tell: followed(v1alpha1.NodeReleased)},
		"a finished node's slot filled again":  {tell: followed(v1alpha1.NodeSucceeded), want: "batch j has taken [a b], and was admitted for 1"},
		"a batch after the last":               {tell: next(v1alpha1.NodeReleased)},
		"a batch beside a failed node":         {tell: next(v1alpha1.NodeHolding)},
		"a batch beside a retried node":        {tell: next(v1alpha1.NodeHolding, v1alpha1.NodeChanging)},
		"a batch beside a draining node":       {tell: next(v1alpha1.NodeDraining), want: "batch k started while node a of batch j"},
		"a node returned done":                 {tell: returned(v1alpha1.NodeSucceeded, apply, config)},
		"a node returned untouched":            {tell: returned(v1alpha1.NodeReleased)},
		"a node returned failed":               {tell: returned(v1alpha1.NodeFailed, apply)},
		"a node let go half done":              {tell: returned(v1alpha1.NodeReleased, apply), want: "lacks its config stage"},
		"a half done node said to be done":     {tell: returned(v1alpha1.NodeSucceeded, apply), want: "lacks its config stage"},
		"a claim dropped half way":             {tell: func(s *story) { s.hold("a"); s.run("a", apply); store(s, &s.spoke.claims, "a", nil) }, want: "half done"},
		"our uncordon during a stage":          {tell: func(s *story) { s.hold("a"); s.cordon("a", true, "r"); s.begin("a", apply); s.cordon("a", false, "") }, want: "while a stage ran"},
		"an administrator's during a stage":    {tell: func(s *story) { s.hold("a"); s.cordon("a", true, "r"); s.begin("a", apply); s.cordon("a", false, "r") }},
		"a node finishes the revision that it began": {tell: func(s *story) {
			s.hold("a")
			s.run("a", apply, config)
			s.revise(func(p *v1alpha1.Package) { p.Version = "2.0.0" })
			s.phase("a", v1alpha1.NodeSucceeded)
		}},
	})
}

func TestOneExecutor(t *testing.T) {
	beside := func(label string, phase corev1.PodPhase) func(*story) {
		return func(s *story) {
			s.place(func(p *corev1.Pod) { p.Labels, p.Status.Phase = map[string]string{label: "tuning"}, phase })
			s.hold("a")
			s.run("a", apply)
		}
	}
	arriving := func(before time.Duration) func(*story) {
		return func(s *story) {
			s.hold("a")
			store(s, &s.spoke.pods, "theirs", &pod{name: "theirs", node: "a", nodeWright: true})
			s.pass(before)
			s.run("a", apply)
		}
	}
	// second gives a running apply's Job the UID "job", goes on as told, and then makes another pod of that apply.
	second := func(owner types.UID, meanwhile func(s *story, first string)) func(*story) {
		return func(s *story) {
			s.hold("a")
			first := s.begin("a", apply)
			write(s, &s.spoke.pods, first, func(p *pod) { p.owner = "job" })
			made, _ := s.spoke.pods.named(first, s.at)
			meanwhile(s, first)
			store(s, &s.spoke.pods, "second", &pod{name: "second", node: "a", labels: made.labels, stage: made.stage, owner: owner})
		}
	}
	runs := func(*story, string) {}
	isDeleted := func(s *story, first string) { write(s, &s.spoke.pods, first, func(p *pod) { p.deleting = true }) }
	endsBeforeConfig := func(phase corev1.PodPhase) func(*story, string) {
		return func(s *story, first string) { s.end(first, phase); s.begin("a", config) }
	}
	tell(t, OneExecutor, map[string]tale{
		"a Job's second pod":                      {tell: second("job", runs)},
		"the pod of a Job that was made again":    {tell: second("namesake", runs), want: "both live on node a"},
		"a replacement that comes too soon":       {tell: second("job", isDeleted), want: "both live on node a"},
		"a second pod of a finished stage":        {tell: second("job", endsBeforeConfig(corev1.PodSucceeded))},
		"a second pod of an unfinished stage":     {tell: second("job", endsBeforeConfig(corev1.PodFailed)), want: "both live on node a"},
		"another stage beside a Job's second pod": {want: "both live on node a", tell: steps(second("job", runs), func(s *story) { s.begin("a", config) })},

		"beside a pull pod":         {tell: func(s *story) { s.hold("a"); s.place(pulling); s.run("a", apply) }},
		"beside NodeWright":         {tell: beside("nodewright.nvidia.com/package", corev1.PodRunning), want: "beside NodeWright's pod"},
		"beside Skyhook":            {tell: beside("skyhook.nvidia.com/package", corev1.PodPending), want: "beside NodeWright's pod"},
		"after its pod has ended":   {tell: beside("skyhook.nvidia.com/package", corev1.PodSucceeded)},
		"beside another's package":  {tell: beside("example.com/package", corev1.PodRunning)},
		"as its pod arrives":        {tell: arriving(0)},
		"after its pod has arrived": {tell: arriving(2 * time.Second), want: "beside NodeWright's pod"},
		"one after another":         {tell: func(s *story) { s.hold("a"); s.run("a", apply, config) }},
		"one on each node":          {tell: func(s *story) { s.hold("a", "b"); s.begin("a", apply); s.begin("b", apply) }},
		"two on a node":             {tell: func(s *story) { s.hold("a"); s.begin("a", apply); s.begin("a", config) }, want: "both live on node a"},
		"on another rollout's node": {want: "which rollout other holds", tell: func(s *story) {
			s.admit("j", 1)
			s.spoke.gaps = []span{{s.at + 1, s.at + 1}}
			store(s, &s.spoke.claims, "a", &claim{node: "a", Claim: v1alpha1.Claim{Rollout: "other", Job: "k"}})
			s.begin("a", apply)
		}},
	})
}

func TestAJobRunsUntilItsPodHasSucceeded(t *testing.T) {
	uncordonsWith := func(phase corev1.PodPhase) func(*story) {
		return func(s *story) {
			s.hold("a")
			s.cordon("a", true, "r")
			write(s, &s.spoke.pods, s.begin("a", apply), func(p *pod) { p.phase = phase })
			s.cordon("a", false, "")
		}
	}
	tell(t, Sticky, map[string]tale{
		"it has succeeded":             {tell: uncordonsWith(corev1.PodSucceeded)},
		"it has failed, and may retry": {tell: uncordonsWith(corev1.PodFailed), want: "while a stage ran"},
	})
}

func TestOnce(t *testing.T) {
	drained := func(rest func(*story)) func(*story) {
		return func(s *story) { s.rebooting(); s.hold("a"); s.cordon("a", true, "r"); rest(s) }
	}
	tell(t, Once, map[string]tale{
		"a finished stage again": {tell: drained(func(s *story) { s.run("a", apply, apply) }), want: "runs again"},
		"even when its pod is gone": {want: "runs again", tell: drained(func(s *story) {
			id := s.begin("a", apply)
			s.end(id, corev1.PodSucceeded)
			store(s, &s.spoke.pods, id, nil)
			s.run("a", apply)
		})},
		"a failed stage again": {tell: drained(func(s *story) { s.end(s.begin("a", apply), corev1.PodFailed); s.run("a", apply) })},
		"again under the same run ID": {tell: drained(func(s *story) {
			id := s.begin("a", apply)
			s.end(id, corev1.PodSucceeded)
			s.begin("a", apply, func(st *stage) { st.runID = id })
		})},
		"again in a new revision":  {tell: drained(func(s *story) { s.run("a", apply); s.revise(func(*v1alpha1.Package) {}); s.run("a", apply) })},
		"again on a replaced node": {tell: drained(func(s *story) { s.run("a", apply); store(s, &s.spoke.nodes, "a", nil); s.join("a"); s.run("a", apply) })},
		"again on a reinstalled host": {tell: drained(func(s *story) {
			s.identify("first")
			s.run("a", apply)
			s.identify("second")
			s.run("a", apply)
		})},
		"again for an ID that our reboot has changed": {want: "runs again", tell: drained(func(s *story) {
			s.identify("first")
			s.run("a", apply)
			id := s.begin("a", interrupt)
			write(s, &s.spoke.nodes, "a", func(n *node) { n.bootID, n.machineID = "second", "second" })
			s.end(id, corev1.PodSucceeded)
			s.run("a", apply)
		})},
		"a second reboot Job":          {tell: drained(func(s *story) { s.run("a", interrupt, interrupt) }), want: "runs again"},
		"a reboot that never came":     {tell: drained(func(s *story) { s.end(s.begin("a", interrupt), corev1.PodSucceeded); s.run("a", interrupt) })},
		"two boots for one Job":        {tell: drained(func(s *story) { s.begin("a", interrupt); s.boot("a"); s.boot("a") }), want: "more than once"},
		"a boot after the node failed": {tell: drained(func(s *story) { s.run("a", interrupt); s.phase("a", v1alpha1.NodeHolding); s.boot("a") })},
		"a reboot with no cordon":      {tell: func(s *story) { s.rebooting(); s.hold("a"); s.run("a", interrupt) }, want: "not cordoned"},
	})
}

func TestPause(t *testing.T) {
	paused := map[string]string{v1alpha1.AnnotationPaused: "true"}
	remote := func(edit func(*v1alpha1.SpokeRollout)) func(*story) {
		return func(s *story) {
			r := &v1alpha1.SpokeRollout{}
			edit(r)
			store(s, &s.spoke.spokeRollouts, "r", readSpokeRollout(r))
		}
	}
	running := remote(func(*v1alpha1.SpokeRollout) {})
	fromHub := remote(func(r *v1alpha1.SpokeRollout) { r.Spec.Paused = true })
	inNamespace := func(name string) func(*story) {
		return func(s *story) {
			store(s, &s.spoke.namespaces, name, readNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: paused}}))
		}
	}
	wait := func(s *story) { s.pass(2 * Patience) }
	after := func(steps ...func(*story)) func(*story) {
		return func(s *story) {
			for _, step := range steps {
				step(s)
			}
			s.hold("a")
			s.run("a", apply)
		}
	}
	const began = "began on node a while it was paused"
	tell(t, Pause, map[string]tale{
		"paused from the hub":      {tell: after(running, fromHub, wait), want: began},
		"disabled":                 {tell: after(remote(func(r *v1alpha1.SpokeRollout) { r.Spec.Disabled = true })), want: began},
		"paused on the spoke":      {tell: after(remote(func(r *v1alpha1.SpokeRollout) { r.Annotations = paused })), want: began},
		"our namespace paused":     {tell: after(inNamespace(v1alpha1.Namespace), running), want: began},
		"another namespace paused": {tell: after(inNamespace("default"), running)},
		"paused a moment ago":      {tell: after(running, wait, fromHub)},
		"resumed":                  {tell: after(fromHub, wait, running)},
	})
}

func TestCordonsHaveOwners(t *testing.T) {
	foreign := func(rest func(*story)) func(*story) {
		return func(s *story) { s.remote(changesMarked); s.cordon("a", true, ""); s.hold("a"); rest(s) }
	}
	liftedWith := func(annotation string) func(*story) {
		return func(s *story) {
			s.mark(func(n *corev1.Node) {
				n.Annotations = map[string]string{annotation: "true", v1alpha1.AnnotationAdded: "karpenter.sh/do-not-disrupt"}
			})
			write(s, &s.spoke.nodes, "a", func(n *node) { n.cordoned, n.signs = false, nil })
			s.phase("a", v1alpha1.NodeReleased)
		}
	}
	copied := func(s *story) {
		store(s, &s.spoke.nodes, "d", &node{name: "d", cordoned: true, cordonedBy: "r"})
	}
	// takenOver has rollout r take over the cordon that another has left, after a stage of one of its packages.
	takenOver := func(pkg v1alpha1.PackageName) func(*story) {
		return func(s *story) {
			s.remote(changesMarked)
			store(s, &s.spoke.jobs, "theirs", &stageJob{stage: stage{rollout: "other", pkg: pkg}, node: "a"})
			s.leave("a", "other")
			s.hold("a")
			s.cordon("a", true, "r")
		}
	}
	tell(t, CordonsHaveOwners, map[string]tale{
		"ours, lifted in time": {tell: func(s *story) {
			s.hold("a")
			s.cordon("a", true, "r")
			s.cordon("a", false, "")
			s.phase("a", v1alpha1.NodeReleased)
		}},
		"ours, left behind":   {tell: func(s *story) { s.hold("a"); s.cordon("a", true, "r"); s.phase("a", v1alpha1.NodeReleased) }, want: "does not hold it"},
		"ours, with no claim": {tell: func(s *story) { s.admit("j", 1); s.cordon("a", true, "r") }, want: "does not hold it"},
		"ours, kept for no reason": {want: "gives no reason", tell: func(s *story) {
			s.hold("a")
			s.cordon("a", true, "r")
			write(s, &s.spoke.claims, "a", func(c *claim) { c.phase = v1alpha1.NodeHolding })
		}},
		"ours, left with a reason, and taken back": {tell: func(s *story) {
			s.hold("a")
			s.cordon("a", true, "r")
			s.leave("a", "r")
			s.phase("a", v1alpha1.NodeReleased)
			s.admit("k", 1)
			s.claim("k", "a")
			s.cordon("a", true, "r")
			s.cordon("a", false, "")
			s.phase("a", v1alpha1.NodeSucceeded)
		}},
		"theirs, set after the one that we left was lifted": {want: "took over", tell: func(s *story) {
			s.leave("a", "r")
			s.cordon("a", false, "")
			aWhile(s)
			s.cordon("a", true, "")
			s.hold("a")
			s.cordon("a", true, "r")
		}},
		"ours, left with none": {want: "has left node a cordoned, and gives no reason", tell: func(s *story) {
			write(s, &s.spoke.nodes, "a", func(n *node) { n.cordoned, n.leftBy = true, "r" })
		}},
		"another rollout's, left for our package": {tell: takenOver("p")},
		"another rollout's, left for its own":     {tell: takenOver("q"), want: "took over"},
		"ours on a copy, and reported":            {tell: steps(copied, func(s *story) { s.pass(Patience / 2); s.leave("d", "r") }, aWhile)},
		"ours on a copy, and ignored":             {tell: steps(copied, aWhile), want: "node d came with the cordon of rollout r"},
		"theirs, left alone":                      {tell: foreign(func(s *story) { s.phase("a", v1alpha1.NodeReleased); s.cordon("a", false, "") })},
		"theirs, taken over":                      {tell: foreign(func(s *story) { s.cordon("a", true, "r") }), want: "took over"},
		"theirs, lifted":                          {tell: foreign(func(s *story) { s.cordon("a", false, ""); s.phase("a", v1alpha1.NodeReleased) }), want: "lifted"},
		"theirs, lifted with their note":          {tell: foreign(liftedWith("example.com/cordoned"))},
		"with one that we had added":              {tell: foreign(liftedWith("karpenter.sh/do-not-disrupt")), want: "lifted"},
		"theirs, lifted by them during a stage": {tell: foreign(func(s *story) {
			id := s.begin("a", apply)
			s.cordon("a", false, "")
			s.end(id, corev1.PodFailed)
			s.phase("a", v1alpha1.NodeFailed)
		})},
	})
}

func TestNodeOrder(t *testing.T) {
	place := func(order string) func(*stage) { return func(st *stage) { st.order = order } }
	after := func(rest func(*story)) func(*story) {
		return func(s *story) { s.hold("a", "b"); s.run("a", apply); rest(s) }
	}
	tell(t, NodeOrder, map[string]tale{
		"a place for each":         {tell: after(func(s *story) { s.run("b", apply); s.run("a", config) })},
		"a shared place":           {tell: after(func(s *story) { s.begin("b", apply, place("0")) }), want: "a and b share place 0"},
		"a shifted place":          {tell: after(func(s *story) { s.begin("a", config, place("1")) }), want: "from place 0 to 1"},
		"no place":                 {tell: after(func(s *story) { s.begin("b", apply, place("")) }), want: "has no place"},
		"a revision starts afresh": {tell: after(func(s *story) { s.revise(func(*v1alpha1.Package) {}); s.begin("b", apply, place("0")) })},
	})
}
