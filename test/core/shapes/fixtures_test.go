package shapes_test

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

type (
	widget   = *v1.Widget
	function = func(context.Context, widget) error
)

var (
	ends        = rig.Ends[widget]
	panics      = rig.Panics[widget]
	errTerminal = reconcile.TerminalError(rig.ErrBoom)
)

// lifeOf begins that of a Widget, which has both finalizers so that it can be read to the end.
func lifeOf(r *rig.Rig, set conditions.Set) *rig.Life[widget] {
	return &rig.Life[widget]{
		Rig: r, Object: rig.Finalized(r, rig.Ours, rig.Theirs), Options: rig.Options{Conditions: set},
		Show: func(w widget) string { return fmt.Sprintf("%d: %s", w.Status.ObservedGeneration, rig.Brief(w)) },
	}
}

// sets uses the standard setter, which leaves no sign if it finds its value there.
func sets(conditionType string, status metav1.ConditionStatus, reason string, err error) function {
	return func(_ context.Context, w widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: reason, ObservedGeneration: w.Generation})
		return err
	}
}

// cleansUp returns the function of an operator whose cleanup ends with err.
func cleansUp(r *rig.Rig, err error) function {
	return func(ctx context.Context, w widget) error {
		_, err := finalizer.Wrap(r.Client, rig.Ours, r.Never("the function"), rig.Returns(err))(ctx, w)
		return err
	}
}
