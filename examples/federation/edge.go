package federation

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/federation/api/v1"
	"github.com/statusguard/statusguard/status"
)

// Gateway is the edge's network, which knows where a Workload can be reached.
type Gateway interface {
	Address(ctx context.Context, workload client.ObjectKey) (string, error)
}

// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads,verbs=get;list;watch
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads/status,verbs=get;patch
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads/finalizers,verbs=update
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=instances,verbs=get;list;watch;create;update;delete

// SetupEdge adds to mgr the controller that runs Workloads.
func SetupEdge(mgr ctrl.Manager, gateway Gateway) error {
	guard, err := status.NewGuard(mgr.GetClient(), status.Options[*v1.Workload]{
		Conditions: conditions.NewSet("Available", conditions.Positive("Running")),
	})
	if err != nil {
		return err
	}
	e := &edge{client: mgr.GetClient(), gateway: gateway}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Workload{}).Owns(&v1.Instance{}).Complete(guard.Wrap(e.reconcile))
}

type edge struct {
	client  client.Client
	gateway Gateway
}

func (e *edge) reconcile(ctx context.Context, workload *v1.Workload) (ctrl.Result, error) {
	instances, err := e.scale(ctx, workload)
	if err != nil {
		return ctrl.Result{}, err
	}
	workload.Status.Replicas, workload.Status.ReadyReplicas = int32(len(instances)), 0
	for _, instance := range instances {
		if conditions.IsTrue(instance, "Ready") {
			workload.Status.ReadyReplicas++
		}
	}
	conditions.Mark(workload, "Running", conditions.All(instances, "Ready", conditions.Expect(workload.Spec.Replicas)))

	// A panic drops the edits made since the last flush. This one keeps the counters.
	if err := status.Flush(ctx); err != nil {
		return ctrl.Result{}, err
	}
	address, err := e.gateway.Address(ctx, client.ObjectKeyFromObject(workload))
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("asking the gateway: %w", err)
	}
	workload.Status.Address = address
	return ctrl.Result{}, nil
}

// scale returns the Workload's Instances, having created, updated and deleted
// them to match its spec. They inherit its labels, and so the relay's [UIDLabel].
func (e *edge) scale(ctx context.Context, workload *v1.Workload) ([]*v1.Instance, error) {
	var instances []*v1.Instance
	wanted := map[string]bool{}
	for i := range workload.Spec.Replicas {
		instance := &v1.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: fmt.Sprintf("%s-%d", workload.Name, i)}}
		if _, err := ctrl.CreateOrUpdate(ctx, e.client, instance, func() error {
			instance.Labels, instance.Spec.Image = maps.Clone(workload.Labels), workload.Spec.Image
			return ctrl.SetControllerReference(workload, instance, e.client.Scheme())
		}); client.IgnoreAlreadyExists(err) != nil { // the cache may not have it yet
			return nil, fmt.Errorf("applying Instance %s: %w", instance.Name, err)
		}
		instances, wanted[instance.Name] = append(instances, instance), true
	}

	var list v1.InstanceList
	if err := e.client.List(ctx, &list, client.InNamespace(workload.Namespace), client.MatchingLabels{UIDLabel: string(workload.UID)}); err != nil {
		return nil, fmt.Errorf("listing Instances: %w", err)
	}
	for _, instance := range list.Items {
		if wanted[instance.Name] {
			continue
		}
		if err := e.client.Delete(ctx, &instance); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("deleting Instance %s: %w", instance.Name, err)
		}
	}
	return instances, nil
}
