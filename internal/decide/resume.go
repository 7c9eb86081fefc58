package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// This file is about a write that cannot tell how the pass will end. An earlier wait or
// failure stands, or it would come and go in every retry, unless the body has moved on.

// movedOn reports whether the body has news of an input, beyond a new message.
func (d *Decider) movedOn() bool {
	in := &d.in
	return slices.ContainsFunc(in.Members, func(m conditions.Member) bool {
		next, stored := fields.Find(d.next, m.Type), fields.Find(in.Stored.Conditions, m.Type)
		if in.isDefault(stored) {
			stored = nil
		}
		switch {
		case m.Healthy == "", in.IsFailure(stored):
			return false
		case next == nil:
			return stored != nil
		case next.Reason == string(conditions.Stale), in.isPlaceholder(next), verdictOf(next) == in.Set.Baseline():
			return false // the guard's own doing
		}
		return stored == nil || next.Status != stored.Status || next.Reason != stored.Reason ||
			stored.ObservedGeneration != 0 && next.ObservedGeneration != stored.ObservedGeneration
	})
}

// dropCause replaces the cause of an earlier wait or failure with what the inputs say now.
// It claims no health.
func (d *Decider) dropCause(inputs conditions.Verdict) {
	in := &d.in
	switch {
	case in.Latest.GetDeletionTimestamp() != nil:
		inputs = d.deleting("", "")
	case inputs.Status == metav1.ConditionTrue:
		inputs = progressing()
	}
	if fields.Find(d.next, in.Summary) != nil && !d.isTrue(in.Summary) {
		d.put(in.Summary, inputs)
	}
	if in.Kstatus && (d.isTrue(ConditionReconciling) || d.isTrue(ConditionStalled)) && !in.isOverdue(fields.Find(d.next, ConditionStalled)) {
		d.remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(inputs))
	}
}
