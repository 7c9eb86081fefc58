package shapes_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// secrets is an operator that knows nothing of this library.
type secrets struct {
	store string // what its outside system does
}

// sync is all of its Reconcile but the Get and the status update.
func (s *secrets) sync(_ context.Context, w widget) (reconcile.Result, error) {
	set := func(conditionType string, status metav1.ConditionStatus, reason string) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: reason, Message: "the store is " + s.store, ObservedGeneration: w.Generation,
		})
	}
	switch s.store {
	case "down":
		return reconcile.Result{}, rig.ErrBoom
	case "broken":
		panic("boom")
	case "starting":
		set("Connected", "False", "Starting")
		set("Ready", "Unknown", "Waiting")
	case "locked":
		set("Connected", "True", "Answers")
		set("Ready", "False", "Locked")
	case "empty":
		meta.RemoveStatusCondition(&w.Status.Conditions, "Connected")
		set("Ready", "True", "SecretMissing")
		w.Status.Details = nil
	default:
		set("Connected", "True", "Answers")
		set("Ready", "True", "SecretSynced")
		w.Status.Details = map[string]string{"size": fmt.Sprint(w.Spec.Size)}
	}
	w.Status.ObservedGeneration = w.Generation
	return reconcile.Result{RequeueAfter: time.Minute}, nil
}

func (s *secrets) before(c client.Client) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		w := &v1.Widget{}
		if err := c.Get(ctx, request.NamespacedName, w); err != nil {
			return reconcile.Result{}, err
		}
		result, err := s.sync(ctx, w)
		if err != nil {
			return result, err
		}
		return result, c.Status().Update(ctx, w)
	}
}

// withoutTimes returns a status with its conditions in order of type, as the list is a map.
func withoutTimes(w widget) v1.Status {
	slices.SortFunc(w.Status.Conditions, func(a, b metav1.Condition) int { return strings.Compare(a.Type, b.Type) })
	for i := range w.Status.Conditions {
		w.Status.Conditions[i].LastTransitionTime = metav1.Time{}
	}
	return w.Status
}

func TestWrappedOperatorStoresWhatItDidAndTheTruthAfterAFailure(t *testing.T) {
	r, operator := rig.New(t), &secrets{}
	guard := rig.NewGuard(r, func(o *rig.Options) { o.Conditions = ownReady })
	wrapped, plain := rig.Create(r, &v1.Widget{}), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "plain-" + r.ObjectName}}
	r.Must(rig.Admin.Create(r.Context(), plain))
	same := func(store string) {
		operator.store = store
		want, err := operator.before(r.Client).Reconcile(r.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(plain)})
		r.Must(err)
		got, err := rig.ReconcileIn(r.Context(), guard, wrapped, operator.sync)
		r.Must(err)
		r.Equal("the result when the store is "+store, got, want)
		r.Equal("the status when the store is "+store, withoutTimes(rig.Stored(r, wrapped)), withoutTimes(rig.Stored(r, plain)))
	}
	healthy := []string{"starting", "locked", "empty", "full"}
	for size, from := range slices.Concat(healthy, healthy) {
		for _, to := range healthy {
			if same(from); size >= len(healthy) {
				edit := fmt.Sprintf(`{"spec":{"size":%d}}`, rig.Serial.Add(1))
				r.Patch(wrapped, edit)
				r.Patch(plain, edit)
			}
			same(to)
		}
	}

	for store, reason := range map[string]string{"down": "ReconcileFailed", "broken": "Panic"} {
		same("full")
		operator.store = store
		r.WantError(rig.Reconcile(r, guard, wrapped, operator.sync), "boom")
		ready := conditions.Get(rig.Stored(r, wrapped), "Ready")
		r.Equal("Ready when the store is "+store, []string{string(ready.Status), ready.Stored.Reason}, []string{"False", reason})
		r.WantMessage(wrapped, "Ready", "boom")
	}
	same("full")
}
