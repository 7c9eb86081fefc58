package guard_test

import (
	"context"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestBaselineIsStoredBeforeTheFunction(t *testing.T) {
	for want, set := range map[string]conditions.Set{
		"Up=Unknown/New@1 A=Unknown/New@1 Reconciling=True/New@1": conditions.NewSet("Up",
			conditions.Positive("A"), conditions.Negative("B"), conditions.Informational("C")).WithBaseline("New", "just seen"),
		"A=Unknown/Pending@1 Reconciling=True/Pending@1": conditions.NewSet("", conditions.Positive("A")),
		"Reconciling=True/Pending@1":                     conditions.NewSet("", conditions.Negative("B")),
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			guard, p := rig.NewGuard(r, func(o *status.Options[*v1.Plain]) { o.Conditions = set }), rig.Create(r, &v1.Plain{})
			r.WantKstatus(p, kstatus.CurrentStatus) // the lie that the baseline ends
			r.WantError(rig.Reconcile(r, guard, p, rig.Does(func(_ context.Context, inMemory *v1.Plain) error {
				r.WantStored(p, want)
				r.Equal("in memory", rig.Brief(inMemory), want)
				r.WantMessage(p, "Reconciling", set.Baseline().Message)
				r.WantKstatus(p, kstatus.InProgressStatus)
				return rig.ErrBoom
			})), "boom")
		})
	}
}

func TestNewInputLowersReadyOnlyIfAReconcileEndsWithoutIt(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	upgraded := rig.NewGuard(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Backed"))
	})
	r.Must(rig.Reconcile(r, upgraded, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count++
		r.Must(status.Flush(ctx))
		r.WantStored(w, rig.Ready)
		return nil
	})))
	r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=True/Created@1 Backed=Unknown/Pending@1 Reconciling=True/Pending@1")
}

func TestFunctionRunsWhenTheSchemaRejectsTheBaseline(t *testing.T) {
	r := rig.New(t)
	s := rig.Create(r, &v1.Strict{})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Strict](r), s, func(ctx context.Context, s *v1.Strict) (reconcile.Result, error) {
		r.WantStored(s, "")
		s.Status.Endpoint = "db:5432"
		return rig.Provision(ctx, s)
	}))
	r.WantStored(s, rig.Ready)
}

func TestFunctionDoesNotRunWithoutTheBaseline(t *testing.T) {
	r := rig.New(t)
	r.On("PATCH status", 0, rig.Answer(500))
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{}), rig.Returns(rig.ErrBoom)), "storing the baseline of Widget default/"+r.ObjectName)
}

func TestBaselineConflictStartsOverOnTheLiveObject(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.On("PATCH status", 1, rig.After(func() { r.EditSpec(w) }))
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.Equal("spec", w.Spec, rig.Stored(r, w).Spec)
		return rig.Provision(ctx, w)
	}))
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
}

func TestFunctionThatRemovesAPositiveConditionSettles(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	wipe := rig.Does(func(_ context.Context, w *v1.Widget) error { w.Status = v1.Status{}; return nil })
	r.Must(rig.Reconcile(r, guard, w, wipe))
	r.Must(rig.Reconcile(r, guard, w, wipe))
	r.WantSent("PATCH status")
	r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1")
}

func TestLateBaselineLeavesAFailureStanding(t *testing.T) {
	for failure, kept := range map[error]string{rig.ErrBoom: "Reconciling", reconcile.TerminalError(rig.ErrBoom): "Stalled"} {
		t.Run(kept, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(failure)), "boom")
			upgraded := rig.NewGuard(r, func(o *rig.Options) {
				o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("New"))
			})
			r.Must(rig.Reconcile(r, upgraded, w, rig.Does(func(context.Context, *v1.Widget) error {
				r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 "+kept+"=True/ReconcileFailed@1 New=Unknown/Pending@1")
				return nil
			})))
		})
	}
}

func TestSetWithNothingToBaselineSettlesAndFollowsTheGeneration(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, onlyNegative), rig.Create(r, &v1.Widget{})
	for _, end := range []error{rig.ErrBoom, nil} {
		_ = rig.Reconcile(r, guard, w, rig.Returns(end))
		r.Sent()
		_ = rig.Reconcile(r, guard, w, rig.Returns(end))
		r.WantSent()
	}
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(nil)))
	r.WantKstatus(w, kstatus.CurrentStatus)
}
