package wire

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
)

// Read returns the server's current copy of obj, and how many requests that took. An object
// that was deleted and created again under its name is gone too. With raw, the copy is
// unstructured, and so has the very keys that the server has.
func (a API) Read(ctx context.Context, obj client.Object, raw bool, most int) (_ client.Object, requests int, err error) {
	fresh := Stub(obj)
	if raw {
		fresh, err = a.rawStub(obj)
	}
	if err == nil {
		fresh, requests, err = a.read(ctx, fresh, most)
	}
	switch {
	case err == nil && fresh.GetUID() != obj.GetUID():
		err = answer.Gone(obj)
	case !answer.Absent(err, obj.GetName()):
		err = answer.NotAbsence(err)
	}
	if err != nil {
		return nil, requests, fmt.Errorf("reading %s from the API server: %w", fields.Describe(obj), err)
	}
	return withKind(fresh, obj), requests, nil
}

func (a API) read(ctx context.Context, like client.Object, most int) (_ client.Object, requests int, err error) {
	fresh, key := Stub(like), client.ObjectKeyFromObject(like)
	if !fields.IsNil(a.Reader) {
		return fresh, 1, a.Reader.Get(ctx, key, fresh)
	}
	if _, partial := like.(*metav1.PartialObjectMetadata); !partial {
		// No cache serves a subresource, and this one holds the whole object.
		switch requests, err = 1, a.Client.SubResource("status").Get(ctx, Stub(like), fresh); {
		case err == nil:
			return fresh, requests, nil
		case strings.Contains(err.Error(), "does not support get"):
			// controller-runtime's fake client, which has no cache either.
			return fresh, requests, a.Client.Get(ctx, key, fresh)
		case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err):
			return nil, requests, err
		}
	}
	// The server answers a missing subresource and a missing object with the same 404.
	if requests+2 > most {
		return nil, requests, answer.Spent(like)
	}
	fresh, err = a.readWithoutSubresource(ctx, like)
	return fresh, requests + 2, err
}

// readWithoutSubresource is the last resort. A manager's client does not cache
// unstructured objects unless told to. In case it was, an empty dry-run patch
// follows, which always reaches the server but also passes through its webhooks.
func (a API) readWithoutSubresource(ctx context.Context, obj client.Object) (client.Object, error) {
	raw, err := a.rawStub(obj)
	if err == nil {
		err = a.Client.Get(ctx, client.ObjectKeyFromObject(obj), raw)
	}
	if err != nil {
		return nil, err
	}
	fresh := Stub(obj)
	switch err := a.Client.Patch(ctx, fresh, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll); {
	case err != nil && (answer.MayHaveLanded(err) || answer.Absent(err, obj.GetName())):
		return nil, err
	case err == nil && fresh.GetResourceVersion() != "" && fresh.GetResourceVersion() != raw.GetResourceVersion():
		return fresh, nil
	}
	// What was read is current, or the dry run was refused. A webhook has not edited this copy.
	return FromRaw(raw, obj)
}

// rawStub is [Stub] for reading an object with the keys that the server has.
func (a API) rawStub(obj client.Object) (*unstructured.Unstructured, error) {
	kind, err := a.Client.GroupVersionKindFor(obj)
	raw := &unstructured.Unstructured{}
	raw.SetGroupVersionKind(kind)
	raw.SetNamespace(obj.GetNamespace())
	raw.SetName(obj.GetName())
	raw.SetUID(obj.GetUID())
	return raw, err
}

// FromRaw returns raw in the type of like.
func FromRaw(raw *unstructured.Unstructured, like client.Object) (client.Object, error) {
	obj := Stub(like)
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(raw.Object)
		return obj, nil
	}
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, obj)
}

// Fetch returns the object that has target's kind and name, in one request.
func (a API) Fetch(ctx context.Context, target client.Object) (client.Object, error) {
	reader := a.Reader
	if fields.IsNil(reader) {
		reader = a.Client // which does not cache unstructured objects unless told to
	}
	raw, err := a.rawStub(target)
	if err == nil {
		err = reader.Get(ctx, client.ObjectKeyFromObject(target), raw)
	}
	switch {
	case err == nil:
		return FromRaw(raw, target)
	case answer.Absent(err, target.GetName()):
		return nil, err
	}
	return nil, answer.NotAbsence(err)
}
