package decide

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/valid"
)

// view shows a list of conditions as an object of the pass's generation.
type view struct {
	metav1.Object
	generation int64
	conditions []metav1.Condition
}

func (v *view) GetGeneration() int64              { return v.generation }
func (v *view) GetConditions() []metav1.Condition { return v.conditions }

// summarize adds up the inputs in list, without those that the guard itself has set.
func (d *Decider) summarize(list []metav1.Condition) conditions.Verdict {
	in := &d.in
	if in.Failure != "" || in.AlwaysPresent != nil {
		if guards := func(c metav1.Condition) bool { return in.IsFailure(&c) || in.isPlaceholder(&c) }; slices.ContainsFunc(list, guards) {
			list = slices.DeleteFunc(slices.Clone(list), guards)
		}
	}
	if effectsOf[in.Outcome.Ending].summary == lowerOnly && isTrueIn(in.Stored.Conditions, in.Summary) {
		// An input that an upgrade has added is no news until a pass ends without it.
		for _, conditionType := range in.missing() {
			if fields.Find(list, conditionType) == nil {
				list = append(slices.Clip(list), metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, ObservedGeneration: in.Generation})
			}
		}
	}
	d.view = view{in.Latest, in.Generation, list}
	verdict := in.Set.Summarize(&d.view)
	if in.Summarize == nil {
		return verdict
	}
	var custom conditions.Verdict
	if err := caught.Panic(func() { custom = in.Summarize(in.Set, &d.view) }); err != nil {
		d.panic = err
	} else if rank(custom.Status) <= rank(verdict.Status) {
		return custom
	}
	return verdict
}

// record applies an ending's effects, given what the inputs add up to.
func (d *Decider) record(effects effects, inputs conditions.Verdict, observed int64) {
	in := &d.in
	cause := conditions.Verdict{Status: metav1.ConditionFalse, Reason: in.Outcome.Reason, Message: in.Outcome.Message}
	if effects.failure == unsetIfOver {
		if effects.failure = leave; d.movedOn() && !in.showsRejection(in.Stored.Conditions) {
			effects.failure = unset
			d.dropCause(inputs)
		}
	}
	health, isNew := d.moveSummary(effects, inputs, cause)

	switch stored, next := fields.Find(in.Stored.Conditions, in.Failure), fields.Find(d.next, in.Failure); {
	case d.isTrue(in.Failure) && !in.IsFailure(next) && freshness.Of(next, 0).Holds(in.Generation):
		// The body has a cause of its own.
	case effects.failure == set:
		d.put(in.Failure, conditions.Verdict{Status: metav1.ConditionTrue, Reason: in.FailureReason(valid.Reason(cause.Reason)), Message: cause.Message})
	case effects.failure == unset && in.IsFailure(next):
		d.clear(in.Failure)
	case effects.failure == leave && in.IsFailure(stored) && !d.fromBackup(stored.ObservedGeneration):
		d.keep(*stored) // over the body's own value, until a pass gets through
	}

	switch {
	case !in.Primary:
	case effects.paused == set:
		d.put(ConditionPaused, asTrue(cause))
	case effects.paused == unset && d.isTrue(ConditionPaused):
		d.remove(ConditionPaused)
		if in.isOverdue(fields.Find(d.next, ConditionStalled)) {
			d.remove(ConditionStalled) // the time starts again
		}
	}

	if in.Kstatus {
		if observed == in.Generation && observed != in.Stored.Observed {
			d.dropStaleStalled()
		}
		d.recordKstatus(effects.stalled, health, isNew)
	}
}

// dropStaleStalled is for a write that advances the top-level generation, after
// which kstatus would take an old Stalled for the verdict on the new spec.
func (d *Decider) dropStaleStalled() {
	if c := fields.Find(d.next, ConditionStalled); c != nil && !freshness.Of(c, d.in.Stored.Observed).Holds(d.in.Generation) {
		d.remove(ConditionStalled)
	}
}

// moveSummary sets the summary. It returns the object's health as kstatus
// should see it, and whether this write is the one that says so.
func (d *Decider) moveSummary(effects effects, inputs, cause conditions.Verdict) (health conditions.Verdict, isNew bool) {
	in := &d.in
	switch deleting := in.Latest.GetDeletionTimestamp() != nil; {
	case deleting && effects.summary == lowerOnly:
		return d.lowerSummary(d.deleting("", cause.Message))
	case deleting:
		health = d.deleting(cause.Reason, cause.Message)
	case effects.summary == lowerOnly:
		return d.lowerSummary(inputs)
	case effects.summary == fromInputs:
		health = d.nameMisspelt(inputs)
	case effects.failure != set || !in.KeepSummary:
		health = cause
	case d.inputsEdited():
		d.put(in.Summary, inputs)
		return cause, true
	default:
		// The body failed before it learned anything that could raise the summary.
		d.lowerSummary(inputs)
		return cause, true
	}
	d.put(in.Summary, health)
	return health, true
}

