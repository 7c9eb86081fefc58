package core_test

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
)

func TestWrapNeverEditsTheCachesCopy(t *testing.T) {
	t.Run("value", leavesCacheAlone(&v1.Plain{}, func(p *v1.Plain) { p.Status.Details["key"] = "edited" }))
	t.Run("pointer", leavesCacheAlone(&v1.Pointer{}, func(p *v1.Pointer) { p.Status.Details["key"], p.Status.Phase = "edited", "edited" }))
	t.Run("unstructured", leavesCacheAlone(raw("Plain"), func(u *unstructured.Unstructured) {
		_ = unstructured.SetNestedField(u.Object, "edited", "status", "details", "key")
	}))
}

func leavesCacheAlone[T client.Object](obj T, edit func(T)) func(*testing.T) {
	return func(t *testing.T) {
		r := newRig(t)
		kind := func(o *status.Options[T]) { o.GroupVersionKind = obj.GetObjectKind().GroupVersionKind() }
		r.must(pass(r, newGuard(r, kind), create(r, obj), provision))
		r.patchStatus(obj, `{"details":{"key":"stored"}}`)

		shallow, err := cache.New(server.Config, cache.Options{Scheme: scheme, DefaultUnsafeDisableDeepCopy: new(true)})
		r.must(err)
		go func() { _ = shallow.Start(r.Context()) }()
		r.equal("synced", shallow.WaitForCacheSync(r.Context()), true)
		r.client, err = client.New(r.config, client.Options{Scheme: scheme, Cache: &client.CacheOptions{Reader: shallow, Unstructured: true}})
		r.must(err)
		cached := obj.DeepCopyObject().(T)
		r.eventually("the cache has the object", func() bool {
			return r.client.Get(r.Context(), client.ObjectKeyFromObject(obj), cached) == nil && cached.GetResourceVersion() == stored(r, obj).GetResourceVersion()
		})
		before := cached.DeepCopyObject()

		body := does(func(_ context.Context, obj T) error {
			conditions.MarkFalse(obj, "Provisioned", "Lost", "")
			edit(obj)
			return nil
		})
		r.must(pass(r, newGuard(r, kind), obj, finalizer.Wrap(r.client, ours, body, body)))
		r.equal("the cache's copy", client.Object(cached), before)
		r.equal("stored", r.storedJSON(r.unstructured(obj), "details", "key"), `"edited"`)
	}
}

func TestEmptiedFinalizerListIsRemoved(t *testing.T) {
	r := newRig(t)
	u := create(r, raw("Plain"))
	again := u.DeepCopy()
	again.SetResourceVersion("")
	for c, obj := range map[client.Client]*unstructured.Unstructured{r.client: u, fake.NewClientBuilder().WithObjects(again).Build(): again} {
		for range 2 {
			r.must(finalizer.Ensure(r.Context(), c, obj, ours))
			r.must(finalizer.Remove(r.Context(), c, obj, ours))
			r.equal("in memory", obj.Object["metadata"].(map[string]any)["finalizers"], nil)
		}
		r.must(c.Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
		r.equal("stored", obj.Object["metadata"].(map[string]any)["finalizers"], nil)
	}
}
