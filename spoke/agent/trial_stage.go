//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

// errUndoing tells a holder of the host's lock to let go, and wait for the watcher.
var errUndoing = errors.New("the host is undoing its trial")

// lateError is that of a stage whose trial has ended.
type lateError struct{ outcome *protocol.TrialReport }

func (e *lateError) Error() string {
	if e.outcome.State == protocol.TrialKept {
		return "the host has already kept its trial, so this stage was not run"
	}
	return strings.TrimSuffix("the host has undone its trial, so this stage was not run: "+e.outcome.Why, ": ")
}

// joinTrial lets a stage begin, unless the host's trial stands in its way.
func (r *run) joinTrial(ctx context.Context, rec *record) error {
	if err := r.resumeTrial(); err != nil {
		return err
	}
	t, asked := r.trial, r.req.Trial
	switch {
	case t.undoing():
		return errUndoing
	case t == nil:
		return nil
	case !t.live() && asked != nil && asked.ID == t.ID:
		return &lateError{t.Outcome}
	case !t.live():
		return nil
	case rec.overtaken, rec.Finished && r.outsideTrial():
		return nil // A Job's second pod, which has come after later stages.
	case r.outsideTrial():
		if t.Clock.Held && t.Boot == bootTried { // The undo would reboot, and the hold may be for a job.
			return fmt.Errorf("the host has an unconfirmed change of rollout %s, so this stage was not run; retry that rollout, or drain and reboot the node to have it undone", t.Rollout)
		}
		t.makeDue(fmt.Sprintf("a stage of rollout %s came before the change was confirmed", r.req.Rollout))
		if err := errors.Join(r.saveTrial(), r.ensureWatcher(ctx)); err != nil {
			return err
		}
		return fmt.Errorf("the host has an unconfirmed change of rollout %s, which it now undoes, so this stage was not run; retry once the node is Ready", t.Rollout)
	}

	t.ID, t.Clock.Within = asked.ID, time.Duration(asked.WithinSeconds)*time.Second
	if r.reboots() && r.req.Interrupt.BootID != t.Clock.Since.BootID {
		t.dueIfNeverTried()
	}
	if err := r.restartClock(); err != nil {
		return err
	}
	if t.undoing() {
		return errUndoing
	}
	if t.Guarded && !r.reboots() {
		// Steps must not copy the guard's arguments from the host's entries.
		if err := r.host.boot().Disarm(); err != nil {
			return fmt.Errorf("taking the boot guard's arguments from the host's entries: %w", err)
		}
	}
	if err := r.ensureWatcher(ctx); err != nil {
		return err
	}
	return r.guardBoot()
}

func (r *run) outsideTrial() bool { return r.req.Trial == nil || r.req.Rollout != r.trial.Rollout }

func (r *run) reboots() bool {
	return r.req.Stage == protocol.StageInterrupt && r.req.Interrupt.Type == protocol.InterruptReboot
}

// leaveTrial starts the clock anew after a stage, which has ended with this error.
func (r *run) leaveTrial(failure error) error {
	if !r.trial.live() || r.outsideTrial() {
		return nil
	}
	if failed, ok := errors.AsType[*stepError](failure); ok && !errors.Is(failure, errSignaled) {
		r.trial.LastFailure = r.inOneLine(failed)
	} else if failure == nil {
		r.trial.LastFailure = ""
	}
	return r.restartClock()
}

// inOneLine describes a failure, with the last line of a step's output.
func (r *run) inOneLine(err error) string {
	text := err.Error()
	if failed, ok := errors.AsType[*stepError](err); ok && failed.output != "" {
		text += ": " + failed.output[strings.LastIndex(failed.output, "\n")+1:]
	}
	return shorten(strings.Join(strings.Fields(r.secrets.clean(text)), " "), maxCauseBytes)
}

// guardBoot gives a trial that will reboot its guard, if the host can have one.
func (r *run) guardBoot() error {
	t, loader := r.trial, r.host.boot()
	if t.RebootOrdered || !r.req.Trial.Reboots && !r.reboots() {
		return nil
	}
	if loader.IsSet() {
		t.Guarded = true
		return r.saveTrial()
	}
	guard, fault := loader.Plan()
	if fault != nil {
		r.logf("warning: the host cannot fall back from a boot that fails: %v", fault)
		return nil
	}
	if err := r.host.needRoom(guard.Dir, guard.Bytes); err != nil {
		return err
	}
	t.Guarded = true
	if err := r.saveTrial(); err != nil {
		return err
	}
	if err := guard.Set(); err != nil {
		return fmt.Errorf("setting the boot guard: %w", err)
	}
	return r.host.sync()
}

// prepareReboot makes sure that the host's real default is what boots next.
func (r *run) prepareReboot() error {
	t, loader := r.trial, r.host.boot()
	if !t.live() {
		if !loader.IsSet() {
			return nil
		}
		r.logf("removing the boot guard that an earlier trial has left")
		return loader.Remove()
	}
	for _, name := range r.req.Trial.RebootsFor {
		if t.Guarded && !t.has(name) && !slices.Contains(t.Untried, name) {
			if err := t.roomInReport(name); err != nil {
				return err
			}
			t.Untried = append(t.Untried, name)
		}
	}
	t.RebootOrdered = true
	if err := r.saveTrial(); err != nil || !t.Guarded {
		return err
	}
	return loader.TryOnce()
}

// noteRestarts comes before an interrupt's commands, so that an undo can repeat them.
func (r *run) noteRestarts(commands [][]string) error {
	t := r.trial
	if !t.live() {
		return nil
	}
	for _, command := range commands {
		t.Reloaded = t.Reloaded || command[1] == "daemon-reload"
		if command[1] == "restart" && !slices.Contains(t.Services, command[2]) {
			t.Services = append(t.Services, command[2])
		}
	}
	return r.saveTrial()
}
