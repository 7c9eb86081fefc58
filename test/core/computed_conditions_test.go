package core_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func onlyNegative(o *options) { o.Conditions = conditions.NewSet("", conditions.Negative("Degraded")) }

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
