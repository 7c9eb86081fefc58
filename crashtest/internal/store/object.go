// Package store is what the simulation and its two servers, in memory and real, have in common.
package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Key names an object, whatever its API version.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(o Key) int {
	for _, pair := range [...][2]string{{k.Kind, o.Kind}, {k.Group, o.Group}, {k.Namespace, o.Namespace}} {
		if c := strings.Compare(pair[0], pair[1]); c != 0 {
			return c
		}
	}
	return strings.Compare(k.Name, o.Name)
}

// Object is one stored version of an object. It is shared freely and never changed.
type Object struct {
	unstructured.Unstructured
	Key Key

	derived sync.Map
}

// NewObject takes ownership of content.
func NewObject(content map[string]any) *Object {
	o := &Object{Unstructured: unstructured.Unstructured{Object: content}}
	o.Key = Key{GroupKind: o.GroupVersionKind().GroupKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
	return o
}

// Deleting reports whether the object has a deletion timestamp.
func (o *Object) Deleting() bool {
	metadata, _ := o.Object["metadata"].(map[string]any)
	return metadata["deletionTimestamp"] != nil
}

// OwnedBy reports whether the object has an owner with a UID.
func (o *Object) OwnedBy(uid types.UID) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(reference metav1.OwnerReference) bool { return reference.UID == uid })
}

// Into replaces target with a copy of the object, labelled with the given version.
func (o *Object) Into(target runtime.Object, gvk schema.GroupVersionKind) error {
	if u, ok := target.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(runtime.DeepCopyJSON(o.Object))
	} else {
		decoded, err := o.Decoded(reflect.TypeOf(target))
		if err != nil {
			return err
		}
		reflect.ValueOf(target).Elem().Set(reflect.ValueOf(decoded.DeepCopyObject()).Elem())
	}
	target.GetObjectKind().SetGroupVersionKind(gvk)
	return nil
}

// Reply is Into as a direct client does it: a typed object comes back without its kind.
func (o *Object) Reply(target runtime.Object, gvk schema.GroupVersionKind) error {
	switch target.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
		return o.Into(target, gvk)
	}
	return o.Into(target, schema.GroupVersionKind{})
}

// Decoded returns the object as a pointer of type t. The result is shared, and must not be changed.
func (o *Object) Decoded(t reflect.Type) (runtime.Object, error) {
	type result struct {
		object runtime.Object
		err    error
	}
	r := Derived(o, t, func() result {
		decoded, _ := reflect.New(t.Elem()).Interface().(runtime.Object)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, decoded); err != nil {
			return result{err: fmt.Errorf("decoding %s into %s: %w", o.Key, t, err)}
		}
		return result{object: decoded}
	})
	return r.object, r.err
}
