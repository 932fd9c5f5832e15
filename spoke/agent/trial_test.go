//go:build linux

package agent

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

const (
	began, wasUndone, wasKept = "begin " + copyDir, "undo " + copyDir, "keep " + copyDir
	unconfirmed               = "the change was not confirmed within 10m0s"
)

var kept = protocol.TrialReport{ID: "t1", State: protocol.TrialKept}

func TestKeepLeavesOnlyTheOutcome(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	equal(t, "before", protocol.TrialAbsent, n.order(protocol.OrderKeep).State)
	n.setEnv("TOKEN", "hunter2")
	n.req.SecretEnv = []string{"TOKEN"}
	n.put("package/root_dir/etc/new", "")
	n.hook(protocol.HookTrial, `[[ -e /etc/new ]] && laid=laid; echo $1 $TOKEN $laid >>/trace; echo $1 >>$FLEETWRIGHT_TRIAL_DIR/calls; echo $TOKEN; [[ $1 != keep ]]`)
	n.setApplyScript("cat $FLEETWRIGHT_TRIAL_DIR/calls >>/trace")
	n.passes(apply)
	n.passes(config)
	n.wantTrace("begin hunter2", "begin")
	n.wantMode(trialFile, 0o600)
	if unit := n.read(unitDir + "/" + watcherUnit); !strings.Contains(unit, "ExecStart=/opt/fleetwright-watcher watch\n") || !n.has(wantsLink("emergency.target")) {
		t.Errorf("the unit is\n%s", unit)
	}
	n.must(n.settle(t.Context(), "another", protocol.OrderUndo))
	equal(t, "another's", protocol.TrialAbsent, n.report().Trial.State)

	for _, do := range []protocol.OrderKind{protocol.OrderKeep, protocol.OrderKeep, protocol.OrderUndo} {
		equal(t, string(do), kept, n.order(do))
	}
	n.fails(apply, "already kept")
	n.wantTrace("keep hunter2 laid")
	n.wantNoTrialLeft()
	if log := n.podLog.String(); strings.Contains(log, "hunter2") || !strings.Contains(log, "is kept, but: step trial-keep failed") {
		t.Error(log)
	}
}

func TestTheClockUndoesAndALateStageChangesNothing(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.setApplyScript("echo apply >>/trace")
	n.setManifest(manifestOf(modes{"apply": {stepOf("apply.sh").with("idempotence", false)}, "apply-check": {stepOf("ok.sh")}}))
	n.passes(apply)
	n.setUptime(600)
	n.req.Interrupt = &protocol.Interrupt{Type: protocol.InterruptService, Services: []string{"containerd"}}
	n.passes(interrupt)
	n.wantTrace(began, "apply", "systemctl daemon-reload", "systemctl restart containerd")
	n.setUptime(1199)
	equal(t, "hold", protocol.TrialHeld, n.order(protocol.OrderHold).State)
	n.setUptime(5000)

	n.script("check.sh", "echo first; echo no route; exit 7")
	n.setManifest(manifestOf(modes{"config": {}, "config-check": {stepOf("check.sh")}}))
	n.fails(config, "no route")
	n.setUptime(5600)
	n.awaitPhase(phaseEnded)
	want := undone(unconfirmed+"; before that, step the-step failed with exit code 7: no route", "limits")
	equal(t, "keep", want, n.order(protocol.OrderKeep))
	n.fails(interrupt, "has undone its trial")
	equal(t, "the stage's report", &want, n.report().Trial)
	n.wantTrace(wasUndone, "systemctl daemon-reload", "systemctl reset-failed containerd", "systemctl restart containerd")
	n.wantNoTrialLeft()
	for _, name := range []string{copyDir, rootDir + "/history/pn.json", ledgerOf("tuning", "limits")} {
		n.wantGone(name)
	}

	n.req.Trial.ID = "t2"
	n.setManifest(applying(stepOf("apply.sh").with("idempotence", false)))
	n.passes(apply)
	n.wantTrace(began, "apply")
}

func TestALatePodOfAStageFromBeforeTheTrialLeavesItAlone(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	asked := n.req.Trial
	n.req.Trial, n.req.Package = nil, "earlier"
	n.passes(apply)
	late := n.req
	n.req.Trial, n.req.Package = asked, "limits"
	n.passes(apply)
	n.order(protocol.OrderHold)
	n.wantTrace("apply", began, "apply")

	n.req = late
	n.podPasses()
	equal(t, "held", true, n.trial().Clock.Held)
	n.req.Trial = asked
	equal(t, "keep", kept, n.order(protocol.OrderKeep))
	n.wantTrace(wasKept)
}

