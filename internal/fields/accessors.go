package fields

import (
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// followAccessors finds out whether the accessors lead to status.conditions. If
// they lead to another list, that one is a field like any other.
func (l *Layout) followAccessors() {
	if l.inField = l.conditions != nil && !l.getter; l.inField || l.conditions == nil {
		return
	}
	defer func() { _ = recover() }() // Storable reports accessors that panic
	obj := l.New()
	if l.foreign != nil {
		l.setForeign(obj, probes(metav1.ConditionTrue, probeType, commonType))
	} else {
		l.SetConditions(obj, probes(metav1.ConditionTrue, probeType, commonType))
	}
	shown, stored := len(l.Conditions(obj)) > 0, len(l.entries(obj)) > 0
	switch l.inField = shown && stored; {
	case shown && !stored:
		l.foreign = nil
	case !shown && l.foreign != nil && !l.accessors:
		l.foreign, l.conditions = nil, nil
		l.unfit = errors.New("GetConditions does not return status.conditions: add a SetConditions to match it")
	}
}

func (l *Layout) entries(obj metav1.Object) []reflect.Value {
	return entries(l.conditions.read(reflect.ValueOf(obj)))
}

// setConverted is for accessors that convert to and from the kind's own
// condition type. They usually build each entry anew, so it puts back what they
// know nothing of.
func (l *Layout) setConverted(obj metav1.Object, list []metav1.Condition) {
	f, old, before := l.foreign, l.entries(obj), value.NewState(slices.Clone(l.Conditions(obj)), 0)
	if field := l.conditions.read(reflect.ValueOf(obj)); !isZero(field) {
		field.Set(copyEntries(field.Type(), old)) // the accessor may edit in place
	}
	l.setForeign(obj, list)

	items := l.entries(obj)
	from, to, given := f.convert(old), f.convert(items), value.NewState(list, 0)
	l.Fit(from)
	l.Fit(to)
	for i, j := range pair(to, from) {
		switch {
		case j < 0:
		case value.Same(&from[j], &to[i]) && l.unchanged(before.Find(to[i].Type), given.Find(to[i].Type)):
			items[i].Set(old[j])
		default:
			l.restoreExtras(items[i], old[j])
		}
	}
}

func (l *Layout) unchanged(before, given *metav1.Condition) bool {
	if given == nil || value.Same(before, given) {
		return given != nil
	}
	fitted := [...]metav1.Condition{*given}
	l.Fit(fitted[:])
	return value.Same(before, &fitted[0])
}

// restoreExtras leaves alone the extras that the accessor derives, as it may a
// severity from the status. Those are the ones that it sets in either entry.
func (l *Layout) restoreExtras(item, old reflect.Value) {
	var derived []reflect.Value
	for _, at := range l.foreign.extras {
		if isZero(at.read(old)) || !isZero(at.read(item)) {
			continue
		}
		if derived == nil {
			empty := l.New()
			l.setForeign(empty, []metav1.Condition{l.foreign.get(old)})
			derived = l.entries(empty)
		}
		if len(derived) == 0 || isZero(at.read(derived[0])) {
			at.detach(item).Set(at.read(old))
		}
	}
}

// copyEntries returns a new list, with new pointers if it is one of pointers.
func copyEntries(typ reflect.Type, items []reflect.Value) reflect.Value {
	list := reflect.MakeSlice(typ, len(items), len(items))
	for i, item := range items {
		list.Index(i).Set(item)
		detach(list.Index(i))
	}
	return list
}

func isZero(v reflect.Value) bool { return !v.IsValid() || v.IsZero() }
