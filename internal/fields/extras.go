package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/statusguard/statusguard/internal/diff"
)

// Extras returns the encoded keys that metav1.Condition lacks, such as severity,
// by condition type. It leaves out types that have none, and nulls. Of
// duplicates, the first counts.
func (l *Layout) Extras(obj metav1.Object) map[string]map[string]any {
	if !l.hasExtras() {
		return nil
	}
	var byType map[string]map[string]any
	list, extras := l.encodeExtras(obj)
	for i := range list {
		if len(extras[i]) > 0 && Find(list, list[i].Type) == &list[i] {
			if byType == nil {
				byType = map[string]map[string]any{}
			}
			byType[list[i].Type] = extras[i]
		}
	}
	return byType
}

// SameExtras reports whether the conditions of a and b would store the same
// extras, in whatever order. An absent condition has none.
func (l *Layout) SameExtras(a, b metav1.Object) bool {
	return !l.hasExtras() || l.identicalExtras(a, b) || l.equalExtras(a, b)
}

// CopyExtras gives each selected condition of dst exactly the extras that it has
// in src. One that src lacks is left alone. Like SetConditions, it builds a new
// list.
func (l *Layout) CopyExtras(dst, src metav1.Object, selected func(conditionType string) bool) {
	if !l.hasExtras() || l.identicalExtras(dst, src) {
		return
	}
	if src = l.Snapshot(src); l.unstructured {
		copyUnstructuredExtras(dst, src, selected)
		return
	}
	f, items, sources := l.foreign, l.entries(dst), l.entries(src)
	if len(items) == 0 {
		return
	}
	field, list := l.conditions.read(reflect.ValueOf(dst)), f.convert(items)
	next := copyEntries(field.Type(), items)
	for i, j := range pair(list, f.convert(sources)) {
		if j < 0 || !selected(list[i].Type) {
			continue
		}
		for _, at := range f.extras {
			if value := at.read(sources[j]); value.IsValid() {
				at.detach(next.Index(i)).Set(value)
			} else if at.read(next.Index(i)).IsValid() {
				at.detach(next.Index(i)).SetZero()
			}
		}
	}
	field.Set(next)
}

func copyUnstructuredExtras(dst, src metav1.Object, selected func(conditionType string) bool) {
	old, list, sources := unstructuredEntries(dst), unstructuredConditions(dst), unstructuredEntries(src)
	if len(old) == 0 {
		return
	}
	items := make([]any, len(old))
	for i, j := range pair(list, unstructuredConditions(src)) {
		entry := old[i]
		if j >= 0 && selected(list[i].Type) {
			entry = maps.Clone(entry)
			maps.DeleteFunc(entry, func(key string, _ any) bool { return isExtra(key) })
			for key, value := range sources[j] {
				if isExtra(key) {
					entry[key] = value
				}
			}
		}
		items[i] = entry
	}
	unstructuredStatus(dst)[conditionsKey] = items
}

func (l *Layout) hasExtras() bool {
	return l.unstructured || l.foreign != nil && l.foreign.extras != nil
}

func isExtra(key string) bool {
	return !slices.Contains([]string{"type", "status", "reason", "message", observedKey, timeKey}, key)
}

// identicalExtras tells the usual case without encoding.
func (l *Layout) identicalExtras(a, b metav1.Object) bool {
	if l.unstructured {
		left, _ := unstructuredStatus(a)[conditionsKey].([]any)
		right, _ := unstructuredStatus(b)[conditionsKey].([]any)
		return slices.EqualFunc(left, right, func(x, y any) bool {
			first, _ := x.(map[string]any)
			second, _ := y.(map[string]any)
			return text(first["type"]) == text(second["type"]) && holdsExtras(first, second) && holdsExtras(second, first)
		})
	}
	f := l.foreign
	return slices.EqualFunc(l.entries(a), l.entries(b), func(x, y reflect.Value) bool {
		return textAt(x, f.name) == textAt(y, f.name) &&
			!slices.ContainsFunc(f.extras, func(at path) bool { return !identical(at.read(x), at.read(y)) })
	})
}

func holdsExtras(entry, other map[string]any) bool {
	for key, value := range other {
		if isExtra(key) && !reflect.DeepEqual(value, entry[key]) {
			return false
		}
	}
	return true
}

// equalExtras is for values that differ in memory and may still encode alike.
func (l *Layout) equalExtras(a, b metav1.Object) bool {
	listA, left := l.encodeExtras(a)
	listB, right := l.encodeExtras(b)
	for i, j := range pair(listA, listB) {
		if j >= 0 && diff.Equal(left[i], right[j]) {
			left[i], right[j] = nil, nil
		}
	}
	return !slices.ContainsFunc(append(left, right...), func(extras map[string]any) bool { return len(extras) > 0 })
}

// encodeExtras returns the entries of status.conditions, and the extras of each.
func (l *Layout) encodeExtras(obj metav1.Object) (list []metav1.Condition, extras []map[string]any) {
	if l.unstructured {
		for _, entry := range unstructuredEntries(obj) {
			extras = append(extras, encodeEntry(entry, func(key string) bool { return !isExtra(key) }))
		}
		return unstructuredConditions(obj), extras
	}
	items := l.entries(obj)
	for _, item := range items {
		extras = append(extras, encodeEntry(item.Addr().Interface(), func(key string) bool { return slices.Contains(l.foreign.known, key) }))
	}
	return l.foreign.convert(items), extras
}

func encodeEntry(entry any, known func(key string) bool) (extras map[string]any) {
	data, err := json.Marshal(entry)
	if err == nil {
		err = kjson.Unmarshal(data, &extras)
	}
	if err != nil {
		return map[string]any{"error": err.Error()} // so it counts as a change, and the write says why
	}
	maps.DeleteFunc(extras, func(key string, value any) bool { return value == nil || known(key) })
	return extras
}
