package core_test

import (
	"context"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestBaselineIsStoredBeforeTheBody(t *testing.T) {
	for want, set := range map[string]conditions.Set{
		"Up=Unknown/New@1 A=Unknown/New@1 Reconciling=True/New@1": conditions.NewSet("Up",
			conditions.Positive("A"), conditions.Negative("B"), conditions.Informational("C")).WithBaseline("New", "just seen"),
		"A=Unknown/Pending@1 Reconciling=True/Pending@1": conditions.NewSet("", conditions.Positive("A")),
		"Reconciling=True/Pending@1":                     conditions.NewSet("", conditions.Negative("B")),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			guard, p := newGuard(r, func(o *status.Options[*v1.Plain]) { o.Conditions = set }), create(r, &v1.Plain{})
			r.wantKstatus(p, kstatus.CurrentStatus) // the lie that the baseline ends
			r.wantError(pass(r, guard, p, does(func(_ context.Context, inMemory *v1.Plain) error {
				r.wantStored(p, want)
				r.equal("in memory", brief(inMemory), want)
				r.wantMessage(p, "Reconciling", set.Baseline().Message)
				r.wantKstatus(p, kstatus.InProgressStatus)
				return errBoom
			})), "boom")
		})
	}
}

func TestNewInputLowersReadyOnlyIfAPassEndsWithoutIt(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	upgraded := newGuard(r, func(o *options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Backed"))
	})
	r.must(pass(r, upgraded, w, does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count++
		r.must(status.Flush(ctx))
		r.wantStored(w, ready)
		return nil
	})))
	r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=True/Created@1 Backed=Unknown/Pending@1 Reconciling=True/Pending@1")
}

func TestBodyRunsWhenTheSchemaRejectsTheBaseline(t *testing.T) {
	r := newRig(t)
	s := create(r, &v1.Strict{})
	r.must(pass(r, newGuard[*v1.Strict](r), s, func(ctx context.Context, s *v1.Strict) (reconcile.Result, error) {
		r.wantStored(s, "")
		s.Status.Endpoint = "db:5432"
		return provision(ctx, s)
	}))
	r.wantStored(s, ready)
}

func TestBodyDoesNotRunWithoutTheBaseline(t *testing.T) {
	r := newRig(t)
	r.on("PATCH status", 0, answer(500))
	r.wantError(pass(r, newGuard[*v1.Widget](r), create(r, &v1.Widget{}), returns(errBoom)), "storing the baseline of Widget default/"+r.name)
}

func TestBaselineConflictStartsOverOnTheLiveObject(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	r.on("PATCH status", 1, after(func() { r.editSpec(w) }))
	r.must(pass(r, newGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.equal("spec", w.Spec, stored(r, w).Spec)
		return provision(ctx, w)
	}))
	r.wantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
}

func TestBodyThatRemovesAPositiveConditionSettles(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	wipe := does(func(_ context.Context, w *v1.Widget) error { w.Status = v1.Status{}; return nil })
	r.must(pass(r, guard, w, wipe))
	r.must(pass(r, guard, w, wipe))
	r.wantSent("PATCH status")
	r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1")
}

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
