package decide

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
)

// baseline returns the stored state with the missing conditions added as Unknown.
func (d *Decider) baseline() fields.State {
	in, stored := &d.in, d.in.Stored
	if in.Latest.GetDeletionTimestamp() != nil {
		return stored
	}
	var missing []string
	need := func(conditionType string) {
		if conditionType != "" && fields.Find(stored.Conditions, conditionType) == nil {
			missing = append(missing, conditionType)
		}
	}
	need(in.Summary)
	for _, member := range in.Members {
		if member.Healthy == metav1.ConditionTrue {
			need(member.Type)
		}
	}
	// A set of negative conditions has none to miss, but a new object is still in progress.
	unseen := in.Kstatus && !in.NoObserved && stored.Observed <= 0 && in.Generation > 0 && len(stored.Conditions) == 0
	if missing == nil && !unseen {
		return stored
	}
	d.next = d.next[:0]
	for _, c := range stored.Conditions {
		if fields.Find(d.next, c.Type) == nil {
			d.next = append(d.next, c)
		}
	}
	for _, conditionType := range missing {
		d.put(conditionType, in.Set.Baseline())
	}
	if in.Kstatus && !d.isTrue(ConditionStalled) && !d.isTrue(ConditionReconciling) {
		d.put(ConditionReconciling, asTrue(in.Set.Baseline()))
	}
	d.setTransitionTimes()
	return fields.State{Conditions: d.next, Observed: stored.Observed}
}
