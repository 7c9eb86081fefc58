// Package gitops runs a slow-starting Broker whose status never tells Flux or
// kubectl wait that it is healthy before it is.
package gitops

//go:generate go tool controller-gen object crd rbac:roleName=gitops paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/gitops/api/v1"
	"github.com/statusguard/statusguard/status"
)

// +kubebuilder:rbac:groups=gitops.statusguard.dev,resources=brokers,verbs=get;list;watch
// +kubebuilder:rbac:groups=gitops.statusguard.dev,resources=brokers/status,verbs=get;patch
// +kubebuilder:rbac:groups=gitops.statusguard.dev,resources=brokers/finalizers,verbs=update
// +kubebuilder:rbac:groups=gitops.statusguard.dev,resources=serverpools,verbs=get;list;watch;create;update

// Setup adds the controller to mgr. images has the image of each supported version.
func Setup(mgr ctrl.Manager, images map[string]string) error {
	guard, err := status.NewGuard(mgr.GetClient(), status.Options[*v1.Broker]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Serving")),
	})
	if err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), images: images}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Broker{}).Owns(&v1.ServerPool{}).Complete(guard.Wrap(r.reconcile))
}

type reconciler struct {
	client client.Client
	images map[string]string
}

func (r *reconciler) reconcile(ctx context.Context, broker *v1.Broker) (ctrl.Result, error) {
	image, ok := r.images[broker.Spec.Version]
	if !ok {
		// No retry can help. kstatus reads this as Failed, so Flux need not wait for its timeout.
		message := fmt.Sprintf("version %q is not supported", broker.Spec.Version)
		return ctrl.Result{}, reconcile.TerminalError(status.Failure("InvalidSpec", message, nil))
	}

	pool := &v1.ServerPool{ObjectMeta: metav1.ObjectMeta{Namespace: broker.Namespace, Name: broker.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r.client, pool, func() error {
		pool.Spec = v1.ServerPoolSpec{Image: image, Replicas: broker.Spec.Replicas}
		return ctrl.SetControllerReference(broker, pool, r.client.Scheme())
	}); client.IgnoreAlreadyExists(err) != nil { // the cache may not have it yet
		return ctrl.Result{}, fmt.Errorf("applying the ServerPool: %w", err)
	}
	// After an update, the pool's Ready is about its old spec, and mirrors as Unknown.
	conditions.Mirror(broker, "Serving", pool, "Ready")
	return ctrl.Result{}, nil
}
