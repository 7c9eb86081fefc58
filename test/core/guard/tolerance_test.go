package guard_test

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func tolerating(limit time.Duration) func(*rig.Options) {
	return func(o *rig.Options) { o.TolerateErrorsFor, o.FailureCondition = limit, "Degraded" }
}

// busy fails as bodies do, blaming the input that it was working on.
func busy(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
	conditions.MarkFalse(w, "Provisioned", "CloudError", rig.ErrBusy.Error())
	return reconcile.Result{}, rig.ErrBusy
}

func TestToleratedErrorWritesNothingAndIsRetried(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, tolerating(time.Hour), deriving(func(w *v1.Widget, o status.Outcome) { w.Status.Phase = string(o.Kind) }))
	r.Equal("the error is returned", apierrors.IsTooManyRequests(rig.Reconcile(r, guard, w, busy)), true)
	for range 12 {
		r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
	}
	r.WantSent()
	r.WantStored(w, rig.Ready)
}

func TestToleratedReconcileStillStoresItsOtherFields(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, tolerating(time.Hour))
	r.WantError(rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		w.Status.Members = []string{"the ID of a new volume"}
		return busy(ctx, w)
	}), "slow down")
	r.WantStored(w, rig.Ready)
	r.Equal("members", len(rig.Stored(r, w).Status.Members), 1)
}

func TestErrorsThatLastLowerReady(t *testing.T) {
	r := rig.New(t)
	const limit = 300 * time.Millisecond
	guard, w := rig.ReadyWidget(r, tolerating(limit))
	start := time.Now()
	r.Eventually("Ready is False", func() bool {
		r.WantError(rig.Reconcile(r, guard, w, busy), "slow down")
		return conditions.IsFalse(rig.Stored(r, w), "Ready")
	})
	r.Equal("it took the whole time", time.Since(start) >= limit, true)

	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantError(rig.Reconcile(r, guard, w, busy), "slow down")
	r.WantStored(w, rig.Ready) // a success starts the time again
}

func TestWhatIsNeverTolerated(t *testing.T) {
	type guard = *status.Guard[*v1.Widget]
	for name, fail := range map[string]func(*rig.Rig, guard, *v1.Widget) error{
		"a terminal error": func(r *rig.Rig, g guard, w *v1.Widget) error {
			return rig.Reconcile(r, g, w, rig.Returns(reconcile.TerminalError(rig.ErrBusy)))
		},
		"a panic": func(r *rig.Rig, g guard, w *v1.Widget) error {
			return rig.Reconcile(r, g, w, rig.Does(func(context.Context, *v1.Widget) error { panic(rig.ErrBusy) }))
		},
		"an error after a restart": func(r *rig.Rig, _ guard, w *v1.Widget) error {
			return rig.Reconcile(r, rig.NewGuard(r, tolerating(time.Hour)), w, busy)
		},
		"an error after a spec edit": func(r *rig.Rig, g guard, w *v1.Widget) error { r.EditSpec(w); return rig.Reconcile(r, g, w, busy) },
		"an error after a wait": func(r *rig.Rig, g guard, w *v1.Widget) error {
			r.Must(rig.Reconcile(r, g, w, rig.Returns(status.Waiting("", "", 0))))
			return rig.Reconcile(r, g, w, busy)
		},
		"an error after another replica's bad news": func(r *rig.Rig, g guard, w *v1.Widget) error {
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Returns(status.Waiting("", "", 0))))
			return rig.Reconcile(r, g, w, busy)
		},
		"an error in a deletion": func(r *rig.Rig, g guard, w *v1.Widget) error {
			r.Patch(w, `{"metadata":{"finalizers":["example.com/held"]}}`)
			r.Delete(w)
			return rig.Reconcile(r, g, w, busy)
		},
		"an error with the default options": func(r *rig.Rig, _ guard, w *v1.Widget) error {
			strict := rig.NewGuard(r, tolerating(0))
			r.Must(rig.Reconcile(r, strict, w, rig.Provision))
			return rig.Reconcile(r, strict, w, busy)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			g, w := rig.ReadyWidget(r, tolerating(time.Hour))
			r.WantError(fail(r, g, w), "slow down")
			r.WantMessage(w, "Degraded", "slow down")
			r.Equal("Ready is False", conditions.IsFalse(rig.Stored(r, w), "Ready"), true)
		})
	}
}
