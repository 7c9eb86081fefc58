package memory

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Kinds says what a server is to serve.
type Kinds struct {
	Scheme *runtime.Scheme
	CRDs   []*apiextensionsv1.CustomResourceDefinition
	// Named holds further kinds. One that has no CRD is cluster-scoped if its value is true.
	Named map[schema.GroupVersionKind]bool
}

// catalog finds the rules for a kind, and compiles them on first use.
type catalog struct {
	scheme   *runtime.Scheme
	mapper   *meta.DefaultRESTMapper
	crds     map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition
	compiled map[schema.GroupVersionKind]*kind
	// resources is what discovery lists.
	resources []*metav1.APIResourceList
	passed    passedValues
}

func newCatalog(kinds Kinds) *catalog {
	c := &catalog{
		scheme:   kinds.Scheme,
		crds:     map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition{},
		compiled: map[schema.GroupVersionKind]*kind{},
	}
	versions := kinds.Scheme.PrioritizedVersionsAllGroups()
	served := map[schema.GroupVersionKind]bool{apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"): true}
	for _, crd := range kinds.CRDs {
		crd = crd.DeepCopy()
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
		gk := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		c.crds[gk] = crd
		for _, v := range crd.Spec.Versions {
			if v.Served {
				served[gk.WithVersion(v.Name)] = true
			}
		}
	}
	for gvk, t := range kinds.Scheme.AllKnownTypes() {
		if reflect.PointerTo(t).Implements(reflect.TypeFor[metav1.Object]()) &&
			gvk.Version != runtime.APIVersionInternal && c.crds[gvk.GroupKind()] == nil && !native.Removed(gvk) {
			served[gvk] = true
		}
	}
	for gvk := range kinds.Named {
		if c.crds[gvk.GroupKind()] == nil {
			served[gvk] = true
		}
	}
	// A cluster serves no alpha or beta version by default.
	for gvk := range clientgoscheme.Scheme.AllKnownTypes() {
		if !strings.ContainsAny(gvk.Version, "ab") && native.Type(gvk) != nil {
			served[gvk] = true
		}
	}

	var extra []schema.GroupVersion
	for gvk := range served {
		if gv := gvk.GroupVersion(); !slices.Contains(versions, gv) && !slices.Contains(extra, gv) {
			extra = append(extra, gv)
		}
	}
	slices.SortFunc(extra, func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) })
	c.mapper = meta.NewDefaultRESTMapper(append(versions, extra...))
	for _, gvk := range slices.SortedFunc(maps.Keys(served), func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) }) {
		plural, singular := meta.UnsafeGuessKindToResource(gvk)
		clusterScoped := native.Of(gvk.GroupKind()).ClusterScoped || kinds.Named[gvk] && !native.Is(gvk)
		if crd := c.crds[gvk.GroupKind()]; crd != nil {
			plural.Resource, singular.Resource = crd.Spec.Names.Plural, crd.Spec.Names.Singular
			clusterScoped = crd.Spec.Scope == apiextensionsv1.ClusterScoped
		}
		scope := meta.RESTScopeNamespace
		if clusterScoped {
			scope = meta.RESTScopeRoot
		}
		c.mapper.AddSpecific(gvk, plural, singular, scope)
		c.list(gvk.GroupVersion().String(), metav1.APIResource{
			Name: plural.Resource, SingularName: singular.Resource, Kind: gvk.Kind, Namespaced: !clusterScoped,
			Verbs: metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
		})
	}
	return c
}

// list is called for one group and version after another.
func (c *catalog) list(groupVersion string, resource metav1.APIResource) {
	if n := len(c.resources); n == 0 || c.resources[n-1].GroupVersion != groupVersion {
		c.resources = append(c.resources, &metav1.APIResourceList{GroupVersion: groupVersion})
	}
	last := c.resources[len(c.resources)-1]
	last.APIResources = append(last.APIResources, resource)
}

func (c *catalog) kind(gvk schema.GroupVersionKind) (*kind, error) {
	if k, ok := c.compiled[gvk]; ok {
		return k, nil
	}
	mapping, err := c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	k := &kind{
		gvk:        gvk,
		apiVersion: gvk.GroupVersion().String(),
		resource:   mapping.Resource.GroupResource(),
		namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
	}
	crd := c.crds[gvk.GroupKind()]
	switch goType := native.Type(gvk); {
	case crd != nil:
		if err := validateCRD(crd); err != nil {
			return nil, fmt.Errorf("%w: an API server would refuse the CRD %s: %w", store.ErrEnvironment, crd.Name, err)
		}
		err = k.serveCustom(crd, &c.passed)
	case goType != nil:
		k.serveBuiltIn(goType)
	default:
		err = k.serveCustom(c.guessCRD(k), &c.passed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: compiling the schema of %s: %w", store.ErrEnvironment, gvk.Kind, err)
	}
	c.compiled[gvk] = k
	return k, nil
}

// guessCRD stands in for a CRD that was not given: anything may be stored, and status is a subresource
// unless the Go type has none.
func (c *catalog) guessCRD(k *kind) *apiextensionsv1.CustomResourceDefinition {
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: k.gvk.Version, Served: true, Storage: true,
		Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
		},
	}
	t, typed := c.scheme.AllKnownTypes()[k.gvk]
	if !typed || hasField(t, "Status") || hasField(t, "Object") {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group:    k.gvk.Group,
		Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: k.gvk.Kind, Plural: k.resource.Resource},
		Scope:    apiextensionsv1.NamespaceScoped,
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
	}}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	return crd
}

func hasField(t reflect.Type, name string) bool {
	_, ok := t.FieldByName(name)
	return ok
}
