package value

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The keys of a status that the guard decides.
const (
	ConditionsKey = "conditions"
	ObservedKey   = "observedGeneration"
)

// State is a list of conditions with the generation that covers it.
type State struct {
	Conditions []metav1.Condition
	// Observed is the top-level observedGeneration, or 0.
	Observed int64
	// places has the first of each type. It is nil for a list that is short enough to scan.
	places map[string]int
}

const shortList = 16

// NewState returns a state in which Find is quick for a list of any length.
func NewState(list []metav1.Condition, observed int64) State {
	s := State{Conditions: list, Observed: observed}
	if len(list) > shortList {
		s.places = make(map[string]int, len(list))
		for i := range slices.Backward(list) {
			s.places[list[i].Type] = i
		}
	}
	return s
}

// Find returns the first condition of the given type, or nil.
func (s State) Find(conditionType string) *metav1.Condition {
	if s.places == nil {
		return Find(s.Conditions, conditionType)
	}
	if i, ok := s.places[conditionType]; ok {
		return &s.Conditions[i]
	}
	return nil
}

// IsTrue reports whether a condition is there and True, for whatever generation.
func (s State) IsTrue(conditionType string) bool {
	c := s.Find(conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}

// Equal reports whether two states have the same conditions in the same order,
// and the same generation.
func (s State) Equal(other State) bool {
	if s.Observed != other.Observed || len(s.Conditions) != len(other.Conditions) {
		return false
	}
	for i := range s.Conditions {
		if !Same(&s.Conditions[i], &other.Conditions[i]) {
			return false
		}
	}
	return true
}

// Builder makes a new state, with one entry for each type. The zero value is empty.
type Builder struct{ State }

// Put sets a condition, in place if it is there.
func (b *Builder) Put(c metav1.Condition) {
	if old := b.Find(c.Type); old != nil {
		*old = c
	} else if b.Conditions = append(b.Conditions, c); b.places != nil {
		b.places[c.Type] = len(b.Conditions) - 1
	} else if len(b.Conditions) > shortList {
		b.State = NewState(b.Conditions, b.Observed)
	}
}

// Drop removes the selected conditions.
func (b *Builder) Drop(selected func(metav1.Condition) bool) {
	b.State = NewState(slices.DeleteFunc(b.Conditions, selected), b.Observed)
}

// Remove removes one condition.
func (b *Builder) Remove(conditionType string) {
	if b.Find(conditionType) != nil {
		b.Drop(func(c metav1.Condition) bool { return c.Type == conditionType })
	}
}

// Find returns the first condition of the given type, or nil.
func Find(list []metav1.Condition, conditionType string) *metav1.Condition {
	for i := range list {
		if list[i].Type == conditionType {
			return &list[i]
		}
	}
	return nil
}

// Same reports whether two conditions are equal. Either may be nil.
func Same(a, b *metav1.Condition) bool {
	return Alike(a, b) && (a == nil || a.ObservedGeneration == b.ObservedGeneration && a.LastTransitionTime.Time.Equal(b.LastTransitionTime.Time))
}

// Alike is Same whatever their times and generations.
func Alike(a, b *metav1.Condition) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

// HasTime reports whether c says when it last changed.
func HasTime(c *metav1.Condition) bool {
	return !c.LastTransitionTime.Time.IsZero() && !HasPlaceholderTime(c)
}

// HasPlaceholderTime recognises the start of 1970, which the default in a CRD has
// since it cannot know the time.
func HasPlaceholderTime(c *metav1.Condition) bool { return c.LastTransitionTime.Unix() == 0 }
