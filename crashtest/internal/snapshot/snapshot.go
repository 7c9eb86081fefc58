package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Snapshot is a state without its chance parts. Several things can share a name once it is masked.
type Snapshot struct {
	masker *Masker
	names  Names
	things map[string][]any
}

// New returns an empty snapshot.
func New(masker *Masker, names Names) *Snapshot {
	return &Snapshot{masker: masker, names: names, things: map[string][]any{}}
}

// Add records a JSON value, which it does not change.
func (s *Snapshot) Add(name string, value any) {
	s.insert(name, s.masker.value(value, s.names), false)
}

// Object is an API object, with how to compare it.
type Object struct {
	Content map[string]any
	Lists   *Lists
	// Repeatable makes equal copies count once.
	Repeatable bool
	// Memo may be nil. It belongs to this content and to one masker.
	Memo *Memo
}

// AddObject records an object, which it does not change.
func (s *Snapshot) AddObject(name string, o Object) {
	s.insert(name, cmp.Or(o.Memo, &Memo{}).get(s.names, func(names Names) any { return s.masker.object(o, names) }), o.Repeatable)
}

func (m *Masker) object(o Object, names Names) map[string]any {
	masked, _ := m.value(o.Content, names).(map[string]any)
	o.Lists.sort(masked)
	if metadata, ok := masked["metadata"].(map[string]any); ok {
		delete(metadata, "resourceVersion")
		delete(metadata, "managedFields")
		delete(metadata, "uid")
		for _, set := range []string{"finalizers", "ownerReferences"} {
			items, _ := metadata[set].([]any)
			slices.SortFunc(items, compareJSON)
		}
	}
	if status, ok := masked["status"].(map[string]any); ok {
		conditions, _ := status["conditions"].([]any)
		slices.SortStableFunc(conditions, func(a, b any) int { return strings.Compare(conditionType(a), conditionType(b)) })
	}
	return masked
}

func (s *Snapshot) insert(name string, masked any, once bool) {
	name = s.masker.Text(name, s.names)
	values := s.things[name]
	if once && slices.ContainsFunc(values, func(v any) bool { return equal(v, masked) }) {
		return
	}
	place, _ := slices.BinarySearchFunc(values, masked, compareJSON)
	s.things[name] = slices.Insert(values, place, masked)
}

// Equal reports whether two snapshots hold the same state.
func (s *Snapshot) Equal(other *Snapshot) bool {
	return maps.EqualFunc(s.things, other.things, func(a, b []any) bool { return slices.EqualFunc(a, b, equal) })
}

// equal is reflect.DeepEqual, several times as fast on JSON. Normalize may have put in any other type.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		// Most objects are the very same in two states.
		return ok && (reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || (a == nil) == (b == nil) && maps.EqualFunc(a, b, equal))
	case []any:
		b, ok := b.([]any)
		return ok && (a == nil) == (b == nil) && slices.EqualFunc(a, b, equal)
	case string:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

func conditionType(v any) string {
	condition, _ := v.(map[string]any)
	name, _ := condition["type"].(string)
	return name
}

func compareJSON(a, b any) int { return strings.Compare(encode(a), encode(b)) }

func encode(v any) string {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err.Error()
	}
	return strings.TrimSuffix(b.String(), "\n")
}
