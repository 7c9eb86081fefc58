package snapshot

import (
	"bytes"
	"encoding/json"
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

// AddObject records an API object, which it does not change. Equal copies of a repeatable one count once.
func (s *Snapshot) AddObject(name string, content map[string]any, repeatable bool) {
	masked, _ := s.masker.value(content, s.names).(map[string]any)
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
	s.insert(name, masked, repeatable)
}

func (s *Snapshot) insert(name string, masked any, once bool) {
	name = s.masker.Text(name, s.names)
	values := s.things[name]
	if once && slices.ContainsFunc(values, func(v any) bool { return reflect.DeepEqual(v, masked) }) {
		return
	}
	values = append(values, masked)
	slices.SortFunc(values, compareJSON)
	s.things[name] = values
}

// Equal reports whether two snapshots hold the same state.
func (s *Snapshot) Equal(other *Snapshot) bool { return reflect.DeepEqual(s.things, other.things) }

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
