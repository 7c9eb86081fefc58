package model

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A shape is a field of the status that holds named values.
type shape string

const (
	stringMap shape = "details"
	structMap shape = "volumes"
	rawValue  shape = "raw"
	keyedList shape = "ports"
	plainList shape = "steps"
	pointer   shape = "leader"
)

var shapes = []shape{stringMap, structMap, rawValue, keyedList, plainList, pointer}

func (s shape) isList() bool { return s == keyedList || s == plainList }

// find returns the item with this name, or nil.
func (s shape) find(obj client.Object, name string) map[string]any {
	var found any
	switch field := statusOf(obj)[string(s)].(type) {
	case []any:
		if i := indexOf(field, "name", name); i >= 0 {
			found = field[i]
		}
	case map[string]any:
		if found = field[name]; s == pointer {
			found = field
		} else if s == stringMap && found != nil {
			found = map[string]any{"value": found}
		}
	}
	it, _ := found.(map[string]any)
	return it
}

func (s shape) value(obj client.Object, name string) string {
	value, _ := s.find(obj, name)["value"].(string)
	return value
}

// put sets an item, which in a list goes to the front or the back. It returns a
// setter of the item's value, which holds a pointer to the item where Go allows one.
func (s shape) put(obj client.Object, it item, front bool) (set func(string)) {
	if _, ok := obj.(typed); !ok && s.isList() {
		list, _ := statusOf(obj)[string(s)].([]any)
		held := toMap(&it)
		if owner, ok := s.find(obj, it.Name)["owner"]; ok {
			held["owner"] = owner
		}
		statusOf(obj)[string(s)], _ = place(list, indexOf(list, "name", it.Name), any(held), front)
		return func(value string) { held["value"] = value }
	}
	var held *item
	editFields(obj, func(f *Fields) {
		named := func(other item) bool { return other.Name == it.Name }
		switch s {
		case stringMap:
			setKey(&f.Details, it.Name, it.Value)
		case structMap:
			setKey(&f.Volumes, it.Name, it)
		case rawValue:
			var items map[string]item
			if f.Raw != nil {
				check(json.Unmarshal(f.Raw.Raw, &items))
			}
			setKey(&items, it.Name, it)
			data, err := json.Marshal(items)
			check(err)
			f.Raw = &runtime.RawExtension{Raw: data}
		case keyedList:
			f.Ports, held = place(f.Ports, slices.IndexFunc(f.Ports, named), it, front)
		case plainList:
			f.Steps, held = place(f.Steps, slices.IndexFunc(f.Steps, named), it, front)
		case pointer:
			held = new(it)
			f.Leader = held
		}
	})
	if _, ok := obj.(typed); ok && held != nil {
		return func(value string) { held.Value = value }
	}
	return func(value string) { it.Value = value; s.put(obj, it, front) }
}

// place takes out the element at old, if that is not negative, and puts e at one end.
func place[E any](list []E, old int, e E, front bool) ([]E, *E) {
	if old >= 0 {
		list = slices.Delete(list, old, old+1)
	}
	at := len(list)
	if front {
		at = 0
	}
	list = slices.Insert(list, at, e)
	return list, &list[at]
}

// editFields edits a typed object in place. Of an unstructured one it replaces the
// fields that changed.
func editFields(obj client.Object, edit func(*Fields)) {
	if o, ok := obj.(typed); ok {
		edit(o.fields())
		return
	}
	f, status := fieldsOf(obj), statusOf(obj)
	before := toMap(f)
	edit(f)
	after := toMap(f)
	for key := range before {
		if after[key] == nil {
			delete(status, key)
		}
	}
	for key, value := range after {
		if !reflect.DeepEqual(value, before[key]) {
			status[key] = value
		}
	}
}

// fieldsOf returns a copy.
func fieldsOf(obj client.Object) *Fields {
	f := &Fields{}
	check(runtime.DefaultUnstructuredConverter.FromUnstructured(statusOf(obj), f))
	return f
}

// contentOf returns an unstructured object's own map, or a copy of a typed object.
func contentOf(obj client.Object) map[string]any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u.Object
	}
	return toMap(obj)
}

// statusOf is the status in contentOf. It adds an empty one if there is none.
func statusOf(obj client.Object) map[string]any {
	content := contentOf(obj)
	if content["status"] == nil {
		content["status"] = map[string]any{}
	}
	return content["status"].(map[string]any)
}

func conditionsOf(obj client.Object) []any {
	list, _ := statusOf(obj)["conditions"].([]any)
	return list
}

func sizeOf(obj client.Object) int64 {
	return contentOf(obj)["spec"].(map[string]any)["size"].(int64)
}

func indexOf(list []any, key, value string) int {
	return slices.IndexFunc(list, func(e any) bool { return e.(map[string]any)[key] == value })
}

func toMap(v any) map[string]any {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(v)
	check(err)
	return content
}

func setKey[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// check is for errors that no seed should cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
