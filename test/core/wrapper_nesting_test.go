package core_test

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
)

func TestOperationInCleanupHoldsTheFinalizerUntilItIsIdle(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	r.delete(w)
	cleanup := func(op *operation) body {
		return finalizer.Wrap(r.client, ours, provision, does(func(ctx context.Context, w *v1.Widget) error {
			_, err := op.Run(ctx, w) // with the outcome dropped
			return err
		}))
	}
	r.must(pass(r, guard, w, cleanup(declare(r, stuck))))
	r.wantFinalizers(w, ours)
	r.must(pass(r, guard, w, cleanup(declare(r))))
	r.wantFinished(w, "Completed m1", 1)
	r.must(pass(r, guard, w, cleanup(declare(r))))
	r.wantGone(w)
}

func TestOperationInCleanupIsNotTrappedByItsStatus(t *testing.T) {
	r := newRig(t)
	flat := create(r, &v1.Flat{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{ours}}})
	r.delete(flat)
	done := false
	op, err := reentrancy.New(r.client, reentrancy.Options[*v1.Flat, int]{
		Key: markerKey, Condition: "Draining",
		Needed: func(context.Context, *v1.Flat) (int, bool, error) { return 0, true, nil },
		Do:     func(context.Context, *v1.Flat, reentrancy.Marker[int]) error { done = true; return nil },
		Done:   func(context.Context, *v1.Flat, reentrancy.Marker[int]) (bool, error) { return done, nil },
	})
	r.must(err)
	r.must(pass(r, newGuard[*v1.Flat](r), flat, finalizer.Wrap(r.client, ours, provision, op.Wrap(provision))))
	r.equal("done", done, true)
	r.wantGone(flat)
}

func TestOperationOutsideTheFinalizerIsRefusedAndTrapsNoDeletion(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	inner := finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))
	r.wantError(pass(r, guard, w, declare(r, stuck).Wrap(inner)), "put finalizer.Wrap outside")
	r.delete(w)
	r.must(pass(r, guard, w, declare(r, forbidDo(r)).Wrap(inner)))
	r.wantGone(w)
}

func TestTerminalErrorStrandsNoMarker(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	terminal := returns(reconcile.TerminalError(errBoom))
	describe := func(d *declaration) { d.Describe = func(j job) string { return "replacing " + j.Machine } }
	guarded := pass(r, guard, w, declare(r, stuck, describe).Wrap(terminal))
	r.wantMessage(w, "Stalled", "boom")
	r.wantMessage(w, "Replacing", "replacing m1: run ")
	_, alone := declare(r, stuck).Wrap(terminal)(r.Context(), stored(r, w))
	_, fromDo := declare(r, func(d *declaration) {
		d.Do = func(context.Context, *v1.Widget, marker) error { return reconcile.TerminalError(errBoom) }
	}).Run(r.Context(), stored(r, w))
	for _, err := range []error{guarded, alone, fromDo} {
		r.wantError(err, "boom")
		r.equal("terminal while there is a marker", isTerminal(err), false)
	}
	r.step(declare(r), w, reentrancy.Completed)
	r.equal("terminal with no marker", isTerminal(pass(r, guard, w, declare(r).Wrap(terminal))), true)
}

func TestRunningOperationIsNoFailureButAnOverdueOneIs(t *testing.T) {
	r := newRig(t)
	failure := map[string]bool{}
	guard, w := readyWidget(r, func(o *options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Replacing"))
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			for _, transition := range report.Transitions {
				if transition.Type == "Replacing" {
					failure[transition.To.Reason] = transition.Failure
				}
			}
		}}
	})
	r.must(pass(r, guard, w, declare(r, stuck).Wrap(provision)))
	r.must(pass(r, guard, w, declare(r, lasting(time.Minute), at(time.Hour), func(d *declaration) { d.Hold = true }).Wrap(provision)))
	r.equal("failures", failure, map[string]bool{"Running": false, "Overdue": true})
}

func TestOperationCannotUseAConditionOfTheGuard(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	op := declare(r, forbidDo(r), func(d *declaration) { d.Condition = "Reconciling" })
	r.wantError(pass(r, guard, w, op.Wrap(provision)), `computes the condition "Reconciling"`)
	r.equal("marked", r.marked(w), false)
}
