package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestLateBaselineLeavesAFailureStanding(t *testing.T) {
	for failure, kept := range map[error]string{errBoom: "Reconciling", reconcile.TerminalError(errBoom): "Stalled"} {
		t.Run(kept, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.wantError(pass(r, guard, w, returns(failure)), "boom")
			upgraded := newGuard(r, func(o *options) {
				o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("New"))
			})
			r.must(pass(r, upgraded, w, does(func(context.Context, *v1.Widget) error {
				r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 "+kept+"=True/ReconcileFailed@1 New=Unknown/Pending@1")
				return nil
			})))
		})
	}
}

func onlyNegative(o *options) { o.Conditions = conditions.NewSet("", conditions.Negative("Degraded")) }

func TestSetWithNothingToBaselineSettlesAndFollowsTheGeneration(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, onlyNegative), create(r, &v1.Widget{})
	for _, end := range []error{errBoom, nil} {
		_ = pass(r, guard, w, returns(end))
		r.sent()
		_ = pass(r, guard, w, returns(end))
		r.wantSent()
	}
	r.editSpec(w)
	r.must(pass(r, guard, w, returns(nil)))
	r.wantKstatus(w, kstatus.CurrentStatus)
}

func TestNoVerdictShowsAnUnhealthyInputWithoutASummary(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, onlyNegative)
	r.wantConflict(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "Slow", "")
		return errConflict
	})))
	r.wantKstatus(w, kstatus.InProgressStatus)
}

func TestNoVerdictAddsNoReconcilingWhenKstatusIsOff(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, func(o *options) { o.DisableKstatus = true }), create(r, &v1.Widget{})
	r.wantConflict(pass(r, guard, w, returns(errConflict)))
	r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1")
}

func TestFlushHoldsTheGenerationAndDoesNotRaiseTheSummary(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editSpec(w)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		_, _ = provision(ctx, w)
		r.must(status.Flush(ctx))
		r.wantStored(w, "Ready=Unknown/Progressing@2 Provisioned=True/Created@2 Reconciling=True/Progressing@2")
		r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, int64(1))
		return nil
	})))
}

func TestOddlyWordedEndingsHaveAVerdict(t *testing.T) {
	wait := status.Waiting("Starting", "soon", 0)
	for name, c := range map[string]struct {
		end  error
		want string
	}{
		"wait with no reason":    {status.Waiting("", "soon", 0), "Ready=False/Progressing@1 Provisioned=True/Created@1 Reconciling=True/Progressing@1"},
		"failure with no reason": {status.Failure("", "public", errBoom), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1"},
		"terminal wait":          {reconcile.TerminalError(wait), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Stalled=True/ReconcileFailed@1"},
		"wait beside a conflict": {errors.Join(wait, errConflict), "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/Starting@1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			_ = pass(r, guard, w, returns(c.end))
			r.wantStored(w, c.want)
		})
	}
}

func TestBodyCannotSetPausedToTrue(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.wantConflict(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Paused", "ByHand", "")
		return errConflict
	})))
	r.wantStored(w, ready)
}

func TestBodyMayLowerASummaryThatWouldNotBeTrue(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	lower := func(input metav1.ConditionStatus) body {
		return does(func(_ context.Context, w *v1.Widget) error {
			conditions.Mark(w, "Provisioned", conditions.Verdict{Status: input, Reason: "Checked"})
			conditions.MarkFalse(w, "Ready", "ByHand", "")
			return nil
		})
	}
	r.must(pass(r, guard, w, lower("False")))
	r.must(finalizer.Ensure(r.Context(), admin, stored(r, w), theirs))
	r.delete(w)
	r.must(pass(r, guard, w, lower("True")))
}

func TestFailureConditionIsClearedOnlyIfTheGuardSetIt(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.must(pass(r, guard, w, provision))
	r.wantStored(w, ready)
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "Slow", "")
		return nil
	})))
	r.wantStored(w, "Ready=False/Slow@1 Provisioned=True/Created@1 Degraded=True/Slow@1 Reconciling=True/Slow@1")
}

func TestSummaryThatIsKeptOnFailureStillFalls(t *testing.T) {
	keep := func(o *options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"), conditions.Informational("Note"))
		o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true
	}
	t.Run("with a new spec", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, keep)
		r.editSpec(w)
		r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
		r.wantStored(w, "Ready=Unknown/Stale@2 Provisioned=True/Created@1 Degraded=True/ReconcileFailed@2 Reconciling=True/ReconcileFailed@2")
	})
	t.Run("with a wait, and an informational edit does not raise it", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, keep)
		r.must(pass(r, guard, w, returns(status.Waiting("Starting", "", 0))))
		r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Note", "Seen", "")
			return errBoom
		})), "boom")
		r.wantStored(w, "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1 Note=True/Seen@1 Degraded=True/ReconcileFailed@1")
		r.wantConflict(pass(r, guard, w, returns(errConflict)))
		r.wantMessage(w, "Reconciling", "boom")
	})
}

func TestDeletionReplacesAnEarlierCauseAndNamesEveryFinalizer(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, theirs, ours)
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.delete(w)
	const waits = "deletion waits for the finalizers " + theirs + ", " + ours
	r.wantConflict(pass(r, guard, w, returns(errConflict)))
	r.wantMessage(w, "Ready", waits)
	r.must(pass(r, guard, w, returns(status.Paused("on hold"))))
	r.wantMessage(w, "Ready", waits+": on hold")
}

func TestUnfinishedCleanupHoldsTheGeneration(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	r.must(pass(r, guard, w, provision))
	r.delete(w)
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	})))
	got := stored(r, w)
	r.equal("generation and observed generation", []int64{got.Generation, got.Status.ObservedGeneration}, []int64{2, 1})
}
