package remediation

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/examples/remediation/api/v1"
)

// naive is the controller of the incident. Do not copy it.
type naive struct{ client.Client }

func setupNaive(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.ControlPlane{}).Owns(&v1.Machine{}).Complete(naive{mgr.GetClient()})
}

func (n naive) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	plane := &v1.ControlPlane{}
	if err := n.Get(ctx, req.NamespacedName, plane); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if metav1.HasAnnotation(plane.ObjectMeta, markerKey) {
		return ctrl.Result{}, nil // Fault: it trusts the marker for ever, and says nothing.
	}
	machines, err := machinesOf(ctx, n, plane)
	i := slices.IndexFunc(machines, func(m *v1.Machine) bool { return meta.IsStatusConditionFalse(m.Status.Conditions, "Healthy") })
	if err != nil || i < 0 {
		return ctrl.Result{}, err
	}
	metav1.SetMetaDataAnnotation(&plane.ObjectMeta, markerKey, machines[i].Name)
	if err := n.Update(ctx, plane); err != nil {
		return ctrl.Result{}, err
	}
	replacement := &v1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: plane.Namespace, GenerateName: plane.Name + "-"}}
	if err := errors.Join(ctrl.SetControllerReference(plane, replacement, n.Scheme()), n.Delete(ctx, machines[i]), n.Create(ctx, replacement)); err != nil {
		return ctrl.Result{}, err
	}
	// Fault: only the pass that set the marker removes it.
	delete(plane.Annotations, markerKey)
	return ctrl.Result{}, n.Update(ctx, plane)
}
