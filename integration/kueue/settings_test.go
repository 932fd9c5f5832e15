package kueue

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

var ourNamespace = labels.Set{corev1.LabelMetadataName: v1alpha1.Namespace}

// shippedSettings are those of a side's install, with a merge patch laid over them.
func shippedSettings(t *testing.T, side, patch, featureGates string) *Settings {
	t.Helper()
	must := func(data []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	shipped := must(yaml.YAMLToJSON(must(os.ReadFile("../../config/kueue/" + side + "/" + settingsKey))))
	return parsed(t, string(must(jsonpatch.MergePatch(shipped, must(yaml.YAMLToJSON([]byte("{"+patch+"}")))))), featureGates)
}

func parsed(t *testing.T, content, featureGates string) *Settings {
	t.Helper()
	settings, err := parseSettings(client.ObjectKey{Namespace: "queues", Name: "settings"}, content, featureGates)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestASpokesShippedSettingsHaveNoFlaw(t *testing.T) {
	if settings := shippedSettings(t, "spoke", "", ""); len(settings.Flaws())+len(settings.Gaps(ourNamespace)) > 0 {
		t.Error(settings.Flaws(), settings.Gaps(ourNamespace))
	}
}

func TestFlawsOfAHubsSettings(t *testing.T) {
	const old = "apiVersion: config.kueue.x-k8s.io/v1beta1, "
	cases := map[string]struct {
		patch, gates string
		noSpokes     bool
		// want has the one flaw's "fault" or "warning", and then parts of its problem, and of its fix or its lines.
		want []string
	}{
		"as shipped":                        {},
		"as training clusters have it":      {patch: "manageJobsWithoutQueueName: true, waitForPodsReady: {timeout: 5m, blockAdmission: true}"},
		"PackageJob is unknown":             {patch: "integrations: {externalFrameworks: null}", want: []string{"fault", "does not know the kind", "- PackageJob.v1alpha1.fleetwright.dev"}},
		"PackageJob is not dispatched":      {patch: "multiKueue: null", want: []string{"fault", "no batch reaches", "- name: PackageJob.v1alpha1.fleetwright.dev"}},
		"which does no harm with no spokes": {patch: "multiKueue: null", noSpokes: true, want: []string{"warning", "no batch reaches"}},
		"a dispatcher of the user's":        {patch: "multiKueue: {dispatcherName: example.com/cheapest}", want: []string{"warning", "example.com/cheapest", "nominate"}},
		"one of Kueue's dispatchers":        {patch: "multiKueue: {dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental}"},
		"keys of later releases":            {patch: "resources: {quotaCheckStrategy: IgnoreUndeclared}, multiKueue: {incrementalDispatcherConfig: {stepSize: 2}}, unheardOf: true"},
		"every Job is managed":              {patch: "manageJobsWithoutQueueName: true, managedJobsNamespaceSelector: null", want: []string{"fault", "suspends stage Jobs", "managedJobsNamespaceSelector"}},
		"the selector takes us in":          {patch: "manageJobsWithoutQueueName: true, managedJobsNamespaceSelector: {matchExpressions: null}", want: []string{"fault", "suspends stage Jobs"}},
		"only labelled Jobs are managed":    {patch: "managedJobsNamespaceSelector: null"},
		"one connection at a time":          {patch: "controller: {groupKindConcurrency: {" + clustersKey + ": null}}", want: []string{"warning", "one cluster at a time", clustersKey + ": 10"}},
		"fewer Workloads than spokes":       {patch: "controller: {groupKindConcurrency: {" + workloadsKey + ": null}}", want: []string{"warning", "has 2 spokes, and its Workload concurrency is 1", workloadsKey + ": 50"}},
		"a Workload for each spoke":         {patch: "controller: {groupKindConcurrency: {" + workloadsKey + ": 2}}"},
		"fair sharing":                      {patch: "fairSharing: {}", want: []string{"warning", "ahead of a rollout's priority"}},
		"fair sharing, in the old format":   {patch: old + "fairSharing: {enable: true}", want: []string{"warning", "fair sharing"}},
		"no fair sharing in the old format": {patch: old + "fairSharing: {enable: false}"},
		"a gate in the file":                {patch: "featureGates: {PartialAdmission: false}", want: []string{"fault", "PartialAdmission is off"}},
		"a gate in the flag":                {gates: "Other=false, ReclaimablePods=false", want: []string{"fault", "ReclaimablePods is off", "--feature-gates"}},
		"no MultiKueue":                     {gates: "MultiKueue=false", want: []string{"fault", "MultiKueue is off"}},
		"our resource is ignored":           {patch: "resources: {excludeResourcePrefixes: [example.com, fleetwright.dev]}", want: []string{"fault", "no quota limits a batch", `remove "fleetwright.dev"`}},
		"our resource is transformed":       {patch: "resources: {transformations: [{input: fleetwright.dev/nodes}]}", want: []string{"fault", "resources.transformations"}},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			settings, spokes := shippedSettings(t, "hub", tc.patch, tc.gates), 2
			if tc.noSpokes {
				spokes = 0
			}
			flaws := slices.Concat(settings.Flaws(), settings.HubFlaws(spokes))
			for _, gap := range slices.Concat(settings.Gaps(ourNamespace), settings.HubGaps(spokes, spokes)) {
				if gap.Problem != "" {
					flaws = append(flaws, Flaw{gap.Tolerable, gap.Problem, linesFor(t, settings, gap)})
				}
			}
			if len(flaws) != min(len(tc.want), 1) {
				t.Fatalf("got %v, want %q", flaws, tc.want)
			}
			for _, part := range tc.want {
				flaw := flaws[0]
				if got := fmt.Sprint(map[bool]string{false: "fault", true: "warning"}[flaw.Tolerable], ": ", flaw.Problem, ": ", flaw.Fix); !strings.Contains(got, part) {
					t.Errorf("%q lacks %q", got, part)
				}
			}
		})
	}
}

func TestBlockAdmissionHasEachFormatsDefault(t *testing.T) {
	for patch, want := range map[string]bool{
		"waitForPodsReady: {timeout: 5m}":                                             false,
		"waitForPodsReady: {timeout: 5m, blockAdmission: true}":                       true,
		"apiVersion: config.kueue.x-k8s.io/v1beta1, waitForPodsReady: {enable: true}": true,
	} {
		if remarks := shippedSettings(t, "hub", patch, "").Remarks(); len(remarks) != 1 || strings.Contains(remarks[0], "blockAdmission") != want {
			t.Errorf("%s: got %q", patch, remarks)
		}
	}
}

func TestWhatMultiKueueWatches(t *testing.T) {
	watched := shippedSettings(t, "hub", "integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset, pod, deployment, statefulset]}", "MultiKueueManagerQuotaAutomation=true").Watched()
	var got []string
	for _, framework := range slices.Sorted(maps.Keys(watched)) {
		got = append(got, watched[framework].GroupResource().String())
	}
	if diff := cmp.Diff([]string{"clusterqueue.kueue.x-k8s.io", "localqueue.kueue.x-k8s.io", "packagejob.fleetwright.dev", "job.batch", "jobset.jobset.x-k8s.io", "pod", "statefulset.apps"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
