package writefault

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

const dryRun = "dry run"

var decoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(batchv1.AddToScheme, corev1.AddToScheme, policyv1.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
}()

// managerOf is empty for any other caller. A client's user agent starts with its program's name.
func managerOf(request *http.Request) string {
	if program, _, _ := strings.Cut(request.UserAgent(), "/"); program == "hub" || program == "spoke" {
		return program
	}
	return ""
}

// resourceOf reads a path such as /apis/batch/v1/namespaces/default/jobs/name/status.
func resourceOf(path string) (resource, subresource string) {
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
	prefix := 3
	if parts[0] == "api" {
		prefix = 2
	}
	parts = parts[min(prefix, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	parts = append(parts, "", "", "")
	return parts[0], parts[2]
}

func kindOf(cluster string, request *http.Request, body []byte) Kind {
	resource, subresource := resourceOf(request.URL.Path)
	kind := Kind{Manager: managerOf(request), Cluster: cluster, Verb: request.Method, Resource: strings.TrimSuffix(resource+"/"+subresource, "/")}
	switch {
	case request.URL.Query().Has("dryRun"):
		kind.Purpose = dryRun
	case request.Method == http.MethodPatch:
		kind.Purpose = patchPurpose(body)
	default:
		// Kinds that the decoder lacks are written for one purpose only.
		object, _, _ := decoder.Decode(body, nil, nil)
		if subresource == "status" {
			kind.Purpose = statusPurpose(object)
		} else {
			kind.Purpose = objectPurpose(object)
		}
	}
	return kind
}

// patchPurpose names the last condition that a patch sets, or else the fields that it sets or clears.
func patchPurpose(body []byte) string {
	var patch struct {
		Metadata, Spec map[string]any
		Status         struct{ Conditions []struct{ Type string } }
	}
	if err := json.Unmarshal(body, &patch); err != nil {
		return ""
	}
	if conditions := patch.Status.Conditions; len(conditions) > 0 {
		return conditions[len(conditions)-1].Type
	}
	var fields []string
	for _, part := range []map[string]any{patch.Metadata, patch.Spec} {
		for field, value := range part {
			switch {
			case field == "resourceVersion", field == "annotations":
			case value == nil:
				fields = append(fields, "no "+field)
			case field == "finalizers":
				fields = append(fields, fmt.Sprintf("%s %v", field, value))
			default:
				fields = append(fields, field)
			}
		}
	}
	slices.Sort(fields)
	return strings.Join(fields, ", ")
}

func objectPurpose(object runtime.Object) string {
	switch object := object.(type) {
	case *corev1.Pod:
		return "pull"
	case *batchv1.Job:
		return object.Labels[v1alpha1.LabelStage]
	case *policyv1.Eviction:
		if object.DeleteOptions != nil && len(object.DeleteOptions.DryRun) > 0 {
			return dryRun
		}
	case *v1alpha1.NodeState:
		switch {
		case object.Spec.Claim != nil:
			return "claim"
		case object.ResourceVersion != "":
			return "drop"
		}
	case *v1alpha1.SpokeRollout:
		switch grants := object.Spec.Grants; {
		case len(grants) == 0:
			return "no grant"
		case grants[len(grants)-1].Withdrawn:
			return "withdrawn"
		}
		return "granted"
	case *v1alpha1.PackageJob:
		switch {
		case object.Spec.Ended != nil:
			return "ended"
		case object.Spec.KeptNodes != nil:
			return "slots given back"
		case object.Spec.AdmittedNodes != nil:
			return "admitted"
		}
	}
	return ""
}

func statusPurpose(object runtime.Object) string {
	switch object := object.(type) {
	case *v1alpha1.PackageRollout:
		return reason(object.Status.Conditions, v1alpha1.ConditionReady)
	case *v1alpha1.PackageJob:
		return reason(object.Status.Conditions, v1alpha1.ConditionSucceeded)
	case *v1alpha1.SpokeRollout:
		if batches := object.Status.Batches; len(batches) > 0 {
			return "batch " + batches[len(batches)-1].Reason
		}
		return "no batch"
	case *v1alpha1.NodeState:
		switch run := object.Status.Run; {
		case run == nil:
		case run.Stage != nil:
			return string(run.Stage.Name)
		case run.Phase == v1alpha1.NodePreparing && run.Cordon != "":
			return "cordon"
		default:
			return string(run.Phase)
		}
	}
	return ""
}

func reason(conditions []metav1.Condition, conditionType string) string {
	if condition := meta.FindStatusCondition(conditions, conditionType); condition != nil {
		return condition.Reason
	}
	return ""
}
