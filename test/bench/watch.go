package bench

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fleetwright.dev/fleetwright/api/v1alpha1"
)

// follow returns a filled cache of one kind, which lasts until ctx ends. Of pods it has only the pulls.
func (t *testbed) follow(ctx context.Context, cluster string, kind client.Object) (cache.Cache, error) {
	followed, err := cache.New(t.configs[cluster], cache.Options{
		Scheme:           t.hubClient.Scheme(),
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelPull: "true"})}},
	})
	if err == nil {
		_, err = followed.GetInformer(ctx, kind)
	}
	if err != nil {
		return nil, fmt.Errorf("making a cache of %T: %w", kind, err)
	}
	go func() { _ = followed.Start(ctx) }() // It fails only if it is started twice.
	if !followed.WaitForCacheSync(ctx) {
		return nil, fmt.Errorf("filling the cache of %T: %w", kind, context.Cause(ctx))
	}
	return followed, nil
}

// watch returns once the handler is sure to get all later changes to a kind.
func (t *testbed) watch(ctx context.Context, cluster string, kind client.Object, handler toolscache.ResourceEventHandler) error {
	followed, err := t.follow(ctx, cluster, kind)
	if err != nil {
		return err
	}
	informer, err := followed.GetInformer(ctx, kind)
	if err == nil {
		_, err = informer.AddEventHandler(handler)
	}
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	return nil
}
