package guard_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func defaultSize(w *v1.Widget) error { w.Spec.Size = 3; return nil }

// patches has status pending on both sides of its patch.
func patches(meanwhile func(), edit func(*v1.Widget) error) rig.Function {
	return rig.Does(func(ctx context.Context, w *v1.Widget) error {
		pending := &w.Status
		pending.Phase = "before"
		meanwhile()
		if err := status.PatchObject(ctx, w, edit); err != nil {
			return err
		}
		pending.Members = []string{"after"}
		_, err := rig.Provision(ctx, w)
		return err
	})
}

func wantPatched(r *rig.Rig, w *v1.Widget) {
	r.Helper()
	got := rig.Stored(r, w)
	r.Equal("size, phase and members", []any{got.Spec.Size, got.Status.Phase, got.Status.Members}, []any{int32(3), "before", []string{"after"}})
}

func TestPatchObjectKeepsPendingStatus(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	result, err := rig.ReconcileIn(r.Context(), guard, w, patches(func() {}, defaultSize))
	r.Must(err)
	r.WantSent("PATCH", "PATCH status")
	wantPatched(r, w)
	r.WantStored(w, rig.Ready) // the body may have acted on the old spec
	r.Equal("result", result, reconcile.Result{RequeueAfter: time.Second})

	result, err = rig.ReconcileIn(r.Context(), guard, w, patches(func() {}, defaultSize))
	r.Must(err)
	r.WantSent("PATCH status")
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
	r.Equal("result", result, reconcile.Result{})
}

func TestPatchObjectBesideOtherWriters(t *testing.T) {
	t.Run("of status", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.Must(rig.Reconcile(r, guard, w, patches(func() { r.PatchStatus(w, `{"count":7}`) }, defaultSize)))
		wantPatched(r, w)
		r.Equal("their count", rig.Stored(r, w).Status.Count, int64(7))
	})
	for name, theirs := range map[string]string{
		"of the spec": `{"spec":{"size":9}}`,
		"of owners":   `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"n","uid":"1"}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.WantConflict(rig.Reconcile(r, guard, w, patches(func() { r.Patch(w, theirs) }, defaultSize)))
			r.Equal("ours was stored", rig.Stored(r, w).Spec.Size == 3, false)
		})
	}
	t.Run("that delete and create it", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.WantError(rig.Reconcile(r, guard, w, patches(func() { r.Delete(w); rig.Create(r, &v1.Widget{}) }, defaultSize)), "not found")
		r.Equal("the new object's size", rig.Stored(r, w).Spec.Size, int32(0))
	})
}

func TestPatchObjectBelievesTheReply(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		unstructured.RemoveNestedField(request.Object.Object, "spec", "data")
		if size, _, _ := unstructured.NestedInt64(request.Object.Object, "spec", "size"); size == 3 {
			r.Must(unstructured.SetNestedField(request.Object.Object, int64(4), "spec", "size"))
		}
	}))
	guard, w := rig.ReadyWidget(r)
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Must(status.PatchObject(ctx, w, defaultSize))
		r.Equal("size in memory", w.Spec.Size, int32(4))
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Spec.Data = map[string]string{"k": "v"}; return nil })
	})), "did not keep spec.data")
	r.WantMessage(w, "Ready", "spec.data")
}

func TestPatchObjectThatHandsTheObjectOverEndsTheReconcile(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, rig.Unsharded)
	r.Must(rig.Reconcile(r, guard, w, patches(func() {}, func(w *v1.Widget) error { w.Labels["shard"] = "b"; return nil })))
	r.WantSent("PATCH")
}

func TestPatchObjectOnAnUnstructuredObject(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
	r.Must(rig.Reconcile(r, guard, u, rig.Does(func(ctx context.Context, u *unstructured.Unstructured) error {
		conditions.MarkTrue(u, "Provisioned", "Created", "")
		return status.PatchObject(ctx, u, func(u *unstructured.Unstructured) error { u.SetAnnotations(map[string]string{"a": "b"}); return nil })
	})))
	r.WantStored(u, rig.Ready)
	r.Equal("annotations", rig.Stored(r, u).GetAnnotations(), map[string]string{"a": "b"})
}

func TestMisusedPatchObjectSendsNothing(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.WantError(status.PatchObject(r.Context(), w, defaultSize), "no reconcile is running")
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.WantError(status.PatchObject(ctx, w.DeepCopy(), defaultSize), "no reconcile is running on this object")
		r.WantError(status.PatchObject[client.Object](ctx, w, nil), "the edit is nil")
		r.WantError(status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Status.Count++; return defaultSize(w) }), "changes the status")
		r.WantError(status.PatchObject(ctx, w, func(w *v1.Widget) error { return errors.Join(defaultSize(w), rig.ErrBoom) }), "boom")
		r.Equal("size in memory", w.Spec.Size, int32(0))
		r.WantError(status.PatchObject(ctx, w, func(*v1.Widget) error { return defaultSize(w) }), "change the function's argument")
		return nil
	})))
	r.WantSent()
}

func TestPatchObjectSparesAnnotationsThatTheCacheStrips(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Patch(w, `{"metadata":{"annotations":{"example.com/trigger":"now","example.com/pay":"a marker"}}}`)
	cached := rig.Stored(r, w)
	delete(cached.Annotations, "example.com/pay")
	r.Frozen = cached
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { delete(w.Annotations, "example.com/trigger"); return nil })
	})))
	r.Equal("annotations", rig.Stored(r, w).Annotations, map[string]string{"example.com/pay": "a marker"})
}

func TestPatchObjectAfterALaggingGetKeepsOthersFinalizer(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Frozen = w
	r.Patch(w, `{"metadata":{"finalizers":["`+rig.Theirs+`"]}}`)
	_, err := guard.Run(r.Context(), rig.Stored(r, w), rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Must(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w))
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { controllerutil.AddFinalizer(w, rig.Ours); return nil })
	}))
	if got := rig.Stored(r, w).Finalizers; !slices.Contains(got, rig.Theirs) {
		t.Errorf("finalizers %v, error %v", got, err)
	}
}

func TestPatchObjectWithAGoSliceInAnUnstructuredSpec(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
	r.Must(rig.Reconcile(r, guard, u, rig.Does(func(ctx context.Context, u rig.Untyped) error {
		u.Object["spec"] = map[string]any{"data": map[string]string{"a": "default"}}
		return status.PatchObject(ctx, u, func(u rig.Untyped) error { u.SetAnnotations(map[string]string{"a": "b"}); return nil })
	})))
}