func TestALatePodOfAnEarlierStageLeavesTheHoldOn(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.passes(apply)
	late := n.req
	n.passes(config)
	n.order(protocol.OrderHold)

	n.req = late
	n.podPasses()
	equal(t, "held", true, n.trial().Clock.Held)
	equal(t, "keep", kept, n.order(protocol.OrderKeep))
}

func TestNoUndoUnderARunningStage(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.setApplyScript("echo 9000.00 1 >/next; mv /next /proc/uptime; sleep 0.3")
	n.passes(apply)
	equal(t, "keep", kept, n.order(protocol.OrderKeep))
}

func TestWhoeverFindsTheTrialDueStartsTheWatcher(t *testing.T) {
	n := newTrialNode(t)
	stop := n.withSystemd()
	n.passes(apply)
	stop()
	n.setUptime(605)
	n.fails(apply, unconfirmed)
	n.wantTrace(began, "apply", wasUndone)
}

func TestALaterBootEndsAHold(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.setUptime(9000)
	n.passes(apply)
	n.order(protocol.OrderHold)
	n.boots("second", oldCmdline)
	n.eventually("the boot is noted", func() bool { return n.trial().Clock.Since.BootID == "second" })
	equal(t, "phase", phaseArmed, n.trial().Phase)
	n.setUptime(605)
	equal(t, "keep", undone(unconfirmed, "limits"), n.order(protocol.OrderKeep))
	n.wantTrace(began, "apply", wasUndone)
}

// release makes a package without the hook, whose steps trace their version.
func (n *node) release(version string) {
	n.req.Revision++
	n.req.Version = version
	n.must(os.RemoveAll(n.dir + "/package"))
	ok := []fields{stepOf("ok.sh")}
	n.script("id.sh", `echo $1 $SKYHOOK_RESOURCE_ID >>/trace`)
	n.put("package/root_dir/etc/app.conf", version)
	n.setManifest(manifestOf(modes{
		"apply": {stepOf("id.sh", "apply").with("idempotence", false)}, "apply-check": ok,
		"config": {traced("config", version)}, "config-check": ok,
		"uninstall": {traced("uninstall", version)}, "uninstall-check": ok,
	}).with("package_version", version))
}

// withOldRelease installs 1.0.0 with no trial, and returns the host's files before it readies 2.0.0 for one.
func (n *node) withOldRelease() map[string]string {
	trial := n.req.Trial
	n.req.Trial, trial.Entry = nil, protocol.EntryRequired
	n.req.Asker, n.req.Memo = protocol.Asker{Node: "n", StateUID: "s"}, "old"
	n.put("host/etc/hosts", "the host's")
	n.must(os.Chmod(n.onHost("/etc/hosts"), 0o640))
	n.release("1.0.0")
	n.passes(apply)
	n.passes(config)
	n.must(os.Remove(n.onHost("/trace")))
	before := n.lastingFiles()
	n.release("2.0.0")
	n.put("package/root_dir/etc/hosts", "the package's")
	n.put("package/root_dir/etc/new/file", "")
	n.req.Trial, n.req.Memo = trial, "new"
	return before
}

// lastingFiles leaves out what tells of runs and trials, and not of the host's state.
func (n *node) lastingFiles() map[string]string {
	files := n.hostFiles()
	maps.DeleteFunc(files, func(name, _ string) bool {
		return name == recordsFile || name == trialFile || name == "/boot/grub/grubenv" || within("/proc", name) || within("/run", name) || strings.HasSuffix(name, tempName)
	})
	return files
}

func (n *node) recalledMemo() string {
	n.put("request.json", toJSON(n.t, protocol.Question{Asker: protocol.Asker{Node: "n", StateUID: "rebuilt"}}))
	n.must(scratchAgent(n.dir, nil, io.Discard).Recall())
	for _, memo := range n.report().Memos {
		return memo.Data
	}
	return ""
}

func TestANewNodeStateTakesOverAHostsFirstTrial(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.req.Asker, n.req.Memo = protocol.Asker{Node: "n", StateUID: "lost"}, "new"
	n.passes(apply)
	equal(t, "memo", "", n.recalledMemo())
	n.req.Asker.StateUID, n.req.Trial.ID = "rebuilt", "t2"
	n.passes(apply)
	equal(t, "keep", protocol.TrialKept, n.order(protocol.OrderKeep).State)
}

