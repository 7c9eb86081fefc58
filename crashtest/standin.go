package crashtest

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// StandIn returns a controller for Scenario.StandIns that only sets status. Whenever an object of the kind changes,
// it calls report on that object and stores the status that report has set.
func StandIn[T client.Object](kind T, report func(T)) Controller {
	return Controller{For: kind, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			obj, _ := kind.DeepCopyObject().(T)
			if err := c.Get(ctx, request.NamespacedName, obj); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			report(obj)
			return reconcile.Result{}, c.Status().Update(ctx, obj)
		}), nil
	}}
}
