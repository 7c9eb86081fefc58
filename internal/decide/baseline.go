package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/value"
)

// NeedsBaseline reports whether anything must be stored before the function runs.
func (in *Input) NeedsBaseline() bool { return in.lacksConditions() || in.needsReset() }

func (in *Input) lacksConditions() bool {
	summary := in.Stored.Find(in.Summary)
	switch {
	case in.deleting(), in.concluded():
		return false
	case summary == nil && in.Summary != "", in.hasDefault() && !in.defaultSuffices():
		return true
	case len(in.Stored.Conditions) == 0 && (in.AlwaysPresent != nil || in.Kstatus && in.setsObserved() && in.Stored.Observed <= 0 && in.Generation > 0):
		return true // a set of negative conditions has none to miss, but a new object is still in progress
	}
	// A missing input reads as Unknown, so it can wait for the next write under a summary that
	// says as much. Under a True one, as after an upgrade, it would make a healthy object flap.
	return !in.isDefault(summary) && !in.Stored.IsTrue(in.Summary) && slices.ContainsFunc(in.Members, in.lacks)
}

func (in *Input) lacks(member conditions.Member) bool {
	return member.Healthy == metav1.ConditionTrue && in.Stored.Find(member.Type) == nil && in.Role(member.Type) == Declared
}

// addMissing gives the summary and the guard's positive inputs their baseline, if they have none.
func (d *decider) addMissing() {
	if d.deleting() || d.concluded() || d.Outcome.Reason == ReasonStatusRejected { // an input may be what the server does not take
		return
	}
	if d.Summary != "" && d.next.Find(d.Summary) == nil {
		d.put(d.Summary, d.Set.Baseline())
	}
	for _, member := range d.Members {
		if d.lacks(member) {
			d.put(member.Type, d.Set.Baseline())
		}
	}
}

// isLate recognises the baseline of an input that an upgrade has added to a healthy object. It is
// no news until a reconcile ends without it, and is never stored beside a True summary.
func (d *decider) isLate(c metav1.Condition) bool {
	return c.Status == metav1.ConditionUnknown && d.Stored.Find(c.Type) == nil && d.edit(c.Type) == nil && d.IsInput(c.Type)
}

// baseline returns the stored state with the missing conditions added as Unknown,
// and those from the CRD's default replaced.
func (d *decider) baseline() value.State {
	if !d.NeedsBaseline() && !d.hasDefault() || d.concluded() {
		return value.NewState(slices.Clone(d.Stored.Conditions), d.Stored.Observed)
	}
	for _, c := range d.Stored.Conditions {
		switch {
		case d.next.Find(c.Type) != nil:
		case d.isDefault(&c):
			d.replaceDefault(c.Type)
		default:
			d.next.Put(c)
		}
	}
	if !d.Stored.IsTrue(d.Summary) {
		d.addMissing()
	}
	for _, conditionType := range d.AlwaysPresent {
		if d.next.Find(conditionType) == nil {
			d.put(conditionType, d.placeholder())
		}
	}
	if d.next.Observed = d.Stored.Observed; d.needsReset() {
		d.resetOthers()
		d.recordReset()
	}
	unfinished := d.lacksConditions() || !d.next.IsTrue(d.Summary)
	if d.Kstatus && unfinished && !d.next.IsTrue(ConditionStalled) && !d.next.IsTrue(ConditionReconciling) {
		d.put(ConditionReconciling, asTrue(d.Set.Baseline()))
	}
	d.dropUnwanted()
	d.setTransitionTimes(d.next.State)
	return d.next.State
}
