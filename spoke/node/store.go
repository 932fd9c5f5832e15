package node

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/spoke/node/lifecycle"
)

// onlyMetadata spares both sides the JSON of a NodeState that the writer has already. controller-runtime cannot ask for that with an update.
const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

func newAPI(c cluster.Cluster) (rest.Interface, error) {
	return apiutil.RESTClientForGVK(v1alpha1.GroupVersion.WithKind("NodeState"), true, false, c.GetConfig(), serializer.NewCodecFactory(c.GetScheme()), c.GetHTTPClient())
}

// store saves a NodeState's status, and logs each change of phase once it is saved.
type store struct {
	api     rest.Interface
	state   *v1alpha1.NodeState
	saved   v1alpha1.NodeStateStatus
	unsaved []lifecycle.Change
}

// save fails if the claim has changed, so a node whose release has just been asked for is never started.
func (s *store) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(s.saved, s.state.Status) {
		return nil
	}
	var stored metav1.PartialObjectMetadata
	if err := s.api.Put().Resource("nodestates").Name(s.state.Name).SubResource("status").SetHeader("Accept", onlyMetadata).Body(s.state).Do(ctx).Into(&stored); err != nil {
		return fmt.Errorf("saving the NodeState: %w", err)
	}
	for _, change := range s.unsaved {
		log.FromContext(ctx).Info("Node changed phase", "rollout", s.state.Spec.Claim.Rollout, "node", s.state.Name,
			"from", change.From, "to", change.To, "reason", change.Event, "message", change.Reason.String())
	}
	s.state.ResourceVersion, s.saved, s.unsaved = stored.ResourceVersion, s.state.Status, nil
	return nil
}
