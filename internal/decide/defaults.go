package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/value"
)

// This file takes the conditions in a CRD's default for status as the baseline.
// They say only that nothing has reported yet, so the first write replaces them.

// isDefault recognises one of the guard's conditions as the CRD's default gave it.
// No write leaves the placeholder time or, in a type with no time, omits the generation.
func (in *Input) isDefault(c *metav1.Condition) bool {
	if c == nil || c.ObservedGeneration != 0 || c.Status != metav1.ConditionUnknown || value.HasTime(c) || !in.Owns(c.Type) {
		return false
	}
	return value.HasPlaceholderTime(c) || !in.NoConditionGeneration && (c.Reason == conditions.ReasonPending || c.Reason == "")
}

// hasDefault reports whether any of the guard's conditions is still the default.
func (in *Input) hasDefault() bool {
	for i := range in.Stored.Conditions {
		if in.isDefault(&in.Stored.Conditions[i]) {
			return true
		}
	}
	return false
}

// defaultSuffices reports whether a default that has the summary also says all
// else that the guard's own baseline would.
func (in *Input) defaultSuffices() bool {
	if slices.ContainsFunc(in.AlwaysPresent, func(name string) bool { return in.Stored.Find(name) == nil }) {
		return false
	}
	// Of all summaries, kstatus knows only one by this name.
	ready := in.Stored.Find("Ready")
	return !in.Kstatus || in.Stored.Observed < 0 || ready != nil && ready.Status != metav1.ConditionTrue || in.Stored.IsTrue(ConditionReconciling)
}

// replaceDefault gives a condition what the guard's own baseline would. That
// leaves out a negative one, which as Unknown would hold back the summary for good.
func (d *decider) replaceDefault(conditionType string) {
	switch {
	case conditionType == d.Summary, d.IsPositive(conditionType):
		d.put(conditionType, d.Set.Baseline())
	case slices.Contains(d.AlwaysPresent, conditionType):
		d.put(conditionType, d.placeholder())
	}
}
