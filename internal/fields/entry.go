package fields

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// This file reads and edits single conditions. It edits a list in place, as the usual setters do.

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

// Put sets a condition, of which old is what [Layout.Get] has just returned.
func (l *Layout) Put(obj metav1.Object, old *metav1.Condition, c metav1.Condition) {
	switch {
	case l.unchanged(old, &c):
	case l.unstructured && old != nil:
		slot := unstructuredSlot(obj, c.Type)
		*slot = conditionEntry((*slot).(map[string]any), &c)
	case l.unstructured:
		status := ensureUnstructuredStatus(obj)
		items, _ := status[conditionsKey].([]any)
		status[conditionsKey] = append(items, conditionEntry(nil, &c))
	case l.foreign != nil && !l.getter:
		list := l.conditions.reach(reflect.ValueOf(obj))
		item := l.foreign.find(list, c.Type)
		if !item.IsValid() {
			list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
			item = list.Index(list.Len() - 1)
		}
		l.foreign.set(detach(item), &c)
	default:
		list := l.Conditions(obj)
		if entry := value.Find(list, c.Type); entry != nil {
			*entry = c
		} else {
			list = append(list, c)
		}
		l.SetConditions(obj, list)
	}
}
