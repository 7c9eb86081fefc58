package core_test

import (
	"context"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func raw(kind string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(v1.GroupVersion.WithKind(kind))
	return u
}

func TestWholeLifeAndRequestCountsOnEveryShape(t *testing.T) {
	t.Run("accessors", wholeLife(&v1.Widget{}))
	t.Run("plain field", wholeLife(&v1.Plain{}))
	t.Run("pointer and embedded struct", wholeLife(&v1.Pointer{}))
	t.Run("no top-level generation", wholeLife(&v1.Bare{}))
	t.Run("required fields", wholeLife(&v1.Counted{}))
	t.Run("cluster-scoped", wholeLife(&v1.Global{}))
	t.Run("unstructured", wholeLife(raw("Plain")))
	t.Run("unstructured with no top-level generation", wholeLife(raw("Bare")))
}

func wholeLife[T client.Object](obj T) func(*testing.T) {
	return func(t *testing.T) {
		r := newRig(t)
		guard := newGuard(r, func(o *status.Options[T]) { o.GroupVersionKind = obj.GetObjectKind().GroupVersionKind() })
		create(r, obj)
		var failure error
		body := finalizer.Wrap(r.client, ours, func(ctx context.Context, obj T) (reconcile.Result, error) {
			_, _ = provision(ctx, obj)
			return reconcile.Result{}, failure
		}, does(func(context.Context, T) error { return nil }))

		r.must(pass(r, guard, obj, body))
		r.wantSent("PATCH status", "PATCH", "PATCH status")
		r.wantStored(obj, ready)
		r.wantKstatus(obj, kstatus.CurrentStatus)

		r.must(pass(r, guard, obj, body))
		r.wantSent()

		r.editSpec(obj)
		r.on("PATCH status", 1, after(func() { r.patch(obj, `{"metadata":{"annotations":{"a":"b"}}}`) }))
		r.must(pass(r, guard, obj, body))
		r.wantSent("PATCH status", "GET status", "PATCH status")

		r.editSpec(obj)
		r.must(pass(r, guard, obj, body))
		r.wantSent("PATCH status")
		r.wantStored(obj, "Ready=True/Satisfied@3 Provisioned=True/Created@3")

		failure = errBoom
		r.wantError(pass(r, guard, obj, body), "boom")
		r.wantSent("PATCH status")
		r.wantKstatus(obj, kstatus.InProgressStatus)
		r.wantError(pass(r, guard, obj, body), "boom")
		r.wantSent()

		r.wantError(pass(r, guard, obj, does(func(context.Context, T) error { panic("oops") })), "oops")
		r.wantMessage(obj, "Ready", "panic: oops")
		r.sent()

		r.delete(obj)
		r.must(pass(r, guard, obj, body))
		r.wantSent("PATCH")
		r.wantGone(obj)
		r.must(pass(r, guard, obj, body))
	}
}

func TestWholeLifeOnTheFakeClient(t *testing.T) {
	r := newRig(t)
	w := &v1.Widget{}
	r.client = fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(w).Build()
	guard := newGuard[*v1.Widget](r)
	for range 2 { // the second is a namesake, which the fake client cannot tell from the first
		w = &v1.Widget{}
		w.Name = r.name
		r.must(r.client.Create(r.Context(), w))
		cleaned := false
		body := finalizer.Wrap(r.client, ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			other := w.DeepCopy()
			other.Status.Count++
			r.must(r.client.Status().Update(ctx, other))
			return provision(ctx, w)
		}, does(func(context.Context, *v1.Widget) error { cleaned = true; return nil }))
		r.must(pass(r, guard, w, body))
		r.must(r.client.Get(r.Context(), client.ObjectKeyFromObject(w), w))
		r.equal("conditions", brief(w), strings.ReplaceAll(ready, "@1", "@0"))
		r.equal("the other writer's field", w.Status.Count, int64(1))
		r.must(r.client.Delete(r.Context(), w))
		r.must(pass(r, guard, w, body))
		r.wantError(r.client.Get(r.Context(), client.ObjectKeyFromObject(w), w), "not found")
		r.equal("cleaned", cleaned, true)
	}

	r.client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(&v1.Widget{ObjectMeta: *w.ObjectMeta.DeepCopy()}).Build()
	r.wantError(pass(r, newGuard[*v1.Widget](r), w, provision), "WithStatusSubresource")
}

func TestWithoutATopLevelGenerationAnOvertakenSuccessIsInProgress(t *testing.T) {
	r := newRig(t)
	b := create(r, &v1.Bare{})
	r.must(pass(r, newGuard[*v1.Bare](r), b, func(ctx context.Context, b *v1.Bare) (reconcile.Result, error) {
		r.editSpec(b)
		return provision(ctx, b)
	}))
	r.wantKstatus(b, kstatus.InProgressStatus)
}

// installVariant installs Plain's CRD under another kind, with an edited status schema.
func installVariant(r *rig, edit func(status *apiextensionsv1.JSONSchemaProps)) (*status.Guard[*unstructured.Unstructured], *unstructured.Unstructured) {
	kind := "V" + r.name
	for _, crd := range v1.CRDs() {
		if crd.Spec.Names.Kind == "Plain" {
			crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: strings.ToLower(kind) + "s"}
			crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
			properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
			schema := properties["status"]
			edit(&schema)
			properties["status"] = schema
			r.must(server.InstallCRDs(r.Context(), crd))
		}
	}
	u := create(r, raw(kind))
	return newGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = u.GroupVersionKind() }), u
}

func TestCRDThatPrunesConditionsIsNamed(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(s *apiextensionsv1.JSONSchemaProps) { delete(s.Properties, "conditions") })
	r.wantError(pass(r, guard, u, provision), "dropped status.conditions", "generate the CRD again")
}

func TestUnstructuredConditionsKeepTheirExtraKeys(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(s *apiextensionsv1.JSONSchemaProps) {
		*s = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	})
	r.must(pass(r, guard, u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
		other := stored(r, u)
		theirs := other.Object["status"].(map[string]any)
		theirs["conditions"] = append(theirs["conditions"].([]any), map[string]any{"type": "Old", "status": "True", "severity": "Info"})
		r.must(admin.Status().Update(ctx, other))
		u.Object["status"].(map[string]any)["plainInt"] = 3
		return provision(ctx, u)
	}))
	got := stored(r, u).Object["status"].(map[string]any)
	r.equal("foreign condition", got["conditions"].([]any)[2], any(map[string]any{"type": "Old", "status": "True", "severity": "Info"}))
	r.equal("field", got["plainInt"], any(int64(3)))
	r.equal("ready", conditions.IsTrue(stored(r, u), "Ready"), true)
}
