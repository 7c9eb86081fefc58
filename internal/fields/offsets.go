package fields

import (
	"bytes"
	"reflect"
	"slices"
	"time"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// offsets reaches the usual status without reflection, which would add a tenth to
// a pass that changes nothing. It is only for a status that lies within the object
// itself, with a []metav1.Condition and an int64 generation. This is the library's
// only use of unsafe, and each function has a slower counterpart for other types.
type offsets struct {
	conditions, observed span
	// rest are the parts of the status around those two.
	rest []span
	// references are the fields there that a copy by assignment would share.
	references []span
}

// span is a range of an object's bytes.
type span struct{ from, to uintptr }

// findOffsets returns nil for any other status.
func (l *Layout) findOffsets() *offsets {
	if !l.standard || !l.inField || l.observed == nil || l.typ.Kind() != reflect.Pointer {
		return nil
	}
	status, statusType := l.spanOf(l.status)
	conditions, conditionsType := l.spanOf(l.conditions)
	observed, observedType := l.spanOf(l.observed)
	if conditionsType != reflect.TypeFor[[]metav1.Condition]() || observedType != reflect.TypeFor[int64]() {
		return nil
	}
	first, second := conditions, observed
	if first.from > second.from {
		first, second = second, first
	}
	rest := []span{{status.from, first.from}, {first.to, second.from}, {second.to, status.to}}
	return &offsets{
		conditions: conditions, observed: observed, rest: slices.DeleteFunc(rest, func(s span) bool { return s.from == s.to }),
		references: slices.DeleteFunc(findReferences(statusType, status.from), func(s span) bool { return s == conditions }),
	}
}

// findReferences returns the parts of a value at this offset that are neither
// scalars nor times.
func findReferences(typ reflect.Type, offset uintptr) (found []span) {
	switch {
	case isScalar(typ.Kind()), typ == reflect.TypeFor[time.Time]():
	case typ.Kind() != reflect.Struct:
		found = []span{{offset, offset + typ.Size()}}
	default:
		for i := range typ.NumField() {
			found = append(found, findReferences(typ.Field(i).Type, offset+typ.Field(i).Offset)...)
		}
	}
	return found
}

// spanOf returns no type if the way to the field leads through a pointer.
func (l *Layout) spanOf(at path) (span, reflect.Type) {
	typ, offset := l.typ.Elem(), uintptr(0)
	for _, i := range at {
		if typ.Kind() != reflect.Struct {
			return span{}, nil
		}
		offset, typ = offset+typ.Field(i).Offset, typ.Field(i).Type
	}
	return span{offset, offset + typ.Size()}, typ
}

// address panics for an object of another type, as reflection would.
func (l *Layout) address(obj metav1.Object) unsafe.Pointer {
	value := reflect.ValueOf(obj)
	if value.Type() != l.typ || value.IsNil() {
		panic("fields: the object is nil, or not a " + l.typ.String())
	}
	return value.UnsafePointer()
}

func (s span) bytesOf(object unsafe.Pointer) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(object, s.from)), s.to-s.from)
}

func (l *Layout) conditionsAtOffset(obj metav1.Object) *[]metav1.Condition {
	return (*[]metav1.Condition)(unsafe.Add(l.address(obj), l.offsets.conditions.from))
}

func (l *Layout) observedAtOffset(obj metav1.Object) int64 {
	return *(*int64)(unsafe.Add(l.address(obj), l.offsets.observed.from))
}

// cloneIfFlat gives obj a list of conditions of its own, if that is all that its
// status can share with another, and reports whether it did.
func (l *Layout) cloneIfFlat(obj metav1.Object) bool {
	if l.offsets == nil {
		return false
	}
	object := l.address(obj)
	for _, at := range l.offsets.references {
		if field := at.bytesOf(object); bytes.Count(field, []byte{0}) != len(field) {
			return false
		}
	}
	if list := l.conditionsAtOffset(obj); *list != nil {
		shared := *list
		own := make([]metav1.Condition, len(shared)) // with copy, this is quicker than slices.Clone
		copy(own, shared)
		*list = own
	}
	return true
}

// sameBytes is true only if the other fields are equal, and false for many that are.
func (l *Layout) sameBytes(a, b metav1.Object) bool {
	left, right := l.address(a), l.address(b)
	for _, at := range l.offsets.rest {
		if !bytes.Equal(at.bytesOf(left), at.bytesOf(right)) {
			return false
		}
	}
	return true
}

// sameListBytes is the same for two lists of conditions.
func sameListBytes(a, b []metav1.Condition) bool {
	asBytes := func(list []metav1.Condition) []byte {
		return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), uintptr(len(list))*unsafe.Sizeof(metav1.Condition{}))
	}
	return bytes.Equal(asBytes(a), asBytes(b))
}
