package cluster

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Kinds knows the Go types and what the server serves. All runs share it.
type Kinds struct {
	Scheme *runtime.Scheme
	Mapper meta.RESTMapper
	// Resources is what discovery lists.
	Resources []*metav1.APIResourceList
	// selectable holds the fields of custom kinds that the server can select by.
	selectable map[Field]bool
	// scopes caches whether a kind is namespaced, and lists where it has lists without an order.
	scopes, lists sync.Map
}

// Field is a field of a kind, as a field selector names it.
type Field struct {
	Kind schema.GroupKind
	Name string
}

// NewKinds returns the kinds of a server with the given CRDs.
func NewKinds(scheme *runtime.Scheme, server store.Server, crds []*apiextensionsv1.CustomResourceDefinition) *Kinds {
	k := &Kinds{Scheme: scheme, Mapper: server.Mapper(), Resources: server.Resources(), selectable: map[Field]bool{}}
	for _, crd := range crds {
		kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		for _, version := range crd.Spec.Versions {
			if version.Schema != nil {
				k.lists.Store(kind.WithVersion(version.Name), snapshot.ListsInSchema(version.Schema.OpenAPIV3Schema))
			}
			for _, f := range version.SelectableFields {
				k.selectable[Field{kind, strings.TrimPrefix(f.JSONPath, ".")}] = true
			}
		}
	}
	return k
}

// Lists returns where a kind has lists whose order means nothing.
func (k *Kinds) Lists(gvk schema.GroupVersionKind) (lists *snapshot.Lists) {
	if known, ok := k.lists.Load(gvk); ok {
		lists, _ = known.(*snapshot.Lists)
		return lists
	}
	if t := native.Type(gvk); t != nil {
		lists = snapshot.ListsInType(t)
	}
	k.lists.Store(gvk, lists)
	return lists
}

// KindOf returns the kind of an object by a scheme.
func KindOf(obj runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if v := reflect.ValueOf(obj); v.Kind() != reflect.Pointer || v.IsNil() {
		return schema.GroupVersionKind{}, fmt.Errorf("the object is nil or no pointer (%T)", obj)
	}
	return apiutil.GVKForObject(obj, scheme)
}

// Of returns the kind of an object.
func (k *Kinds) Of(obj runtime.Object) (schema.GroupVersionKind, error) { return KindOf(obj, k.Scheme) }

// Namespaced returns an error if the kind is not served.
func (k *Kinds) Namespaced(gvk schema.GroupVersionKind) (bool, error) {
	if known, ok := k.scopes.Load(gvk); ok {
		return known == true, nil
	}
	mapping, err := k.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return false, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	k.scopes.Store(gvk, namespaced)
	return namespaced, nil
}

// Address refuses what client-go would not send, and drops the namespace of a cluster-scoped object. An access
// review changes nothing, so it becomes a dry run.
func (k *Kinds) Address(request *store.Request) error {
	request.DryRun = request.DryRun || native.Of(request.GVK.GroupKind()).Review
	namespaced, err := k.Namespaced(request.GVK)
	switch {
	case err != nil:
		return err
	case request.Name == "" && (request.Verb != store.Create || request.Subresource != ""):
		return errors.New("resource name may not be empty")
	case !namespaced:
		request.Namespace = ""
	case request.Namespace == "":
		return fmt.Errorf("an empty namespace may not be set for a %s, which is namespaced", request.GVK.Kind)
	}
	return nil
}

// IsEvent reports whether a kind is Event. Those record history, which faults change by nature.
func IsEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}
