package decide

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/valid"
)

// view shows a list of conditions as an object of the reconcile's generation.
type view struct {
	metav1.Object
	generation int64
	conditions []metav1.Condition
}

func (v *view) GetGeneration() int64              { return v.generation }
func (v *view) GetConditions() []metav1.Condition { return v.conditions }

// health is what the next conditions say of the object, before the outcome is taken into account.
func (d *decider) health() conditions.Verdict {
	switch {
	case d.conclusion != nil:
		return d.finalVerdict()
	case d.OwnSummary:
		return d.ownVerdict()
	}
	return d.summarize(d.next.Conditions)
}

// summarize adds up the inputs in list, without those that the guard itself has set.
func (d *decider) summarize(list []metav1.Condition) conditions.Verdict {
	if guards := func(c metav1.Condition) bool { return d.IsFailure(&c) || d.isPlaceholder(&c) }; slices.ContainsFunc(list, guards) {
		list = slices.DeleteFunc(slices.Clone(list), guards)
	}
	if effectsOf[d.Outcome.Ending].summary == lowerOnly && d.Stored.IsTrue(d.Summary) && slices.ContainsFunc(list, d.isLate) {
		list = slices.Clone(list)
		for i := range list {
			if d.isLate(list[i]) {
				list[i].Status = metav1.ConditionTrue
			}
		}
	}
	object := &view{d.Latest, d.Generation, list}
	verdict := d.Set.Summarize(object)
	if d.Summarize == nil {
		return verdict
	}
	var custom conditions.Verdict
	if err := caught.Panic(func() { custom = d.Summarize(d.Set, object) }); err != nil {
		d.panic = err
	} else if rank(custom.Status) <= rank(verdict.Status) {
		return custom
	}
	return verdict
}

// record applies an ending's effects, given what the inputs add up to.
func (d *decider) record(effects effects, inputs conditions.Verdict) {
	cause := conditions.Verdict{Status: metav1.ConditionFalse, Reason: d.Outcome.Reason, Message: d.Outcome.Message}
	if effects.failure == unsetIfOver {
		if effects.failure = leave; d.movedOn() && !d.showsRejection(d.Stored) {
			effects.failure = unset
			d.dropCause(inputs)
		}
	}
	health, isNew := d.moveSummary(effects, inputs, cause)

	switch stored, next := d.Stored.Find(d.Failure), d.next.Find(d.Failure); {
	case d.next.IsTrue(d.Failure) && !d.IsFailure(next) && freshness.Of(next, 0).Holds(d.Generation):
		// The function has a cause of its own.
	case effects.failure == set:
		d.put(d.Failure, conditions.Verdict{Status: metav1.ConditionTrue, Reason: d.FailureReason(valid.Reason(cause.Reason)), Message: cause.Message})
	case effects.failure == unset && d.IsFailure(next):
		d.clear(d.Failure)
	case effects.failure == leave && d.IsFailure(stored) && !d.fromBackup(stored.ObservedGeneration):
		d.next.Put(*stored) // over the function's own value, until a reconcile gets through
	}

	switch {
	case !d.Computes(ConditionPaused):
	case effects.paused == set:
		d.put(ConditionPaused, asTrue(cause))
	case effects.paused == unset && d.next.IsTrue(ConditionPaused):
		d.next.Remove(ConditionPaused)
		if d.isOverdue(d.next.Find(ConditionStalled)) {
			d.next.Remove(ConditionStalled) // the time starts again
		}
	}

	if d.Kstatus {
		if d.next.Observed == d.Generation && d.Stored.Observed != d.Generation {
			d.dropStaleStalled()
		}
		d.recordKstatus(effects.stalled, health, isNew)
	}
}

// dropStaleStalled is for a write that advances the top-level generation, after
// which kstatus would take an old Stalled for the verdict on the new spec.
func (d *decider) dropStaleStalled() {
	if c := d.next.Find(ConditionStalled); c != nil && !freshness.Of(c, d.Stored.Observed).Holds(d.Generation) {
		d.next.Remove(ConditionStalled)
	}
}

