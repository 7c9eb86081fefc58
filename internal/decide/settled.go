package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// Settled reports whether a stored state is healthy and finished at this
// generation, for an object that is not being deleted. It then needs no baseline
// and no stamps, and a pass that succeeds with no edits would decide on it again.
// Most passes are such, and this is far cheaper than deciding. It says no
// whenever it is in doubt.
func (r *Rules) Settled(stored fields.State, generation int64, hasObserved bool) bool {
	if r.Summarize != nil || r.Unstamped != nil || generation == 0 || r.Primary && hasObserved && stored.Observed != generation {
		return false
	}
	missing, next := r.required, -1
	for i := range stored.Conditions {
		c := &stored.Conditions[i]
		// A condition that is in the set's order cannot be a duplicate.
		place := r.placeOf(c.Type, next)
		if place < next && fields.Find(stored.Conditions[:i], c.Type) != nil || !fields.HasTime(c) {
			return false
		}
		if next = max(next, place+1); place == undeclared {
			if role := (&Owner{Rules: r}).Role(c.Type); c.Type == "" || role == Computed || role == Retired {
				return false
			}
			continue
		}
		settled, required := r.settledAt(place, c)
		if !settled || c.ObservedGeneration != generation {
			return false
		}
		if required {
			missing--
		}
	}
	return missing == 0
}

func (r *Rules) settledAt(place int, c *metav1.Condition) (settled, required bool) {
	if place == summaryPlace {
		return c.Status == metav1.ConditionTrue && c.Reason == conditions.ReasonSatisfied && c.Message == "", true
	}
	healthy := r.Members[place].Healthy
	if healthy == metav1.ConditionTrue {
		return c.Status == metav1.ConditionTrue, true
	}
	return (healthy == "" || c.Status == healthy) && !r.IsFailure(c) && !r.isPlaceholder(c), slices.Contains(r.AlwaysPresent, c.Type)
}
