// Package apiclient is controller-runtime's client interface over the requests and queries of a run.
package apiclient

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Backend serves one client.
type Backend interface {
	Source
	// Request returns the server's reply, which may be nil.
	Request(context.Context, store.Request) (*store.Object, error)
	// DeleteAll sends a delete for each object that the options select.
	DeleteAll(context.Context, store.Request, *client.ListOptions) error
	// Context returns one that marks side effects as those of the client's process.
	Context() context.Context
}

type apiClient struct {
	client.Reader
	kinds   *cluster.Kinds
	backend Backend
}

// New returns a client.
func New(kinds *cluster.Kinds, backend Backend) client.Client {
	return &apiClient{Reader: NewReader(kinds, backend), kinds: kinds, backend: backend}
}

func (c *apiClient) Scheme() *runtime.Scheme { return c.kinds.Scheme }

// mapper lets ContextOf find the backend through any wrapper around a client.
type mapper struct {
	meta.RESTMapper
	backend Backend
}

func (c *apiClient) RESTMapper() meta.RESTMapper { return mapper{c.kinds.Mapper, c.backend} }

// ContextOf returns the context of the backend behind a client, or the background context for any other client.
func ContextOf(c client.Client) context.Context {
	if m, ok := c.RESTMapper().(mapper); ok {
		return m.backend.Context()
	}
	return context.Background()
}

func (c *apiClient) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return c.kinds.Of(obj)
}

func (c *apiClient) IsObjectNamespaced(obj runtime.Object) (bool, error) {
	gvk, err := c.kinds.Of(obj)
	if err != nil {
		return false, err
	}
	return c.kinds.Namespaced(gvk)
}
