// Package wire sends the library's requests. It is the only package of the core that
// talks to an API server, and it decides nothing.
package wire

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
)

// API is the way to one cluster.
type API struct {
	Client client.Client
	// Reader reads past the cache. It may be nil.
	Reader client.Reader
}

// Patch patches the spec or metadata of obj, and returns the reply.
func (a API) Patch(ctx context.Context, obj client.Object, patch client.Patch) (client.Object, error) {
	reply := Stub(obj)
	if err := a.Client.Patch(ctx, reply, patch); err != nil {
		return nil, answer.WithPermission(err, "patch on "+fields.Kind(obj)+" objects")
	}
	return withKind(reply, obj), nil
}

// PatchStatus patches its status. With lax, a client with strict field validation may
// send fields that the kind lacks.
func (a API) PatchStatus(ctx context.Context, obj client.Object, patch client.Patch, dryRun, lax bool) (client.Object, error) {
	var options []client.SubResourcePatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	if lax {
		options = append(options, client.FieldValidation(metav1.FieldValidationIgnore))
	}
	reply := Stub(obj)
	if err := a.Client.Status().Patch(ctx, reply, patch, options...); err != nil {
		return nil, answer.WithPermission(err, "get and patch on the status subresource of "+fields.Kind(obj))
	}
	return withKind(reply, obj), nil
}

// withKind fills in what the cache does and a reply does not. Functions rely on it.
func withKind(reply, like client.Object) client.Object {
	if reply.GetObjectKind().GroupVersionKind().Empty() {
		reply.GetObjectKind().SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	}
	return reply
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
