package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

const undispatched = "no batch reaches a remote spoke"

// frameworkName is PackageJob's, in Kueue's lists of external frameworks.
var frameworkName = packageJobKind.Kind + "." + packageJobKind.Version + "." + packageJobKind.Group

// Settings are a Kueue's configuration.
type Settings struct {
	// ConfigMap is where they are, and Written is when that was last written.
	ConfigMap client.ObjectKey
	Written   time.Time

	file settingsFile
	// document has the file as it was written, with the keys of later releases, and no defaults.
	document map[string]any
}

// Source names where the settings are.
func (s *Settings) Source() string { return "ConfigMap " + s.ConfigMap.String() }

// Namespace is Kueue's own, where MultiKueue's kubeconfigs are.
func (s *Settings) Namespace() string { return ptr.Deref(s.file.Namespace, s.ConfigMap.Namespace) }

// settingsFile reads both versions of the configuration. In v1beta2 a section's presence turns it on; in v1beta1, its field enable.
type settingsFile struct {
	configapi.Configuration `json:",inline"`

	FairSharing      *section            `json:"fairSharing"`
	WaitForPodsReady *section            `json:"waitForPodsReady"`
	Resources        configapi.Resources `json:"resources"`
}

type section struct {
	Enable         bool  `json:"enable"`
	BlockAdmission *bool `json:"blockAdmission"`
}

func (f *settingsFile) isOld() bool        { return strings.HasSuffix(f.APIVersion, "/v1beta1") }
func (f *settingsFile) on(s *section) bool { return s != nil && (s.Enable || !f.isOld()) }

func parseSettings(configMap client.ObjectKey, content, featureGates string) (*Settings, error) {
	s := &Settings{ConfigMap: configMap}
	for _, form := range []any{&s.file, &s.document} {
		if err := yaml.Unmarshal([]byte(content), form); err != nil {
			return nil, fmt.Errorf("parsing %s: %w", s.Source(), err)
		}
	}
	f := &s.file
	f.Integrations, f.MultiKueue = cmp.Or(f.Integrations, &configapi.Integrations{}), cmp.Or(f.MultiKueue, &configapi.MultiKueue{})
	f.Controller = cmp.Or(f.Controller, &configapi.ControllerConfigurationSpec{})
	if len(f.Integrations.Frameworks) == 0 {
		f.Integrations.Frameworks = []string{"batch/job"}
	}
	gates := map[string]bool{}
	maps.Copy(gates, f.FeatureGates)
	for gate := range strings.SplitSeq(featureGates, ",") {
		name, value, _ := strings.Cut(gate, "=")
		if on, err := strconv.ParseBool(strings.TrimSpace(value)); err == nil {
			gates[strings.TrimSpace(name)] = on
		}
	}
	f.FeatureGates = gates
	return s, nil
}

func (s *Settings) edit(format string, args ...any) string {
	return fmt.Sprintf("in %s, %s, and restart Kueue", s.Source(), fmt.Sprintf(format, args...))
}

func (s *Settings) gateFlaws(tolerable bool, gate, effect string) []Flaw {
	if on, set := s.file.FeatureGates[gate]; on || !set {
		return nil
	}
	return []Flaw{{tolerable, fmt.Sprintf("the feature gate %s is off, so %s", gate, effect), s.edit("or in Kueue's --feature-gates, turn it on")}}
}

// Flaws are those that matter in any cluster. Unlike Gaps, they are mended by undoing a choice of the user's.
func (s *Settings) Flaws() []Flaw {
	f := &s.file
	flaws := slices.Concat(
		s.gateFlaws(false, "PartialAdmission", "a batch that is larger than the free quota is never admitted"),
		s.gateFlaws(false, "ReclaimablePods", "a batch cannot give unused slots back"))
	const nodes = string(v1alpha1.ResourceNodes)
	for _, prefix := range f.Resources.ExcludeResourcePrefixes {
		if strings.HasPrefix(nodes, prefix) {
			flaws = append(flaws, Flaw{false, "Kueue ignores the resource " + nodes + ", so no quota limits a batch", s.edit("remove %q from resources.excludeResourcePrefixes", prefix)})
		}
	}
	if slices.ContainsFunc(f.Resources.Transformations, func(t configapi.ResourceTransformation) bool { return t.Input == v1alpha1.ResourceNodes }) {
		flaws = append(flaws, Flaw{false, "Kueue transforms the resource " + nodes + ", so quota may not count nodes", s.edit("remove it from resources.transformations")})
	}
	return flaws
}

