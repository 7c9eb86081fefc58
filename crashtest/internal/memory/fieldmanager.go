package memory

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func (k *kind) fieldManager(subresource string) (*managedfields.FieldManager, error) {
	if k.fieldManagers == nil {
		converter, err := k.newTypeConverter()
		if err != nil {
			return nil, fmt.Errorf("%w: preparing %s for apply: %w", store.ErrEnvironment, k.gvk.Kind, err)
		}
		managers := map[string]*managedfields.FieldManager{}
		for name := range k.update {
			managers[name], err = newFieldManager(managedfields.NewDefaultCRDFieldManager, converter, k.gvk, name, k.unowned(name))
			if err != nil {
				return nil, fmt.Errorf("%w: preparing %s for apply: %w", store.ErrEnvironment, k.gvk.Kind, err)
			}
		}
		k.fieldManagers = managers
	}
	return k.fieldManagers[subresource], nil
}

// unowned returns the fields that a write to a subresource cannot come to own, in the notation of managedFields.
func (k *kind) unowned(subresource string) string {
	switch {
	case subresource == "status" && k.goType == nil:
		return `{"f:metadata":{},"f:spec":{}}`
	case subresource == "status" && slices.Contains(k.rules.StatusKeeps, "labels"):
		return `{"f:metadata":{"f:labels":{}},"f:spec":{}}`
	case subresource == "status":
		return `{"f:spec":{}}`
	case k.update["status"] != nil:
		return `{"f:status":{}}`
	}
	return `{}`
}

// fieldSet is a pointer to the Set of structured-merge-diff.
type fieldSet[S any] interface {
	*S
	FromJSON(io.Reader) error
	RecursiveDifference(*S) *S
}

// without is a filter that takes some fields out of a set.
type without[S any, P fieldSet[S]] struct{ fields P }

func (w without[S, P]) Filter(set *S) *S { return P(set).RecursiveDifference(w.fields) }

// newFieldManager infers the types of structured-merge-diff from build's signature. To import them would name that
// module's major version, which differs between releases of k8s.io.
func newFieldManager[Version ~string, Filter interface{ Filter(*S) *S }, S any, P fieldSet[S]](
	build func(managedfields.TypeConverter, runtime.ObjectConvertor, runtime.ObjectDefaulter, runtime.ObjectCreater,
		schema.GroupVersionKind, schema.GroupVersion, string, map[Version]Filter) (*managedfields.FieldManager, error),
	converter managedfields.TypeConverter, gvk schema.GroupVersionKind, subresource, unowned string,
) (*managedfields.FieldManager, error) {
	fields := P(new(S))
	if err := fields.FromJSON(strings.NewReader(unowned)); err != nil {
		return nil, err
	}
	filters := map[Version]Filter{Version(gvk.GroupVersion().String()): any(without[S, P]{fields}).(Filter)}
	return build(converter, relabeller{}, unstructuredscheme.NewUnstructuredDefaulter(), unstructuredscheme.NewUnstructuredCreator(),
		gvk, gvk.GroupVersion(), subresource, filters)
}

// relabeller converts between versions as a CRD without a webhook does: it changes apiVersion alone.
type relabeller struct{ runtime.ObjectConvertor }

func (relabeller) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	have := in.GetObjectKind().GroupVersionKind()
	want, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{have})
	if !ok || want == have {
		return in, nil
	}
	out := in.DeepCopyObject()
	out.GetObjectKind().SetGroupVersionKind(want)
	return out, nil
}
