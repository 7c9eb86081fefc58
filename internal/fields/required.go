package fields

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// fillRequired makes nil lists and maps empty where they are always encoded.
// They would go out as null, which the server reads as a missing field.
func fillRequired(v reflect.Value) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
	case v.Kind() == reflect.Slice:
		if item := indirect(v.Type().Elem()); item.Kind() == reflect.Struct && len(containersOf(item)) > 0 && !EncodesItself(v.Type()) {
			for i := range v.Len() {
				fillRequired(v.Index(i))
			}
		}
	case v.Kind() == reflect.Struct:
		for _, field := range containersOf(v.Type()) {
			field.fill(v.Field(field.index))
		}
	}
}

// container is a field that is, or may hold, a list or a map.
type container struct {
	index               int
	omitEmpty, omitZero bool
}

func (c container) fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case c.omitZero && value.IsZero():
	case kind != reflect.Slice && kind != reflect.Map || !value.IsNil():
		fillRequired(value)
	case c.omitEmpty || !value.CanSet():
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 0, 0))
	default:
		value.Set(reflect.MakeMap(value.Type()))
	}
}

var containers sync.Map // of a struct type to its []container

func containersOf(typ reflect.Type) []container {
	if known, ok := containers.Load(typ); ok {
		found, _ := known.([]container)
		return found
	}
	var found []container
	for i := range typ.NumField() {
		field := typ.Field(i)
		_, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch held := indirect(field.Type); held.Kind() {
		case reflect.Struct, reflect.Slice, reflect.Map:
			if (field.IsExported() || field.Anonymous) && !EncodesItself(held) && !EncodesItself(typ) {
				found = append(found, container{i, strings.Contains(options, "omitempty"), strings.Contains(options, "omitzero")})
			}
		default:
		}
	}
	containers.Store(typ, found)
	return found
}

// EncodesItself reports whether typ, or a pointer to it, has a JSON marshaler.
func EncodesItself(typ reflect.Type) bool {
	return reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Marshaler]())
}
