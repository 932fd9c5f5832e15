package promises

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

const (
	judgeEvery = 2 * time.Second
	// recovery is how long managers may back off after an API server has come back.
	recovery = 30 * time.Second
)

// Watcher checks the promises on one fleet. Its methods may be called from any goroutine.
type Watcher struct {
	// ctx is Watch's. It bounds the reads that the methods make.
	ctx      context.Context
	hub      *cluster
	clusters []*cluster
	spokes   []*watchedSpoke

	// judging lets one round run at a time, and guards the cursors.
	judging   sync.Mutex
	hubJudged cursor
	// hubAway is true from HubLost until HubBack.
	hubAway bool

	mu         sync.Mutex
	violations []Violation
	excuses    map[Promise]int
	// dueSince is when each promise was last reset or excused. Time before that is not held against a manager.
	dueSince map[Promise]time.Time
}

// watchedSpoke is a spoke, and how far it has been judged: alone, and with the hub on either side.
type watchedSpoke struct {
	pair
	cluster               *cluster
	alone, onSpoke, onHub cursor
}

// cursor is the last revision that was judged.
type cursor revision

// advance returns what is new up to a revision.
func (c *cursor) advance(to revision) span {
	fresh := span{revision(*c) + 1, to}
	*c = cursor(to)
	return fresh
}

// Watch checks the promises until ctx ends. spokes holds each cluster's config by the name of its
// Spoke; a Local Spoke has the hub's. Fleetwright's CRDs, and on the hub Kueue's, must be installed.
func Watch(ctx context.Context, hubConfig *rest.Config, spokes map[string]*rest.Config) (_ *Watcher, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	w := &Watcher{ctx: ctx, excuses: map[Promise]int{}, dueSince: map[Promise]time.Time{}}
	if w.hub, err = newCluster("hub", hubConfig, &w.mu); err != nil {
		return nil, err
	}
	w.hub.addHubKinds()
	w.clusters = []*cluster{w.hub}

	fleet, byHost := map[string]*history{}, map[string]*cluster{hubConfig.Host: w.hub}
	for _, name := range slices.Sorted(maps.Keys(spokes)) {
		c := byHost[spokes[name].Host]
		if c == nil {
			if c, err = newCluster(name, spokes[name], &w.mu); err != nil {
				return nil, err
			}
			w.clusters = append(w.clusters, c)
		}
		c.addSpokeKinds()
		fleet[name] = c.history
		w.spokes = append(w.spokes, &watchedSpoke{cluster: c, pair: pair{name: name, hub: w.hub.history, spoke: c.history, fleet: fleet}})
	}

	for _, c := range w.clusters {
		if c.start, err = c.open(ctx); err != nil {
			return nil, err
		}
	}
	w.hubJudged = cursor(w.hub.start)
	for _, s := range w.spokes {
		s.alone, s.onSpoke, s.onHub = cursor(s.cluster.start), cursor(s.cluster.start), w.hubJudged
	}
	// This round's readings come before anything that the caller does next, on every cluster.
	w.judge()
	go wait.UntilWithContext(ctx, func(context.Context) { w.judge() }, judgeEvery)
	return w, nil
}

// Violations returns the promises broken since the start or the last Reset. It first judges all that
// has happened up to the call. What involves a cluster that is down is judged once that is back.
func (w *Watcher) Violations() []Violation {
	w.judge()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.violations)
}

// Reset forgets the violations so far. What has run on each node is remembered.
func (w *Watcher) Reset() {
	w.judge()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.violations = nil
	w.dueSince[NoSilentWait], w.dueSince[NoFalseSuccess] = time.Now(), time.Now()
}

// Excuse ignores a promise until restore is called, as a test must with NoSilentWait and
// NoFalseSuccess while it has stopped a manager. Excuses nest, and restore may be called twice.
func (w *Watcher) Excuse(promise Promise) (restore func()) {
	add := func(excuses int) {
		w.judge()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.excuses[promise] += excuses
		w.dueSince[promise] = time.Now()
		if promise == NoSilentWait {
			w.noteSilence()
		}
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// noteSilence takes an excuse of NoSilentWait to mean that a manager is stopped.
func (w *Watcher) noteSilence() {
	last := len(w.hub.silences) - 1
	switch silent := last >= 0 && w.hub.silences[last].ended.IsZero(); {
	case w.excuses[NoSilentWait] == 0:
		w.hub.silences[last].ended = time.Now()
	case !silent:
		w.hub.silences = append(w.hub.silences, silence{began: time.Now()})
	}
}

// judge runs the checks over what has happened since the last round, on the clusters that answer.
func (w *Watcher) judge() {
	w.judging.Lock()
	defer w.judging.Unlock()
	w.round()
}

// round needs the lock judging.
func (w *Watcher) round() {
	began := time.Now()
	present := w.settle()

	w.mu.Lock()
	defer w.mu.Unlock()
	hubNow, hubUp := present[w.hub]
	if hubUp {
		w.report(checkQuota(w.hub.history, w.hubJudged.advance(hubNow)))
		if overdue, due := w.overdue(NoSilentWait, w.hub, began, hubNow); due {
			w.report(checkSilence(w.hub.history, overdue))
		}
	}
	for _, s := range w.spokes {
		now, up := present[s.cluster]
		if up {
			w.report(judgeSpoke(s.spoke, s.alone.advance(now)))
		}
		if overdue, due := w.overdue(NoSilentWait, s.cluster, began, now); up && due {
			w.report(judgeOverdue(s.spoke, overdue))
		}
		if !up || !hubUp {
			continue
		}
		w.report(judgePair(s.pair, s.onHub.advance(hubNow), s.onSpoke.advance(now)))
		onHub, hubDue := w.overdue(NoFalseSuccess, w.hub, began, hubNow)
		if onSpoke, due := w.overdue(NoFalseSuccess, s.cluster, began, now); due && hubDue {
			w.report(checkStillReady(s.pair, onHub, onSpoke))
		}
	}
}

// settle returns the present revision of each cluster that answers. It then completes the
// histories to a later moment, so that each covers whatever was simultaneous with those revisions.
func (w *Watcher) settle() map[*cluster]revision {
	revisions, errs := make([]revision, len(w.clusters)), make([]error, len(w.clusters))
	var group sync.WaitGroup
	for i, c := range w.clusters {
		if c == w.hub && w.hubAway {
			errs[i] = errHubAway
			continue
		}
		group.Go(func() { revisions[i], errs[i] = c.read(w.ctx) })
	}
	group.Wait()
	for i, c := range w.clusters {
		if errs[i] == nil {
			group.Go(func() { errs[i] = c.catchUp(w.ctx) })
		}
	}
	group.Wait()

	present := map[*cluster]revision{}
	for i, c := range w.clusters {
		if errs[i] == nil {
			present[c] = revisions[i]
		}
	}
	return present
}

// overdue returns a cluster's revisions of the last Patience, if the managers could work all that time.
func (w *Watcher) overdue(promise Promise, c *cluster, now time.Time, present revision) (s span, due bool) {
	from := now.Add(-Patience)
	s = span{c.reachedBy(from), present}
	recovered := len(c.downs) == 0 || from.Sub(c.downs[len(c.downs)-1]) > recovery
	return s, s.first > 0 && recovered && from.After(w.dueSince[promise]) && !c.blind(s)
}

func (w *Watcher) report(found []Violation) {
	for _, v := range found {
		if w.excuses[v.Promise] == 0 && !slices.Contains(w.violations, v) {
			w.violations = append(w.violations, v)
		}
	}
}
