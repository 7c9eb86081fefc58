package core_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestBodysOwnWritesAreTolerated(t *testing.T) {
	t.Run("Status().Update", func(t *testing.T) {
		r := newRig(t)
		w := create(r, &v1.Widget{})
		r.must(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
			_, _ = provision(ctx, w)
			w.Status.Phase, w.Status.Count = "temporary", 1
			r.must(r.client.Status().Update(ctx, w))
			w.Status.Phase, w.Status.Count = "", 2
			return nil
		})))
		r.wantStored(w, ready)
		r.equal("fields", []any{stored(r, w).Status.Phase, stored(r, w).Status.Count}, []any{"", int64(2)})
	})
	t.Run("Status().Update with another writer after it", func(t *testing.T) {
		r := newRig(t)
		w := create(r, &v1.Widget{})
		result, err := passIn(r.Context(), newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "written"
			r.must(r.client.Status().Update(ctx, w))
			r.patchStatus(w, `{"count":2}`)
			_, err := provision(ctx, w)
			return err
		}))
		r.must(err)
		r.wantStored(w, ready)
		r.equal("fields and a second look", []any{stored(r, w).Status.Phase, stored(r, w).Status.Count, result.RequeueAfter > 0}, []any{"written", int64(2), true})
	})
	t.Run("Update replaces what was not flushed", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "flushed"
			r.must(status.Flush(ctx))
			w.Status.Count, w.Labels["a"] = 1, "b"
			return r.client.Update(ctx, w)
		})))
		got := stored(r, w)
		r.equal("stored", []any{got.Status.Phase, got.Status.Count, got.Labels["a"]}, []any{"flushed", int64(0), "b"})
	})
	t.Run("a panic after Status().Update is recorded", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "Resizing", "")
			r.must(r.client.Status().Update(ctx, w))
			w.Status.Phase = "half done"
			panic("oops")
		})), "oops")
		r.wantStored(w, "Ready=False/Panic@1 Provisioned=False/Resizing@1 Reconciling=True/Panic@1")
		r.equal("phase", stored(r, w).Status.Phase, "half done")
	})
}

func TestEditsThatCannotBeMergedAreRetriedAndNeverGuessed(t *testing.T) {
	label := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"x":"y"}}}`))
	for want, end := range map[string]error{
		"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1":               nil,
		"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1 Reconciling=True/ReconcileFailed@1": errBoom,
	} {
		t.Run("what the body's patch brought in is not revived", func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.wantConflict(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
				r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "Busy", ""); w.Status.Count = 1 })
				r.must(r.client.Patch(ctx, w, label))
				r.editStatus(w, func(w *v1.Widget) { conditions.Remove(w, "Foreign"); w.Status.Count = 0 })
				_, _ = provision(ctx, w)
				return end
			})))
			r.wantStored(w, want)
			r.equal("count", stored(r, w).Status.Count, int64(0))
		})
	}
	t.Run("a Get from a lagging cache erases nothing", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.frozen = w
		r.wantConflict(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "Flushed", "")
			r.must(status.Flush(ctx))
			return r.client.Get(ctx, client.ObjectKeyFromObject(w), w)
		})))
		r.wantStored(w, "Ready=False/Flushed@1 Provisioned=False/Flushed@1 Reconciling=True/Flushed@1")
	})
}
