package guard_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func onlyNegative(o *rig.Options) {
	o.Conditions = conditions.NewSet("", conditions.Negative("Degraded"))
}

func TestNoVerdictShowsAnUnhealthyInputWithoutASummary(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, onlyNegative)
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "Slow", "")
		return rig.ErrConflict
	})))
	r.WantKstatus(w, kstatus.InProgressStatus)
}

func TestNoVerdictAddsNoReconcilingWhenKstatusIsOff(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, func(o *rig.Options) { o.DisableKstatus = true }), rig.Create(r, &v1.Widget{})
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
	r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1")
}

func TestFunctionCannotSetPausedToTrue(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Paused", "ByHand", "")
		return rig.ErrConflict
	})))
	r.WantStored(w, rig.Ready)
}

func TestFunctionMayLowerASummaryThatWouldNotBeTrue(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	lower := func(input metav1.ConditionStatus) rig.Function {
		return rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.Mark(w, "Provisioned", conditions.Verdict{Status: input, Reason: "Checked"})
			conditions.MarkFalse(w, "Ready", "ByHand", "")
			return nil
		})
	}
	r.Must(rig.Reconcile(r, guard, w, lower("False")))
	r.Must(finalizer.Ensure(r.Context(), rig.Admin, rig.Stored(r, w), rig.Theirs))
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, lower("True")))
}

func TestFailureConditionIsClearedOnlyIfTheGuardSetIt(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantStored(w, rig.Ready)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "Slow", "")
		return nil
	})))
	r.WantStored(w, "Ready=False/Slow@1 Provisioned=True/Created@1 Degraded=True/Slow@1 Reconciling=True/Slow@1")
}

func TestSummaryThatIsKeptOnFailureStillFalls(t *testing.T) {
	keep := func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"), conditions.Informational("Note"))
		o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true
	}
	t.Run("with a new spec", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, keep)
		r.EditSpec(w)
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
		r.WantStored(w, "Ready=Unknown/Stale@2 Provisioned=True/Created@1 Degraded=True/ReconcileFailed@2 Reconciling=True/ReconcileFailed@2")
	})
	t.Run("with a wait, and an informational edit does not raise it", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, keep)
		r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Waiting("Starting", "", 0))))
		r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Note", "Seen", "")
			return rig.ErrBoom
		})), "boom")
		r.WantStored(w, "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1 Note=True/Seen@1 Degraded=True/ReconcileFailed@1")
		r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
		r.WantMessage(w, "Reconciling", "boom")
	})
}
