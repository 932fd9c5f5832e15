//go:build linux

// Package agent carries out one protocol.Request on a node: it copies a
// package to the host, runs a stage and its check there, interrupts the
// host, or looks for drift on it. What scripts see is NodeWright's package contract;
// docs/reference/package-format.md describes it.
//
// The agent can be killed at any point. Every write is atomic or is made again
// by the next run, and a run is marked finished only after everything that a
// later stage depends on.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"time"

	"fleetwright.dev/fleetwright/spoke/agent/manifest"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

// Agent is the surroundings of a run.
type Agent struct {
	// HostDir is where the host's root is mounted.
	HostDir string
	// ContainerDir is the root of the container, in which steps with on_host: false run.
	ContainerDir string
	// PackageDir holds the package. An interrupt doesn't need it.
	PackageDir string
	// ConfigDir is the ConfigMap volume, which may be absent.
	ConfigDir string
	// ScratchDir takes what a verification writes.
	ScratchDir string
	// RequestFile holds the Request.
	RequestFile string
	// ReportFile receives the Report.
	ReportFile string
	// Environ is the container's environment, as NAME=value.
	Environ []string
	// Log receives the agent's messages and the steps' output.
	Log io.Writer
	// RebootWait is how long a host may take to kill the agent after accepting a reboot.
	RebootWait time.Duration

	// Program is the agent's own file, which a trial copies to the host as its watcher.
	Program string
	// WatcherWait is how long that may take to start.
	WatcherWait time.Duration
	// Poll is the time between two looks at a trial.
	Poll time.Duration
	// SettleStepLimit bounds each step of a trial's keep or undo, so that what follows still comes.
	SettleStepLimit time.Duration
}

// InPod returns the Agent of a stage pod.
func InPod() Agent {
	return Agent{
		HostDir:      protocol.HostDir,
		ContainerDir: "/",
		PackageDir:   manifest.ImageDir,
		ConfigDir:    protocol.ConfigDir,
		ScratchDir:   protocol.ScratchDir,
		RequestFile:  filepath.Join(protocol.RequestDir, protocol.RequestFile),
		ReportFile:   "/dev/termination-log",
		Environ:      os.Environ(),
		Log:          os.Stdout,
		RebootWait:   5 * time.Minute,

		Program:         "/proc/self/exe",
		WatcherWait:     time.Minute,
		Poll:            500 * time.Millisecond,
		SettleStepLimit: 10 * time.Minute,
	}
}

// OnHost returns the Agent of a trial's watcher.
func OnHost() Agent {
	a := InPod()
	a.HostDir = "/"
	return a
}

// run is one pod's work on a Request.
type run struct {
	agent   Agent
	req     protocol.Request
	host    host
	dirs    layout
	env     environment
	secrets secrets
	log     *log.Logger
	// readOnly is true for a verification or a preflight, which keeps no logs on the host.
	readOnly bool
	// stepLimit is zero in a stage, which has one limit for all of its steps.
	stepLimit time.Duration
	// trial is the host's, as of when the run last had the host's lock.
	trial *trial
}

// Run carries out the Request and writes the Report. Once ctx is done, the
// running step may finish but no other starts. The error holds no secret.
func (a Agent) Run(ctx context.Context) error {
	var (
		report protocol.Report
		hidden secrets
	)
	r, err := a.newRun()
	if err == nil {
		r.dieAtLimit()
		hidden = r.secrets
		report.Files, err = r.refuseStray()
	}
	if err == nil {
		var known record
		known, err = r.once(ctx)
		report.EmptyStages, report.Lasting = known.EmptyStages, known.Lasting
		report.Ahead = errors.Is(err, errAhead)
		if late, ok := errors.AsType[*lateError](err); ok {
			report.Trial = late.outcome
		}
	}
	if err != nil {
		report.Failure = failureOf(err, hidden)
		err = errors.New(hidden.clean(err.Error()))
	}
	return errors.Join(err, writeReport(a.ReportFile, report))
}

