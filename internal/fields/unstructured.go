package fields

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/value"
)

func unstructuredStatus(obj metav1.Object) map[string]any {
	status, _ := obj.(runtime.Unstructured).UnstructuredContent()[statusKey].(map[string]any)
	return status
}

func setUnstructuredStatus(obj metav1.Object, status map[string]any) {
	u := obj.(runtime.Unstructured)
	content := u.UnstructuredContent()
	if content[statusKey] = status; status == nil {
		delete(content, statusKey)
	}
	u.SetUnstructuredContent(content)
}

func ensureUnstructuredStatus(obj metav1.Object) map[string]any {
	if unstructuredStatus(obj) == nil {
		setUnstructuredStatus(obj, map[string]any{})
	}
	return unstructuredStatus(obj)
}

// unstructuredEntries returns the conditions that are objects.
func unstructuredEntries(obj metav1.Object) []map[string]any {
	items, _ := unstructuredStatus(obj)[conditionsKey].([]any)
	list := make([]map[string]any, 0, len(items))
	for _, item := range items {
		if entry, ok := item.(map[string]any); ok {
			list = append(list, entry)
		}
	}
	return list
}

// unstructuredSlot returns the place of the first condition of the given type, or nil.
func unstructuredSlot(obj metav1.Object, conditionType string) *any {
	items, _ := unstructuredStatus(obj)[conditionsKey].([]any)
	for i, item := range items {
		if entry, ok := item.(map[string]any); ok && text(entry["type"]) == conditionType {
			return &items[i]
		}
	}
	return nil
}

func unstructuredConditions(obj metav1.Object) []metav1.Condition {
	items, _ := unstructuredStatus(obj)[conditionsKey].([]any)
	list := make([]metav1.Condition, 0, len(items))
	for _, item := range items {
		if entry, ok := item.(map[string]any); ok {
			list = append(list, parseCondition(entry))
		}
	}
	return list
}

func parseCondition(entry map[string]any) metav1.Condition {
	c := metav1.Condition{
		Type:               text(entry["type"]),
		Status:             metav1.ConditionStatus(text(entry["status"])),
		Reason:             text(entry["reason"]),
		Message:            text(entry["message"]),
		ObservedGeneration: integer(entry[observedKey]),
	}
	c.LastTransitionTime.Time, _ = time.Parse(time.RFC3339, text(entry[timeKey])) // zero if unreadable
	return c
}

func setUnstructuredConditions(obj metav1.Object, list []metav1.Condition) {
	if len(list) == 0 {
		delete(unstructuredStatus(obj), conditionsKey)
		return
	}
	old, parsed, items := unstructuredEntries(obj), unstructuredConditions(obj), make([]any, len(list))
	for i, from := range pair(list, parsed) {
		switch {
		case from < 0:
			items[i] = conditionEntry(nil, &list[i])
		case value.Same(&parsed[from], &list[i]):
			items[i] = old[from]
		default:
			items[i] = conditionEntry(old[from], &list[i])
		}
	}
	ensureUnstructuredStatus(obj)[conditionsKey] = items
}

// conditionEntry builds on the old entry, so that keys which metav1.Condition
// lacks survive.
func conditionEntry(before map[string]any, c *metav1.Condition) map[string]any {
	entry := make(map[string]any, 6)
	maps.Copy(entry, before)
	entry["type"], entry["status"] = c.Type, string(c.Status)
	entry["reason"], entry["message"] = c.Reason, c.Message
	entry[timeKey] = c.LastTransitionTime.UTC().Format(time.RFC3339)
	if entry[observedKey] = c.ObservedGeneration; c.ObservedGeneration == 0 {
		delete(entry, observedKey)
	}
	return entry
}

func text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	if named := reflect.ValueOf(v); named.Kind() == reflect.String {
		return named.String()
	}
	return ""
}

func integer(v any) int64 {
	switch value := reflect.ValueOf(v); {
	case value.CanInt():
		return value.Int()
	case value.CanFloat():
		return int64(value.Float())
	}
	return 0
}

// cloneJSON, unlike runtime.DeepCopyJSONValue, does not panic on the plain
// ints and typed slices that people put in unstructured objects.
func cloneJSON(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := maps.Clone(v)
		for key, value := range out {
			switch value.(type) {
			case map[string]any, []any:
				out[key] = cloneJSON(value)
			}
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, value := range out {
			out[i] = cloneJSON(value)
		}
		return out
	}
	return v
}
