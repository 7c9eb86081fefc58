package decide

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// This file keeps the final conditions. Once one is True, it and not the outcome of a
// reconcile says how the object is.

// IsSettled reports whether a final condition is stored as True, so that nothing may change it.
func (in *Input) IsSettled(conditionType string) bool {
	return slices.Contains(in.Final, conditionType) && in.Stored.IsTrue(conditionType)
}

func (in *Input) concluded() bool { return slices.ContainsFunc(in.Final, in.IsSettled) }

func (r *Rules) isBadEnd(conditionType string) bool {
	return r.healthy(conditionType) == metav1.ConditionFalse
}

// concludes reports whether the function has made a final condition True.
func (in *Input) concludes(conditionType string) bool {
	return slices.Contains(in.Final, conditionType) && !in.Computes(conditionType) && in.Edits.Set.IsTrue(conditionType) && !in.Edits.Removed[conditionType]
}

// mayConclude is true however the reconcile ends, since the work is over. But the result of the work
// may be among edits that were lost, and a function that finds it finished would not report that again.
func (in *Input) mayConclude(conditionType string) bool {
	contradicts := func(other string) bool {
		// Of two ends at once, the bad one counts.
		return in.isBadEnd(other) != in.isBadEnd(conditionType) && (in.IsSettled(other) || in.isBadEnd(other) && in.concludes(other) && !in.concluded())
	}
	return !in.Incomplete && !in.Edits.Rescued[conditionType] && !slices.ContainsFunc(in.Final, contradicts)
}

// checkConcluded fails if the function has itself lost the edits that go with a final condition.
func (in *Input) checkConcluded() error {
	for _, conditionType := range in.Final {
		if in.Edits.Rescued[conditionType] && in.concludes(conditionType) && !in.concluded() {
			return fmt.Errorf("the reconcile function marked %s and then read or wrote its object, which drops the status fields that it had set: call status.Flush first", conditionType)
		}
	}
	return nil
}

// concludedBy returns the final condition that is True in the next status, or nil. If another
// writer has stored both sorts, it is the bad one.
func (in *Input) concludedBy() (conclusion *metav1.Condition) {
	for _, conditionType := range in.Final {
		c := in.Stored.Find(conditionType)
		if !in.IsSettled(conditionType) {
			if c = in.Edits.Set.Find(conditionType); !in.concludes(conditionType) || !in.mayConclude(conditionType) {
				continue
			}
		}
		if conclusion == nil || in.isBadEnd(conditionType) && !in.isBadEnd(conclusion.Type) {
			conclusion = c
		}
	}
	return conclusion
}

// keepFinal makes the final conditions that are True hold for this generation, whichever they were stored for.
func (d *decider) keepFinal() {
	for _, conditionType := range d.Final {
		if d.IsSettled(conditionType) {
			d.next.Put(*d.Stored.Find(conditionType))
		}
		if d.next.IsTrue(conditionType) {
			d.next.Find(conditionType).ObservedGeneration = d.Generation
		}
	}
}

func (d *decider) finalVerdict() conditions.Verdict {
	verdict := verdictOf(d.next.Find(d.conclusion.Type))
	if d.isBadEnd(d.conclusion.Type) {
		verdict.Status = metav1.ConditionFalse
	}
	return verdict
}
