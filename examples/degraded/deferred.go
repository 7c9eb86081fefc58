package degraded

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/statusguard/statusguard/examples/degraded/api/v1"
)

// SetupDeferred is [Reconciler.SetupWithManager] for [Reconciler.ReconcileDeferred].
func (r *Reconciler) SetupDeferred(mgr ctrl.Manager) error {
	return watch(mgr, reconcile.Func(r.ReconcileDeferred))
}

// ReconcileDeferred is [Reconciler.Reconcile] for a method that is too long to
// split, or that already defers a patch helper. Keep one of the two.
//
// The results must be named, and End must be deferred directly. Otherwise it
// cannot see an error or a panic, and takes the reconcile for a success.
func (r *Reconciler) ReconcileDeferred(ctx context.Context, req ctrl.Request) (result ctrl.Result, err error) {
	db := &v1.Database{}
	if err := r.client.Get(ctx, req.NamespacedName, db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ctx, pass, err := r.guard.Begin(ctx, db)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	defer pass.End(&result, &err)

	return r.reconcile(ctx, db) // or the rest of your method, as it is
}
