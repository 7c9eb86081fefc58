package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// This file is about a write that cannot tell how the reconcile will end. An earlier wait or
// failure stands, or it would come and go in every retry, unless the function has moved on.

// movedOn reports whether the function has news of an input, beyond a new message.
func (d *decider) movedOn() bool {
	return slices.ContainsFunc(d.Members, func(m conditions.Member) bool {
		return d.changed(m, false) && !d.IsFailure(d.Stored.Find(m.Type))
	})
}

func (d *decider) inputsEdited() bool {
	return slices.ContainsFunc(d.Members, func(m conditions.Member) bool { return d.changed(m, true) })
}

// changed reports whether the function has changed an input. What the guard does to one is no news.
func (d *decider) changed(m conditions.Member, byMessage bool) bool {
	stored, next := d.Stored.Find(m.Type), d.next.Find(m.Type)
	switch {
	case m.Healthy == "":
		return false
	case d.edit(m.Type) == nil || next == nil:
		return d.removes(m.Type) && stored != nil && !d.isDefault(stored)
	case stored == nil || d.isDefault(stored):
		return verdictOf(next) != d.Set.Baseline() && !d.isPlaceholder(next)
	}
	return next.Status != stored.Status || next.Reason != stored.Reason || byMessage && next.Message != stored.Message ||
		next.ObservedGeneration != stored.ObservedGeneration && (stored.ObservedGeneration != 0 || byMessage && !d.NoConditionGeneration)
}

// dropCause replaces the cause of an earlier wait or failure with what the inputs say now.
// It claims no health.
func (d *decider) dropCause(inputs conditions.Verdict) {
	switch {
	case d.deleting():
		inputs = d.deletion("", "")
	case inputs.Status == metav1.ConditionTrue:
		inputs = progressing()
	}
	if d.Computes(d.Summary) && d.next.Find(d.Summary) != nil && !d.next.IsTrue(d.Summary) {
		d.put(d.Summary, inputs)
	}
	if d.Kstatus && (d.next.IsTrue(ConditionReconciling) || d.next.IsTrue(ConditionStalled)) && !d.isOverdue(d.next.Find(ConditionStalled)) {
		d.next.Remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(inputs))
	}
}