func (d *Decider) recordKstatus(stalled action, health conditions.Verdict, isNew bool) {
	healthy := health.Status == metav1.ConditionTrue
	switch {
	case stalled == leave:
		if !healthy && !d.isTrue(ConditionStalled) && (isNew || !d.isTrue(ConditionReconciling)) {
			d.put(ConditionReconciling, asTrue(health))
		}
	case stalled == set:
		d.remove(ConditionReconciling)
		d.put(ConditionStalled, asTrue(health))
	case stalled == setUnlessHealthy && !healthy:
		d.remove(ConditionReconciling)
		d.put(ConditionStalled, d.in.overdue(health))
	case !healthy:
		d.remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(health))
	case d.in.NoObserved && d.in.Latest.GetGeneration() > d.in.Generation:
		// kstatus has no other way to see that the spec moved on.
		d.remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(progressing()))
	default:
		d.remove(ConditionStalled)
		d.remove(ConditionReconciling)
	}
}

// lowerSummary applies a computed summary unless that would raise the stored
// one or hide its cause. It returns what stands, and whether that is new.
func (d *Decider) lowerSummary(computed conditions.Verdict) (conditions.Verdict, bool) {
	in := &d.in
	if in.Summary == "" {
		return computed, false
	}
	stored, standing := fields.Find(d.next, in.Summary), progressing()
	if stored != nil && (stored.Status != metav1.ConditionTrue || freshness.Of(stored, in.Stored.Observed).Holds(in.Generation)) {
		standing = verdictOf(stored)
	}
	switch {
	case rank(computed.Status) < rank(standing.Status):
	case computed.Status == standing.Status && computed.Status != metav1.ConditionTrue && d.mayReword(stored):
	case stored == nil || stored.Status != standing.Status:
		computed = standing // a True for an earlier generation no longer counts
	default:
		return standing, false
	}
	d.put(in.Summary, computed)
	return computed, true
}

// mayReword reports whether a write that does not end the pass may replace the
// cause in the stored summary. That of a wait or a failure must stand, or it
// would come and go in every pass.
func (d *Decider) mayReword(stored *metav1.Condition) bool {
	in := &d.in
	if stored == nil || stored.Status == metav1.ConditionTrue {
		return true
	}
	if in.Latest.GetDeletionTimestamp() != nil {
		// A deletion raises the generation, so a stale summary is from before it.
		return !freshness.Of(stored, 0).Holds(in.Latest.GetGeneration()) || stored.Reason == ReasonDeleting && in.Outcome.Ending == Paused
	}
	if in.isDefault(fields.Find(in.Stored.Conditions, in.Summary)) {
		return d.inputsEdited() // a default has no cause to keep
	}
	restated := d.summarize(in.Stored.Conditions)
	return stored.Status == restated.Status && stored.Reason == restated.Reason && d.inputsEdited()
}

func (d *Decider) inputsEdited() bool {
	return slices.ContainsFunc(d.in.Members, func(m conditions.Member) bool {
		next, stored := fields.Find(d.next, m.Type), fields.Find(d.in.Stored.Conditions, m.Type)
		if d.in.isDefault(stored) {
			return m.Healthy != "" && next != nil && !d.in.isPlaceholder(next) && verdictOf(next) != d.in.Set.Baseline()
		}
		if next != nil && stored != nil && stored.ObservedGeneration == 0 && d.in.NoStamps {
			return m.Healthy != "" && verdictOf(next) != verdictOf(stored)
		}
		return m.Healthy != "" && !fields.Same(next, stored)
	})
}

// deleting words the summary of a deleting object around the pass's own cause.
func (d *Decider) deleting(reason, message string) conditions.Verdict {
	var holders string
	switch finalizers := d.in.Latest.GetFinalizers(); {
	case d.in.HeldBy != "":
		holders = "the finalizer " + d.in.HeldBy
	case len(finalizers) == 0:
		holders = "its grace period"
	case len(finalizers) == 1:
		holders = "the finalizer " + finalizers[0]
	default:
		holders = "the finalizers " + strings.Join(finalizers, ", ")
	}
	verdict := conditions.Verdict{Status: metav1.ConditionFalse, Reason: cmp.Or(reason, ReasonDeleting), Message: "deletion waits for " + holders}
	if message != "" {
		verdict.Message += ": " + message
	}
	return verdict
}

func rank(status metav1.ConditionStatus) int {
	switch status {
	case metav1.ConditionFalse:
		return 0
	case metav1.ConditionTrue:
		return 2
	default:
		return 1
	}
}

func asTrue(v conditions.Verdict) conditions.Verdict {
	v.Status = metav1.ConditionTrue
	return v
}

func progressing() conditions.Verdict {
	return conditions.Verdict{Status: metav1.ConditionUnknown, Reason: ReasonProgressing, Message: "no reconcile has finished for this generation yet"}
}
