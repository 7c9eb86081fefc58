package main

import (
	"context"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
)

// Volumes is the outside system. Both calls are safe to repeat.
type Volumes interface {
	Ensure(ctx context.Context, id string, size int) error
	Delete(ctx context.Context, id string) error
}

// WidgetReconciler keeps one volume for each Widget.
type WidgetReconciler struct {
	Volumes Volumes
}

// +kubebuilder:rbac:groups=quickstart.statusguard.dev,resources=widgets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=quickstart.statusguard.dev,resources=widgets/status,verbs=get;patch

// SetupWithManager adds the controller to mgr.
func (r *WidgetReconciler) SetupWithManager(mgr ctrl.Manager) error {
	c := mgr.GetClient()
	guard, err := status.NewGuard(c, status.Options[*v1.Widget]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
	})
	if err != nil {
		return err
	}
	guarded := guard.Wrap(finalizer.Wrap(c, "example.com/widget", r.reconcile, r.cleanup))
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Complete(guarded)
}

func (r *WidgetReconciler) reconcile(ctx context.Context, widget *v1.Widget) (ctrl.Result, error) {
	if err := r.Volumes.Ensure(ctx, string(widget.UID), widget.Spec.Size); err != nil {
		return ctrl.Result{}, fmt.Errorf("provisioning the volume: %w", err)
	}
	conditions.MarkTrue(widget, "Provisioned", "Created", "the volume exists")
	return ctrl.Result{}, nil
}

func (r *WidgetReconciler) cleanup(ctx context.Context, widget *v1.Widget) (ctrl.Result, error) {
	return ctrl.Result{}, r.Volumes.Delete(ctx, string(widget.UID))
}
