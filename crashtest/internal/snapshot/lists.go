package snapshot

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// Lists leads to the lists in a value whose order means nothing. It is nil where there are none.
type Lists struct {
	// unordered is set for such a list itself, and keys then name the fields that tell its items apart, if any do.
	unordered bool
	keys      []string
	fields    map[string]*Lists
	// each is for all items of a list, or all values of a map.
	each *Lists
}

func (l *Lists) orNil() *Lists {
	if !l.unordered && len(l.fields) == 0 && l.each == nil {
		return nil
	}
	return l
}

func (l *Lists) add(name string, field *Lists) {
	if field == nil {
		return
	}
	if l.fields == nil {
		l.fields = map[string]*Lists{}
	}
	l.fields[name] = field
}

// ListsInSchema finds those that a CRD declares as a map or a set.
func ListsInSchema(schema *apiextensionsv1.JSONSchemaProps) *Lists {
	if schema == nil {
		return nil
	}
	l := &Lists{unordered: ptr.Deref(schema.XListType, "atomic") != "atomic", keys: schema.XListMapKeys}
	for name, property := range schema.Properties {
		l.add(name, ListsInSchema(&property))
	}
	if schema.Items != nil {
		l.each = ListsInSchema(schema.Items.Schema)
	} else if schema.AdditionalProperties != nil {
		l.each = ListsInSchema(schema.AdditionalProperties.Schema)
	}
	return l.orNil()
}

// ListsInType finds those that the Go type of a built-in kind merges by a key. Init containers have one, but run in order.
func ListsInType(t reflect.Type) *Lists {
	l := &Lists{}
	switch t.Kind() {
	case reflect.Pointer:
		return ListsInType(t.Elem())
	case reflect.Slice, reflect.Map:
		l.each = ListsInType(t.Elem())
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if name == "" {
				continue
			}
			field := ListsInType(f.Type)
			if key := f.Tag.Get("patchMergeKey"); key != "" && name != "initContainers" {
				field = cmp.Or(field, &Lists{})
				field.unordered, field.keys = true, []string{key}
			}
			l.add(name, field)
		}
	default:
	}
	return l.orNil()
}

// sort orders the lists of a JSON value, in place.
func (l *Lists) sort(value any) {
	if l == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			cmp.Or(l.fields[name], l.each).sort(field)
		}
	case []any:
		for _, item := range value {
			l.each.sort(item)
		}
		if l.unordered && !slices.ContainsFunc(value, refersToEarlier) {
			slices.SortFunc(value, l.compare)
		}
	}
}

// refersToEarlier reports whether an item is a variable such as $(HOST):80, which only those before it can fill in.
func refersToEarlier(item any) bool {
	fields, _ := item.(map[string]any)
	text, _ := fields["value"].(string)
	return strings.Contains(text, "$(")
}

func (l *Lists) compare(a, b any) int {
	left, _ := a.(map[string]any)
	right, _ := b.(map[string]any)
	for _, key := range l.keys {
		if order := strings.Compare(fmt.Sprint(left[key]), fmt.Sprint(right[key])); order != 0 {
			return order
		}
	}
	return compareJSON(a, b)
}
