package scheduler

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/statusguard/statusguard/examples/scheduler/api/v1"
)

// naive is the controller of the incident. Do not copy it.
type naive struct{ client.Client }

func setupNaive(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Work{}).Owns(&v1.Placement{}).Complete(naive{mgr.GetClient()})
}

func (n naive) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	work := &v1.Work{}
	if err := n.Get(ctx, req.NamespacedName, work); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	isNew := controllerutil.AddFinalizer(work, workFinalizer)
	if isNew {
		if err := n.Update(ctx, work); err != nil {
			return ctrl.Result{}, err
		}
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Placed", ObservedGeneration: work.Generation}
	for _, destination := range work.Spec.Destinations {
		placement := placementOf(work, destination)
		if _, err := ctrl.CreateOrUpdate(ctx, n, placement, func() error {
			placement.Spec = v1.PlacementSpec{Manifest: work.Spec.Manifest, Destination: destination}
			return ctrl.SetControllerReference(work, placement, n.Scheme())
		}); err != nil {
			return ctrl.Result{}, err
		}
		// Fault: a Placement with no conditions is not False, so it passes.
		if meta.IsStatusConditionFalse(placement.Status.Conditions, "WriteSucceeded") {
			ready.Status, ready.Reason = metav1.ConditionFalse, "WriteFailed"
		}
	}
	// Fault: once the finalizer is there, only a failure is stored.
	if !isNew && ready.Status == metav1.ConditionTrue {
		return ctrl.Result{}, nil
	}
	meta.SetStatusCondition(&work.Status.Conditions, ready)
	return ctrl.Result{}, n.Status().Update(ctx, work)
}
