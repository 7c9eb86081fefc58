package plan

import (
	"github.com/statusguard/statusguard/internal/value"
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

// change tells wording from substance only if the draft is limited.
func (w *Write) change() change {
	draft := w.Draft
	if w.differences == nil && !draft.Limited && !draft.Equal(w.Stored.State) {
		return substance
	}
	found := w.changeTo(draft.Version)
	if found == substance && draft.Limited && draft.Underived != nil && w.changeTo(draft.Underived) <= wording {
		return wording // a field that is derived from a message changes as often as that does
	}
	return found
}

func (w *Write) changeTo(next *value.Version) (greatest change) {
	for _, c := range changes(w.Stored, next) {
		var conditionType, key string
		if path := c.Path; len(path) == 3 && path[0] == value.ConditionsKey {
			conditionType, key = path[1], path[2]
		}
		switch futile, dropped := w.differences.Futile(c), w.differences.Drops(c.Path...); {
		case (futile || dropped) && key == "status" && w.Owner.Owns(conditionType):
			return lostBefore
		case futile:
		case key == "message", dropped:
			greatest = max(greatest, wording)
		default:
			greatest = substance
		}
	}
	return greatest
}

const fieldsKey = "fields"

func changes(from, to *value.Version) []value.Change { return value.Changes(keyed(from), keyed(to)) }

// keyed returns a status with its conditions keyed by type. Of a time in a condition it says
// only that there is one: many setters move a lastUpdateTime on every call.
func keyed(version *value.Version) value.Object {
	status, byType := version.Status(), value.Object{}
	for _, c := range version.Conditions {
		entry := value.Object{
			"status": string(c.Status), "reason": c.Reason, "message": c.Message,
			value.ObservedKey: c.ObservedGeneration, "lastTransitionTime": value.HasTime(&c),
		}
		extras, _ := status.Extras[c.Type].(value.Object)
		for key, extra := range extras {
			if entry[key] = extra; value.IsTime(extra) {
				entry[key] = true
			}
		}
		key := c.Type
		for byType[key] != nil {
			key += "+" // a duplicate
		}
		byType[key] = entry
	}
	return value.Object{value.ConditionsKey: byType, value.ObservedKey: version.Observed, fieldsKey: status.Fields}
}
