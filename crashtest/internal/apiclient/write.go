package apiclient

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func (c *apiClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c *apiClient) SubResource(name string) client.SubResourceClient {
	return subresource{client: c, name: name}
}

// The main resource is the subresource with no name.

func (c *apiClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return subresource{client: c}.create(ctx, obj, obj, (&client.CreateOptions{}).ApplyOptions(opts).AsCreateOptions())
}

func (c *apiClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return subresource{client: c}.update(ctx, obj, obj, (&client.UpdateOptions{}).ApplyOptions(opts).AsUpdateOptions())
}

func (c *apiClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return subresource{client: c}.patch(ctx, obj, obj, patch, (&client.PatchOptions{}).ApplyOptions(opts).AsPatchOptions())
}

func (c *apiClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return subresource{client: c}.apply(ctx, obj, obj, (&client.ApplyOptions{}).ApplyOptions(opts).AsPatchOptions())
}

func (c *apiClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	o := (&client.DeleteOptions{}).ApplyOptions(opts).AsDeleteOptions()
	return subresource{client: c}.exchange(ctx, store.Request{Verb: store.Delete, Delete: *o, DryRun: len(o.DryRun) > 0}, obj, nil)
}

func (c *apiClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	o := (&client.DeleteAllOfOptions{}).ApplyOptions(opts)
	gvk, err := c.kinds.Of(obj)
	if err != nil {
		return err
	}
	request := store.Request{Verb: store.Delete, GVK: gvk, Namespace: o.Namespace, Name: "*", Delete: *o.AsDeleteOptions()}
	request.DryRun = len(request.Delete.DryRun) > 0
	return c.backend.DeleteAll(ctx, request, &o.ListOptions)
}

// subresource turns calls into requests. It always goes to the server, as a manager's client does.
type subresource struct {
	client *apiClient
	name   string
}

func (s subresource) Get(ctx context.Context, obj, into client.Object, _ ...client.SubResourceGetOption) error {
	return s.exchange(ctx, store.Request{Verb: store.Get}, obj, into)
}

func (s subresource) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	o := (&client.SubResourceCreateOptions{}).ApplyOptions(opts)
	return s.create(ctx, obj, bodyFor(obj, body), o.AsCreateOptions())
}

func (s subresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	o := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	return s.update(ctx, obj, bodyFor(obj, o.SubResourceBody), o.AsUpdateOptions())
}

func (s subresource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	o := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	return s.patch(ctx, obj, cmp.Or(o.SubResourceBody, obj), patch, o.AsPatchOptions())
}

func (s subresource) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	o := (&client.SubResourceApplyOptions{}).ApplyOpts(opts)
	return s.apply(ctx, obj, cmp.Or(o.SubResourceBody, obj), o.AsPatchOptions())
}

func bodyFor(obj, body client.Object) client.Object {
	if body == nil {
		return obj
	}
	body.SetName(cmp.Or(body.GetName(), obj.GetName()))
	body.SetNamespace(cmp.Or(body.GetNamespace(), obj.GetNamespace()))
	return body
}

func (s subresource) create(ctx context.Context, obj, body client.Object, o *metav1.CreateOptions) error {
	return s.put(ctx, store.Request{Verb: store.Create, DryRun: len(o.DryRun) > 0, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}, obj, body)
}

func (s subresource) update(ctx context.Context, obj, body client.Object, o *metav1.UpdateOptions) error {
	return s.put(ctx, store.Request{Verb: store.Update, DryRun: len(o.DryRun) > 0, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}, obj, body)
}

// put sends a whole object.
func (s subresource) put(ctx context.Context, request store.Request, obj, body client.Object) error {
	if _, partial := body.(*metav1.PartialObjectMetadata); partial {
		return fmt.Errorf("cannot %s using only metadata: patch instead", request.Verb)
	}
	gvk, err := s.client.kinds.Of(body)
	if err != nil {
		return err
	}
	had := body.GetObjectKind().GroupVersionKind()
	body.GetObjectKind().SetGroupVersionKind(gvk)
	request.Body, err = json.Marshal(body)
	body.GetObjectKind().SetGroupVersionKind(had)
	if err != nil {
		return err
	}
	return s.exchange(ctx, request, obj, body)
}

func patchRequest(patchType types.PatchType, body []byte, o *metav1.PatchOptions) store.Request {
	return store.Request{
		Verb: store.Patch, PatchType: patchType, Body: body,
		DryRun: len(o.DryRun) > 0, Force: o.Force != nil && *o.Force, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation,
	}
}

func (s subresource) patch(ctx context.Context, obj, body client.Object, patch client.Patch, o *metav1.PatchOptions) error {
	data, err := patch.Data(body)
	if err != nil {
		return err
	}
	return s.exchange(ctx, patchRequest(patch.Type(), data, o), obj, body)
}

func (s subresource) apply(ctx context.Context, obj, body runtime.ApplyConfiguration, o *metav1.PatchOptions) error {
	content, err := store.AsJSON[map[string]any](obj)
	if err != nil {
		return err
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	reply := &unstructured.Unstructured{}
	if err := s.exchange(ctx, patchRequest(types.ApplyPatchType, data, o), &unstructured.Unstructured{Object: content}, reply); err != nil {
		return err
	}
	if u, ok := body.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(reply.Object)
		return nil
	}
	if data, err = json.Marshal(reply.Object); err != nil {
		return err
	}
	reflect.ValueOf(body).Elem().SetZero()
	return json.Unmarshal(data, body)
}

// exchange sends a request about obj, and puts the reply in into.
func (s subresource) exchange(ctx context.Context, request store.Request, obj, into client.Object) (err error) {
	if request.GVK, err = s.client.kinds.Of(obj); err != nil {
		return err
	}
	request.Namespace, request.Name, request.Subresource = obj.GetNamespace(), obj.GetName(), s.name
	reply, err := s.client.backend.Request(ctx, request)
	if err != nil || into == nil || reply == nil || reply.GetKind() == "Status" {
		return err
	}
	// An update or patch leaves a typed object the kind that it came with.
	if had := into.GetObjectKind().GroupVersionKind(); !had.Empty() && (request.Verb == store.Update || request.Verb == store.Patch) {
		return reply.Into(into, had)
	}
	return reply.Reply(into, reply.GroupVersionKind())
}