func TestAStuckUndoLeavesNoMemo(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.withOldRelease()
	n.hook(protocol.HookTrial, `[[ $1 != undo ]]`)
	n.passes(upgrade)
	equal(t, "stuck", []string{"limits"}, n.order(protocol.OrderUndo).Stuck)
	equal(t, "memo", "", n.recalledMemo())
}

func TestWithoutTheHookTheUndoGoesBackToTheOldCopy(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	before := n.withOldRelease()
	n.passes(upgrade)
	n.passes(config)
	n.wantTrace("apply tuning-uid-3_limits_2.0.0", "config 2.0.0")
	equal(t, "memo while armed", "old", n.recalledMemo())

	equal(t, "undo", undone("", "limits"), n.order(protocol.OrderUndo))
	n.wantTrace("uninstall 2.0.0", "apply tuning-uid-2_limits_1.0.0", "config 1.0.0")
	equal(t, "host", before, n.lastingFiles())

	n.req.Trial.ID = "t2"
	n.passes(upgrade)
	n.passes(config)
	n.order(protocol.OrderKeep)
	equal(t, "memo once kept", "new", n.recalledMemo())
	n.wantGone(rootDir + "/limits-1.0.0-uid-2")
}

func TestAStuckUndoStopsNoOther(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.req.Trial.Reboots = true
	n.hook(protocol.HookTrial, `[[ $1 == undo ]] || exit 0; echo ${PWD##*/} >>/trace; [[ $PWD != */b-* ]] || { echo locked; sleep 60; }`)
	n.setApplyScript("")
	for _, name := range []string{"a", "b", "c"} {
		n.req.Package = name
		n.passes(apply)
	}
	want := undone("", "a", "c")
	want.Stuck, want.Fault = []string{"b"}, "step trial-undo failed: it has not ended within 2s: locked"
	equal(t, "undo", want, n.order(protocol.OrderUndo))
	n.wantTrace("c-1.2.0-uid-1", "b-1.2.0-uid-1", "a-1.2.0-uid-1")
	equal(t, "guard", true, n.has(customCfg))

	n.req.Trial.ID, n.req.Package = "t2", "a"
	n.passes(apply)
	n.order(protocol.OrderUndo)
	equal(t, "guard after a later undo", true, n.has(customCfg))
	n.req.Trial.ID = "t3"
	n.passes(apply)
	n.order(protocol.OrderKeep)
	equal(t, "guard after a keep with no reboot", true, n.has(customCfg))
	n.req.Trial = nil
	n.ordersReboot()
	n.wantNoTrialLeft()
}

func TestTheGuardOutlastsARebootForAPackageInNoTrial(t *testing.T) {
	n := newTrialNode(t)
	stop := n.withSystemd()
	n.req.Trial.Reboots = true
	n.passes(apply)
	n.req.Trial.RebootsFor = []string{"kernel", "limits"}
	n.ordersReboot()
	stop()
	n.bootsByGRUB("dead")
	n.bootsByGRUB("third")
	got := n.order(protocol.OrderUndo)
	equal(t, "undone and stuck", [][]string{{"limits"}, {"kernel"}}, [][]string{got.Undone, got.Stuck})
	equal(t, "guard", true, n.has(customCfg))

	n.awaitNoWatcher()
	n.req.Trial.ID = "t2"
	n.passes(apply)
	n.ordersReboot()
	stop()
	n.bootsByGRUB("fourth")
	equal(t, "a retry that boots", protocol.TrialKept, n.order(protocol.OrderKeep).State)
	n.wantNoTrialLeft()
}

// The spoke gives such a trial up when a job outlasts its patience, and the job may still run.
func TestNoStageFromOutsideHasAHeldTrialReboot(t *testing.T) {
	n := newTrialNode(t)
	stop := n.withSystemd()
	n.req.Trial.Reboots = true
	n.passes(apply)
	n.ordersReboot()
	stop()
	n.bootsByGRUB("second")
	n.order(protocol.OrderHold)
	n.req.Trial, n.req.Rollout = nil, "other"
	n.fails(apply, "drain and reboot the node")
	equal(t, "phase", phaseArmed, n.trial().Phase)
}

