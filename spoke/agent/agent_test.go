//go:build linux

package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// blockUntilGo is a step that tells its process ID and waits for the host's /go.
const blockUntilGo = `echo start >>/trace; echo $$ >/pid.tmp; mv /pid.tmp /pid
until [[ -e /go ]]; do sleep 0.01; done; echo end >>/trace`

func TestRepeatedPodRepeatsOnlyTheReport(t *testing.T) {
	n := newNode(t)
	n.setApplyScript("echo ran >>/trace; [[ -e /fixed ]]")
	n.fails(apply, "")
	n.put("host/fixed", "")
	first := n.podPasses()
	n.wantTrace("ran", "ran")
	equal(t, "report", first, n.podPasses())
	equal(t, "empty stages", 2, len(first.EmptyStages))
	n.wantTrace()
}

func TestRecordsAreBoundedAndMayBeDamaged(t *testing.T) {
	n := newNode(t)
	n.setManifest(applying(traced("ran")))
	var old []record
	for i := range maxRecords {
		old = append(old, record{RunID: fmt.Sprint("old-", i), Finished: true})
	}
	n.put("host"+recordsFile, toJSON(t, old))
	n.passes(apply)
	records := n.read(recordsFile)
	equal(t, "records", maxRecords, strings.Count(records, "runID"))
	equal(t, "has the oldest", false, strings.Contains(records, `"old-0"`))

	n.put("host"+recordsFile, "\x00\x00")
	n.podPasses()
	n.podPasses()
	n.wantTrace("ran", "ran")
}

func TestOneAgentAtATime(t *testing.T) {
	n := newNode(t)
	n.setApplyScript(blockUntilGo)
	n.begin(apply)
	first := n.start()
	n.awaitFile("/pid")
	n.req.Rollout = "another"
	n.begin(apply)
	second := n.start()
	n.awaitLog("waiting for another stage")
	n.put("host/go", "")
	n.must(first.Wait())
	n.must(second.Wait())
	n.wantTrace("start", "end", "start", "end")
}

func TestAgentsThatStartTogetherTakeTurns(t *testing.T) {
	n := newNode(t)
	n.setApplyScript("echo start >>/trace; sleep 0.05; echo end >>/trace")
	n.begin(apply)
	// Three runs with two pods each, of which only one may do the work.
	var pods []*exec.Cmd
	for i := range 6 {
		n.req.RunID = fmt.Sprint("run-", i%3)
		pod := &node{t: t, dir: t.TempDir(), req: n.req}
		pod.link("host", n.onHost("/"))
		pod.link("package", filepath.Join(n.dir, "package"))
		pods = append(pods, pod.start())
	}
	for _, pod := range pods {
		n.must(pod.Wait())
	}
	n.wantTrace("start", "end", "start", "end", "start", "end")
	n.wantVersions("1.0.0", "1.0.0", "1.0.0")
}

func TestAgentThatWaitsForTheLockCanBeStopped(t *testing.T) {
	n := newNode(t)
	n.setApplyScript(blockUntilGo)
	n.begin(apply)
	first := n.start()
	n.awaitFile("/pid")
	n.begin(apply)
	second := n.start()
	n.awaitLog("waiting for another stage")
	n.must(second.Process.Signal(syscall.SIGTERM))
	equal(t, "outcome", "exit status 1", fmt.Sprint(second.Wait()))
	n.put("host/go", "")
	n.must(first.Wait())
	n.wantTrace("start", "end")
}

func TestSIGTERMLetsTheStepFinishAndStartsNoOther(t *testing.T) {
	n := newNode(t)
	n.script("block.sh", blockUntilGo+"; sleep 0.3")
	n.setManifest(applying(stepOf("block.sh").with("idempotence", false), traced("next")))
	n.begin(apply)
	pod := n.start()
	n.awaitFile("/pid")
	n.must(pod.Process.Signal(syscall.SIGTERM))
	n.put("host/go", "")
	equal(t, "outcome", "exit status 1", fmt.Sprint(pod.Wait()))
	n.wantTrace("start", "end")
	n.podPasses()
	n.wantTrace("next")
}

func TestStepDiesWithTheAgent(t *testing.T) {
	n := newNode(t)
	n.setApplyScript(blockUntilGo)
	n.begin(apply)
	pod := n.start()
	n.awaitFile("/pid")
	n.must(pod.Process.Kill())
	equal(t, "outcome", "signal: killed", fmt.Sprint(pod.Wait()))
	n.eventually("the step is dead", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(n.read("/pid")) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
	n.put("host/go", "")
	n.podPasses()
	n.wantTrace("start", "start", "end")
}

func TestAStageThatHangsIsKilledAtItsLimit(t *testing.T) {
	n := newNode(t)
	n.setApplyScript(blockUntilGo)
	n.begin(apply)
	n.req.LimitSeconds = 1
	equal(t, "outcome", "signal: killed", fmt.Sprint(n.start().Wait()))
	n.awaitLog("stage apply has not ended within 1s")

	n.put("host/go", "")
	n.req.LimitSeconds = 3600
	n.podPasses()
}

func TestASecondPodOfARunFinishesForTheOneThatIsStopped(t *testing.T) {
	n := newNode(t)
	n.script("block.sh", blockUntilGo+"; sleep 0.3")
	n.setManifest(applying(stepOf("block.sh").with("idempotence", false), traced("next")))
	n.begin(apply)
	first := n.start()
	n.awaitFile("/pid")
	second := n.start()
	n.awaitLog("waiting for another stage")
	n.must(first.Process.Signal(syscall.SIGTERM))
	n.put("host/go", "")
	equal(t, "outcome", "exit status 1", fmt.Sprint(first.Wait()))
	n.must(second.Wait())
	n.wantTrace("start", "end", "next")
}

func TestALatePodOfAnEarlierStageRunsNothing(t *testing.T) {
	n := newNode(t)
	n.setManifest(applying(traced("apply")))
	n.passes(apply)
	late := n.req
	n.passes(config)
	n.wantTrace("apply")
	n.req = late
	n.podPasses()
	n.wantTrace()
}

func TestBackgroundProcessHoldsNeitherStageNorLock(t *testing.T) {
	n := newNode(t)
	n.put("host/dev/null", "")
	n.setApplyScript("{ until [[ -e /go ]]; do sleep 0.05; done; : >/ended; } &")
	n.passes(apply)
	n.passes(config)
	n.put("host/go", "")
	n.awaitFile("/ended")
}
