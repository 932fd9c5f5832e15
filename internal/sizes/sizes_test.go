package sizes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/stages"
)

func fill(n int) string { return strings.Repeat("x", n) }

func each[T any](n int, item func(i int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func name(length, i int) string { return fmt.Sprintf("%0*d", length, i) }

var (
	stamp  = new(metav1.Now())
	counts = v1alpha1.NodeCounts{Selected: 5000, Updated: 5000, Held: 1000, Failed: 1000, Skipped: 1000, Excused: 1000, Drifted: 1000}
	digest = v1alpha1.Digest("sha256:" + fill(64))
)

func pins(n int) []v1alpha1.ImagePin {
	return slices.Repeat([]v1alpha1.ImagePin{{Package: v1alpha1.PackageName(fill(43)), ImageHash: fill(16), Platform: "ppc64le", Digest: digest, Pullable: true, Files: fill(16), HasPreflight: true, HasTrial: true}}, n)
}

func largestTemplate() (template v1alpha1.RolloutTemplate) {
	template.Packages = []v1alpha1.Package{{Config: map[string]string{"file": fill(v1alpha1.MaxSpecBytes - 1<<10)}}}
	return template
}

func largestEstimate() *v1alpha1.Estimate {
	return &v1alpha1.Estimate{EndTime: stamp, Deadline: stamp, Late: true, Message: fill(256)}
}

func TestTheLargestRolloutFitsAfterAYear(t *testing.T) {
	r := &v1alpha1.PackageRollout{}
	r.Spec.RolloutTemplate, r.Spec.Waves = largestTemplate(), []v1alpha1.Wave{{Name: fill(63)}}
	r.Annotations = map[string]string{"note": ""}
	r.Annotations["note"] = fill(v1alpha1.MaxObjectBytes - RolloutNeeds(r, v1alpha1.MaxSpokesPerRollout))
	r.Status.Spokes = each(v1alpha1.MaxSpokesPerRollout, func(i int) v1alpha1.SpokeProgress {
		return v1alpha1.SpokeProgress{
			Name: name(51, i), Wave: fill(63), Open: true, Reason: fill(20), Message: fill(512), Nodes: counts, Analysis: v1alpha1.AnalysisInconclusive,
			Kept:         &v1alpha1.KeptRevision{Revision: 9999, Generation: 99999, Complete: true, RolledBack: true},
			Verification: &v1alpha1.VerificationProgress{Number: stamp.Unix(), Pending: 1000, Clean: 1000, Drifted: 1000, Unverifiable: 1000, Unanswered: 1000, LeftOut: 1000},
			SoakEndTime:  stamp, StartTime: stamp, CompletionTime: stamp, Reset: stamp.Unix(), Estimate: largestEstimate(),
		}
	})
	r.Status.History = each(v1alpha1.MaxHistory, func(int) v1alpha1.RevisionSummary {
		return v1alpha1.RevisionSummary{Record: fill(63), Author: fill(128), StartTime: *stamp, CompletionTime: stamp, Nodes: counts, Images: pins(v1alpha1.MaxImagePins)}
	})
	r.Status.MaintenanceOverrides = each(20, func(int) v1alpha1.OverrideRecord {
		return v1alpha1.OverrideRecord{OverrideUse: v1alpha1.OverrideUse{Reason: fill(256)}, Spokes: slices.Repeat([]string{fill(51)}, 100)}
	})
	r.Status.Conditions = slices.Repeat([]metav1.Condition{{Message: fill(4096)}}, 4)
	r.Status.Waves = slices.Repeat([]v1alpha1.WaveProgress{{Name: fill(63)}}, 33)

	FitRollout(r)
	if got := Of(r) + Ownership(&r.Spec); got > v1alpha1.MaxObjectBytes {
		t.Errorf("it takes %d bytes", got)
	}
	if len(r.Status.Spokes) != v1alpha1.MaxSpokesPerRollout || len(r.Status.History[v1alpha1.MaxHistory-1].Images) != v1alpha1.MaxImagePins {
		t.Error("the spokes and the present pins must stay")
	}
	r.Status.Spokes[0].Message = ""
	if got := Of(r.Status.Spokes[0]); got > spokeBytes+63 {
		t.Errorf("a spoke takes %d bytes", got)
	}
}

func TestAnOrdinaryRolloutLosesNothing(t *testing.T) {
	r := &v1alpha1.PackageRollout{}
	r.Status.Spokes = slices.Repeat([]v1alpha1.SpokeProgress{{Name: fill(51), Message: fill(512), Nodes: counts}}, v1alpha1.MaxSpokesPerRollout)
	if FitRollout(r); len(r.Status.Spokes[0].Message) != 512 {
		t.Error("a message was cut")
	}
	r.Status.Spokes = r.Status.Spokes[:500]
	for i := range r.Status.Spokes {
		r.Status.Spokes[i].Estimate = largestEstimate()
	}
	if FitRollout(r); r.Status.Spokes[0].Estimate == nil || len(r.Status.Spokes[0].Estimate.Message) != 256 {
		t.Error("an estimate of one of 500 spokes was cut")
	}
}

func TestTheLargestSpokeRolloutRecordsAFullBatchThatFails(t *testing.T) {
	r := &v1alpha1.SpokeRollout{}
	r.Spec.RolloutTemplate, r.Spec.Images, r.Status.Nodes = largestTemplate(), pins(128), counts
	r.Spec.NodeActions = []v1alpha1.NodeAction{{Node: fill(v1alpha1.MaxActionBytesPerSpoke)}}
	r.Spec.Limits = slices.Repeat([]v1alpha1.KeptLimit{{Name: fill(253), Parent: fill(253)}}, 34)
	if r.Status.Images = pins(128); SpokeRolloutFull(r) {
		t.Fatalf("it is full at %d bytes, before any batch", Of(r))
	}
	recordsAFullBatchThatFails(t, r.DeepCopy(), "")
	r.Spec.NodeActions, r.Spec.Batches.TopologyKey = nil, "rack"
	recordsAFullBatchThatFails(t, r, fill(63))
}

func recordsAFullBatchThatFails(t *testing.T, r *v1alpha1.SpokeRollout, domain string) {
	t.Helper()
	r.Spec.Spoke = fill(v1alpha1.MaxObjectBytes - Of(r) - v1alpha1.MaxBatchNodes*nodeBytes(r)) // Up to the brim.

	status := r.Status.DeepCopy()
	status.Batches = []v1alpha1.BatchRecord{{Message: fill(4096), Nodes: each(v1alpha1.MaxBatchNodes, func(i int) v1alpha1.BatchNode {
		return v1alpha1.BatchNode{Name: name(63, i), Domain: domain, Slot: fill(46), Order: 4999, Started: true, Scored: true, Outcome: v1alpha1.NodeFailed}
	})}}
	status.FailedNodes = each(v1alpha1.MaxFailedNodes, func(i int) v1alpha1.FailedNode {
		return v1alpha1.FailedNode{Name: name(63, i), UID: types.UID(fill(36)), Retry: stamp.Unix(), Message: fill(256), Lost: true}
	})
	FitSpokeRollout(r, status)
	if r.Status = *status; Of(r) > v1alpha1.MaxObjectBytes || !SpokeRolloutFull(r) || len(status.FailedNodes) != v1alpha1.MaxFailedNodes {
		t.Errorf("it takes %d bytes, and is full: %t", Of(r), SpokeRolloutFull(r))
	}
}

// install records packages as their stages would, after as many revisions as a node remembers.
func install(done *v1alpha1.RolloutOnNode, packages []*v1alpha1.Package) {
	change := v1alpha1.NodeChange{RevisionID: v1alpha1.RevisionID(fill(40)), StartTime: *stamp, EndTime: stamp, Outcome: v1alpha1.NodeSucceeded}
	for _, p := range packages {
		has := v1alpha1.InstalledPackage{Name: p.Name, Version: fill(64), InstallHash: fill(16), ConfigHash: fill(16), BootID: fill(36), Drift: fill(512), ConfigFiles: map[string]string{}}
		for file := range p.Config {
			has.ConfigFiles[file], has.EditedFiles = fill(16), append(has.EditedFiles, file)
		}
		done.Packages = append(done.Packages, has)
		change.Packages = append(change.Packages, v1alpha1.PackageChange{Name: p.Name, From: fill(64), To: fill(64), Digest: digest})
	}
	done.Changes = each(v1alpha1.MaxNodeChanges, func(int) v1alpha1.NodeChange { return *change.DeepCopy() })
}

func packagesOf(count, files, nameLength int) []*v1alpha1.Package {
	return each(count, func(i int) *v1alpha1.Package {
		p := &v1alpha1.Package{Name: v1alpha1.PackageName(name(43, i)), Config: map[string]string{}}
		for j := range files {
			p.Config[name(nameLength, j)] = ""
		}
		return p
	})
}

func TestANodeIsFullBeforeItsRecordIs(t *testing.T) {
	for shape, tc := range map[string]struct {
		packages []*v1alpha1.Package
		atLeast  int
	}{
		"the most packages":          {packagesOf(64, 0, 0), 15},
		"the most and longest files": {packagesOf(64, 16, 253), 1},
		"ordinary rollouts":          {packagesOf(8, 4, 20), 100},
	} {
		state := &v1alpha1.NodeState{}
		state.Status.Run = &v1alpha1.Run{Images: pins(64), Message: fill(2048), Returning: make([]v1alpha1.Returning, 256)}
		state.Status.Run.Drain = &v1alpha1.DrainRun{Warned: slices.Repeat([]v1alpha1.WorkReference{{Kind: fill(63), Namespace: fill(63), Name: fill(253)}}, v1alpha1.MaxWarned)}
		state.Status.Run.WaitedFor = state.Status.Run.Drain.Warned
		for taken := 0; ; taken++ {
			holder := name(63, taken)
			state.Spec.Orders = append(state.Spec.Orders, v1alpha1.NodeOrder{Rollout: holder, RevisionID: v1alpha1.RevisionID(fill(40))})
			state.Status.Rollouts = append(state.Status.Rollouts, v1alpha1.RolloutOnNode{Name: holder})
			FitNodeState(state, holder)
			if NodeFull(state, state.Rollout(holder), tc.packages) != "" {
				if taken < tc.atLeast || len(state.Status.Rollouts[0].Packages) != len(tc.packages) {
					t.Errorf("%s: full after %d rollouts, of which the first has %d packages", shape, taken, len(state.Status.Rollouts[0].Packages))
				}
				break
			}
			done := state.Rollout(holder)
			install(done, tc.packages)
			done.Trial = &v1alpha1.NodeTrial{ID: fill(64)}
			for _, p := range tc.packages {
				done.Trial.Packages = append(done.Trial.Packages, stages.Tried(done, p.Name))
			}
			if Of(state) > v1alpha1.MaxObjectBytes {
				t.Fatalf("%s: rollout %d takes it to %d bytes", shape, taken, Of(state))
			}
			done.Trial = nil
		}
	}
}

func TestANodeCountsRolloutsAndPackages(t *testing.T) {
	ran := func(i int) v1alpha1.RolloutOnNode {
		return v1alpha1.RolloutOnNode{Name: name(4, i), Packages: []v1alpha1.InstalledPackage{{Name: "p"}}}
	}
	holder, crowded := v1alpha1.RolloutOnNode{Name: "new"}, v1alpha1.RolloutOnNode{Name: "new", Packages: make([]v1alpha1.InstalledPackage, MaxNodeRecords)}
	for story, tc := range map[string]struct {
		rollouts []v1alpha1.RolloutOnNode
		want     string
	}{
		"one that ran nothing makes room": {append(each(MaxNodeRecords-1, ran), v1alpha1.RolloutOnNode{Name: "idle"}, holder), ""},
		"one that ran never does":         {append(each(MaxNodeRecords, ran), holder), "1000 rollouts"},
		"nor does a package":              {[]v1alpha1.RolloutOnNode{crowded}, "1000 packages of one rollout"},
	} {
		state := &v1alpha1.NodeState{Status: v1alpha1.NodeStateStatus{Rollouts: tc.rollouts}}
		FitNodeState(state, holder.Name)
		if got := NodeFull(state, state.Rollout(holder.Name), packagesOf(1, 0, 0)); got != tc.want {
			t.Errorf("%s: got %q", story, got)
		}
	}
}
