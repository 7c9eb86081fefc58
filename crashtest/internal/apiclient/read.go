package apiclient

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
)

// Source answers gets and lists.
type Source interface {
	// Read also reports whether the answer is a reply of the server, in which typed objects have no kind.
	Read(context.Context, cluster.Query) (_ cluster.Objects, reply bool, _ error)
}

// Route says where a read is to go.
type Route int

// The routes. A client's own reads go where the scenario says.
const (
	AsConfigured Route = iota
	Live
	Cached
)

type routeKey struct{}

// RouteOf returns the route of a read.
func RouteOf(ctx context.Context) Route {
	route, _ := ctx.Value(routeKey{}).(Route)
	return route
}

// WithRoute returns a context whose reads take a route.
func WithRoute(ctx context.Context, route Route) context.Context {
	return context.WithValue(ctx, routeKey{}, route)
}

// Routed marks a reader's calls in the context, so that the mark passes through whatever wraps a client.
func Routed(r client.Reader, route Route) client.Reader { return routed{r, route} }

type routed struct {
	reader client.Reader
	route  Route
}

func (r routed) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return r.reader.Get(WithRoute(ctx, r.route), key, obj, opts...)
}

func (r routed) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return r.reader.List(WithRoute(ctx, r.route), list, opts...)
}

type reader struct {
	kinds  *cluster.Kinds
	source Source
}

// NewReader returns a reader of a source.
func NewReader(kinds *cluster.Kinds, source Source) client.Reader { return reader{kinds, source} }

func (r reader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	gvk, err := r.kinds.Of(obj)
	if err != nil {
		return err
	}
	_, isUnstructured := obj.(runtime.Unstructured)
	switch found, reply, err := r.source.Read(ctx, cluster.Query{GVK: gvk, Object: key, Unstructured: isUnstructured}); {
	case err != nil:
		return err
	case len(found) == 0:
		return apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: gvk.Kind}, key.Name)
	case reply:
		return found[0].Reply(obj, gvk)
	default:
		return found[0].Into(obj, gvk)
	}
}

func (r reader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	gvk, err := r.kinds.Of(list)
	if err != nil {
		return err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	_, isUnstructured := list.(runtime.Unstructured)
	found, _, err := r.source.Read(ctx, cluster.Query{GVK: gvk, List: (&client.ListOptions{}).ApplyOptions(opts), Unstructured: isUnstructured})
	if err != nil {
		return err
	}
	items := make([]runtime.Object, len(found))
	for i, o := range found {
		switch list.(type) {
		case runtime.Unstructured:
			items[i] = &unstructured.Unstructured{}
		case *metav1.PartialObjectMetadataList:
			items[i] = &metav1.PartialObjectMetadata{}
		default:
			if items[i], err = r.kinds.Scheme.New(gvk); err != nil {
				return err
			}
		}
		if err = o.Into(items[i], gvk); err != nil {
			return err
		}
	}
	return meta.SetList(list, items)
}
