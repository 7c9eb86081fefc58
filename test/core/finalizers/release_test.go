package finalizers_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestCleanupOnALaggingGetRunsAgainForTheNewSpec(t *testing.T) {
	for _, where := range []string{"before Wrap", "in cleanup"} {
		t.Run(where, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours, rig.Theirs)
			r.Delete(w)
			r.Frozen = rig.Stored(r, w)
			r.Patch(w, `{"spec":{"size":2}}`)
			var cleaned []int32
			get := func(ctx context.Context, w *v1.Widget, at string) {
				if at == where {
					r.Must(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w))
				}
			}
			wrapped := finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				get(ctx, w, "in cleanup")
				cleaned = append(cleaned, w.Spec.Size)
				return nil
			}))
			for range 3 {
				_ = rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					get(ctx, w, "before Wrap")
					return wrapped(ctx, w)
				})
				r.Frozen = nil
			}
			if !slices.Contains(cleaned, 2) {
				t.Errorf("cleanup saw the sizes %v, and the finalizers are %v", cleaned, rig.Stored(r, w).Finalizers)
			}
		})
	}
}

func TestRemoveLooksPastACacheOfUnstructuredObjects(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Frozen = w.DeepCopy()
	r.Must(finalizer.Ensure(r.Context(), r.Client, w.DeepCopy(), rig.Ours))
	r.Must(finalizer.Remove(r.Context(), r.Client, w.DeepCopy(), rig.Ours))
	r.WantFinalizers(w)
}

func TestStatusThatRaisesTheGenerationDoesNotHoldTheFinalizer(t *testing.T) {
	for _, who := range []string{"cleanup", "another writer"} {
		t.Run(who, func(t *testing.T) {
			r, cleanups := rig.New(t), 0
			f := rig.Create(r, &v1.Flat{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{rig.Ours, rig.Theirs}}})
			r.Delete(f)
			wrapped := finalizer.Wrap(r.Client, rig.Ours, rig.Fails[*v1.Flat](nil), rig.Does(func(ctx context.Context, f *v1.Flat) error {
				if cleanups++; who == "cleanup" {
					f.Status.Count++
					return r.Client.Update(ctx, f)
				}
				r.Patch(f, fmt.Sprintf(`{"status":{"count":%d}}`, cleanups))
				return nil
			}))
			var err error
			for range 8 {
				_, err = wrapped(r.Context(), rig.Stored(r, f))
			}
			if slices.Contains(rig.Stored(r, f).Finalizers, rig.Ours) {
				t.Errorf("held after %d cleanups: %v", cleanups, err)
			}
		})
	}
}

// finishedRun returns a deleting object whose run is done and not recorded.
func finishedRun(r *rig.Rig) (*v1.Widget, rig.Function, *int) {
	done, cleanups := false, 0
	op := rig.Declare(r, rig.Stuck, func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return done, nil }
	})
	wrapped := finalizer.Wrap(r.Client, rig.Ours, op.Wrap(rig.Provision), rig.Does(func(context.Context, *v1.Widget) error { cleanups++; return nil }))
	w := rig.Finalized(r, rig.Ours, rig.Theirs)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, wrapped))
	r.Delete(w)
	done = true
	return w, wrapped, &cleanups
}

func TestFailingStatusWriteDoesNotBlockADeletionWithAnOperation(t *testing.T) {
	r := rig.New(t)
	w, wrapped, cleanups := finishedRun(r)
	r.On("PATCH status", 0, rig.Answer(500))
	guard := rig.NewGuard[*v1.Widget](r)
	var err error
	for range 12 {
		err = rig.Reconcile(r, guard, w, wrapped)
	}
	if slices.Contains(rig.Stored(r, w).Finalizers, rig.Ours) {
		t.Errorf("held, with %d cleanups: %v", *cleanups, err)
	}
}

func TestHeartbeatDoesNotBlockADeletionWithAnOperation(t *testing.T) {
	for _, how := range []string{"guarded/status", "alone/status", "guarded/annotation", "alone/annotation"} {
		t.Run(how, func(t *testing.T) {
			r := rig.New(t)
			w, wrapped, cleanups := finishedRun(r)
			if r.Heartbeat(w); strings.HasSuffix(how, "annotation") {
				r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
					if strings.HasPrefix(request, "PATCH") {
						r.Patch(w, fmt.Sprintf(`{"metadata":{"annotations":{"beat":"%d"}}}`, rig.Serial.Add(1)))
					}
					return send()
				})
			}
			guard := rig.NewGuard[*v1.Widget](r)
			var err error
			for range 6 {
				if strings.HasPrefix(how, "guarded") {
					err = rig.Reconcile(r, guard, w, wrapped)
				} else {
					_, err = wrapped(r.Context(), rig.Stored(r, w))
				}
			}
			if slices.Contains(rig.Stored(r, w).Finalizers, rig.Ours) {
				t.Errorf("held, with %d cleanups: %v", *cleanups, err)
			}
		})
	}
}

func TestFinalizerOnlyInMemoryIsNoticedAfterPatchObject(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	err := rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		controllerutil.AddFinalizer(w, rig.Ours)
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Labels["a"] = "b"; return nil })
	}))
	if got := rig.Stored(r, w); err == nil && len(got.Finalizers) == 0 {
		t.Errorf("no error, no finalizer, and %s", rig.Brief(got))
	}
}

func TestRepeatedCleanupKeepsDefaultsInMemory(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours, rig.Theirs)
	r.Delete(w)
	var sizes []int32
	wrapped := finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(_ context.Context, w *v1.Widget) error {
		if sizes = append(sizes, w.Spec.Size); len(sizes) == 1 {
			r.Patch(w, `{"metadata":{"labels":{"a":"b"}}}`)
		}
		return nil
	}))
	for range 3 {
		fresh := rig.Stored(r, w)
		fresh.Spec.Size = 7
		_, _ = wrapped(r.Context(), fresh)
	}
	if slices.Contains(sizes, 0) {
		t.Errorf("cleanup saw the sizes %v", sizes)
	}
}
