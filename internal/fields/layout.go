// Package fields reaches the status of any Kubernetes object: through
// accessors, through plain fields found by their JSON names, or inside an
// unstructured map. It never touches the spec.
package fields

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	statusKey     = "status"
	conditionsKey = "conditions"
	observedKey   = "observedGeneration"
)

type getter interface{ GetConditions() []metav1.Condition }

type accessors interface {
	getter
	SetConditions([]metav1.Condition)
}

// A path leads from an object to a field, through pointers and embedded
// structs. It is nil if the type has no such field.
type path []int

// Layout says where one type keeps its status.
type Layout struct {
	typ                          reflect.Type
	unstructured, accessors      bool
	status, conditions, observed path
	// foreign is set when the conditions are of another type than
	// metav1.Condition, as in a Deployment. Those can only be read.
	foreign *foreignCondition
	// others are the rest of the status.
	others []path
	shells sync.Pool
}

var layouts sync.Map // reflect.Type to *Layout

// Of returns the layout of obj's type, which is worked out once.
func Of(obj metav1.Object) *Layout {
	typ := reflect.TypeOf(obj)
	if l, ok := layouts.Load(typ); ok {
		return l.(*Layout)
	}
	l := &Layout{typ: typ}
	_, l.accessors = obj.(accessors)
	if _, l.unstructured = obj.(runtime.Unstructured); !l.unstructured {
		l.locate()
	}
	layouts.Store(typ, l)
	return l
}

func (l *Layout) locate() {
	var status reflect.Type
	if l.status, status = find(l.typ, statusKey); l.status == nil {
		return
	}
	if at, typ := find(status, observedKey); at != nil && reflect.Zero(indirect(typ)).CanInt() {
		l.observed = slices.Concat(l.status, at)
	}
	l.locateConditions(status)
	l.others = l.otherFields(status, l.status)
}

func (l *Layout) locateConditions(status reflect.Type) {
	at, typ := find(status, conditionsKey)
	if at == nil || typ.Kind() != reflect.Slice {
		return
	}
	if typ.Elem() != reflect.TypeFor[metav1.Condition]() {
		if l.foreign = newForeignCondition(typ.Elem()); l.foreign == nil {
			return
		}
	}
	l.conditions = slices.Concat(l.status, at)
}

// Writable returns why the type cannot hold conditions, or nil if it can.
func (l *Layout) Writable() error {
	switch {
	case l.typ.Kind() != reflect.Pointer:
		return fmt.Errorf("%s is not a pointer, so edits to it would be lost: pass its address", l.typ)
	case l.holdsConditions():
		return nil
	case l.foreign != nil:
		return fmt.Errorf("the conditions of %s are of type %s and can only be read: to write them, use []metav1.Condition or add GetConditions and SetConditions methods", l.typ, l.foreign.typ)
	}
	return fmt.Errorf("%s has no conditions: add the field Conditions []metav1.Condition `json:\"conditions,omitempty\"` to its status, or GetConditions and SetConditions methods", l.typ)
}

func (l *Layout) holdsConditions() bool {
	return l.unstructured || l.accessors || l.conditions != nil && l.foreign == nil
}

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
		if v = reflect.Indirect(v); !v.IsValid() {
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
