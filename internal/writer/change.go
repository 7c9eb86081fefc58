package writer

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// change says how much a write would change, given what the server is known to do.
type change int

const (
	// nothing would be stored that is not stored already.
	nothing change = iota
	// wording changes only messages, and fields that the server drops.
	wording
	substance
	// lostBefore sets one of the author's conditions, which the server dropped the last
	// time, or did not keep with this status.
	lostBefore
)

// changeKind tells wording from substance only if the write is limited.
func (s *Session) changeKind(author Author, next metav1.Object, limited bool) change {
	known := s.known.differences
	if known == nil && !limited {
		return substance
	}
	greatest := nothing
	for _, c := range s.changes(s.base, next) {
		var conditionType, key string
		if path := c.Path; len(path) == 3 && path[0] == conditionsKey {
			conditionType, key = path[1], path[2]
		}
		switch futile := known.Futile(c); {
		case (futile || known.Drops(c.Path...)) && key == "status" && author.Owns(conditionType):
			return lostBefore
		case futile:
		case key == "message", known.Drops(c.Path...):
			greatest = max(greatest, wording)
		default:
			greatest = substance
		}
	}
	return greatest
}

const (
	conditionsKey = "conditions"
	observedKey   = "observedGeneration"
)

// KnowsDifferences is false for most objects, and then the server is not known to
// drop or refuse anything.
func (s *Session) KnowsDifferences() bool { return s.known.differences != nil || s.known.limits != nil }

// DropsObserved reports whether the server is known to drop the top-level
// observedGeneration.
func (s *Session) DropsObserved() bool { return s.known.differences.Drops(observedKey) }

// DropsStamps reports whether it is known to drop that of a condition.
func (s *Session) DropsStamps() bool {
	return s.known.differences.Drops(conditionsKey, "*", observedKey)
}

// OfferAgain makes the next write send values that the server is known not to keep.
func (s *Session) OfferAgain() { s.known.differences = s.known.differences.Without(fieldsKey) }

const fieldsKey = "fields"

func (s *Session) changes(from, to metav1.Object) []diff.Change {
	return diff.Changes(s.keyed(from), s.keyed(to))
}

// keyed returns a status with its conditions keyed by type. Of a condition's
// time it says only that there is one, since a new time is never a change by itself.
func (s *Session) keyed(obj metav1.Object) diff.Object {
	state, byType := s.layout.State(obj), diff.Object{}
	for _, c := range state.Conditions {
		key := c.Type
		for byType[key] != nil {
			key += "+" // a duplicate
		}
		byType[key] = diff.Object{
			"status": string(c.Status), "reason": c.Reason, "message": c.Message,
			observedKey: c.ObservedGeneration, "lastTransitionTime": fields.HasTime(&c),
		}
	}
	for conditionType, extras := range s.timelessExtras(obj) {
		if entry, ok := byType[conditionType].(diff.Object); ok {
			maps.Insert(entry, maps.All(extras.(diff.Object)))
		}
	}
	status := diff.Object{conditionsKey: byType, observedKey: state.Observed}
	if encoded, err := s.layout.EncodeFields(obj); err == nil { // or it counts as a change, and the write says why
		status[fieldsKey] = encoded
	} else {
		status[fieldsKey] = err.Error()
	}
	return status
}

// timelessExtras returns the keys that metav1.Condition lacks, by condition type.
// Many setters move a lastUpdateTime on every call, so of a time it too says only
// that there is one.
func (s *Session) timelessExtras(obj metav1.Object) diff.Object {
	byType := diff.Object{}
	for conditionType, extras := range s.layout.Extras(obj) {
		for key, value := range extras {
			if diff.IsTime(value) {
				extras[key] = true
			}
		}
		byType[conditionType] = extras
	}
	return byType
}
