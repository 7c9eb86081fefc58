package fields

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditions returns obj's conditions. The slice may be obj's own.
func (l *Layout) Conditions(obj metav1.Object) []metav1.Condition {
	if g, ok := obj.(getter); ok {
		return g.GetConditions()
	}
	if l.offsets != nil {
		return *l.conditionsAtOffset(obj)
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

// Holds reports whether obj has c already, with any real time. It converts no
// other entry.
func (l *Layout) Holds(obj metav1.Object, c *metav1.Condition) bool {
	var found *metav1.Condition
	switch {
	case l.getter || l.foreign == nil && !l.unstructured:
		found = Find(l.Conditions(obj), c.Type)
	case l.unstructured:
		if entry := unstructuredEntry(obj, c.Type); entry != nil {
			parsed := parseCondition(entry)
			found = &parsed
		}
	default:
		if item := l.foreign.find(l.conditions.read(reflect.ValueOf(obj)), c.Type); item.IsValid() {
			converted := l.foreign.get(item)
			found = &converted
		}
	}
	return found != nil && sameButTime(found, c) && HasTime(found)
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
	if l.offsets != nil {
		return l.observedAtOffset(obj)
	}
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
		allocate(l.observed.reach(reflect.ValueOf(obj))).SetInt(generation)
	}
}

// Find returns the first condition of the given type, or nil.
func Find(list []metav1.Condition, conditionType string) *metav1.Condition {
	if i := index(list, conditionType); i >= 0 {
		return &list[i]
	}
	return nil
}

// index is the inner loop of every pass. Types in a long list tend to differ in
// one place, such as a number, so it looks first where the last two differed.
func index(list []metav1.Condition, conditionType string) int {
	at := len(conditionType) - 1
	for i := range list {
		other := list[i].Type
		if len(other) != len(conditionType) || at >= 0 && other[at] != conditionType[at] {
			continue
		}
		if other == conditionType {
			return i
		}
		for at = len(other) - 1; other[at] == conditionType[at]; {
			at--
		}
	}
	return -1
}

// FindNear is Find for a condition that is usually at the given place. Of
// duplicates, it may return any.
func FindNear(list []metav1.Condition, place int, conditionType string) *metav1.Condition {
	if place < len(list) && list[place].Type == conditionType {
		return &list[place]
	}
	return Find(list, conditionType)
}

// Edit returns the entry of the given type that a body meant, or nil. A body
// that appends leaves duplicates, so that is the last one which is not stored.
func Edit(list, stored []metav1.Condition, conditionType string) (edit *metav1.Condition) {
	for i := index(list, conditionType); i >= 0; i = index(list, conditionType) {
		if c := &list[i]; edit == nil || !slices.ContainsFunc(stored, func(old metav1.Condition) bool { return Same(&old, c) }) {
			edit = c
		}
		list = list[i+1:]
	}
	return edit
}

// Same reports whether two conditions are equal. Either may be nil.
func Same(a, b *metav1.Condition) bool {
	if a == nil || b == nil {
		return a == b
	}
	// A copy of a time is the usual case, and is far quicker to tell than an equal one.
	return sameButTime(a, b) && (a.LastTransitionTime == b.LastTransitionTime || a.LastTransitionTime.Time.Equal(b.LastTransitionTime.Time))
}

func sameButTime(a, b *metav1.Condition) bool {
	return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message && a.ObservedGeneration == b.ObservedGeneration
}

// HasTime reports whether c says when it last changed.
func HasTime(c *metav1.Condition) bool {
	return !c.LastTransitionTime.Time.IsZero() && !HasPlaceholderTime(c)
}

// HasPlaceholderTime recognises the start of 1970, which the default in a CRD has
// since it cannot know the time.
func HasPlaceholderTime(c *metav1.Condition) bool { return c.LastTransitionTime.Unix() == 0 }
