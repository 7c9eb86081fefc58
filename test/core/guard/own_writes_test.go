package guard_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFunctionsOwnWritesAreTolerated(t *testing.T) {
	t.Run("Status().Update", func(t *testing.T) {
		r := rig.New(t)
		w := rig.Create(r, &v1.Widget{})
		r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			_, _ = rig.Provision(ctx, w)
			w.Status.Phase, w.Status.Count = "temporary", 1
			r.Must(r.Client.Status().Update(ctx, w))
			w.Status.Phase, w.Status.Count = "", 2
			return nil
		})))
		r.WantStored(w, rig.Ready)
		r.Equal("fields", []any{rig.Stored(r, w).Status.Phase, rig.Stored(r, w).Status.Count}, []any{"", int64(2)})
	})
	t.Run("Status().Update with another writer after it", func(t *testing.T) {
		r := rig.New(t)
		w := rig.Create(r, &v1.Widget{})
		result, err := rig.ReconcileIn(r.Context(), rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "written"
			r.Must(r.Client.Status().Update(ctx, w))
			r.PatchStatus(w, `{"count":2}`)
			_, err := rig.Provision(ctx, w)
			return err
		}))
		r.Must(err)
		r.WantStored(w, rig.Ready)
		r.Equal("fields and a second look", []any{rig.Stored(r, w).Status.Phase, rig.Stored(r, w).Status.Count, result.RequeueAfter > 0}, []any{"written", int64(2), true})
	})
	t.Run("Update replaces what was not flushed", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "flushed"
			r.Must(status.Flush(ctx))
			w.Status.Count, w.Labels["a"] = 1, "b"
			return r.Client.Update(ctx, w)
		})))
		got := rig.Stored(r, w)
		r.Equal("stored", []any{got.Status.Phase, got.Status.Count, got.Labels["a"]}, []any{"flushed", int64(0), "b"})
	})
	t.Run("a panic after Status().Update is recorded", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "Resizing", "")
			r.Must(r.Client.Status().Update(ctx, w))
			w.Status.Phase = "half done"
			panic("oops")
		})), "oops")
		r.WantStored(w, "Ready=False/Panic@1 Provisioned=False/Resizing@1 Reconciling=True/Panic@1")
		r.Equal("phase", rig.Stored(r, w).Status.Phase, "half done")
	})
}

func TestEditsThatCannotBeMergedAreRetriedAndNeverGuessed(t *testing.T) {
	label := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"x":"y"}}}`))
	for want, end := range map[string]error{
		"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1":               nil,
		"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1 Reconciling=True/ReconcileFailed@1": rig.ErrBoom,
	} {
		t.Run("what the body's patch brought in is not revived", func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.WantConflict(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "Busy", ""); w.Status.Count = 1 })
				r.Must(r.Client.Patch(ctx, w, label))
				r.EditStatus(w, func(w *v1.Widget) { conditions.Remove(w, "Foreign"); w.Status.Count = 0 })
				_, _ = rig.Provision(ctx, w)
				return end
			})))
			r.WantStored(w, want)
			r.Equal("count", rig.Stored(r, w).Status.Count, int64(0))
		})
	}
	t.Run("a Get from a lagging cache erases nothing", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.Frozen = w
		r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "Flushed", "")
			r.Must(status.Flush(ctx))
			return r.Client.Get(ctx, client.ObjectKeyFromObject(w), w)
		})))
		r.WantStored(w, "Ready=False/Flushed@1 Provisioned=False/Flushed@1 Reconciling=True/Flushed@1")
	})
}
