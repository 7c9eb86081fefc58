package federation

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// site is a namespace that plays a cluster, since crashtest has one server. It
// serves as that cluster's manager, and as the downstream of another.
type site struct {
	ctrl.Manager
	namespace string
}

func (s site) GetClient() client.Client { return siteClient{s.Manager.GetClient(), s.namespace} }
func (s site) GetCache() cache.Cache    { return siteCache{s.Manager.GetCache(), s.namespace} }

// siteClient finds and creates objects in its namespace, whichever one is asked
// for. Every other call is about an object that it has returned.
type siteClient struct {
	client.Client
	namespace string
}

func (c siteClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	key.Namespace = c.namespace
	return c.Client.Get(ctx, key, obj, options...)
}

func (c siteClient) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	obj.SetNamespace(c.namespace)
	return c.Client.Create(ctx, obj, options...)
}

// siteCache sends only the events of its namespace.
type siteCache struct {
	cache.Cache
	namespace string
}

func (c siteCache) GetInformer(ctx context.Context, obj client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, options...)
	return siteInformer{informer, c.namespace}, err
}

type siteInformer struct {
	cache.Informer
	namespace string
}

func (i siteInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	inside := func(obj any) bool { return obj.(client.Object).GetNamespace() == i.namespace }
	return i.Informer.AddEventHandlerWithOptions(toolscache.FilteringResourceEventHandler{FilterFunc: inside, Handler: handler}, options)
}
