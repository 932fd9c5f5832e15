// Package drain empties a node without ever blocking: each call looks, evicts what it may, and says what is left.
// The rules are pure functions. The Drainer reads what they need, and makes the requests.
package drain

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"fleetwright.dev/fleetwright/internal/kube"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

const (
	// webhooksLast lets the nodes of a batch share one reading of the webhooks.
	webhooksLast = time.Second
	fewNodes     = 32
)

// Drainer serves all of a spoke's drains.
type Drainer struct {
	cache, uncached client.Reader
	core            rest.Interface

	mu           sync.Mutex
	webhooks     []Webhook
	webhooksRead time.Time
}

// New comes before the cluster's cache is started.
func New(ctx context.Context, c cluster.Cluster) (*Drainer, error) {
	core, err := corev1client.NewForConfigAndClient(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a client to evict pods: %w", err)
	}
	if err := c.GetFieldIndexer().IndexField(ctx, &storagev1.VolumeAttachment{}, attachedTo, func(object client.Object) []string {
		return []string{object.(*storagev1.VolumeAttachment).Spec.NodeName}
	}); err != nil {
		return nil, fmt.Errorf("indexing VolumeAttachments: %w", err)
	}
	return &Drainer{cache: c.GetClient(), uncached: c.GetAPIReader(), core: core.RESTClient()}, nil
}

// List returns the pods on a node. It asks the API server, because a cache could miss a pod that has just been bound.
func List(ctx context.Context, uncached client.Reader, node string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := uncached.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	return pods.Items, nil
}

// Look lists and sorts the pods on a node.
func (d *Drainer) Look(ctx context.Context, node string, policy Policy, now time.Time) (Pods, error) {
	pods, err := List(ctx, d.uncached, node)
	if err != nil {
		return Pods{}, err
	}
	return d.Classify(ctx, pods, policy, now)
}

// Classify sorts the pods that List has returned.
func (d *Drainer) Classify(ctx context.Context, pods []corev1.Pod, policy Policy, now time.Time) (Pods, error) {
	facts := Facts{Now: now, NamespaceLabels: map[string]map[string]string{}, Owners: map[types.UID]Owner{}}
	for i := range pods {
		name := pods[i].Namespace
		namespace, err := kube.Find[corev1.Namespace](ctx, d.cache, "", name, client.UnsafeDisableDeepCopy)
		if err != nil {
			return Pods{}, err
		}
		if namespace == nil {
			return Pods{}, fmt.Errorf("the labels of namespace %s are not known yet", name)
		}
		facts.NamespaceLabels[name] = namespace.Labels
		if err := facts.ReadOwner(ctx, d.uncached, &pods[i]); err != nil {
			return Pods{}, err
		}
	}
	return Sort(pods, facts, policy)
}

// Movable returns those of some pods that have somewhere to go.
func (d *Drainer) Movable(ctx context.Context, node string, pods []Pod) (movable []Pod, err error) {
	if len(pods) == 0 {
		return nil, nil
	}
	nodes, err := d.nodes(ctx)
	refuges := Refuges(nodes, node, func(string) bool { return false })
	for _, pod := range pods {
		if HasRoom(pod.Pod, refuges) {
			movable = append(movable, pod)
		}
	}
	return movable, err
}

// BudgetObstacles returns what Refusal and StrandedByBudget say of a node.
func (d *Drainer) BudgetObstacles(ctx context.Context, node string, evictable []Pod, policy Policy) (refusal, stranded string, err error) {
	if len(evictable) == 0 || !policy.HonorsBudgets() {
		return "", "", nil
	}
	// A held node comes back, so to count on it costs some time at worst.
	comesBack := func(string) bool { return true }
	// Longhorn has a budget for each node, and KubeVirt for each VM. They matter only to a pod with nowhere to go, and a few nodes mostly rule that out.
	few, err := d.nodes(ctx, client.Limit(fewNodes))
	if err != nil {
		return "", "", err
	}
	refuges := Refuges(few, node, comesBack)
	evictable = slices.DeleteFunc(slices.Clone(evictable), func(pod Pod) bool { return pod.Rule.Lift != Never && HasRoom(pod.Pod, refuges) })
	budgets, err := ReadBudgets(ctx, d.uncached, evictable)
	if err != nil {
		return "", "", err
	}
	if StrandedByBudget(evictable, budgets, refuges) != "" {
		nodes, err := d.nodes(ctx)
		if err != nil {
			return "", "", err
		}
		stranded = StrandedByBudget(evictable, budgets, Refuges(nodes, node, comesBack))
	}
	return Refusal(evictable, budgets), stranded, nil
}

// WebhookObstacle returns what StrandedByWebhook says of a node.
func (d *Drainer) WebhookObstacle(ctx context.Context, node string, evictable []Pod) (string, error) {
	if len(evictable) == 0 {
		return "", nil
	}
	webhooks, err := d.readWebhooks(ctx)
	if err != nil || len(Serving(webhooks, evictable)) == 0 {
		return "", err
	}
	var servers []corev1.Pod
	for _, w := range webhooks {
		var pods corev1.PodList
		if err := d.uncached.List(ctx, &pods, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: w.Selector}); err != nil {
			return "", fmt.Errorf("listing the pods of webhook %s: %w", w.Name, err)
		}
		servers = append(servers, pods.Items...)
	}
	nodes, err := d.nodes(ctx)
	if err != nil {
		return "", err
	}
	return StrandedByWebhook(node, evictable, webhooks, servers, nodes), nil
}

func (d *Drainer) readWebhooks(ctx context.Context) ([]Webhook, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.webhooksRead) >= webhooksLast {
		webhooks, err := ReadWebhooks(ctx, d.cache, d.uncached)
		if err != nil {
			return nil, err
		}
		d.webhooks, d.webhooksRead = webhooks, time.Now()
	}
	return d.webhooks, nil
}

func (d *Drainer) nodes(ctx context.Context, options ...client.ListOption) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	if err := d.cache.List(ctx, &nodes, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return nodes.Items, nil
}
