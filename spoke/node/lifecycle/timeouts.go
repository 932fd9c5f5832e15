package lifecycle

import "time"

// How long something may take before it fails the node. The rollout's own timeouts are in its spec.
const (
	// notReadyFor is how long a node that we are changing may be down outside a reboot. With the time that Kubernetes takes to notice, that is ten minutes.
	notReadyFor = 9 * time.Minute
	// goDownWithin is long enough for a host that has gone silent to be marked NotReady.
	goDownWithin = 2 * time.Minute
	// detachWithin bounds the wait for volumes where the rollout sets no evictionTimeout. Kubernetes forces a detach after six minutes.
	detachWithin = 10 * time.Minute
	// blip is how long a failed pull or a refused write may last, and still pass by itself.
	blip = 30 * time.Second
	// longestBackoff outlasts the Job controller's wait before it replaces a pod, which an eviction causes too.
	longestBackoff = 11 * time.Minute
	// shortestTrial is the least that a host waits by default. It outlasts a restart of the spoke's manager or its API server.
	shortestTrial = 10 * time.Minute
	// answerWithin is how long an offered node waits for another rollout to take it, or to get in line. That takes a pass of each of the two.
	answerWithin = 15 * time.Second
	// kubeletGrace lets the kubelet end a check that overruns. That keeps the pod's log, which deleting the Job does not.
	kubeletGrace = time.Minute
)

// When a wait counts as blocked. That costs writes on the spoke and the hub, so what takes its usual time is not shown.
const (
	// Slow is for a pod to start or to shut down, a host to boot, and a node to turn healthy.
	Slow = 30 * time.Second
	// slowToDetach is shorter, since the pods are gone by then, and the node is idle.
	slowToDetach = 5 * time.Second
)

// How often to look at what no watch tells of. The spoke caches neither other people's pods
// nor ResourceSlices, so that its memory does not grow with the cluster's.
const (
	// recheckLeaving is for pods and volumes that are on their way out: the node is out of service meanwhile.
	recheckLeaving = time.Second
	// recheckWholeJobs is longer, since no selector finds a job's pods, and so it takes a list of their namespace.
	recheckWholeJobs = 30 * time.Second
	// recheck is for all else.
	recheck = 5 * time.Second
	// askAgainShare makes the wait before a refused write is tried again a quarter of the run's age. Each try is a request, so they get rarer.
	askAgainShare = 4
)
