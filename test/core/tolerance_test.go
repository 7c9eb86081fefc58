package core_test

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func tolerating(limit time.Duration) func(*options) {
	return func(o *options) { o.TolerateErrorsFor, o.FailureCondition = limit, "Degraded" }
}

var errBusy = apierrors.NewTooManyRequests("slow down", 0)

// busy fails as bodies do, blaming the input that it was working on.
func busy(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
	conditions.MarkFalse(w, "Provisioned", "CloudError", errBusy.Error())
	return reconcile.Result{}, errBusy
}

func TestToleratedErrorWritesNothingAndIsRetried(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, tolerating(time.Hour), deriving(func(w *v1.Widget, o status.Outcome) { w.Status.Phase = string(o.Kind) }))
	r.equal("the error is returned", apierrors.IsTooManyRequests(pass(r, guard, w, busy)), true)
	for range 12 {
		r.wantConflict(pass(r, guard, w, returns(errConflict)))
	}
	r.wantSent()
	r.wantStored(w, ready)
}

func TestToleratedPassStillStoresItsOtherFields(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, tolerating(time.Hour))
	r.wantError(pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		w.Status.Members = []string{"the ID of a new volume"}
		return busy(ctx, w)
	}), "slow down")
	r.wantStored(w, ready)
	r.equal("members", len(stored(r, w).Status.Members), 1)
}

func TestErrorsThatLastLowerReady(t *testing.T) {
	r := newRig(t)
	const limit = 300 * time.Millisecond
	guard, w := readyWidget(r, tolerating(limit))
	start := time.Now()
	r.eventually("Ready is False", func() bool {
		r.wantError(pass(r, guard, w, busy), "slow down")
		return conditions.IsFalse(stored(r, w), "Ready")
	})
	r.equal("it took the whole time", time.Since(start) >= limit, true)

	r.must(pass(r, guard, w, provision))
	r.wantError(pass(r, guard, w, busy), "slow down")
	r.wantStored(w, ready) // a success starts the time again
}

func TestWhatIsNeverTolerated(t *testing.T) {
	type guard = *status.Guard[*v1.Widget]
	for name, fail := range map[string]func(*rig, guard, *v1.Widget) error{
		"a terminal error": func(r *rig, g guard, w *v1.Widget) error {
			return pass(r, g, w, returns(reconcile.TerminalError(errBusy)))
		},
		"a panic": func(r *rig, g guard, w *v1.Widget) error {
			return pass(r, g, w, does(func(context.Context, *v1.Widget) error { panic(errBusy) }))
		},
		"an error after a restart": func(r *rig, _ guard, w *v1.Widget) error {
			return pass(r, newGuard(r, tolerating(time.Hour)), w, busy)
		},
		"an error after a spec edit": func(r *rig, g guard, w *v1.Widget) error { r.editSpec(w); return pass(r, g, w, busy) },
		"an error after a wait": func(r *rig, g guard, w *v1.Widget) error {
			r.must(pass(r, g, w, returns(status.Waiting("", "", 0))))
			return pass(r, g, w, busy)
		},
		"an error after another replica's bad news": func(r *rig, g guard, w *v1.Widget) error {
			r.must(pass(r, newGuard[*v1.Widget](r), w, returns(status.Waiting("", "", 0))))
			return pass(r, g, w, busy)
		},
		"an error in a deletion": func(r *rig, g guard, w *v1.Widget) error {
			r.patch(w, `{"metadata":{"finalizers":["example.com/held"]}}`)
			r.delete(w)
			return pass(r, g, w, busy)
		},
		"an error with the default options": func(r *rig, _ guard, w *v1.Widget) error {
			strict := newGuard(r, tolerating(0))
			r.must(pass(r, strict, w, provision))
			return pass(r, strict, w, busy)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			g, w := readyWidget(r, tolerating(time.Hour))
			r.wantError(fail(r, g, w), "slow down")
			r.wantMessage(w, "Degraded", "slow down")
			r.equal("Ready is False", conditions.IsFalse(stored(r, w), "Ready"), true)
		})
	}
}
