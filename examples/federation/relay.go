// Package federation sends a Workload from its origin through a hub to an edge
// cluster, runs it there, and carries its status back.
package federation

//go:generate go tool controller-gen object crd rbac:roleName=federation paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/federation/api/v1"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/status/relay"
)

// UIDLabel is on each copy of a Workload and on its Instances. It holds the UID
// that the Workload has in that cluster.
const UIDLabel = "federation.statusguard.dev/workload-uid"

// In the manager's cluster:
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads/status,verbs=get;patch
// Downstream:
// +kubebuilder:rbac:groups=federation.statusguard.dev,resources=workloads,verbs=get;list;watch;create;patch;delete

// SetupRelay adds one hop to mgr: from the origin to the hub, or from the hub to
// the edge. Add downstream to mgr as well, so that its cache runs.
func SetupRelay(mgr ctrl.Manager, downstream cluster.Cluster) error {
	c, link := mgr.GetClient(), linkTo(downstream.GetClient())
	guard, err := status.NewGuard(c, status.Options[*v1.Workload]{
		Conditions: conditions.NewSet("Available", conditions.Positive("Running")),
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Workload{}).
		WatchesRawSource(relay.Source(downstream.GetCache(), &v1.Workload{})).
		Complete(guard.Wrap(finalizer.Wrap(c, "federation.statusguard.dev/copy", link.Sync, link.Delete)))
}

func linkTo(c client.Client) relay.Link[*v1.Workload, *v1.Workload] {
	return relay.Link[*v1.Workload, *v1.Workload]{
		Client:     c,
		Conditions: map[string]string{"Running": "Available"}, // Running here is Available there
		Spec: func(origin, downstream *v1.Workload) error {
			downstream.Spec = origin.Spec
			// The link replaces the origin's UID with the copy's.
			downstream.Labels = labels.Merge(origin.Labels, labels.Set{UIDLabel: string(origin.UID)})
			return nil
		},
		// Called only when the copy's status is about this generation of the origin.
		Status: func(origin, downstream *v1.Workload) error {
			origin.Status = downstream.Status
			return nil
		},
	}
}
