package fields

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// extrasIn returns the keys that metav1.Condition lacks, by condition type, from an encoded
// status. It leaves out nulls, and types that have none. Of duplicates, the first counts.
func (l *Layout) extrasIn(status value.Object) value.Object {
	byType := value.Object{}
	entries, _ := status[conditionsKey].([]any)
	for i := len(entries) - 1; i >= 0 && l.hasExtras(); i-- {
		entry, _ := entries[i].(value.Object)
		extras := maps.Clone(entry)
		maps.DeleteFunc(extras, func(key string, v any) bool { return v == nil || !l.isExtra(key) })
		if byType[text(entry["type"])] = extras; len(extras) == 0 {
			delete(byType, text(entry["type"]))
		}
	}
	return byType
}

func (l *Layout) hasExtras() bool {
	return l.unstructured || l.foreign != nil && l.foreign.extras != nil
}

func (l *Layout) isExtra(key string) bool {
	if l.foreign != nil {
		return !slices.Contains(l.foreign.known, key)
	}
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
			return text(first["type"]) == text(second["type"]) && holds(first, second, l.isExtra) && holds(second, first, l.isExtra)
		})
	}
	f := l.foreign
	return slices.EqualFunc(l.entries(a), l.entries(b), func(x, y reflect.Value) bool {
		return textAt(x, f.name) == textAt(y, f.name) &&
			!slices.ContainsFunc(f.extras, func(at path) bool { return !identical(at.read(x), at.read(y)) })
	})
}
