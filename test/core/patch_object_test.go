package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func defaultSize(w *v1.Widget) error { w.Spec.Size = 3; return nil }

// patches has status pending on both sides of its patch.
func patches(meanwhile func(), edit func(*v1.Widget) error) body {
	return does(func(ctx context.Context, w *v1.Widget) error {
		pending := &w.Status
		pending.Phase = "before"
		meanwhile()
		if err := status.PatchObject(ctx, w, edit); err != nil {
			return err
		}
		pending.Members = []string{"after"}
		_, err := provision(ctx, w)
		return err
	})
}

func (r *rig) wantPatched(w *v1.Widget) {
	r.Helper()
	got := stored(r, w)
	r.equal("size, phase and members", []any{got.Spec.Size, got.Status.Phase, got.Status.Members}, []any{int32(3), "before", []string{"after"}})
}

func TestPatchObjectKeepsPendingStatus(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	result, err := passIn(r.Context(), guard, w, patches(func() {}, defaultSize))
	r.must(err)
	r.wantSent("PATCH", "PATCH status")
	r.wantPatched(w)
	r.wantStored(w, ready) // the body may have acted on the old spec
	r.equal("result", result, reconcile.Result{RequeueAfter: time.Second})

	result, err = passIn(r.Context(), guard, w, patches(func() {}, defaultSize))
	r.must(err)
	r.wantSent("PATCH status")
	r.wantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
	r.equal("result", result, reconcile.Result{})
}

func TestPatchObjectBesideOtherWriters(t *testing.T) {
	t.Run("of status", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.must(pass(r, guard, w, patches(func() { r.patchStatus(w, `{"count":7}`) }, defaultSize)))
		r.wantPatched(w)
		r.equal("their count", stored(r, w).Status.Count, int64(7))
	})
	for name, theirs := range map[string]string{
		"of the spec": `{"spec":{"size":9}}`,
		"of owners":   `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"n","uid":"1"}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.wantConflict(pass(r, guard, w, patches(func() { r.patch(w, theirs) }, defaultSize)))
			r.equal("ours was stored", stored(r, w).Spec.Size == 3, false)
		})
	}
	t.Run("that delete and create it", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.wantError(pass(r, guard, w, patches(func() { r.delete(w); create(r, &v1.Widget{}) }, defaultSize)), "not found")
		r.equal("the new object's size", stored(r, w).Spec.Size, int32(0))
	})
}

func TestPatchObjectBelievesTheReply(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		unstructured.RemoveNestedField(request.Object.Object, "spec", "data")
		if size, _, _ := unstructured.NestedInt64(request.Object.Object, "spec", "size"); size == 3 {
			r.must(unstructured.SetNestedField(request.Object.Object, int64(4), "spec", "size"))
		}
	}))
	guard, w := readyWidget(r)
	r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.must(status.PatchObject(ctx, w, defaultSize))
		r.equal("size in memory", w.Spec.Size, int32(4))
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Spec.Data = map[string]string{"k": "v"}; return nil })
	})), "did not keep spec.data")
	r.wantMessage(w, "Ready", "spec.data")
}

func TestPatchObjectThatHandsTheObjectOverEndsThePass(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, unsharded)
	r.must(pass(r, guard, w, patches(func() {}, func(w *v1.Widget) error { w.Labels["shard"] = "b"; return nil })))
	r.wantSent("PATCH")
}

func TestPatchObjectOnAnUnstructuredObject(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(*schemaProps) {})
	r.must(pass(r, guard, u, does(func(ctx context.Context, u *unstructured.Unstructured) error {
		conditions.MarkTrue(u, "Provisioned", "Created", "")
		return status.PatchObject(ctx, u, func(u *unstructured.Unstructured) error { u.SetAnnotations(map[string]string{"a": "b"}); return nil })
	})))
	r.wantStored(u, ready)
	r.equal("annotations", stored(r, u).GetAnnotations(), map[string]string{"a": "b"})
}

func TestMisusedPatchObjectSendsNothing(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.wantError(status.PatchObject(r.Context(), w, defaultSize), "no reconcile is running")
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.wantError(status.PatchObject(ctx, w.DeepCopy(), defaultSize), "no reconcile is running on this object")
		r.wantError(status.PatchObject[client.Object](ctx, w, nil), "the edit is nil")
		r.wantError(status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Status.Count++; return defaultSize(w) }), "changes the status")
		r.wantError(status.PatchObject(ctx, w, func(w *v1.Widget) error { return errors.Join(defaultSize(w), errBoom) }), "boom")
		r.equal("size in memory", w.Spec.Size, int32(0))
		r.wantError(status.PatchObject(ctx, w, func(*v1.Widget) error { return defaultSize(w) }), "change the function's argument")
		return nil
	})))
	r.wantSent()
}

func TestPatchObjectSparesAnnotationsThatTheCacheStrips(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.patch(w, `{"metadata":{"annotations":{"example.com/trigger":"now","example.com/pay":"a marker"}}}`)
	cached := stored(r, w)
	delete(cached.Annotations, "example.com/pay")
	r.frozen = cached
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		return status.PatchObject(ctx, w, func(w *v1.Widget) error { delete(w.Annotations, "example.com/trigger"); return nil })
	})))
	r.equal("annotations", stored(r, w).Annotations, map[string]string{"example.com/pay": "a marker"})
}
