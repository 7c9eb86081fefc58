package fields

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// Conditions returns obj's conditions. The slice may be obj's own.
func (l *Layout) Conditions(obj metav1.Object) []metav1.Condition {
	if g, ok := obj.(getter); ok {
		return g.GetConditions()
	}
	if l.unstructured {
		return unstructuredConditions(obj)
	}
	list := l.conditions.read(reflect.ValueOf(obj))
	switch {
	case !list.IsValid():
		return nil
	case l.foreign != nil:
		return l.foreign.convert(entries(list))
	case !list.CanAddr():
		return list.Convert(reflect.TypeFor[[]metav1.Condition]()).Interface().([]metav1.Condition)
	}
	return *conditionsPointer(list)
}

// SetConditions replaces obj's conditions. The type must be Writable. An entry
// keeps the keys that metav1.Condition lacks, and nil entries are dropped.
func (l *Layout) SetConditions(obj metav1.Object, list []metav1.Condition) {
	switch {
	case l.foreign != nil && l.getter:
		l.setConverted(obj, list)
	case l.foreign != nil:
		l.setForeign(obj, list)
	case l.accessors:
		obj.(accessors).SetConditions(list)
	case l.unstructured:
		setUnstructuredConditions(obj, list)
	default:
		*conditionsPointer(l.conditions.reach(reflect.ValueOf(obj))) = list
	}
}

func (l *Layout) setForeign(obj metav1.Object, list []metav1.Condition) {
	if l.accessors {
		obj.(accessors).SetConditions(list)
	} else {
		l.foreign.setList(l.conditions.reach(reflect.ValueOf(obj)), list)
	}
}

// conditionsPointer goes through a pointer because boxing a slice allocates.
func conditionsPointer(field reflect.Value) *[]metav1.Condition {
	if p, ok := reflect.TypeAssert[*[]metav1.Condition](field.Addr()); ok {
		return p
	}
	return field.Addr().Convert(reflect.TypeFor[*[]metav1.Condition]()).Interface().(*[]metav1.Condition)
}

// HasObserved reports whether the type can hold a top-level observedGeneration.
func (l *Layout) HasObserved() bool { return l.unstructured || l.observed != nil }

// Observed returns the top-level observedGeneration, or 0 if there is none.
func (l *Layout) Observed(obj metav1.Object) int64 {
	if l.unstructured {
		return integer(unstructuredStatus(obj)[observedKey])
	}
	if v := reflect.Indirect(l.observed.read(reflect.ValueOf(obj))); v.IsValid() {
		return v.Int()
	}
	return 0
}

// SetObserved sets the top-level observedGeneration if the type has one.
// Zero unsets it.
func (l *Layout) SetObserved(obj metav1.Object, generation int64) {
	switch {
	case !l.HasObserved() || l.Observed(obj) == generation:
	case l.unstructured && generation == 0:
		delete(unstructuredStatus(obj), observedKey)
	case l.unstructured:
		ensureUnstructuredStatus(obj)[observedKey] = generation
	case generation == 0:
		l.observed.reach(reflect.ValueOf(obj)).SetZero()
	default:
		detach(l.observed.reach(reflect.ValueOf(obj))).SetInt(generation)
	}
}

// State returns obj's state. The conditions may be obj's own. Those that
// cannot be written count among the other fields.
func (l *Layout) State(obj metav1.Object) value.State {
	if !l.HoldsConditions() {
		return value.State{Observed: l.Observed(obj)}
	}
	return value.NewState(l.Conditions(obj), l.Observed(obj))
}

// SetState gives obj a copy of s, in a new list.
func (l *Layout) SetState(obj metav1.Object, s value.State) {
	if l.HoldsConditions() {
		l.SetConditions(obj, slices.Clone(s.Conditions))
	}
	l.SetObserved(obj, s.Observed)
}
