package informers

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Scope is what a cache's options let it hold. All runs share it. The zero value holds everything as it is.
type Scope struct {
	cache.Options
	kinds *cluster.Kinds
	// named holds the keys of ByObject.
	named map[schema.GroupKind]client.Object
	// narrows is set if some object may be left out or changed.
	narrows bool
}

// NewScope checks the options as a manager does.
func NewScope(kinds *cluster.Kinds, o cache.Options) (*Scope, error) {
	s := &Scope{Options: o, kinds: kinds, named: map[schema.GroupKind]client.Object{}}
	s.narrows = len(o.ByObject)+len(o.DefaultNamespaces) > 0 || o.DefaultLabelSelector != nil || o.DefaultFieldSelector != nil || o.DefaultTransform != nil
	for obj, own := range o.ByObject {
		gvk, err := kinds.Of(obj)
		if err != nil {
			return nil, err
		}
		switch namespaced, err := kinds.Namespaced(gvk); {
		case err != nil:
			return nil, err
		case !namespaced && own.Namespaces != nil:
			return nil, fmt.Errorf("the kind %s is not namespaced, so its entry in ByObject may have no Namespaces", gvk.Kind)
		case s.named[gvk.GroupKind()] != nil:
			return nil, fmt.Errorf("the kind %s has two entries in ByObject", gvk.Kind)
		}
		s.named[gvk.GroupKind()] = obj
	}
	return s, nil
}

// config returns the settings for a kind in a namespace, and whether the cache covers that at all. Each comes from
// the first place that has it, in controller-runtime's order.
func (s *Scope) config(kind schema.GroupKind, namespace string) (_ cache.Config, covered bool) {
	own := s.ByObject[s.named[kind]]
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = s.DefaultNamespaces
	}
	var here, everywhere cache.Config
	if namespace != "" && len(namespaces) > 0 {
		if _, covered = namespaces[namespace]; !covered {
			namespace = cache.AllNamespaces
		}
		if here, covered = namespaces[namespace]; !covered {
			return here, false
		}
		everywhere = s.DefaultNamespaces[namespace]
	}
	config := cache.Config{}
	for _, next := range []cache.Config{
		here, {LabelSelector: own.Label, FieldSelector: own.Field, Transform: own.Transform}, everywhere,
		{LabelSelector: s.DefaultLabelSelector, FieldSelector: s.DefaultFieldSelector, Transform: s.DefaultTransform},
	} {
		if config.LabelSelector == nil {
			config.LabelSelector = next.LabelSelector
		}
		if config.FieldSelector == nil {
			config.FieldSelector = next.FieldSelector
		}
		if config.Transform == nil {
			config.Transform = next.Transform
		}
	}
	return config, true
}

// ResyncPeriod is 0 unless the options set one.
func (s *Scope) ResyncPeriod(kind schema.GroupKind) time.Duration {
	return ptr.Deref(cmp.Or(s.ByObject[s.named[kind]].SyncPeriod, s.SyncPeriod), 0)
}

// See returns an object as the cache holds it, or nil if it does not. The object may be nil.
func (s *Scope) See(o *store.Object) (*store.Object, error) {
	if o == nil || !s.narrows {
		return o, nil
	}
	type sight struct {
		object *store.Object
		err    error
	}
	seen := store.Derived(o, s, func() (seen sight) {
		seen.object, seen.err = s.see(o)
		return seen
	})
	return seen.object, seen.err
}

func (s *Scope) see(o *store.Object) (*store.Object, error) {
	config, covered := s.config(o.Key.GroupKind, o.Key.Namespace)
	if !covered {
		return nil, nil
	}
	gvk := o.GroupVersionKind()
	selected, err := s.kinds.SelectAsServer(cluster.Objects{o}, gvk, &client.ListOptions{LabelSelector: config.LabelSelector, FieldSelector: config.FieldSelector}, cluster.Selectors{})
	switch {
	case err != nil:
		return nil, fmt.Errorf("a server would refuse the selector for %s in Scenario.Cache: %w", gvk.Kind, err)
	case len(selected) == 0:
		return nil, nil
	case config.Transform == nil:
		return o, nil
	}
	// A transform gets the Go type that ByObject names, or else the scheme's.
	var typed runtime.Object = &unstructured.Unstructured{}
	if like := s.named[o.Key.GroupKind]; like != nil {
		typed = store.EmptyLike(like)
	} else if t := s.kinds.Scheme.AllKnownTypes()[gvk]; t != nil {
		typed, _ = reflect.New(t).Interface().(runtime.Object)
	}
	if err := o.Into(typed, gvk); err != nil {
		return nil, err
	}
	transformed, err := transform(config, typed)
	if err != nil {
		return nil, fmt.Errorf("the transform in Scenario.Cache fails for %s: %w", o.Key, err)
	}
	content, err := store.AsJSON[map[string]any](transformed)
	return &store.Object{Unstructured: unstructured.Unstructured{Object: content}, Key: o.Key}, err
}

func transform(config cache.Config, obj runtime.Object) (transformed any, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("it panics: %v", value)
		}
	}()
	if transformed, err = config.Transform(obj); err == nil && transformed == nil {
		err = errors.New("it returns no object")
	}
	return transformed, err
}

// answer is Select on what the cache holds of some objects.
func (s *Scope) answer(kinds *cluster.Kinds, from cluster.Objects, q cluster.Query, by cluster.Selectors) (cluster.Objects, error) {
	if !s.narrows {
		return kinds.Select(from, q, by)
	}
	key, err := kinds.Key(q)
	if _, covered := s.config(key.GroupKind, key.Namespace); err == nil && !covered {
		return nil, fmt.Errorf("unable to read %s because of unknown namespace for the cache", key)
	}
	var held cluster.Objects
	for _, o := range from {
		seen, err := s.See(o)
		if err != nil {
			return nil, err
		}
		if seen != nil {
			held = append(held, seen)
		}
	}
	return kinds.Select(held, q, by)
}
