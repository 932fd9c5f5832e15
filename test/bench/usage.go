package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"fleetwright.dev/fleetwright/test/fleet/sim"
)

// tick is the unit of CPU time in /proc, on every Linux that Kubernetes runs on.
const tick = 10 * time.Millisecond

// program is one of a fleet's.
type program struct {
	cluster   string
	component sim.Component
}

// usage is what a process has used.
type usage struct {
	cpu time.Duration
	// peakMiB is its most resident memory since it started. fileMiB is the part that is mapped from files now, as its own code is.
	peakMiB, fileMiB float64
}

// cost is what some work took.
type cost struct {
	took time.Duration
	// machine is the CPU time of all processes meanwhile.
	machine time.Duration
	// of counts only the CPU time that was spent during the work.
	of map[program]usage
}

func (t *testbed) measure(ctx context.Context, work func() error, programs ...program) (cost, error) {
	before, err := t.usageOf(programs)
	if err != nil {
		return cost{}, err
	}
	ctx, stopProfiles := context.WithCancel(ctx)
	defer stopProfiles()
	t.profile(ctx, programs)
	busyBefore, err := machineCPU()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	c := cost{took: time.Since(began)}
	busyAfter, err := machineCPU()
	if err != nil {
		return cost{}, err
	}
	c.machine = busyAfter - busyBefore
	c.of, err = t.usageOf(programs)
	for p, used := range c.of {
		used.cpu -= before[p].cpu
		c.of[p] = used
	}
	return c, err
}

// machineCPU is the time that all cores have worked since boot: see proc_stat(5).
func machineCPU() (time.Duration, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	var user, nice, system, idle, iowait, irq, softirq int64
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq); err != nil {
		return 0, fmt.Errorf("reading /proc/stat: %w", err)
	}
	return time.Duration(user+nice+system+irq+softirq) * tick, nil
}

func (t *testbed) usageOf(programs []program) (map[program]usage, error) {
	used := map[program]usage{}
	for _, p := range programs {
		pidFile, err := t.fleet.PIDFile(p.cluster, p.component)
		if err != nil {
			return nil, err
		}
		supervisor, err := os.ReadFile(pidFile)
		if err != nil {
			return nil, err
		}
		if used[p], err = usageOfChild(strings.TrimSpace(string(supervisor))); err != nil {
			return nil, fmt.Errorf("measuring the %s of %s: %w", p.component, p.cluster, err)
		}
	}
	return used, nil
}

// usageOfChild passes over the shell that a supervisor keeps beside its program.
func usageOfChild(parent string) (usage, error) {
	dirs, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return usage{}, err
	}
	for _, dir := range dirs {
		stat, _ := os.ReadFile(filepath.Join(dir, "stat")) // Any process may end meanwhile.
		nameEnd := strings.LastIndex(string(stat), ")") + 1
		// These are the fields from the third on: see proc_pid_stat(5).
		fields := strings.Fields(string(stat[nameEnd:]))
		if len(fields) < 13 || fields[1] != parent || strings.HasSuffix(string(stat[:nameEnd]), "(sh)") {
			continue
		}
		status, statusErr := os.ReadFile(filepath.Join(dir, "status"))
		user, userErr := strconv.Atoi(fields[11])
		system, systemErr := strconv.Atoi(fields[12])
		peak, peakErr := mebibytes(string(status), "VmHWM:")
		file, fileErr := mebibytes(string(status), "RssFile:")
		return usage{cpu: time.Duration(user+system) * tick, peakMiB: peak, fileMiB: file}, errors.Join(statusErr, userErr, systemErr, peakErr, fileErr)
	}
	return usage{}, errors.New("it is not running")
}

func mebibytes(status, key string) (float64, error) {
	words := strings.Fields(status)
	at := slices.Index(words, key)
	if at < 0 || at+1 == len(words) {
		return 0, fmt.Errorf("its status in /proc has no %s", key)
	}
	kibibytes, err := strconv.ParseFloat(words[at+1], 64)
	return kibibytes / 1024, err
}
