package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// State is the part of a status that the guard decides.
type State struct {
	Conditions []metav1.Condition
	// Observed is the top-level observedGeneration, or 0.
	Observed int64
}

// Equal reports whether two states have the same conditions in the same order,
// and the same generation.
func (s State) Equal(other State) bool {
	if s.Observed != other.Observed || len(s.Conditions) != len(other.Conditions) {
		return false
	}
	if sameListBytes(s.Conditions, other.Conditions) {
		return true
	}
	for i := range s.Conditions {
		if !Same(&s.Conditions[i], &other.Conditions[i]) {
			return false
		}
	}
	return true
}

// State returns obj's state. The conditions may be obj's own. Those that
// cannot be written count among the other fields.
func (l *Layout) State(obj metav1.Object) State {
	if !l.holdsConditions() {
		return State{Observed: l.Observed(obj)}
	}
	return State{l.Conditions(obj), l.Observed(obj)}
}

// SetState gives obj a copy of s, unless it has that state already.
func (l *Layout) SetState(obj metav1.Object, s State) {
	if l.State(obj).Equal(s) {
		return
	}
	if l.holdsConditions() {
		l.SetConditions(obj, slices.Clone(s.Conditions))
	}
	l.SetObserved(obj, s.Observed)
}
