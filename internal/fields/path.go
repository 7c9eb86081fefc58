package fields

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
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
		case embeds(field) && indirect(field.Type) != typ:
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

// embeds reports whether field is a struct whose keys are encoded among those of its parent.
func embeds(field reflect.StructField) bool {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	asks := field.IsExported() && slices.Contains(strings.Split(options, ","), "embed")
	return name == "" && indirect(field.Type).Kind() == reflect.Struct && (field.Anonymous || asks && jsonEmbeds())
}

// jsonEmbeds reports whether encoding/json has the option embed, which came with Go 1.27.
var jsonEmbeds = sync.OnceValue(func() bool {
	probe := reflect.StructOf([]reflect.StructField{{Name: "Inner", Type: reflect.TypeFor[struct{}](), Tag: `json:",embed"`}})
	encoded, _ := json.Marshal(reflect.Zero(probe).Interface()) // empty structs always encode
	return string(encoded) == "{}"
})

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
