package finalizers_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestOperationInCleanupHoldsTheFinalizerUntilItIsIdle(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	r.Delete(w)
	cleanup := func(op *rig.Operation) rig.Function {
		return finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			_, err := op.Run(ctx, w) // with the outcome dropped
			return err
		}))
	}
	r.Must(rig.Reconcile(r, guard, w, cleanup(rig.Declare(r, rig.Stuck))))
	r.WantFinalizers(w, rig.Ours)
	r.Must(rig.Reconcile(r, guard, w, cleanup(rig.Declare(r))))
	r.WantFinished(w, "Completed m1", 1)
	r.Must(rig.Reconcile(r, guard, w, cleanup(rig.Declare(r))))
	r.WantGone(w)
}

func TestOperationInCleanupIsNotTrappedByItsStatus(t *testing.T) {
	r := rig.New(t)
	flat := rig.Create(r, &v1.Flat{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{rig.Ours}}})
	r.Delete(flat)
	done := false
	op, err := reentrancy.New(r.Client, reentrancy.Options[*v1.Flat, int]{
		Key: rig.MarkerKey, Condition: "Draining",
		Needed: func(context.Context, *v1.Flat) (int, bool, error) { return 0, true, nil },
		Do:     func(context.Context, *v1.Flat, reentrancy.Marker[int]) error { done = true; return nil },
		Done:   func(context.Context, *v1.Flat, reentrancy.Marker[int]) (bool, error) { return done, nil },
	})
	r.Must(err)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Flat](r), flat, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, op.Wrap(rig.Provision))))
	r.Equal("done", done, true)
	r.WantGone(flat)
}

func TestOperationOutsideTheFinalizerIsRefusedAndTrapsNoDeletion(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	inner := finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))
	r.WantError(rig.Reconcile(r, guard, w, rig.Declare(r, rig.Stuck).Wrap(inner)), "put finalizer.Wrap outside")
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, rig.ForbidDo(r)).Wrap(inner)))
	r.WantGone(w)
}

func TestTerminalErrorStrandsNoMarker(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	terminal := rig.Returns(reconcile.TerminalError(rig.ErrBoom))
	describe := func(d *rig.Declaration) { d.Describe = func(j rig.Job) string { return "replacing " + j.Machine } }
	guarded := rig.Reconcile(r, guard, w, rig.Declare(r, rig.Stuck, describe).Wrap(terminal))
	r.WantMessage(w, "Stalled", "boom")
	r.WantMessage(w, "Replacing", "replacing m1: run ")
	_, alone := rig.Declare(r, rig.Stuck).Wrap(terminal)(r.Context(), rig.Stored(r, w))
	_, fromDo := rig.Declare(r, func(d *rig.Declaration) {
		d.Do = func(context.Context, *v1.Widget, rig.Marker) error { return reconcile.TerminalError(rig.ErrBoom) }
	}).Run(r.Context(), rig.Stored(r, w))
	for _, err := range []error{guarded, alone, fromDo} {
		r.WantError(err, "boom")
		r.Equal("terminal while there is a marker", rig.IsTerminal(err), false)
	}
	r.Step(rig.Declare(r), w, reentrancy.Completed)
	r.Equal("terminal with no marker", rig.IsTerminal(rig.Reconcile(r, guard, w, rig.Declare(r).Wrap(terminal))), true)
}

func TestRunningOperationIsNoFailureButAnOverdueOneIs(t *testing.T) {
	r := rig.New(t)
	failure := map[string]bool{}
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Replacing"))
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			for _, transition := range report.Transitions {
				if transition.Type == "Replacing" {
					failure[transition.To.Reason] = transition.Failure
				}
			}
		}}
	})
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, rig.Stuck).Wrap(rig.Provision)))
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, rig.Lasting(time.Minute), rig.At(time.Hour), func(d *rig.Declaration) { d.Hold = true }).Wrap(rig.Provision)))
	r.Equal("failures", failure, map[string]bool{"Running": false, "Overdue": true})
}

func TestOperationCannotUseAConditionOfTheGuard(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	op := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) { d.Condition = "Reconciling" })
	r.WantError(rig.Reconcile(r, guard, w, op.Wrap(rig.Provision)), `computes the condition "Reconciling"`)
	r.Equal("marked", r.Marked(w), false)
}
