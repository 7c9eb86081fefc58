package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
)

// managerCache is cache.Cache over the process's informers.
type managerCache struct {
	client.Reader
	manager *Manager

	mu            sync.Mutex
	registrations []*registration
	// informed holds the kinds for which an informer has been asked.
	informed map[schema.GroupKind]bool
}

// CheckInformer returns an error if a cached read of a kind must fail, since nothing has started its informer.
func (m *Manager) CheckInformer(gvk schema.GroupVersionKind) error {
	m.cache.mu.Lock()
	defer m.cache.mu.Unlock()
	if m.Cache.Scope.ReaderFailOnMissingInformer && !m.cache.informed[gvk.GroupKind()] {
		return &cache.ErrResourceNotCached{GVK: gvk}
	}
	return nil
}

func (c *managerCache) setInformed(gvk schema.GroupVersionKind, informed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.informed[gvk.GroupKind()] = informed
}

func (c *managerCache) kindOf(obj client.Object) (schema.GroupVersionKind, error) {
	gvk, err := c.manager.Kinds.Of(obj)
	if err != nil {
		return gvk, fmt.Errorf("%w: add its Go type to Scenario.Scheme", err)
	}
	if _, err := c.manager.Kinds.Namespaced(gvk); err != nil {
		return gvk, fmt.Errorf("%w: add its CRD to Scenario.CRDFiles", err)
	}
	return gvk, nil
}

func (c *managerCache) GetInformer(_ context.Context, obj client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	gvk, err := c.kindOf(obj)
	if err != nil {
		// A source would retry this for minutes, and only log why.
		c.manager.Host.Abort(fmt.Errorf("watching a %T: %w", obj, err))
		return nil, err
	}
	c.setInformed(gvk, true)
	return &informer{cache: c, object: obj, gvk: gvk}, nil
}

func (c *managerCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	empty, err := c.manager.Kinds.Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	obj, ok := empty.(client.Object)
	if !ok {
		return nil, fmt.Errorf("crashtest: GetInformerForKind: %s is no kind of object", gvk)
	}
	return c.GetInformer(ctx, obj, opts...)
}

func (c *managerCache) RemoveInformer(_ context.Context, obj client.Object) error {
	gvk, err := c.kindOf(obj)
	if err == nil {
		c.setInformed(gvk, false)
		c.remove(func(r *registration) bool {
			return r.informer.gvk == gvk && reflect.TypeOf(r.informer.object) == reflect.TypeOf(obj)
		})
	}
	return err
}

func (c *managerCache) remove(matches func(*registration) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.registrations = slices.DeleteFunc(c.registrations, func(r *registration) bool {
		gone := matches(r)
		c.manager.Cache.Unsubscribe(func(s *informers.Subscription) bool { return gone && s == r.subscription })
		return gone
	})
}

func (c *managerCache) IndexField(_ context.Context, obj client.Object, name string, extract client.IndexerFunc) error {
	gvk, err := c.kindOf(obj)
	if err != nil {
		return err
	}
	c.setInformed(gvk, true)
	return c.manager.Cache.AddIndex(cluster.Field{Kind: gvk.GroupKind(), Name: name}, cluster.Index{Object: obj, Extract: extract})
}

func (*managerCache) Start(context.Context) error {
	return errors.New("crashtest: the cache's Start cannot be called: the test starts it when Setup has returned")
}

func (c *managerCache) WaitForCacheSync(ctx context.Context) bool {
	select {
	case <-c.manager.elected:
		return true
	case <-ctx.Done():
		return false
	}
}

// informer embeds its interface for the methods that only some releases have.
type informer struct {
	cache.Informer
	cache  *managerCache
	object client.Object
	gvk    schema.GroupVersionKind
}

type registration struct {
	toolscache.ResourceEventHandlerRegistration
	informer     *informer
	subscription *informers.Subscription
}

// HasSynced may say so at once, since no pass starts before the list has been delivered.
func (r *registration) HasSynced() bool { return r.informer.HasSynced() }

func (i *informer) HasSynced() bool { return i.cache.manager.Begun() }
func (*informer) IsStopped() bool   { return false }

// AddIndexers accepts indexes that nothing can read: a list goes by those of IndexField.
func (*informer) AddIndexers(toolscache.Indexers) error { return nil }

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{})
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, o toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if handler == nil {
		return nil, errors.New("crashtest: AddEventHandler was given a nil handler")
	}
	r := &registration{informer: i, subscription: &informers.Subscription{
		Kind:   i.gvk.GroupKind(),
		Wakes:  calledBySource(),
		Resync: ptr.Deref(o.ResyncPeriod, i.cache.manager.Cache.Scope.ResyncPeriod(i.gvk.GroupKind())),
		Handle: func(change cluster.Change) error { return i.announce(handler, change) },
	}}
	i.cache.mu.Lock()
	i.cache.registrations = append(i.cache.registrations, r)
	i.cache.mu.Unlock()
	i.cache.manager.Host.Subscribe(r.subscription)
	return r, nil
}

// calledBySource tells a controller's watch from other handlers, whatever wraps the cache or the handler.
func calledBySource() bool {
	var callers [16]uintptr
	return slices.ContainsFunc(callers[:runtime.Callers(3, callers[:])], func(pc uintptr) bool {
		name, _ := strings.CutPrefix(runtime.FuncForPC(pc-1).Name(), controllerRuntime)
		return strings.HasPrefix(name, "internal/source.") || strings.HasPrefix(name, "source.")
	})
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i *informer) RemoveEventHandler(handle toolscache.ResourceEventHandlerRegistration) error {
	i.cache.remove(func(r *registration) bool { return r == handle })
	return nil
}

func (i *informer) announce(handler toolscache.ResourceEventHandler, change cluster.Change) error {
	var errBefore, errAfter error
	change.Before, errBefore = i.cache.manager.Cache.Scope.See(change.Before)
	change.After, errAfter = i.cache.manager.Cache.Scope.See(change.After)
	before, after, err := change.Decode(i.object, i.gvk)
	switch err = cmp.Or(errBefore, errAfter, err); {
	case err != nil || before == nil && after == nil:
		return err
	case before == nil:
		handler.OnAdd(after, change.Number == 0)
	case after == nil:
		handler.OnDelete(before)
	default:
		handler.OnUpdate(before, after)
	}
	return nil
}
