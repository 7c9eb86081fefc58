package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// oneObject is a cache of one object, which never changes. A write of its status
// gets a recorded reply. Any other write panics, for want of a client.
//
// It copies only what a pass edits. A real cache copies the spec too, and at
// 100 KB the noise in that would drown the figure left after subtracting it.
type oneObject struct {
	client.Client
	types         *runtime.Scheme
	stored, reply client.Object
	writes        int
}

func (c *oneObject) Scheme() *runtime.Scheme { return c.types }

func (c *oneObject) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(obj, c.types)
}

func (c *oneObject) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return copyInto(into, c.stored)
}

func (c *oneObject) Status() client.SubResourceWriter            { return oneStatus{of: c} }
func (c *oneObject) SubResource(string) client.SubResourceClient { return oneStatus{of: c} }

type oneStatus struct {
	client.SubResourceClient
	of *oneObject
}

func (s oneStatus) Get(_ context.Context, _, into client.Object, _ ...client.SubResourceGetOption) error {
	return copyInto(into, s.of.stored)
}

func (s oneStatus) Patch(_ context.Context, into client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	s.of.writes++
	return copyInto(into, s.of.reply) // which panics if no write was expected
}

func copyInto(into, from client.Object) error {
	switch into := into.(type) {
	case *v1.Widget:
		*into = *from.(*v1.Widget)
		into.Status.Conditions = slices.Clone(into.Status.Conditions)
	case *v1.Plain:
		*into = *from.(*v1.Plain)
		into.Status.Conditions = slices.Clone(into.Status.Conditions)
	case interface{ readFrom(client.Object) }:
		into.readFrom(from)
	case *unstructured.Unstructured:
		into.Object = maps.Clone(from.(*unstructured.Unstructured).Object)
		into.Object["status"] = runtime.DeepCopyJSONValue(into.Object["status"])
	default:
		return fmt.Errorf("cannot read into a %T", into)
	}
	return nil
}
