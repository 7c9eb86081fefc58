package fields

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// foreignCondition locates the keys of a kind's own condition type. An entry
// is a struct or a pointer to one.
type foreignCondition struct {
	name, status, reason, message, at, generation path
	// instant leads from the field at to its time.Time. It is nil for a string.
	instant path
	// required are the reason and message if they are always encoded, since a
	// nil pointer would then go out as null.
	required []path
	// known are the keys located above, and extras the fields of all others.
	known  []string
	extras []path
}

func newForeignCondition(typ reflect.Type) (*foreignCondition, error) {
	f := &foreignCondition{}
	locate := func(key string, fits func(reflect.Type) bool) path {
		at, found := find(typ, key)
		if at == nil || !fits(indirect(found)) {
			return nil
		}
		f.known = append(f.known, key)
		return at
	}
	isText := func(t reflect.Type) bool { return t.Kind() == reflect.String }
	f.name, f.status = locate("type", isText), locate("status", isText)
	if f.name == nil || f.status == nil {
		return nil, unfitEntry(typ, f.name != nil)
	}
	f.reason, f.message = locate("reason", isText), locate("message", isText)
	f.generation = locate(observedKey, func(t reflect.Type) bool { return reflect.Zero(t).CanInt() })
	f.at = locate(timeKey, func(t reflect.Type) bool {
		f.instant = findInstant(t)
		return f.instant != nil || isText(t)
	})
	for _, at := range []path{f.reason, f.message} {
		if at != nil && !strings.Contains(indirect(typ).FieldByIndex(at).Tag.Get("json"), ",omit") {
			f.required = append(f.required, at)
		}
	}
	f.findExtras(indirect(typ), nil)
	return f, nil
}

func unfitEntry(typ reflect.Type, hasType bool) error {
	key := "type"
	if hasType {
		key = "status"
	}
	if at, found := find(typ, key); at != nil {
		return fmt.Errorf("the %q of %s is of type %s: make it a string", key, typ, found)
	}
	return fmt.Errorf("%s has no field with the JSON name %q: add a string with that name", typ, key)
}

// findInstant sees through wrappers of one field, such as metav1.Time.
func findInstant(typ reflect.Type) path {
	at := path{}
	for typ != reflect.TypeFor[time.Time]() {
		if typ.Kind() != reflect.Struct || typ.NumField() != 1 || !typ.Field(0).IsExported() {
			return nil
		}
		at, typ = append(at, 0), typ.Field(0).Type
	}
	return at
}

func (f *foreignCondition) findExtras(typ reflect.Type, under path) {
	for i := range typ.NumField() {
		field := typ.Field(i)
		at, inner := slices.Concat(under, field.Index), indirect(field.Type)
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case embeds(field):
			if inner != typ {
				f.findExtras(inner, at)
			}
		case field.IsExported() && name != "-" && !slices.Contains(f.known, name):
			f.extras = append(f.extras, at)
		}
	}
}

// entries returns the items of a list, which may be the zero Value, without the
// nil ones.
func entries(list reflect.Value) []reflect.Value {
	if !list.IsValid() {
		return nil
	}
	items := make([]reflect.Value, 0, list.Len())
	for i := range list.Len() {
		if item := list.Index(i); reflect.Indirect(item).IsValid() {
			items = append(items, item)
		}
	}
	return items
}

// find returns the first item of the given type, or the zero Value.
func (f *foreignCondition) find(list reflect.Value, conditionType string) reflect.Value {
	for i := 0; list.IsValid() && i < list.Len(); i++ {
		if item := list.Index(i); reflect.Indirect(item).IsValid() && textAt(item, f.name) == conditionType {
			return item
		}
	}
	return reflect.Value{}
}

func (f *foreignCondition) convert(items []reflect.Value) []metav1.Condition {
	out := make([]metav1.Condition, len(items))
	for i, item := range items {
		out[i] = f.get(item)
	}
	return out
}

func (f *foreignCondition) get(item reflect.Value) metav1.Condition {
	c := metav1.Condition{
		Type: textAt(item, f.name), Status: metav1.ConditionStatus(textAt(item, f.status)),
		Reason: textAt(item, f.reason), Message: textAt(item, f.message),
	}
	if generation := reflect.Indirect(f.generation.read(item)); generation.IsValid() {
		c.ObservedGeneration = generation.Int()
	}
	switch at := reflect.Indirect(f.at.read(item)); {
	case !at.IsValid():
	case f.instant == nil:
		c.LastTransitionTime.Time, _ = time.Parse(time.RFC3339, at.String()) // zero if unreadable
	default:
		c.LastTransitionTime.Time, _ = reflect.TypeAssert[time.Time](f.instant.read(at))
	}
	return c
}

func textAt(item reflect.Value, at path) string {
	if field := reflect.Indirect(at.read(item)); field.IsValid() {
		return field.String()
	}
	return ""
}

// set changes only the keys of item that differ from c. It replaces pointers
// rather than writing through them.
func (f *foreignCondition) set(item reflect.Value, c *metav1.Condition) {
	old, changed := f.get(item), false
	put := func(at path, same, zero bool, set func(reflect.Value)) {
		if at == nil || same {
			return
		}
		changed = true
		if field := at.detach(item); zero {
			field.SetZero()
		} else {
			set(detach(field))
		}
	}
	putText := func(at path, from, to string) {
		put(at, from == to, to == "", func(v reflect.Value) { v.SetString(to) })
	}
	putText(f.name, old.Type, c.Type)
	putText(f.status, string(old.Status), string(c.Status))
	putText(f.reason, old.Reason, c.Reason)
	putText(f.message, old.Message, c.Message)
	generation, when := c.ObservedGeneration, c.LastTransitionTime.Time
	put(f.generation, old.ObservedGeneration == generation, generation == 0, func(v reflect.Value) { v.SetInt(generation) })
	put(f.at, old.LastTransitionTime.Time.Equal(when), when.IsZero(), func(v reflect.Value) {
		if f.instant == nil {
			v.SetString(when.UTC().Format(time.RFC3339Nano))
		} else {
			f.instant.reach(v).Set(reflect.ValueOf(when))
		}
	})
	for _, at := range f.required {
		if changed {
			allocate(at.detach(item))
		}
	}
}

// setList gives field a new list, whose entries start as copies of the old ones.
func (f *foreignCondition) setList(field reflect.Value, list []metav1.Condition) {
	if len(list) == 0 {
		field.SetZero()
		return
	}
	old, next := entries(field), reflect.MakeSlice(field.Type(), len(list), len(list))
	for i, from := range pair(list, f.convert(old)) {
		if from >= 0 {
			next.Index(i).Set(old[from])
		}
		f.set(detach(next.Index(i)), &list[i])
	}
	field.Set(next)
}