func TestRebootsOnTrial(t *testing.T) {
	for name, c := range map[string]struct {
		then  func(*node)
		want  protocol.TrialReport
		trace []string
	}{
		"a good boot": {func(n *node) { n.bootsByGRUB("second"); n.podPasses() }, kept, []string{wasKept}},
		"a panic": {func(n *node) {
			n.bootsByGRUB("dead")
			n.bootsByGRUB("third")
			equal(n.t, "the interrupt's state", protocol.TrialUndone, n.pod().Trial.State)
		}, undone("the new boot failed, and the host fell back to its old entry", "limits"), []string{wasUndone}},
		"a power cut after a good boot": {
			func(n *node) { n.bootsByGRUB("second"); n.podPasses(); n.bootsByGRUB("third") },
			undone("the host restarted before its new boot was confirmed, and fell back to its old entry", "limits"), []string{wasUndone},
		},
		"never Ready": {func(n *node) {
			n.bootsByGRUB("second")
			n.podPasses()
			n.setUptime(605)
			n.awaitPhase(phaseRebooting)
			n.awaitNoWatcher()
			n.bootsByGRUB("third")
			n.wantFile("/proc/cmdline", oldCmdline+"\n")
		}, undone(unconfirmed, "limits"), []string{wasUndone, "reboot"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newTrialNode(t)
			stop := n.withSystemd()
			n.req.Trial.Reboots = true
			n.setApplyScript("[[ -e " + customCfg + " && -z $FLEETWRIGHT_BOOT_FAULT ]]")
			n.passes(apply)
			n.ordersReboot()
			n.wantTrace(began, "reboot")
			stop()
			c.then(n)
			equal(t, "keep", c.want, n.order(protocol.OrderKeep))
			n.wantTrace(c.trace...)
			n.wantNoTrialLeft()
		})
	}
}

func TestAPowerCutIsNotTakenForTheTrialsBoot(t *testing.T) {
	for _, interruptRuns := range []bool{false, true} {
		n := newTrialNode(t)
		n.withSystemd()
		n.req.Trial.Reboots = true
		n.passes(apply)
		n.bootsByGRUB("second")
		if interruptRuns {
			n.req.Interrupt = &protocol.Interrupt{Type: protocol.InterruptReboot, BootID: "first"}
			n.fails(interrupt, "has undone")
		}
		equal(t, "keep", undone("the host restarted into its old entry before the new one could be tried", "limits"), n.order(protocol.OrderKeep))
		n.wantTrace(began, "apply", wasUndone)
	}
}

func TestWithNoGuardTheTimerStillReboots(t *testing.T) {
	n := newTrialNode(t)
	n.withSystemd()
	n.must(os.Remove(n.onHost("/boot/vmlinuz-6.1")))
	n.req.Trial.Reboots = true
	n.setApplyScript(`[[ $FLEETWRIGHT_BOOT_FAULT == *vmlinuz-6.1* ]]`)
	n.passes(apply)
	n.ordersReboot()
	n.boots("second", oldCmdline)
	n.podPasses()
	n.setUptime(605)
	n.awaitPhase(phaseRebooting)
	n.awaitNoWatcher()
	n.boots("third", oldCmdline)
	equal(t, "undo", undone(unconfirmed, "limits"), n.order(protocol.OrderUndo))
	n.wantTrace(began, "reboot", wasUndone, "reboot")
}

func TestStagesFromOutsideTheTrial(t *testing.T) {
	for name, edit := range map[string]func(*protocol.Request){
		"no trial":        func(req *protocol.Request) { req.Trial = nil },
		"another rollout": func(req *protocol.Request) { req.Rollout = "other" },
	} {
		t.Run(name, func(t *testing.T) {
			n := newTrialNode(t)
			n.withSystemd()
			n.passes(apply)
			edit(&n.req)
			n.fails(apply, "unconfirmed change of rollout tuning")
			n.awaitPhase(phaseEnded)
			n.wantTrace(began, "apply", wasUndone)
		})
	}
	t.Run("a later revision", func(t *testing.T) {
		n := newTrialNode(t)
		n.withSystemd()
		n.req.Trial.ID = "t0"
		n.passes(apply)
		n.req.Trial.ID, n.req.Revision = "t1", 2
		n.passes(apply)
		equal(t, "undo", undone("", "limits"), n.order(protocol.OrderUndo))
		later := rootDir + "/limits-1.2.0-uid-2"
		n.wantTrace(began, "apply", "begin "+later, "apply", "undo "+later, wasUndone)
		n.wantGone(ledgerOf("tuning", "limits"))
	})
}

