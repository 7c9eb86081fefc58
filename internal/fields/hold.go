package fields

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// Held is a list of conditions, which its object may since have let go of.
type Held struct {
	layout *Layout
	list   reflect.Value
	// status is the unstructured one that the list was in.
	status map[string]any
}

// Hold moves obj's conditions to a list that has room for more, and keeps hold of that. It
// moves their types into one new string too.
func (l *Layout) Hold(obj metav1.Object, room int) (_ Held, types string) {
	old := l.list(obj)
	if !old.IsValid() || old.Len() == 0 {
		return Held{layout: l}, ""
	}
	list := reflect.MakeSlice(old.Type(), old.Len(), old.Len()+room)
	reflect.Copy(list, old)
	var all strings.Builder
	for i := range list.Len() {
		all.WriteString(l.typeOf(list.Index(i)))
	}
	for i, rest := 0, all.String(); i < list.Len(); i++ {
		if length := len(l.typeOf(list.Index(i))); length > 0 {
			l.setType(list.Index(i), rest[:length])
			rest = rest[length:]
		}
	}
	if l.setList(obj, list); l.unstructured {
		return Held{l, list, unstructuredStatus(obj)}, all.String()
	}
	return Held{l, list, nil}, all.String()
}

func (l *Layout) typeOf(item reflect.Value) string {
	switch {
	case l.unstructured:
		return text(value.At(item.Interface(), "type"))
	case l.foreign != nil && l.inField:
		return textAt(item, l.foreign.name)
	}
	return item.Addr().Interface().(*metav1.Condition).Type
}

func (l *Layout) setType(item reflect.Value, conditionType string) {
	switch {
	case l.unstructured:
		item.Interface().(map[string]any)["type"] = conditionType
	case l.foreign != nil && l.inField:
		detach(l.foreign.name.detach(item)).SetString(conditionType)
	default:
		item.Addr().Interface().(*metav1.Condition).Type = conditionType
	}
}

// State returns what is in the list now, with whatever has been appended.
func (h Held) State() value.State {
	if !h.list.IsValid() {
		return value.State{}
	}
	list, shell := h.list.Slice(0, h.list.Cap()), h.layout.New()
	for list.Len() > 0 && list.Index(list.Len()-1).IsZero() {
		list = list.Slice(0, list.Len()-1)
	}
	h.layout.setList(shell, list)
	return value.NewState(slices.Clone(h.layout.Conditions(shell)), 0)
}

// Latest is State, but for an unstructured status it follows a setter that has replaced the list.
func (h Held) Latest() value.State {
	if h.status == nil {
		return h.State()
	}
	shell := h.layout.New()
	setUnstructuredStatus(shell, h.status)
	return h.layout.State(shell)
}

// HasList reports whether obj has a list of conditions, if only an empty one.
func (l *Layout) HasList(obj metav1.Object) bool {
	list := l.list(obj)
	return list.IsValid() && !list.IsNil()
}

// list returns the slice that holds obj's conditions, or the zero Value.
func (l *Layout) list(obj metav1.Object) (list reflect.Value) {
	switch {
	case l.unstructured:
		items, _ := unstructuredStatus(obj)[conditionsKey].([]any)
		list = reflect.ValueOf(items)
	case l.inField:
		list = l.conditions.read(reflect.ValueOf(obj))
	case l.accessors:
		list = reflect.ValueOf(l.Conditions(obj))
	}
	return list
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