// Remarks say how settings that Fleetwright works with bear on rollouts.
func (s *Settings) Remarks() (remarks []string) {
	f := &s.file
	if wait := f.WaitForPodsReady; f.on(wait) {
		remark := "waitForPodsReady is on, and batches count as ready"
		if wait.BlockAdmission == nil && f.isOld() || wait.BlockAdmission != nil && *wait.BlockAdmission {
			remark += ", but with blockAdmission they wait behind any other job that is not"
		}
		remarks = append(remarks, remark)
	}
	return remarks
}

// HubFlaws are those that matter on a hub, which has so many remote spokes.
func (s *Settings) HubFlaws(remoteSpokes int) (flaws []Flaw) {
	f := &s.file
	if f.on(f.FairSharing) {
		flaws = append(flaws, Flaw{true, "fair sharing is on, so a queue's share ranks ahead of a rollout's priority", s.edit("if urgent rollouts must come first, remove fairSharing")})
	}
	// Without a remote spoke these do no harm yet.
	unused := remoteSpokes == 0
	flaws = slices.Concat(flaws, s.gateFlaws(unused, "MultiKueue", undispatched), s.gateFlaws(unused, "MultiKueueAdaptersForCustomJobs", undispatched))
	builtIn := []string{configapi.MultiKueueDispatcherModeAllAtOnce, configapi.MultiKueueDispatcherModeIncremental}
	if name := f.MultiKueue.DispatcherName; name != nil && !slices.Contains(builtIn, *name) {
		flaws = append(flaws, Flaw{true, fmt.Sprintf("MultiKueue's dispatcher is %s, so %s unless that nominates it", *name, undispatched),
			"have it nominate the one cluster of the MultiKueueConfig for each Workload in " + v1alpha1.Namespace})
	}
	return flaws
}

// Watched returns what a hub's MultiKueue watches on every worker, by the name that enables it. Each resource is in the singular.
func (s *Settings) Watched() map[string]schema.GroupVersionResource {
	watched := map[string]schema.GroupVersionResource{}
	for _, framework := range s.file.Integrations.Frameworks {
		switch group, resource, _ := strings.Cut(framework, "/"); framework {
		case "deployment", "sparkoperator.k8s.io/sparkapplication":
			// MultiKueue has no adapter for these.
		case "pod":
			watched[framework] = schema.GroupVersionResource{Version: "v1", Resource: framework}
		case "statefulset":
			watched[framework] = schema.GroupVersionResource{Group: "apps", Resource: framework}
		default:
			watched[framework] = schema.GroupVersionResource{Group: group, Resource: resource}
		}
	}
	for _, framework := range s.file.MultiKueue.ExternalFrameworks {
		if kind, _ := schema.ParseKindArg(framework.Name); kind != nil {
			watched[framework.Name] = kind.GroupVersion().WithResource(strings.ToLower(kind.Kind))
		}
	}
	if gate := "MultiKueueManagerQuotaAutomation"; s.file.FeatureGates[gate] {
		for _, queue := range []string{"clusterqueue", "localqueue"} {
			watched[gate+"/"+queue] = kueueapi.GroupVersion.WithResource(queue)
		}
	}
	return watched
}

// Unserved returns the frameworks that a hub's MultiKueue watches on every worker, though the hub itself has no such kind.
func (s *Settings) Unserved(hub meta.RESTMapper) (frameworks []string, err error) {
	watched := s.Watched()
	for _, framework := range s.file.Integrations.Frameworks {
		resource, found := watched[framework]
		if !found {
			continue
		}
		switch _, err := hub.ResourceFor(resource); {
		case meta.IsNoMatchError(err):
			frameworks = append(frameworks, framework)
		case err != nil:
			return nil, fmt.Errorf("looking for the kind of %s: %w", framework, err)
		}
	}
	return frameworks, nil
}
