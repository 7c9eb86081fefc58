package bench

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/finalizers"
	"sigs.k8s.io/cluster-api/util/patch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// withClusterAPI has the steps of Cluster API's core controllers: a pass for the
// finalizer, then a patch helper, deferred with the step that sets Ready. It leaves
// out their Paused condition, which would cost one more pass and write.
func withClusterAPI(setReady func(*v1.Widget) error) func(client.Client) (reconcile.Reconciler, error) {
	options := []patch.Option{
		patch.WithOwnedConditions{Conditions: append([]string{ready}, inputs...)},
		patch.WithStatusObservedGeneration{},
	}
	return func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
			obj := &v1.Widget{}
			if err := c.Get(ctx, request.NamespacedName, obj); err != nil {
				return result, client.IgnoreNotFound(err)
			}
			if added, err := finalizers.EnsureFinalizer(ctx, c, obj, finalizerName); added || err != nil {
				return result, err
			}
			helper, err := patch.NewHelper(obj, c)
			if err != nil {
				return result, err
			}
			defer func() {
				err = errors.Join(err, setReady(obj), helper.Patch(ctx, obj, options...))
			}()
			if obj.DeletionTimestamp != nil {
				controllerutil.RemoveFinalizer(obj, finalizerName)
				return result, nil
			}
			for _, input := range inputs {
				conditions.Set(obj, metav1.Condition{Type: input, Status: metav1.ConditionTrue, Reason: inputReason, Message: inputMessage})
			}
			return result, nil
		}), nil
	}
}

var summarized = []conditions.SummaryOption{conditions.ForConditionTypes(inputs)}

func summarizing(obj *v1.Widget) error {
	return conditions.SetSummaryCondition(obj, obj, ready, summarized...)
}

// settingReady does not look at the inputs.
func settingReady(obj *v1.Widget) error {
	conditions.Set(obj, metav1.Condition{Type: ready, Status: metav1.ConditionTrue, Reason: inputReason, Message: inputMessage})
	return nil
}
