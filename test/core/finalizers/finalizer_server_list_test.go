package finalizers_test

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/finalizer"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestEnsureAndRemoveGoByTheServersList(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		controllerutil.AddFinalizer(w, rig.Ours)
		return finalizer.Ensure(ctx, r.Client, w, rig.Ours)
	})))
	r.WantFinalizers(w, rig.Ours)
	r.Must(finalizer.Remove(r.Context(), r.Client, w, rig.Ours)) // a copy from before it was added
	r.WantFinalizers(w)
	w.Finalizers = []string{rig.Theirs}
	r.Must(finalizer.Ensure(r.Context(), r.Client, w, rig.Theirs))
	r.WantFinalizers(w, rig.Theirs)
}

func TestFinalizerThatIsOnlyInMemoryFailsTheReconcile(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	adds := func(store bool) rig.Function {
		return rig.Does(func(_ context.Context, w *v1.Widget) error {
			if controllerutil.AddFinalizer(w, rig.Ours); store {
				r.Patch(w, `{"metadata":{"finalizers":["`+rig.Ours+`"]}}`)
			}
			return nil
		})
	}
	r.WantError(rig.Reconcile(r, guard, w, adds(false)), rig.Ours, "finalizer.Ensure")
	r.WantNotReady(w)
	r.Must(rig.Reconcile(r, guard, w, adds(true)))
}

func TestCleanupRunsAgainForEveryNewSpecAndOnceForAnythingElse(t *testing.T) {
	for name, c := range map[string]struct {
		patch    string
		cleanups int
	}{
		"the spec":      {`{"spec":{"size":%d}}`, 4},
		"a label":       {`{"metadata":{"labels":{"beat":"%d"}}}`, 2},
		"an annotation": {`{"metadata":{"annotations":{"beat":"%d"}}}`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r, cleanups := rig.New(t), 0
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours, rig.Theirs)
			r.Delete(w)
			cleanup := rig.Does(func(ctx context.Context, w *v1.Widget) error {
				if cleanups++; cleanups < 4 {
					r.Patch(w, fmt.Sprintf(c.patch, cleanups))
				}
				if name != "the spec" {
					return nil
				}
				// This brings the new spec into the object, which cleanup has not looked at.
				return r.Client.Status().Patch(ctx, w, client.RawPatch(client.Merge.Type(), []byte(`{"status":{"phase":"Cleaned"}}`)))
			})
			for range 5 {
				_ = rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, cleanup))
			}
			r.WantFinalizers(w, rig.Theirs)
			r.Equal("cleanups", cleanups, c.cleanups)
		})
	}
}
