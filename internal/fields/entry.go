package fields

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// This file reads and edits single conditions. It edits a list in place, as the usual
// setters do, so that whoever holds the list sees the edit.

// Get returns obj's condition of a type, or nil. It converts no other entry.
func (l *Layout) Get(obj metav1.Object, conditionType string) *metav1.Condition {
	var c metav1.Condition
	switch {
	case l.getter || l.foreign == nil && !l.unstructured:
		return value.Find(l.Conditions(obj), conditionType)
	case l.unstructured:
		slot := unstructuredSlot(obj, conditionType)
		if slot == nil {
			return nil
		}
		c = parseCondition((*slot).(map[string]any))
	default:
		item := l.foreign.find(l.conditions.read(reflect.ValueOf(obj)), conditionType)
		if !item.IsValid() {
			return nil
		}
		c = l.foreign.get(item)
	}
	found := c
	return &found
}

// Put sets a condition, of which old is what [Layout.Get] has just returned. The entry gets
// the very string in c.Status, even if it has an equal one.
func (l *Layout) Put(obj metav1.Object, old *metav1.Condition, c metav1.Condition) {
	switch {
	case l.unstructured:
		putUnstructured(obj, &c, value.Same(old, &c))
	case l.foreign == nil:
		l.SetConditions(obj, put(l.Conditions(obj), c))
	case l.unchanged(old, &c):
		l.foreign.put(l.conditions.reach(reflect.ValueOf(obj)), &c, true)
	case l.getter:
		l.setInPlace(obj, put(l.Conditions(obj), c))
	default:
		l.foreign.put(l.conditions.reach(reflect.ValueOf(obj)), &c, false)
	}
}

func put(list []metav1.Condition, c metav1.Condition) []metav1.Condition {
	if entry := value.Find(list, c.Type); entry != nil {
		*entry = c
		return list
	}
	return append(list, c)
}

func putUnstructured(obj metav1.Object, c *metav1.Condition, unchanged bool) {
	switch slot := unstructuredSlot(obj, c.Type); {
	case unchanged:
		(*slot).(map[string]any)["status"] = string(c.Status)
	case slot != nil:
		*slot = conditionEntry((*slot).(map[string]any), c)
	default:
		status := ensureUnstructuredStatus(obj)
		items, _ := status[conditionsKey].([]any)
		status[conditionsKey] = append(items, conditionEntry(nil, c))
	}
}

func (f *foreignCondition) put(list reflect.Value, c *metav1.Condition, unchanged bool) {
	item := f.find(list, c.Type)
	if !unchanged {
		if !item.IsValid() {
			list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
			item = list.Index(list.Len() - 1)
		}
		f.set(detach(item), c)
	}
	if item.IsValid() && textAt(item, f.status) == string(c.Status) { // an accessor may have its own words
		detach(f.status.detach(item)).SetString(string(c.Status))
	}
}

// setInPlace is SetConditions for a list that has not shrunk. It keeps the array of the old
// one if that has room.
func (l *Layout) setInPlace(obj metav1.Object, list []metav1.Condition) {
	old := l.list(obj)
	l.SetConditions(obj, list)
	if next := l.list(obj); old.IsValid() && next.IsValid() && old.Len() <= next.Len() && next.Len() <= old.Cap() {
		old = old.Slice(0, next.Len())
		reflect.Copy(old, next)
		l.setList(obj, old)
	}
}

// list returns the slice that holds obj's conditions, or the zero Value.
func (l *Layout) list(obj metav1.Object) (list reflect.Value) {
	switch {
	case l.unstructured:
		list = reflect.ValueOf(unstructuredStatus(obj)[conditionsKey])
	case l.inField:
		list = l.conditions.read(reflect.ValueOf(obj))
	case l.accessors:
		list = reflect.ValueOf(l.Conditions(obj))
	}
	if list.Kind() != reflect.Slice {
		return reflect.Value{}
	}
	return list.Slice(0, list.Len()) // which does not follow the field
}

func (l *Layout) setList(obj metav1.Object, list reflect.Value) {
	switch {
	case l.unstructured:
		ensureUnstructuredStatus(obj)[conditionsKey] = list.Interface()
	case l.inField:
		l.conditions.reach(reflect.ValueOf(obj)).Set(list)
	default:
		l.SetConditions(obj, list.Interface().([]metav1.Condition))
	}
}

// Held is a list of conditions, which its object may since have let go of.
type Held struct {
	layout *Layout
	list   reflect.Value
}

// Hold moves obj's conditions to a list that has room for more, and keeps hold of that.
func (l *Layout) Hold(obj metav1.Object, room int) Held {
	old := l.list(obj)
	if !old.IsValid() || old.Len() == 0 {
		return Held{layout: l}
	}
	list := reflect.MakeSlice(old.Type(), old.Len(), old.Len()+room)
	reflect.Copy(list, old)
	l.setList(obj, list)
	return Held{l, list}
}

// State returns what is in the list now, with whatever has been appended.
func (h Held) State() value.State {
	if !h.list.IsValid() {
		return value.State{}
	}
	shell := h.layout.New()
	h.layout.setList(shell, h.list.Slice(0, h.list.Cap()))
	return value.NewState(slices.DeleteFunc(slices.Clone(h.layout.Conditions(shell)), func(c metav1.Condition) bool { return c.Type == "" }), 0)
}