// moveSummary sets the summary. It returns the object's health as kstatus
// should see it, and whether this write is the one that says so.
func (d *decider) moveSummary(effects effects, inputs, cause conditions.Verdict) (health conditions.Verdict, isNew bool) {
	switch deleting := d.deleting(); {
	case d.OwnSummary:
		return d.moveOwnSummary(effects, inputs, cause)
	case deleting && effects.summary == lowerOnly:
		return d.lowerSummary(d.deletion("", cause.Message))
	case deleting:
		health = d.deletion(cause.Reason, cause.Message)
	case effects.summary == lowerOnly:
		return d.lowerSummary(inputs)
	case d.conclusion != nil:
		health = inputs
	case effects.summary == fromInputs:
		health = d.nameMisspelt(inputs)
	case effects.failure != set || !d.KeepSummary:
		health = cause
	case d.inputsEdited() && (!d.NoConditionGeneration || d.NoStatusGeneration || d.next.Observed != 0):
		d.put(d.Summary, inputs)
		return cause, true
	default:
		// The function failed before it learned anything that could raise the summary, or no
		// generation is stored yet, so that a True would pass for every later spec's.
		d.lowerSummary(inputs)
		return cause, true
	}
	d.put(d.Summary, health)
	return health, true
}

func (d *decider) recordKstatus(stalled action, health conditions.Verdict, isNew bool) {
	healthy := health.Status == metav1.ConditionTrue
	switch {
	case stalled == leave:
		if !healthy && !d.next.IsTrue(ConditionStalled) && (isNew || !d.next.IsTrue(ConditionReconciling)) {
			d.put(ConditionReconciling, asTrue(health))
		}
	case stalled == set:
		d.next.Remove(ConditionReconciling)
		d.put(ConditionStalled, asTrue(health))
	case stalled == setUnlessHealthy && !healthy:
		d.next.Remove(ConditionReconciling)
		d.put(ConditionStalled, d.overdue(health))
	case !healthy:
		d.next.Remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(health))
	case d.NoStatusGeneration && d.Latest.GetGeneration() > d.Generation:
		// kstatus has no other way to see that the spec moved on.
		d.next.Remove(ConditionStalled)
		d.put(ConditionReconciling, asTrue(progressing()))
	default:
		d.next.Remove(ConditionStalled)
		d.next.Remove(ConditionReconciling)
	}
}

// lowerSummary applies a computed summary unless that would raise the stored
// one or hide its cause. It returns what stands, and whether that is new.
func (d *decider) lowerSummary(computed conditions.Verdict) (conditions.Verdict, bool) {
	if d.Summary == "" {
		return computed, false
	}
	stored, standing := d.next.Find(d.Summary), progressing()
	if stored != nil && (stored.Status != metav1.ConditionTrue || freshness.Of(stored, d.Stored.Observed).Holds(d.Generation)) {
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
	d.put(d.Summary, computed)
	return computed, true
}

// mayReword reports whether a write that does not end the reconcile may replace the
// cause in the stored summary. That of a wait or a failure must stand, or it
// would come and go in every reconcile.
func (d *decider) mayReword(stored *metav1.Condition) bool {
	if stored == nil || stored.Status == metav1.ConditionTrue {
		return true
	}
	if d.deleting() {
		// A deletion raises the generation, so a stale summary is from before it.
		return !freshness.Of(stored, 0).Holds(d.Latest.GetGeneration()) || stored.Reason == ReasonDeleting && d.Outcome.Ending == Paused
	}
	if d.isDefault(d.Stored.Find(d.Summary)) {
		return d.inputsEdited() // a default has no cause to keep
	}
	restated := d.summarize(d.Stored.Conditions)
	return stored.Status == restated.Status && stored.Reason == restated.Reason && d.inputsEdited()
}

// deletion words the summary of a deleting object around the reconcile's own cause.
func (d *decider) deletion(reason, message string) conditions.Verdict {
	var holders string
	switch finalizers := d.Latest.GetFinalizers(); {
	case d.HeldBy != "":
		holders = "the finalizer " + d.HeldBy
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