func TestAChangeThatCannotBeUndone(t *testing.T) {
	n := newTrialNode(t)
	n.hook(protocol.HookTrial, "echo $1 >>/trace; echo no way back; exit 3")
	n.setApplyScript(`echo "apply ${FLEETWRIGHT_TRIAL_DIR-unset}" >>/trace`)
	n.req.Trial.Entry = protocol.EntryRequired
	n.fails(apply, "no way back\nthe package cannot undo this change; "+withoutTrial)
	n.wantTrace("begin")
	n.req.Trial.Entry = protocol.EntryOffered
	n.passes(apply)
	n.passes(apply)
	n.wantTrace("begin", "apply unset", "apply unset")
	equal(t, "keep", protocol.TrialAbsent, n.order(protocol.OrderKeep).State)
	n.wantNoTrialLeft()
}

func TestAWatcherThatDoesNotRunFailsTheStageUnchanged(t *testing.T) {
	n := newTrialNode(t)
	before := n.withOldRelease()
	n.fails(upgrade, watcherUnit+" does not run")
	n.wantTrace()
	n.wantNoTrialLeft()
	n.wantFile("/etc/hosts", "the host's")

	// The refused copy is not what a later trial goes back to.
	n.withSystemd()
	n.release("3.0.0")
	n.passes(upgrade)
	n.order(protocol.OrderUndo)
	equal(t, "app.conf", before["/etc/app.conf"], n.hostFiles()["/etc/app.conf"])
}

func TestBadOrders(t *testing.T) {
	n := newTrialNode(t)
	if n.settle(t.Context(), "t1", "keep") == nil || n.settle(t.Context(), "", protocol.OrderKeep) == nil {
		t.Error("a bad order was taken")
	}
	n.req.Trial.WithinSeconds = 0
	n.fails(apply, "positive withinSeconds")
	n.req.Trial = nil
	for _, damaged := range []string{"", "{", "{}", `{"id":"t1","phase":"Ended"}`} {
		n.put("host"+trialFile, damaged)
		n.fails(apply, "delete "+trialFile)
	}
}

func TestTheLargestOutcomeFitsAReport(t *testing.T) {
	r, long := &run{}, strings.Repeat("<", 5000)
	failure := r.inOneLine(&stepError{step: "a", output: long})
	largest := &trial{ID: strings.Repeat("i", 64), LastFailure: failure}
	largest.makeDue(long)
	for name := "first"; largest.roomInReport(name) == nil; name = fmt.Sprintf("%010d", len(largest.Packages)) {
		largest.Packages = append(largest.Packages, &tried{Request: protocol.Request{Package: name}})
	}
	largest.Packages[0].Fault = failure
	data, err := encodeReport(protocol.Report{Trial: largest.undoneReport(), Failure: &protocol.Failure{Output: long}})
	if err != nil || len(data) > protocol.MaxReportBytes {
		t.Errorf("the report has %d bytes, and the error is %v", len(data), err)
	}
}

// The test holds the watcher's lock while stages run, so that only the traced process works on the host.
func TestATrialKilledAtAnyPointEndsTheSame(t *testing.T) {
	const arming, keeping, undoing = "arming", "keeping", "undoing"
	life := func(t *testing.T, victim string, point int) (changes int, files map[string]string) {
		n := newTrialNode(t)
		n.withOldRelease()
		n.req.Trial.Reboots = true
		kill := func(part, command string, request any) {
			if part == victim {
				n.environ, n.request = []string{envCommand + "=" + command}, request
				changes, _ = n.podKilledBefore(point)
			}
		}
		claim, err := host{root: n.onHost("/")}.claimWatch()
		n.must(err)
		n.begin(upgrade)
		kill(arming, protocol.CommandRun, nil)
		n.podPasses()
		if victim == keeping {
			kill(keeping, protocol.CommandSettle, protocol.Order{TrialID: "t1", Do: protocol.OrderKeep})
			equal(t, "keep", kept, n.order(protocol.OrderKeep))
		}
		n.must(dropClaim(claim))
		n.setUptime(605)
		kill(undoing, protocol.CommandWatch, nil)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		n.must(scratchAgent(n.dir, nil, io.Discard).Watch(ctx))
		n.wantNoTrialLeft()
		files = n.lastingFiles()
		files[trialFile] = n.read(trialFile)
		return changes, files
	}
	for _, victim := range []string{arming, keeping, undoing} {
		changes, want := life(t, victim, -1)
		stride := 1
		if *killLives > 0 {
			stride += changes / *killLives
		}
		for point := int(*killSeed) % stride; point < changes && !t.Failed(); point += stride {
			t.Run(fmt.Sprint(victim, " ", point), func(t *testing.T) {
				_, got := life(t, victim, point)
				equal(t, "host", want, got)
			})
		}
	}
}
