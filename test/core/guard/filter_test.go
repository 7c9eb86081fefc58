package guard_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFilteredOutObjectCostsNoRequest(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, rig.Unsharded), rig.Create(r, &v1.Widget{})
	r.HandOver(w)
	r.Must(rig.Reconcile(r, guard, w, r.NeverRuns))
	_, _, err := guard.Begin(r.Context(), rig.Stored(r, w))
	r.Equal("Begin's error", errors.Is(err, status.ErrFilteredOut), true)
	r.WantSent()
}

func TestFilterIsAskedAboutEachNewerCopy(t *testing.T) {
	// Each case ends in a pass that starts on a copy which is still ours.
	for name, run := range map[string]func(r *rig.Rig, w *v1.Widget, handOver func()) error{
		"from the cache, after the guard's own write": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			guard := rig.NewGuard(r, rig.Unsharded)
			r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			handOver()
			_, err := guard.Run(r.Context(), w, r.NeverRuns)
			return err
		},
		"from the first read of a process": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			handOver()
			_, err := rig.NewGuard(r, rig.Unsharded).Run(r.Context(), w, r.NeverRuns)
			return err
		},
		"after the baseline's conflict": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			handOver()
			_, err := rig.NewGuard(r, rig.Unsharded).Run(r.Context(), w, r.NeverRuns)
			return err
		},
		"after a finalizer's conflict": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			return rig.Reconcile(r, rig.NewGuard(r, rig.Unsharded), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				handOver()
				return finalizer.Wrap(r.Client, "example.com/ours", r.NeverRuns, r.NeverRuns)(ctx, w)
			})
		},
		"in a flush": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			return rig.Reconcile(r, rig.NewGuard(r, rig.Unsharded), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				handOver()
				w.Status.Count++
				err := status.Flush(ctx)
				r.Equal("the flush's error", errors.Is(err, status.ErrFilteredOut), true)
				return err
			}))
		},
		"in the final write of a failure": func(r *rig.Rig, w *v1.Widget, handOver func()) error {
			return rig.Reconcile(r, rig.NewGuard(r, rig.Unsharded), w, rig.Does(func(context.Context, *v1.Widget) error { handOver(); return rig.ErrBoom }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			var version string
			r.Must(run(r, w.DeepCopy(), func() { version = r.HandOver(w) }))
			r.Equal("resourceVersion since the handover", rig.Stored(r, w).ResourceVersion, version)
		})
	}
}

func TestFilterThatPanicsOnANewerCopyLosesNoFailure(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.Filter = func(w *v1.Widget) bool { return []bool{true}[w.Status.Count] } })
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error {
		r.PatchStatus(w, `{"count":1}`)
		return rig.ErrBoom
	})), "boom", "in Options.Filter: panic")
	r.WantMessage(w, "Ready", "boom")
}

func TestNoOtherWriteReachesAFilteredOutObject(t *testing.T) {
	reread := func(r *rig.Rig, version *string, next rig.Function) rig.Function {
		return func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			*version = r.HandOver(w)
			r.Must(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w))
			return next(ctx, w)
		}
	}
	t.Run("PatchObject after the body's Get", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, rig.Unsharded)
		var version string
		r.Must(rig.Reconcile(r, guard, w, reread(r, &version, patches(func() {}, defaultSize))))
		r.Equal("resourceVersion", rig.Stored(r, w).ResourceVersion, version)
	})
	t.Run("a finalizer after the body's Get", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, rig.Unsharded)
		var version string
		r.Must(rig.Reconcile(r, guard, w, reread(r, &version, finalizer.Wrap(r.Client, "example.com/ours", rig.Provision[*v1.Widget], rig.Returns(nil)))))
		r.Equal("finalizers", rig.Stored(r, w).Finalizers, []string(nil))
	})
	t.Run("a finalizer after Filter has said no", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, rig.Unsharded)
		r.Must(rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			_ = status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Labels["shard"] = "b"; return nil })
			return finalizer.Wrap(r.Client, "example.com/ours", rig.Provision[*v1.Widget], rig.Returns(nil))(ctx, w)
		}))
		r.Equal("finalizers", rig.Stored(r, w).Finalizers, []string(nil))
	})
	t.Run("the smallest write", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, rig.Unsharded)
		r.On("PATCH status", 1, rig.Answer(http.StatusInternalServerError))
		_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
		r.On("PATCH status", 1, rig.Answer(http.StatusInternalServerError))
		var version string
		_ = rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error { version = r.HandOver(w); return rig.ErrBoom }))
		r.Equal("resourceVersion", rig.Stored(r, w).ResourceVersion, version)
	})
}
