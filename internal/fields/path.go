package fields

import (
	"reflect"
	"slices"
	"strings"
)

// A path leads from an object to a field, through pointers and embedded
// structs. It is nil if the type has no such field.
type path []int

// find looks for a field as encoding/json would: direct ones first.
func find(typ reflect.Type, key string) (path, reflect.Type) {
	if typ = indirect(typ); typ.Kind() != reflect.Struct {
		return nil, nil
	}
	var embedded []reflect.StructField
	for i := range typ.NumField() {
		field := typ.Field(i)
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == key && field.IsExported():
			return field.Index, field.Type
		case name == "" && field.Anonymous && indirect(field.Type) != typ:
			embedded = append(embedded, field)
		}
	}
	for _, field := range embedded {
		if at, found := find(field.Type, key); at != nil {
			return slices.Concat(field.Index, at), found
		}
	}
	return nil, nil
}

func indirect(typ reflect.Type) reflect.Type {
	if typ.Kind() == reflect.Pointer {
		return typ.Elem()
	}
	return typ
}

// read returns the field, or the zero Value if a pointer on the way is nil.
func (p path) read(v reflect.Value) reflect.Value {
	if p == nil {
		return reflect.Value{}
	}
	for _, i := range p {
		if v.Kind() == reflect.Pointer {
			v = v.Elem()
		}
		if !v.IsValid() {
			return v
		}
		v = v.Field(i)
	}
	return v
}

// reach returns the field, allocating the pointers on the way.
func (p path) reach(v reflect.Value) reflect.Value {
	for _, i := range p {
		v = allocate(v).Field(i)
	}
	return v
}

func allocate(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

// detach returns the field, having replaced each pointer on the way with one to
// a copy. Setting it then changes nothing that v shared with another value.
func (p path) detach(v reflect.Value) reflect.Value {
	for _, i := range p {
		v = detach(v).Field(i)
	}
	return v
}

func detach(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	copied := reflect.New(v.Type().Elem())
	if !v.IsNil() {
		copied.Elem().Set(v.Elem())
	}
	v.Set(copied)
	return copied.Elem()
}
