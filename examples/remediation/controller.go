// Package remediation replaces a ControlPlane's unhealthy Machines, once each,
// wherever the operator crashes. Creating and scaling the Machines is left out.
package remediation

//go:generate go tool controller-gen object crd rbac:roleName=remediation paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/remediation/api/v1"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
)

const markerKey = "remediation.statusguard.dev/in-progress"

// +kubebuilder:rbac:groups=remediation.statusguard.dev,resources=controlplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=remediation.statusguard.dev,resources=controlplanes/status,verbs=get;patch
// +kubebuilder:rbac:groups=remediation.statusguard.dev,resources=controlplanes/finalizers,verbs=update
// +kubebuilder:rbac:groups=remediation.statusguard.dev,resources=machines,verbs=list;watch;create;delete

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	c := mgr.GetClient()
	r := &reconciler{client: c, apiReader: mgr.GetAPIReader()}
	// There is no Lifetime: a run that expired after the delete would leave a Machine missing.
	remediation, err := reentrancy.New(c, reentrancy.Options[*v1.ControlPlane, string]{
		Key:       markerKey,
		Condition: "Remediating",
		Describe:  func(machine string) string { return "replacing Machine " + machine },
		Needed:    r.unhealthyMachine,
		Do:        r.replaceMachine,
		Done:      reentrancy.ChildStamped[*v1.ControlPlane, string](c, &v1.MachineList{}),
	})
	if err != nil {
		return err
	}
	guard, err := status.NewGuard(c, status.Options[*v1.ControlPlane]{
		Conditions: conditions.NewSet("Ready", conditions.Negative("Remediating"), conditions.Positive("MachinesHealthy")),
	})
	if err != nil {
		return err
	}
	guarded := guard.Wrap(remediation.Wrap(r.reconcile))
	return ctrl.NewControllerManagedBy(mgr).For(&v1.ControlPlane{}).Owns(&v1.Machine{}).Complete(guarded)
}

type reconciler struct {
	client client.Client
	// apiReader lists Machines. A cache may still show one that has been replaced,
	// which would replace it again, or count it as healthy.
	apiReader client.Reader
}

func (r *reconciler) reconcile(ctx context.Context, plane *v1.ControlPlane) (ctrl.Result, error) {
	machines, err := machinesOf(ctx, r.apiReader, plane)
	if err != nil {
		return ctrl.Result{}, err
	}
	conditions.Mark(plane, "MachinesHealthy", conditions.All(machines, "Healthy", conditions.Expect(plane.Spec.Replicas)))
	return ctrl.Result{}, nil
}

// unhealthyMachine names the first Machine to replace, if that is safe now.
func (r *reconciler) unhealthyMachine(ctx context.Context, plane *v1.ControlPlane) (name string, needed bool, err error) {
	machines, err := machinesOf(ctx, r.apiReader, plane)
	if err != nil {
		return "", false, err
	}
	var healthy int32
	for _, machine := range machines {
		switch conditions.StatusOf(machine, "Healthy") {
		case metav1.ConditionTrue:
			healthy++
		case metav1.ConditionFalse:
			name = cmp.Or(name, machine.Name)
		default:
			return "", false, nil // it is joining or leaving: one change at a time
		}
	}
	return name, name != "" && healthy > plane.Spec.Replicas/2, nil
}

// replaceMachine is called in every reconcile, with the same marker, until a Machine
// has the label that Marker.Stamp sets.
func (r *reconciler) replaceMachine(ctx context.Context, plane *v1.ControlPlane, marker reentrancy.Marker[string]) error {
	old := &v1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: plane.Namespace, Name: marker.Payload}}
	if err := r.client.Delete(ctx, old); !apierrors.IsNotFound(err) {
		return err // if nil, it may be draining, and its removal brings the next reconcile
	}
	// The name comes from the marker, so a repeat cannot create a second one.
	replacement := &v1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: plane.Namespace, Name: marker.Name(plane.Name)},
		Spec:       v1.MachineSpec{Image: plane.Spec.Image},
	}
	marker.Stamp(replacement)
	if err := ctrl.SetControllerReference(plane, replacement, r.client.Scheme()); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.client.Create(ctx, replacement))
}

func machinesOf(ctx context.Context, reader client.Reader, plane *v1.ControlPlane) ([]*v1.Machine, error) {
	var list v1.MachineList
	if err := reader.List(ctx, &list, client.InNamespace(plane.Namespace)); err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	return slices.DeleteFunc(conditions.Items(list.Items), func(m *v1.Machine) bool { return !metav1.IsControlledBy(m, plane) }), nil
}
