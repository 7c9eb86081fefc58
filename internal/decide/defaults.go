package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// This file takes the conditions in a CRD's default for status as the baseline.
// They say only that nothing has reported yet, so the first write replaces them.

// isDefault recognises one of the guard's conditions as the CRD's default gave it.
// No write leaves the placeholder time or, in a type with no time, omits the stamp.
func (in *Input) isDefault(c *metav1.Condition) bool {
	if c == nil || c.ObservedGeneration != 0 || c.Status != metav1.ConditionUnknown || fields.HasTime(c) || !in.Owns(c.Type) {
		return false
	}
	return fields.HasPlaceholderTime(c) || !in.NoStamps && (c.Reason == conditions.ReasonPending || c.Reason == "")
}

// keepsDefault reports whether an edit is the stored default, untouched.
func (in *Input) keepsDefault(edit *metav1.Condition) bool {
	return in.isDefault(edit) && fields.Same(edit, fields.Find(in.Stored.Conditions, edit.Type))
}

// HasDefault reports whether any of the guard's conditions is still the default.
func (in *Input) HasDefault() bool {
	for i := range in.Stored.Conditions {
		if in.isDefault(&in.Stored.Conditions[i]) {
			return true
		}
	}
	return false
}

// defaultSuffices reports whether a default that has the summary and the positive
// inputs also says all else that the guard's own baseline would.
func (in *Input) defaultSuffices() bool {
	stored := in.Stored.Conditions
	if slices.ContainsFunc(in.AlwaysPresent, func(name string) bool { return fields.Find(stored, name) == nil }) {
		return false
	}
	// Of all summaries, kstatus knows only one by this name.
	ready, reconciling := fields.Find(stored, "Ready"), fields.Find(stored, ConditionReconciling)
	return !in.Kstatus || in.Stored.Observed < 0 || ready != nil && ready.Status != metav1.ConditionTrue ||
		reconciling != nil && reconciling.Status == metav1.ConditionTrue
}

// replaceDefault gives a condition what the guard's own baseline would. That
// leaves out a negative one, which as Unknown would hold back the summary for good.
func (d *Decider) replaceDefault(conditionType string) {
	switch member := d.in.Member(conditionType); {
	case conditionType == d.in.Summary, member != nil && member.Healthy == metav1.ConditionTrue:
		d.put(conditionType, d.in.Set.Baseline())
	case slices.Contains(d.in.AlwaysPresent, conditionType):
		d.put(conditionType, d.in.placeholder())
	}
}
