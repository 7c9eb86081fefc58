package fields

import (
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Encode returns obj's status as the server would receive it.
func (l *Layout) Encode(obj metav1.Object) (map[string]any, error) {
	return l.encode(l.Snapshot(obj))
}

// EncodeFields is Encode without conditions and the top-level observedGeneration.
func (l *Layout) EncodeFields(obj metav1.Object) (map[string]any, error) {
	obj = l.Snapshot(obj)
	if l.holdsConditions() {
		l.SetConditions(obj, nil)
	}
	l.SetObserved(obj, 0)
	encoded, err := l.encode(obj)
	if l.inField {
		delete(encoded, conditionsKey) // which is an empty list if it is required
	}
	return encoded, err
}

func (l *Layout) encode(snapshot metav1.Object) (map[string]any, error) {
	var (
		status any
		list   []metav1.Condition
	)
	if field := l.conditions.read(reflect.ValueOf(snapshot)); l.standard && field.IsValid() && field.Len() > 0 {
		list = *conditionsPointer(field)
		field.SetZero()
	}
	if l.unstructured {
		status = ensureUnstructuredStatus(snapshot)
	} else {
		status = l.statusPointer(snapshot)
		fillRequired(reflect.ValueOf(status))
	}
	var encoded map[string]any
	data, err := json.Marshal(status)
	if err == nil {
		err = kjson.Unmarshal(data, &encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the status of %s: %w", l.typ, err)
	}
	if list != nil {
		encoded[conditionsKey] = encodeConditions(list)
	}
	return encoded, nil
}

// encodeConditions gives what a trip through JSON would, which is slow, and they are most of a status.
func encodeConditions(list []metav1.Condition) []any {
	text := func(s string) string {
		if utf8.ValidString(s) {
			return s
		}
		return string([]rune(s))
	}
	encoded := make([]any, len(list))
	for i, c := range list {
		entry := map[string]any{
			"type": text(c.Type), "status": text(string(c.Status)), "reason": text(c.Reason), "message": text(c.Message),
			timeKey: c.LastTransitionTime.ToUnstructured(),
		}
		if c.ObservedGeneration != 0 {
			entry[observedKey] = c.ObservedGeneration
		}
		encoded[i] = entry
	}
	return encoded
}

// Decode replaces obj's status with an encoded one.
func (l *Layout) Decode(obj metav1.Object, status map[string]any) error {
	decoded := l.New()
	if l.unstructured {
		setUnstructuredStatus(decoded, status)
	} else if err := l.decodeInto(decoded, status); err != nil {
		return err
	}
	l.Restore(obj, decoded)
	return nil
}

// Overlay sets some encoded values in obj's status, in place. Objects are
// entered, and any other value is replaced.
func (l *Layout) Overlay(obj metav1.Object, values map[string]any) error {
	if l.unstructured {
		overlay(ensureUnstructuredStatus(obj), values)
		return nil
	}
	// The decoder would fill a list's old items, so lists are emptied first.
	if err := l.decodeInto(obj, nullLists(values)); err != nil {
		return err
	}
	return l.decodeInto(obj, values)
}

func (l *Layout) decodeInto(obj metav1.Object, values map[string]any) error {
	data, err := json.Marshal(values)
	if err == nil {
		err = kjson.Unmarshal(data, l.statusPointer(obj))
	}
	if err != nil {
		return fmt.Errorf("decoding the status of %s: %w", l.typ, err)
	}
	return nil
}

func overlay(target, values map[string]any) {
	for key, value := range values {
		into, _ := target[key].(map[string]any)
		if inner, ok := value.(map[string]any); ok && into != nil {
			overlay(into, inner)
		} else {
			target[key] = value
		}
	}
}

func nullLists(values map[string]any) map[string]any {
	nulls := map[string]any{}
	for key, value := range values {
		switch value := value.(type) {
		case []any:
			nulls[key] = nil
		case map[string]any:
			nulls[key] = nullLists(value)
		}
	}
	return nulls
}
