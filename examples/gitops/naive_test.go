package gitops

import (
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/examples/gitops/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
)

// withoutDefault turns the CRDs into those of the incident.
func withoutDefault(crd *apiextensionsv1.CustomResourceDefinition) {
	properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	schema := properties["status"]
	schema.Default = nil
	properties["status"] = schema
}

// naive is the controller of the incident. Do not copy it.
type naive struct{ client.Client }

func setupNaive(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Broker{}).Owns(&v1.ServerPool{}).Complete(naive{mgr.GetClient()})
}

func (n naive) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	broker := &v1.Broker{}
	if err := n.Get(ctx, req.NamespacedName, broker); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	image, ok := images()[broker.Spec.Version]
	if !ok {
		return ctrl.Result{}, errors.New("unsupported version") // Fault: only the log hears of it.
	}
	pool := &v1.ServerPool{ObjectMeta: rig.Named(broker.Name)}
	if _, err := ctrl.CreateOrUpdate(ctx, n, pool, func() error {
		pool.Spec = v1.ServerPoolSpec{Image: image, Replicas: broker.Spec.Replicas}
		return ctrl.SetControllerReference(broker, pool, n.Scheme())
	}); err != nil || !meta.IsStatusConditionTrue(pool.Status.Conditions, "Ready") {
		return ctrl.Result{}, err // Fault: there is no status during start-up.
	}
	// Fault: nothing says which generation is Ready.
	meta.SetStatusCondition(&broker.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Started"})
	return ctrl.Result{}, n.Status().Update(ctx, broker)
}
