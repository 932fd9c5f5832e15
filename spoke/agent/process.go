//go:build linux

package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// pipeWait is how long a finished process's children may keep its output open.
const pipeWait = time.Second

// process is a step, or a command of an interrupt.
type process struct {
	name string
	// chroot is empty for a process that runs in the container. file and dir are inside it.
	chroot, file, dir string
	args              []string
	env               environment
	successCodes      []int
	// logStem is the host path of its logs, without their time and extension. Without one, it has none.
	logStem string
}

var (
	errSignaled = errors.New("killed by signal")
	errTooSlow  = errors.New("it has not ended")
)

// runWithin kills a process that exceeds a limit, with its group. One that is stuck in the kernel is left behind.
func runWithin(cmd *exec.Cmd, limit time.Duration) error {
	if limit == 0 {
		return cmd.Run()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-time.After(limit):
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may just have ended.
	select {
	case <-ended:
	case <-time.After(2 * pipeWait):
	}
	return fmt.Errorf("%w within %v", errTooSlow, limit)
}

// dieAtLimit ends the agent as the kubelet would, wherever it hangs. The next pod can go on from any point.
func (r *run) dieAtLimit() {
	if limit := time.Duration(r.req.LimitSeconds) * time.Second; limit > 0 {
		// The kill does not wait for the log, whose pipe may be full.
		time.AfterFunc(limit, func() { r.logf("stage %s has not ended within %v, and is killed", r.req.Stage, limit) })
		time.AfterFunc(limit+time.Second, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	}
}

// execute runs p to its end, and returns a *stepError if it fails. It takes no
// context, because a running step may finish when the pod is asked to stop.
func (r *run) execute(p process) error {
	outFile, errFile, closeLogs := r.openLogs(p.logStem)
	defer closeLogs()
	out := &output{run: r}
	stdout, stderr := out.stream("[out]", outFile), out.stream("[err]", errFile)
	cmd := &exec.Cmd{
		Path:      p.file,
		Args:      append([]string{p.file}, p.args...),
		Dir:       p.dir,
		Env:       p.env.list(),
		Stdout:    stdout,
		Stderr:    stderr,
		WaitDelay: pipeWait,
		// The lock dies with the agent, so the step must not outlive it.
		SysProcAttr: &syscall.SysProcAttr{Chroot: p.chroot, Pdeathsig: syscall.SIGKILL, Setpgid: r.stepLimit > 0},
	}

	// Pdeathsig fires when the starting thread ends, not the process.
	runtime.LockOSThread()
	err := runWithin(cmd, r.stepLimit)
	runtime.UnlockOSThread()
	if errors.Is(err, errTooSlow) {
		return &stepError{step: p.name, exitCode: 1, output: out.lastLines(), cause: err}
	}
	stdout.flush()
	stderr.flush()

	if cmd.ProcessState == nil {
		return &stepError{step: p.name, exitCode: 1, cause: err}
	}
	failed := &stepError{step: p.name, output: out.lastLines()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		failed.exitCode = 128 + int32(status.Signal())
		failed.cause = fmt.Errorf("%w %d (%v)", errSignaled, status.Signal(), status.Signal())
		return failed
	}
	code := cmd.ProcessState.ExitCode()
	if slices.Contains(p.successCodes, code) {
		return nil
	}
	failed.exitCode = int32(code)
	if code == 0 {
		failed.cause = fmt.Errorf("exit code 0 is not among its returncodes %v", p.successCodes)
	}
	return failed
}
