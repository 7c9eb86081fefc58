package core_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func unsharded(o *options) { o.Filter = func(w *v1.Widget) bool { return w.Labels["shard"] == "" } }

// handOver gives w to another shard, and returns the version that must then stand.
func (r *rig) handOver(w *v1.Widget) string {
	r.patch(w, `{"metadata":{"labels":{"shard":"b"}}}`)
	return stored(r, w).ResourceVersion
}

func (r *rig) neverRuns(context.Context, *v1.Widget) (reconcile.Result, error) {
	r.Error("the body ran on another shard's object")
	return reconcile.Result{}, nil
}

func TestFilteredOutObjectCostsNoRequest(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, unsharded), create(r, &v1.Widget{})
	r.handOver(w)
	r.must(pass(r, guard, w, r.neverRuns))
	_, _, err := guard.Begin(r.Context(), stored(r, w))
	r.equal("Begin's error", errors.Is(err, status.ErrFilteredOut), true)
	r.wantSent()
}

func TestFilterIsAskedAboutEachNewerCopy(t *testing.T) {
	// Each case ends in a pass that starts on a copy which is still ours.
	for name, run := range map[string]func(r *rig, w *v1.Widget, handOver func()) error{
		"from the cache, after the guard's own write": func(r *rig, w *v1.Widget, handOver func()) error {
			guard := newGuard(r, unsharded)
			r.must(pass(r, guard, w, provision))
			handOver()
			_, err := guard.Run(r.Context(), w, r.neverRuns)
			return err
		},
		"from the first read of a process": func(r *rig, w *v1.Widget, handOver func()) error {
			handOver()
			_, err := newGuard(r, unsharded).Run(r.Context(), w, r.neverRuns)
			return err
		},
		"after the baseline's conflict": func(r *rig, w *v1.Widget, handOver func()) error {
			handOver()
			_, err := newGuard(r, unsharded).Run(r.Context(), w, r.neverRuns)
			return err
		},
		"after a finalizer's conflict": func(r *rig, w *v1.Widget, handOver func()) error {
			return pass(r, newGuard(r, unsharded), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				handOver()
				return finalizer.Wrap(r.client, "example.com/ours", r.neverRuns, r.neverRuns)(ctx, w)
			})
		},
		"in a flush": func(r *rig, w *v1.Widget, handOver func()) error {
			return pass(r, newGuard(r, unsharded), w, does(func(ctx context.Context, w *v1.Widget) error {
				handOver()
				w.Status.Count++
				err := status.Flush(ctx)
				r.equal("the flush's error", errors.Is(err, status.ErrFilteredOut), true)
				return err
			}))
		},
		"in the final write of a failure": func(r *rig, w *v1.Widget, handOver func()) error {
			return pass(r, newGuard(r, unsharded), w, does(func(context.Context, *v1.Widget) error { handOver(); return errBoom }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			var version string
			r.must(run(r, w.DeepCopy(), func() { version = r.handOver(w) }))
			r.equal("resourceVersion since the handover", stored(r, w).ResourceVersion, version)
		})
	}
}

func TestFilterThatPanicsOnANewerCopyLosesNoFailure(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.Filter = func(w *v1.Widget) bool { return []bool{true}[w.Status.Count] } })
	r.wantError(pass(r, guard, w, does(func(context.Context, *v1.Widget) error {
		r.patchStatus(w, `{"count":1}`)
		return errBoom
	})), "boom", "in Options.Filter: panic")
	r.wantMessage(w, "Ready", "boom")
}

func TestNoOtherWriteReachesAFilteredOutObject(t *testing.T) {
	reread := func(r *rig, version *string, next body) body {
		return func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			*version = r.handOver(w)
			r.must(r.client.Get(ctx, client.ObjectKeyFromObject(w), w))
			return next(ctx, w)
		}
	}
	t.Run("PatchObject after the body's Get", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, unsharded)
		var version string
		r.must(pass(r, guard, w, reread(r, &version, patches(func() {}, defaultSize))))
		r.equal("resourceVersion", stored(r, w).ResourceVersion, version)
	})
	t.Run("a finalizer after the body's Get", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, unsharded)
		var version string
		r.must(pass(r, guard, w, reread(r, &version, finalizer.Wrap(r.client, "example.com/ours", provision[*v1.Widget], returns(nil)))))
		r.equal("finalizers", stored(r, w).Finalizers, []string(nil))
	})
	t.Run("a finalizer after Filter has said no", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, unsharded)
		r.must(pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			_ = status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Labels["shard"] = "b"; return nil })
			return finalizer.Wrap(r.client, "example.com/ours", provision[*v1.Widget], returns(nil))(ctx, w)
		}))
		r.equal("finalizers", stored(r, w).Finalizers, []string(nil))
	})
	t.Run("the smallest write", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, unsharded)
		r.on("PATCH status", 1, answer(http.StatusInternalServerError))
		_ = pass(r, guard, w, returns(errBoom))
		r.on("PATCH status", 1, answer(http.StatusInternalServerError))
		var version string
		_ = pass(r, guard, w, does(func(context.Context, *v1.Widget) error { version = r.handOver(w); return errBoom }))
		r.equal("resourceVersion", stored(r, w).ResourceVersion, version)
	})
}
