package writer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

// API is the way to one cluster.
type API struct {
	Client client.Client
	// Reader reads past the cache. It may be nil.
	Reader client.Reader
}

// Read returns the server's current copy of obj. An object that was deleted and
// created again under its name is gone too.
func (a API) Read(ctx context.Context, obj client.Object) (client.Object, error) {
	fresh, err := a.read(ctx, obj)
	switch {
	case err == nil && fresh.GetUID() != obj.GetUID():
		err = Gone(obj)
	case !Absent(err, obj.GetName()):
		err = NotAbsence(err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s from the API server: %w", fields.Describe(obj), err)
	}
	if fresh.GetObjectKind().GroupVersionKind().Empty() {
		// The cache fills this in and a live read does not. Bodies rely on it.
		fresh.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	}
	return fresh, nil
}

func (a API) read(ctx context.Context, obj client.Object) (client.Object, error) {
	fresh, key := Stub(obj), client.ObjectKeyFromObject(obj)
	if !fields.IsNil(a.Reader) {
		return fresh, a.Reader.Get(ctx, key, fresh)
	}
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial {
		return a.readWithoutSubresource(ctx, obj)
	}
	// No cache serves a subresource, and this one holds the whole object.
	switch err := a.Client.SubResource("status").Get(ctx, Stub(obj), fresh); {
	case err == nil:
		return fresh, nil
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsMethodNotSupported(err):
		// The server answers a missing subresource and a missing object with the same 404.
		return a.readWithoutSubresource(ctx, obj)
	case strings.Contains(err.Error(), "does not support get"):
		// controller-runtime's fake client, which has no cache either.
		return fresh, a.Client.Get(ctx, key, fresh)
	default:
		return nil, err
	}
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
	case err != nil && (mayHaveLanded(err) || Absent(err, obj.GetName())):
		return nil, err
	case err == nil && fresh.GetResourceVersion() != "" && fresh.GetResourceVersion() != raw.GetResourceVersion():
		return fresh, nil
	}
	// What was read is current, or the dry run was refused. A webhook has not edited this copy.
	return fromRaw(raw, obj)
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

func fromRaw(raw *unstructured.Unstructured, like client.Object) (client.Object, error) {
	obj := Stub(like)
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(raw.Object)
		return obj, nil
	}
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, obj)
}

// Stub returns an object with only obj's type and name, to address a request
// and receive its reply without disturbing obj.
func Stub(obj client.Object) client.Object {
	stub := fields.Of(obj).New().(client.Object)
	stub.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	stub.SetNamespace(obj.GetNamespace())
	stub.SetName(obj.GetName())
	return stub
}

// Check returns why obj cannot be written under a lock, or nil.
func Check(obj client.Object) error {
	if fields.IsNil(obj) {
		return errors.New("the object is nil: give the one that you read from the client")
	}
	if obj.GetResourceVersion() == "" {
		return fmt.Errorf("%s has no resourceVersion: read it from the client first", fields.Describe(obj))
	}
	return nil
}
