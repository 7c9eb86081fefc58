package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// This file keeps the conditions that are always present. Such a condition is
// Unknown until a reconcile gets through, and then False wherever it would be absent.

var asExpected = conditions.Verdict{Status: metav1.ConditionFalse, Reason: ReasonAsExpected}

// isPlaceholder recognises the baseline of a condition that is always present.
// Functions use the set's own baseline reason, so it has another.
func (r *Rules) isPlaceholder(c *metav1.Condition) bool {
	return c.Status == metav1.ConditionUnknown && c.Reason == ReasonNotReported && slices.Contains(r.AlwaysPresent, c.Type)
}

// placeholder names the object, so that a function which mirrors a child's is seen
// to have made an edit.
func (in *Input) placeholder() conditions.Verdict {
	return conditions.Verdict{Status: metav1.ConditionUnknown, Reason: ReasonNotReported, Message: "no reconcile has reported on this for " + fields.Describe(in.Latest)}
}

// isGuards reports whether a member has a value that the guard gives and clears.
func (r *Rules) isGuards(c *metav1.Condition) bool { return r.standsForAbsence(c) || r.IsFailure(c) }

func (r *Rules) standsForAbsence(c *metav1.Condition) bool {
	return r.isPlaceholder(c) || c.Status == metav1.ConditionFalse && slices.Contains(r.AlwaysPresent, c.Type)
}

func (d *decider) fillAlwaysPresent(effects effects) {
	gotThrough := effects.failure == unset
	for _, conditionType := range d.AlwaysPresent {
		c, stored := d.next.Find(conditionType), d.Stored.Find(conditionType)
		switch {
		case c == nil && d.Outcome.Ending == Tolerated:
		case c == nil && !gotThrough && (stored == nil || d.isPlaceholder(stored) || d.isDefault(stored)):
			d.put(conditionType, d.placeholder())
		case c == nil, gotThrough && d.isPlaceholder(c):
			d.put(conditionType, asExpected)
		case d.standsForAbsence(c):
			c.ObservedGeneration = d.Generation // as absence holds for any generation
		}
	}
}

// clear removes a condition, unless it is always present.
func (d *decider) clear(conditionType string) {
	if slices.Contains(d.AlwaysPresent, conditionType) {
		d.put(conditionType, asExpected)
	} else {
		d.next.Remove(conditionType)
	}
}
