package decide

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
)

// NeedsBaseline reports whether anything must be stored before the body runs.
func (in *Input) NeedsBaseline() bool {
	return in.lacksConditions() || in.needsReset()
}

func (in *Input) lacksConditions() bool {
	// A set of negative conditions has none to miss, but a new object is still in progress.
	inProgress := in.Kstatus && in.setsObserved() && in.Stored.Observed <= 0 && in.Generation > 0
	lacks := len(in.Stored.Conditions) == 0 && (inProgress || in.AlwaysPresent != nil) || in.baselineLacks() != nil || in.HasDefault() && !in.defaultSuffices()
	return lacks && in.Latest.GetDeletionTimestamp() == nil
}

// baselineLacks is nothing under a True summary, as after an upgrade that adds an input. An
// Unknown would contradict that, and lowering it would make every healthy object flap.
func (in *Input) baselineLacks() []string {
	if isTrueIn(in.Stored.Conditions, in.Summary) {
		return nil
	}
	return in.missing()
}

// catchUpOnBaseline adds the inputs that baselineLacks has put off, and the body has not set.
func (d *Decider) catchUpOnBaseline() {
	for _, conditionType := range d.in.missing() {
		if fields.Find(d.next, conditionType) == nil {
			d.put(conditionType, d.in.Set.Baseline())
		}
	}
}

// missing returns which of the summary and the guard's positive inputs are not stored.
func (in *Input) missing() (types []string) {
	if in.Summary != "" && fields.Find(in.Stored.Conditions, in.Summary) == nil {
		types = append(types, in.Summary)
	}
	for i, member := range in.Members {
		if member.Healthy == metav1.ConditionTrue && fields.FindNear(in.Stored.Conditions, i+1, member.Type) == nil && in.Role(member.Type) == Declared {
			types = append(types, member.Type)
		}
	}
	return types
}

// baseline returns the stored state with the missing conditions added as Unknown,
// and those from the CRD's default replaced.
func (d *Decider) baseline() fields.State {
	in, stored := &d.in, d.in.Stored
	if !in.NeedsBaseline() && !in.HasDefault() {
		return stored
	}
	d.next = d.next[:0]
	for _, c := range stored.Conditions {
		switch {
		case fields.Find(d.next, c.Type) != nil:
		case in.isDefault(&c):
			d.replaceDefault(c.Type)
		default:
			d.next = append(d.next, c)
		}
	}
	for _, conditionType := range in.baselineLacks() {
		d.put(conditionType, in.Set.Baseline())
	}
	for _, conditionType := range in.AlwaysPresent {
		if fields.Find(d.next, conditionType) == nil {
			d.put(conditionType, in.placeholder())
		}
	}
	observed := stored.Observed
	if in.needsReset() {
		d.resetUnstamped()
		observed = d.recordReset()
	}
	unfinished := in.lacksConditions() || !d.isTrue(in.Summary)
	if in.Kstatus && unfinished && !d.isTrue(ConditionStalled) && !d.isTrue(ConditionReconciling) {
		d.put(ConditionReconciling, asTrue(in.Set.Baseline()))
	}
	d.dropEarlyPlaceholders()
	d.dropUnwanted()
	in.setTransitionTimes(d.next)
	return fields.State{Conditions: d.next, Observed: observed}
}