func (a Agent) newRun() (*run, error) {
	req, err := readRequest(a.RequestFile)
	if err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	h, err := openHost(a.HostDir)
	if err != nil {
		return nil, err
	}
	container := parseEnviron(a.Environ)
	dirs := newLayout(req)
	return &run{
		agent:   a,
		req:     req,
		host:    h,
		dirs:    dirs,
		env:     agentEnvironment(container, req, dirs),
		secrets: newSecrets(container, req.SecretEnv),
		log:     log.New(a.Log, "", 0),
	}, nil
}

// newErrand returns a run that has no Request.
func (a Agent) newErrand() (*run, error) {
	h, err := openHost(a.HostDir)
	if err != nil {
		return nil, err
	}
	return &run{agent: a, host: h, env: environment{"PATH": standardPath}, log: log.New(a.Log, "", 0), stepLimit: a.SettleStepLimit}, nil
}

func readRequest(file string) (protocol.Request, error) {
	var req protocol.Request
	data, err := os.ReadFile(file)
	if err != nil {
		return req, err
	}
	if err := json.Unmarshal(data, &req); err != nil {
		return req, err
	}
	if req.RunID == "" || req.Rollout == "" || req.Package == "" {
		return req, errors.New("runID, rollout and package are all required")
	}
	if t := req.Trial; t != nil && (t.ID == "" || t.WithinSeconds <= 0 || t.WithinSeconds > math.MaxInt64/int64(time.Second)) {
		return req, errors.New("a trial needs an id, and a positive withinSeconds")
	}
	switch req.Stage {
	case protocol.StageUninstall, protocol.StageUpgrade, protocol.StageApply, protocol.StageConfig, protocol.StagePostInterrupt:
	case protocol.StageInterrupt:
		if req.Interrupt == nil {
			return req, errors.New("the interrupt stage names no interrupt")
		}
	default:
		return req, fmt.Errorf("unknown stage %q", req.Stage)
	}
	return req, nil
}

// once does the work under the host's lock, unless an earlier pod finished it.
// It returns the run's record, which has what is known of the package.
func (r *run) once(ctx context.Context) (rec record, err error) {
	err = r.locked(ctx, func() (err error) {
		if rec, err = r.loadRecord(); err != nil {
			return err
		}
		if err := r.joinTrial(ctx, &rec); err != nil {
			return err
		}
		if err = r.unlessFinished(ctx, &rec); rec.overtaken {
			return err
		}
		return errors.Join(err, r.leaveTrial(err))
	})
	if !errors.Is(err, errUndoing) {
		return rec, err
	}
	if err := r.awaitUndo(ctx); err != nil {
		return rec, err
	}
	if r.trial == nil || r.trial.live() {
		return rec, errors.New("the host has undone a trial meanwhile, so this stage was not run")
	}
	return rec, &lateError{r.trial.Outcome}
}

func (r *run) unlessFinished(ctx context.Context, rec *record) error {
	if rec.Finished {
		r.logf("stage %s has already finished on this host", r.req.Stage)
	} else if err := r.work(ctx, rec); err != nil {
		return err
	}
	if r.trial.has(r.req.Package) {
		return nil // An undo may need the old copies.
	}
	if err := r.removeOldFolders(); err != nil {
		r.logf("warning: %v", err)
	}
	return nil
}

func (r *run) work(ctx context.Context, rec *record) error {
	err := r.withMemo(rec, func() error {
		if r.req.Stage == protocol.StageInterrupt {
			return r.interrupt(ctx)
		}
		return r.stage(ctx, rec)
	})
	if err != nil {
		return err
	}
	rec.Finished = true
	if err := r.saveRecord(*rec); err != nil {
		return err
	}
	r.logf("stage %s finished", r.req.Stage)
	return nil
}

func (r *run) logf(format string, args ...any) {
	r.log.Print("[agent] ", r.secrets.clean(fmt.Sprintf(format, args...)))
}
