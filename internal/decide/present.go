package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// This file keeps the conditions that are always present. Such a condition is
// Unknown until a pass gets through, and then False wherever it would be absent.

var asExpected = conditions.Verdict{Status: metav1.ConditionFalse, Reason: ReasonAsExpected}

// isPlaceholder recognises the baseline of a condition that is always present.
// Bodies use the set's own baseline reason, so it has another.
func (r *Rules) isPlaceholder(c *metav1.Condition) bool {
	return c.Status == metav1.ConditionUnknown && c.Reason == ReasonNotReported && slices.Contains(r.AlwaysPresent, c.Type)
}

// placeholder names the object, so that a body which mirrors a child's is seen
// to have made an edit.
func (in *Input) placeholder() conditions.Verdict {
	return conditions.Verdict{Status: metav1.ConditionUnknown, Reason: ReasonNotReported, Message: "no reconcile has reported on this for " + fields.Describe(in.Latest)}
}

// isGuards reports whether a member has a value that the guard gives and clears.
func (r *Rules) isGuards(c *metav1.Condition) bool { return r.standsForAbsence(c) || r.IsFailure(c) }

func (r *Rules) standsForAbsence(c *metav1.Condition) bool {
	return r.isPlaceholder(c) || c.Status == metav1.ConditionFalse && slices.Contains(r.AlwaysPresent, c.Type)
}

func (d *Decider) fillAlwaysPresent(effects effects) {
	gotThrough := effects.failure == unset
	for _, conditionType := range d.in.AlwaysPresent {
		c, stored := fields.Find(d.next, conditionType), fields.Find(d.in.Stored.Conditions, conditionType)
		switch {
		case c == nil && d.in.Outcome.Ending == Tolerated:
		case c == nil && !gotThrough && (stored == nil || d.in.isPlaceholder(stored) || d.in.isDefault(stored)):
			d.put(conditionType, d.in.placeholder())
		case c == nil, gotThrough && d.in.isPlaceholder(c):
			d.put(conditionType, asExpected)
		case d.in.standsForAbsence(c):
			c.ObservedGeneration = d.in.Generation // as absence holds for any generation
		}
	}
}

// dropEarlyPlaceholders keeps a healthy object that an earlier release left from gaining an
// Unknown input beside a True summary.
func (d *Decider) dropEarlyPlaceholders() {
	if d.in.AlwaysPresent != nil && d.isTrue(d.in.Summary) {
		d.next = slices.DeleteFunc(d.next, func(c metav1.Condition) bool {
			return d.in.isPlaceholder(&c) && d.in.Member(c.Type).Healthy != "" && fields.Find(d.in.Stored.Conditions, c.Type) == nil
		})
	}
}

// clear removes a condition, unless it is always present.
func (d *Decider) clear(conditionType string) {
	if slices.Contains(d.in.AlwaysPresent, conditionType) {
		d.put(conditionType, asExpected)
	} else {
		d.remove(conditionType)
	}
}
