package memory

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// kind holds the server's rules for one version of one kind.
type kind struct {
	gvk        schema.GroupVersionKind
	apiVersion string
	resource   schema.GroupResource
	namespaced bool

	// goType and rules are set for built-in kinds only.
	goType reflect.Type
	rules  native.Rules
	// decode drops unknown fields, which it returns, and fills in defaults. old may be nil.
	decode func(content map[string]any, old *store.Object) (decoded map[string]any, unknown []string, err error)
	// fill sets the defaults that a server sets when it reads its storage.
	fill func(content map[string]any)

	create rest.RESTCreateStrategy
	// update has an entry for the main resource, "", and one for "status" if that is a subresource.
	update map[string]rest.RESTUpdateStrategy
	scale  *scalePaths

	newTypeConverter func() (managedfields.TypeConverter, error)
	fieldManagers    map[string]*managedfields.FieldManager
}
