package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Objects are those of one kind, sorted by key. The slice is shared, and never changed.
type Objects []*store.Object

func (o Objects) find(key store.Key) (int, bool) {
	return slices.BinarySearchFunc(o, key, func(obj *store.Object, key store.Key) int { return obj.Key.Compare(key) })
}

// Get returns an object, or nil.
func (o Objects) Get(key store.Key) *store.Object {
	if i, found := o.find(key); found {
		return o[i]
	}
	return nil
}

// With returns a copy in which a key has the given object, or none.
func (o Objects) With(key store.Key, obj *store.Object) Objects {
	i, found := o.find(key)
	rest := o[i:]
	if found {
		rest = rest[1:]
	}
	if obj == nil {
		return slices.Concat(o[:i], rest)
	}
	return slices.Concat(o[:i], Objects{obj}, rest)
}

// Query is a get or a list.
type Query struct {
	GVK schema.GroupVersionKind
	// Object names what a get asks for. List is set instead for a list.
	Object client.ObjectKey
	List   *client.ListOptions
	// Unstructured is set if the answer is read into unstructured objects.
	Unstructured bool
}

// Index is a field index of a cache.
type Index struct {
	Object  client.Object
	Extract client.IndexerFunc
}

// Selectors says what the fields of a field selector can be.
type Selectors struct {
	Indexes map[Field]Index
	// server allows the fields that the API server can select by.
	server bool
	// Any allows every field of a built-in kind.
	Any bool
}

// Key returns the object that a query asks for, which has no name if it is a list. It returns an error if the
// kind is not served.
func (k *Kinds) Key(q Query) (store.Key, error) {
	key := store.Key{GroupKind: q.GVK.GroupKind(), Namespace: q.Object.Namespace, Name: q.Object.Name}
	namespaced, err := k.Namespaced(q.GVK)
	if q.List != nil {
		key.Namespace = q.List.Namespace
	}
	if !namespaced {
		key.Namespace = ""
	}
	return key, err
}

// Select answers a query from the given objects.
func (k *Kinds) Select(from Objects, q Query, by Selectors) (Objects, error) {
	key, err := k.Key(q)
	if err != nil {
		return nil, err
	}
	if q.List == nil {
		if i, found := from.find(key); found {
			return from[i : i+1], nil
		}
		return nil, nil
	}
	found := slices.DeleteFunc(slices.Clone(from), func(obj *store.Object) bool {
		return key.Namespace != "" && obj.Key.Namespace != key.Namespace ||
			q.List.LabelSelector != nil && !q.List.LabelSelector.Matches(labels.Set(obj.GetLabels()))
	})
	if q.List.FieldSelector == nil {
		return found, nil
	}
	for _, requirement := range q.List.FieldSelector.Requirements() {
		valuesOf, err := k.fieldValues(q.GVK, requirement, by)
		if err != nil {
			return nil, err
		}
		kept := found[:0]
		for _, obj := range found {
			values, err := valuesOf(obj)
			if err != nil {
				return nil, err
			}
			if slices.Contains(values, requirement.Value) != (requirement.Operator == selection.NotEquals) {
				kept = append(kept, obj)
			}
		}
		found = kept
	}
	return found, nil
}

// omitted holds what a field that is no string counts as where JSON leaves it out.
var omitted = map[string]string{"spec.hostNetwork": "false", "spec.unschedulable": "false", "status.replicas": "0", "status.successful": "0"}

// SelectAsServer answers a list as the API server does. Selectors reach that as text, in which the one that matches
// nothing is the same as none.
func (k *Kinds) SelectAsServer(from Objects, gvk schema.GroupVersionKind, list *client.ListOptions, by Selectors) (Objects, error) {
	// AsListOptions writes to Raw, which is the caller's.
	sent := *list
	sent.Raw = sent.Raw.DeepCopy()
	text := sent.AsListOptions()
	byLabel, errLabel := labels.Parse(text.LabelSelector)
	byField, errField := fields.ParseSelector(text.FieldSelector)
	if err := cmp.Or(errLabel, errField); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	by.server = true
	return k.Select(from, Query{GVK: gvk, List: &client.ListOptions{Namespace: list.Namespace, LabelSelector: byLabel, FieldSelector: byField}}, by)
}

func (k *Kinds) fieldValues(gvk schema.GroupVersionKind, requirement fields.Requirement, by Selectors) (func(*store.Object) ([]string, error), error) {
	name := requirement.Field
	field := Field{gvk.GroupKind(), name}
	index, indexed := by.Indexes[field]
	path, selectable := native.Of(field.Kind).Selectable[name]
	switch {
	case indexed && requirement.Operator != selection.NotEquals:
		return func(o *store.Object) ([]string, error) {
			obj := store.EmptyLike(index.Object)
			if err := o.Into(obj, gvk); err != nil {
				return nil, err
			}
			return index.Extract(obj), nil
		}, nil
	case !by.server:
		return nil, fmt.Errorf("the cache has no index that matches %s of %s exactly: call IndexField in Setup, or add it to Scenario.Indexes", name, gvk.Kind)
	case name == "metadata.name" || name == "metadata.namespace" || k.selectable[field] || selectable || by.Any && native.Is(gvk):
		return func(o *store.Object) ([]string, error) {
			if value, found, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(cmp.Or(path, name), ".")...); found {
				return []string{fmt.Sprint(value)}, nil
			}
			return []string{omitted[name]}, nil
		}, nil
	}
	return nil, apierrors.NewBadRequest("field label not supported: " + name)
}
