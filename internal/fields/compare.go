package fields

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// SameStatus reports whether a and b would store the same status.
func (l *Layout) SameStatus(a, b metav1.Object) bool {
	if same := l.State(a).Equal(l.State(b)); !same || l.IdenticalRest(a, b) {
		return same
	}
	// Values that differ in memory can still encode alike: nil and empty, 1 and 1.0, or two time zones.
	left, errLeft := l.Encode(a)
	right, errRight := l.Encode(b)
	return errLeft == nil && errRight == nil && value.Equal(left.Fields, right.Fields) && value.Equal(left.Extras, right.Extras)
}

// IdenticalRest compares all of two statuses that a [value.State] does not hold, without
// encoding them. It is false for some that would encode alike.
func (l *Layout) IdenticalRest(a, b metav1.Object) bool {
	return l.identicalFields(a, b) && (!l.hasExtras() || l.identicalExtras(a, b))
}

func (l *Layout) identicalFields(a, b metav1.Object) bool {
	if l.unstructured {
		isField := func(key string) bool { return key != conditionsKey && key != observedKey }
		left, right := unstructuredStatus(a), unstructuredStatus(b)
		return holds(left, right, isField) && holds(right, left, isField)
	}
	left, right := l.status.read(reflect.ValueOf(a)), l.status.read(reflect.ValueOf(b))
	for _, at := range l.others {
		if within := at[len(l.status):]; !identical(within.read(left), within.read(right)) {
			return false
		}
	}
	return true
}

// holds reports whether object has the selected keys of other, with identical values.
func holds(object, other map[string]any, selected func(key string) bool) bool {
	for key, want := range other {
		if selected(key) {
			if got, found := object[key]; !found || !reflect.DeepEqual(got, want) {
				return false
			}
		}
	}
	return true
}

// identical spares the usual fields the cost of DeepEqual.
func identical(a, b reflect.Value) bool {
	switch kind := a.Kind(); {
	case !a.IsValid() || !b.IsValid():
		return a.IsValid() == b.IsValid()
	case isScalar(kind):
		return a.Equal(b)
	case a.IsZero() && b.IsZero():
		return true
	case !a.CanInterface(): // an embedded struct of an unexported type
		return false
	}
	return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
}

// otherFields lists the fields under at, but for the guard's two.
func (l *Layout) otherFields(typ reflect.Type, at path) (others []path) {
	covers := func(field path) bool { return len(field) >= len(at) && slices.Equal(field[:len(at)], at) }
	skipConditions := covers(l.conditions) && l.inField
	switch {
	case slices.Equal(at, l.observed), slices.Equal(at, l.conditions) && skipConditions:
		return nil
	case !skipConditions && !covers(l.observed), EncodesItself(indirect(typ)):
		return []path{at}
	}
	for i := range indirect(typ).NumField() {
		if field := indirect(typ).Field(i); field.IsExported() || field.Anonymous && indirect(field.Type).Kind() == reflect.Struct {
			others = append(others, l.otherFields(field.Type, slices.Concat(at, field.Index))...)
		}
	}
	return others
}

func isScalar(kind reflect.Kind) bool { return kind <= reflect.Complex128 || kind == reflect.String }
