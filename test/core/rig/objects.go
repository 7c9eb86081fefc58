package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// Create stores obj under the rig's name.
func Create[T client.Object](r *Rig, obj T) T {
	r.Helper()
	obj.SetName(r.ObjectName)
	obj.SetLabels(map[string]string{"rig": r.ObjectName})
	if _, global := any(obj).(*v1.Global); !global {
		obj.SetNamespace("default")
	}
	r.Must(Admin.Create(r.Context(), obj))
	return obj
}

// Stored returns the server's copy of obj.
func Stored[T client.Object](r *Rig, obj T) T {
	r.Helper()
	fresh := obj.DeepCopyObject().(T)
	r.Must(Admin.Get(r.Context(), client.ObjectKeyFromObject(obj), fresh))
	return fresh
}

// WantGone ends the test if obj exists.
func (r *Rig) WantGone(obj client.Object) {
	r.Helper()
	if err := Admin.Get(r.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)); !apierrors.IsNotFound(err) {
		r.Fatalf("the object is not gone: %v", err)
	}
}

// Patch and patchStatus write as another party, and leave obj alone.
func (r *Rig) Patch(obj client.Object, patch string) {
	r.Helper()
	r.Must(Admin.Patch(r.Context(), obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// PatchStatus is Patch for the status.
func (r *Rig) PatchStatus(obj client.Object, status string) {
	r.Helper()
	r.Must(Admin.Status().Patch(r.Context(), obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
}

// EditSpec raises the generation.
func (r *Rig) EditSpec(obj client.Object) {
	r.Helper()
	r.Patch(obj, fmt.Sprintf(`{"spec":{"size":%d}}`, Serial.Add(1)))
}

// EditStatus updates the stored status as another party.
func (r *Rig) EditStatus(w *v1.Widget, edit func(*v1.Widget)) {
	r.Helper()
	w = Stored(r, w)
	edit(w)
	r.Must(Admin.Status().Update(r.Context(), w))
}

// Delete deletes obj as another party.
func (r *Rig) Delete(obj client.Object) {
	r.Helper()
	r.Must(Admin.Delete(r.Context(), obj))
}

// Unstructured converts a copy of obj.
func (r *Rig) Unstructured(obj client.Object) *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	r.Must(err)
	kind, err := Admin.GroupVersionKindFor(obj)
	r.Must(err)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(kind)
	return u
}

// WantKstatus checks how kstatus reads the stored object.
func (r *Rig) WantKstatus(obj client.Object, want kstatus.Status) {
	r.Helper()
	result, err := kstatus.Compute(Stored(r, r.Unstructured(obj)))
	r.Must(err)
	r.Equal("kstatus", result.Status, want)
}

// Brief shows conditions as "Ready=True/Satisfied@1", in their order.
func Brief(obj client.Object) string {
	var parts []string
	for _, c := range conditions.List(obj) {
		parts = append(parts, fmt.Sprintf("%s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration))
	}
	return strings.Join(parts, " ")
}

// WantStored checks the stored conditions, as Brief shows them.
func (r *Rig) WantStored(obj client.Object, want string) {
	r.Helper()
	if got := Brief(Stored(r, obj)); got != want {
		r.Errorf("stored conditions:\n got %s\nwant %s", got, want)
	}
}

// WantMessage checks that a stored condition's message has every part.
func (r *Rig) WantMessage(obj client.Object, conditionType string, parts ...string) {
	r.Helper()
	got := conditions.Get(Stored(r, obj), conditionType).Stored.Message
	if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got, part) }) {
		r.Errorf("%s says %q, want %q in it", conditionType, got, parts)
	}
}

// The operator's finalizer, and another party's.
const (
	Ours   = "example.com/ours"
	Theirs = "example.com/theirs"
)

// Finalized creates a Widget with these finalizers.
func Finalized(r *Rig, names ...string) *v1.Widget {
	return Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: names}})
}

// WantFinalizers checks the stored finalizers.
func (r *Rig) WantFinalizers(obj client.Object, want ...string) {
	r.Helper()
	r.Equal("stored finalizers", Stored(r, obj).GetFinalizers(), want)
}

// Never returns a function that must not run.
func (r *Rig) Never(what string) Function {
	return Does(func(context.Context, *v1.Widget) error { r.Errorf("%s ran", what); return nil })
}
