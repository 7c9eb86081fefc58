package fields

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/diff"
)

// SameStatus reports whether a and b would store the same status.
func (l *Layout) SameStatus(a, b metav1.Object) bool {
	return l.State(a).Equal(l.State(b)) && l.SameExtras(a, b) && l.SameFields(a, b)
}

// IdenticalStatus is a quick SameStatus, which may miss values that only encode alike.
// The caller has the state of b at hand.
func (l *Layout) IdenticalStatus(a, b metav1.Object, state State) bool {
	if l.unstructured {
		return identicalJSON(unstructuredStatus(a), unstructuredStatus(b))
	}
	return l.State(a).Equal(state) && (!l.hasExtras() || l.identicalExtras(a, b)) && l.identicalFields(a, b)
}

// SameFields reports whether a and b would store the same status, leaving out
// conditions and the top-level observedGeneration.
func (l *Layout) SameFields(a, b metav1.Object) bool {
	if l.identicalFields(a, b) {
		return true
	}
	// Values that differ in memory can still encode alike: nil and empty, 1 and 1.0, or two time zones.
	left, errLeft := l.EncodeFields(a)
	right, errRight := l.EncodeFields(b)
	return errLeft == nil && errRight == nil && diff.Equal(left, right)
}

func (l *Layout) identicalFields(a, b metav1.Object) bool {
	if l.unstructured {
		left, right := unstructuredStatus(a), unstructuredStatus(b)
		for key, value := range left {
			// identicalJSON would take a nil list for an empty one, and they are stored differently.
			other, found := right[key]
			if !found || key != conditionsKey && key != observedKey && !reflect.DeepEqual(value, other) {
				return false
			}
		}
		return len(left) == len(right)
	}
	if l.offsets != nil && l.sameBytes(a, b) {
		return true
	}
	left, right := l.status.read(reflect.ValueOf(a)), l.status.read(reflect.ValueOf(b))
	for _, at := range l.others {
		if within := at[len(l.status):]; !identical(within.read(left), within.read(right)) {
			return false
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
	holds := func(field path) bool { return len(field) >= len(at) && slices.Equal(field[:len(at)], at) }
	skipConditions := holds(l.conditions) && l.inField
	switch {
	case slices.Equal(at, l.observed), slices.Equal(at, l.conditions) && skipConditions:
		return nil
	case !skipConditions && !holds(l.observed), EncodesItself(indirect(typ)):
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
