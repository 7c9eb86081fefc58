package guard_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestWrapNeverEditsTheCachesCopy(t *testing.T) {
	t.Run("value", leavesCacheAlone(&v1.Plain{}, func(p *v1.Plain) { p.Status.Details["key"] = "edited" }))
	t.Run("pointer", leavesCacheAlone(&v1.Pointer{}, func(p *v1.Pointer) { p.Status.Details["key"], p.Status.Phase = "edited", "edited" }))
	t.Run("unstructured", leavesCacheAlone(rig.Raw("Plain"), func(u *unstructured.Unstructured) {
		_ = unstructured.SetNestedField(u.Object, "edited", "status", "details", "key")
	}))
}

func leavesCacheAlone[T client.Object](obj T, edit func(T)) func(*testing.T) {
	return func(t *testing.T) {
		r := rig.New(t)
		kind := func(o *status.Options[T]) { o.GroupVersionKind = obj.GetObjectKind().GroupVersionKind() }
		r.Must(rig.Reconcile(r, rig.NewGuard(r, kind), rig.Create(r, obj), rig.Provision))
		r.PatchStatus(obj, `{"details":{"key":"stored"}}`)

		shallow, err := cache.New(rig.Server.Config, cache.Options{Scheme: rig.Scheme, DefaultUnsafeDisableDeepCopy: new(true)})
		r.Must(err)
		go func() { _ = shallow.Start(r.Context()) }()
		r.Equal("synced", shallow.WaitForCacheSync(r.Context()), true)
		r.Client, err = client.New(r.Config, client.Options{Scheme: rig.Scheme, Cache: &client.CacheOptions{Reader: shallow, Unstructured: true}})
		r.Must(err)
		cached := obj.DeepCopyObject().(T)
		r.Eventually("the cache has the object", func() bool {
			return r.Client.Get(r.Context(), client.ObjectKeyFromObject(obj), cached) == nil && cached.GetResourceVersion() == rig.Stored(r, obj).GetResourceVersion()
		})
		before := cached.DeepCopyObject()

		body := rig.Does(func(_ context.Context, obj T) error {
			conditions.MarkFalse(obj, "Provisioned", "Lost", "")
			edit(obj)
			return nil
		})
		r.Must(rig.Reconcile(r, rig.NewGuard(r, kind), obj, finalizer.Wrap(r.Client, rig.Ours, body, body)))
		r.Equal("the cache's copy", client.Object(cached), before)
		r.Equal("stored", r.StoredJSON(r.Unstructured(obj), "details", "key"), `"edited"`)
	}
}

func TestEmptiedFinalizerListIsRemoved(t *testing.T) {
	r := rig.New(t)
	u := rig.Create(r, rig.Raw("Plain"))
	again := u.DeepCopy()
	again.SetResourceVersion("")
	for c, obj := range map[client.Client]*unstructured.Unstructured{r.Client: u, fake.NewClientBuilder().WithObjects(again).Build(): again} {
		for range 2 {
			r.Must(finalizer.Ensure(r.Context(), c, obj, rig.Ours))
			r.Must(finalizer.Remove(r.Context(), c, obj, rig.Ours))
			r.Equal("in memory", obj.Object["metadata"].(map[string]any)["finalizers"], nil)
		}
		r.Must(c.Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
		r.Equal("stored", obj.Object["metadata"].(map[string]any)["finalizers"], nil)
	}
}
