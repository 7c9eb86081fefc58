// Package fields reaches the status of any Kubernetes object: through
// accessors, through plain fields found by their JSON names, or inside an
// unstructured map. It is the reflection behind the edge, and behind package conditions.
package fields

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	statusKey     = "status"
	conditionsKey = "conditions"
	observedKey   = "observedGeneration"
	timeKey       = "lastTransitionTime"
)

type getter interface{ GetConditions() []metav1.Condition }

type accessors interface {
	getter
	SetConditions([]metav1.Condition)
}

// Layout says where one type keeps its status.
type Layout struct {
	typ                             reflect.Type
	unstructured, getter, accessors bool
	status, conditions, observed    path
	// foreign is set when the conditions are of another type than
	// metav1.Condition, as in a Deployment.
	foreign *foreignCondition
	// unfit says why status.conditions cannot be written, if it is there.
	unfit error
	// inField is set once status.conditions is known to be the list that is read
	// and written. Accessors may lead to another.
	inField bool
	// kept is what came back of a probe, or nil if nothing is known to be lost.
	kept *metav1.Condition
	// others are the rest of the status.
	others []path
	// storable has the answers of Storable, by its arguments.
	storable sync.Map
}

var layouts sync.Map // reflect.Type to *Layout

// Of returns the layout of obj's type, which is worked out once.
func Of(obj metav1.Object) *Layout {
	typ := reflect.TypeOf(obj)
	if l, ok := layouts.Load(typ); ok {
		return l.(*Layout)
	}
	l := &Layout{typ: typ}
	_, l.getter = obj.(getter)
	_, l.accessors = obj.(accessors)
	if _, l.unstructured = obj.(runtime.Unstructured); !l.unstructured {
		l.locate()
	}
	if l.getter || l.foreign != nil {
		l.measure(probeType, commonType)
	}
	first, _ := layouts.LoadOrStore(typ, l)
	return first.(*Layout)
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
	l.followAccessors()
	l.others = l.otherFields(status, l.status)
}

func (l *Layout) locateConditions(status reflect.Type) {
	at, typ := find(status, conditionsKey)
	if at == nil || typ.Kind() != reflect.Slice {
		return
	}
	if typ.Elem() != reflect.TypeFor[metav1.Condition]() {
		if l.foreign, l.unfit = newForeignCondition(typ.Elem()); l.unfit != nil {
			return
		}
	}
	l.conditions = slices.Concat(l.status, at)
}

// HasStatusField reports whether the Go type's status has a field with this JSON name.
func (l *Layout) HasStatusField(key string) bool {
	if l.status == nil {
		return false
	}
	_, status := find(l.typ, statusKey)
	at, _ := find(status, key)
	return at != nil
}

// IsUnstructured reports whether there is no Go type to say what the kind has.
func (l *Layout) IsUnstructured() bool { return l.unstructured }

// Writable returns why the type cannot hold conditions, or nil if it can.
func (l *Layout) Writable() error {
	switch {
	case l.typ.Kind() != reflect.Pointer:
		return fmt.Errorf("%s is not a pointer, so edits to it would be lost: give its address", l.typ)
	case l.HoldsConditions():
		return nil
	case l.unfit != nil:
		return fmt.Errorf("the conditions of %s cannot be written, as %w", l.typ, l.unfit)
	}
	return fmt.Errorf("%s has no conditions: add the field Conditions []metav1.Condition `json:\"conditions,omitempty\"` to its status, or GetConditions and SetConditions methods", l.typ)
}

// HoldsConditions reports whether the type has a list of conditions that can be written.
func (l *Layout) HoldsConditions() bool {
	return l.unstructured || l.accessors || l.conditions != nil
}
