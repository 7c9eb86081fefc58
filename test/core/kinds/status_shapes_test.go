package kinds_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestWholeLifeAndRequestCountsOnEveryShape(t *testing.T) {
	t.Run("accessors", wholeLife(&v1.Widget{}))
	t.Run("plain field", wholeLife(&v1.Plain{}))
	t.Run("pointer and embedded struct", wholeLife(&v1.Pointer{}))
	t.Run("no top-level generation", wholeLife(&v1.Bare{}))
	t.Run("required fields", wholeLife(&v1.Counted{}))
	t.Run("cluster-scoped", wholeLife(&v1.Global{}))
	t.Run("unstructured", wholeLife(rig.Raw("Plain")))
	t.Run("unstructured with no top-level generation", wholeLife(rig.Raw("Bare")))
}

func wholeLife[T client.Object](obj T) func(*testing.T) {
	return func(t *testing.T) {
		r := rig.New(t)
		guard := rig.NewGuard(r, func(o *status.Options[T]) { o.GroupVersionKind = obj.GetObjectKind().GroupVersionKind() })
		rig.Create(r, obj)
		var failure error
		body := finalizer.Wrap(r.Client, rig.Ours, func(ctx context.Context, obj T) (reconcile.Result, error) {
			_, _ = rig.Provision(ctx, obj)
			return reconcile.Result{}, failure
		}, rig.Does(func(context.Context, T) error { return nil }))

		r.Must(rig.Reconcile(r, guard, obj, body))
		r.WantSent("PATCH status", "PATCH", "PATCH status")
		r.WantStored(obj, rig.Ready)
		r.WantKstatus(obj, kstatus.CurrentStatus)

		r.Must(rig.Reconcile(r, guard, obj, body))
		r.WantSent()

		r.EditSpec(obj)
		r.On("PATCH status", 1, rig.After(func() { r.Patch(obj, `{"metadata":{"annotations":{"a":"b"}}}`) }))
		r.Must(rig.Reconcile(r, guard, obj, body))
		r.WantSent("PATCH status", "GET status", "PATCH status")

		r.EditSpec(obj)
		r.Must(rig.Reconcile(r, guard, obj, body))
		r.WantSent("PATCH status")
		r.WantStored(obj, "Ready=True/Satisfied@3 Provisioned=True/Created@3")

		failure = rig.ErrBoom
		r.WantError(rig.Reconcile(r, guard, obj, body), "boom")
		r.WantSent("PATCH status")
		r.WantKstatus(obj, kstatus.InProgressStatus)
		r.WantError(rig.Reconcile(r, guard, obj, body), "boom")
		r.WantSent()

		r.WantError(rig.Reconcile(r, guard, obj, rig.Does(func(context.Context, T) error { panic("oops") })), "oops")
		r.WantMessage(obj, "Ready", "panic: oops")
		r.Sent()

		r.Delete(obj)
		r.Must(rig.Reconcile(r, guard, obj, body))
		r.WantSent("PATCH")
		r.WantGone(obj)
		r.Must(rig.Reconcile(r, guard, obj, body))
	}
}

func TestWholeLifeOnTheFakeClient(t *testing.T) {
	r := rig.New(t)
	w := &v1.Widget{}
	r.Client = fake.NewClientBuilder().WithScheme(rig.Scheme).WithStatusSubresource(w).Build()
	guard := rig.NewGuard[*v1.Widget](r)
	for range 2 { // the second is a namesake, which the fake client cannot tell from the first
		w = &v1.Widget{}
		w.Name = r.ObjectName
		r.Must(r.Client.Create(r.Context(), w))
		cleaned := false
		body := finalizer.Wrap(r.Client, rig.Ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			other := w.DeepCopy()
			other.Status.Count++
			r.Must(r.Client.Status().Update(ctx, other))
			return rig.Provision(ctx, w)
		}, rig.Does(func(context.Context, *v1.Widget) error { cleaned = true; return nil }))
		r.Must(rig.Reconcile(r, guard, w, body))
		r.Must(r.Client.Get(r.Context(), client.ObjectKeyFromObject(w), w))
		r.Equal("conditions", rig.Brief(w), strings.ReplaceAll(rig.Ready, "@1", "@0"))
		r.Equal("the other writer's field", w.Status.Count, int64(1))
		r.Must(r.Client.Delete(r.Context(), w))
		r.Must(rig.Reconcile(r, guard, w, body))
		r.WantError(r.Client.Get(r.Context(), client.ObjectKeyFromObject(w), w), "not found")
		r.Equal("cleaned", cleaned, true)
	}

	r.Client = fake.NewClientBuilder().WithScheme(rig.Scheme).WithObjects(&v1.Widget{ObjectMeta: *w.ObjectMeta.DeepCopy()}).Build()
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision), "WithStatusSubresource")
}

func TestWithoutATopLevelGenerationAnOvertakenSuccessIsInProgress(t *testing.T) {
	r := rig.New(t)
	b := rig.Create(r, &v1.Bare{})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Bare](r), b, func(ctx context.Context, b *v1.Bare) (reconcile.Result, error) {
		r.EditSpec(b)
		return rig.Provision(ctx, b)
	}))
	r.WantKstatus(b, kstatus.InProgressStatus)
}

func TestCRDThatPrunesConditionsIsNamed(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(s *apiextensionsv1.JSONSchemaProps) { delete(s.Properties, "conditions") })
	r.WantError(rig.Reconcile(r, guard, u, rig.Provision), "dropped status.conditions", "generate the CRD again")
}

func TestUnstructuredConditionsKeepTheirExtraKeys(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(s *apiextensionsv1.JSONSchemaProps) {
		*s = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	})
	r.Must(rig.Reconcile(r, guard, u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
		other := rig.Stored(r, u)
		theirs := other.Object["status"].(map[string]any)
		theirs["conditions"] = append(theirs["conditions"].([]any), map[string]any{"type": "Old", "status": "True", "severity": "Info"})
		r.Must(rig.Admin.Status().Update(ctx, other))
		u.Object["status"].(map[string]any)["plainInt"] = 3
		return rig.Provision(ctx, u)
	}))
	got := rig.Stored(r, u).Object["status"].(map[string]any)
	r.Equal("foreign condition", got["conditions"].([]any)[2], any(map[string]any{"type": "Old", "status": "True", "severity": "Info"}))
	r.Equal("field", got["plainInt"], any(int64(3)))
	r.Equal("ready", conditions.IsTrue(rig.Stored(r, u), "Ready"), true)
}
