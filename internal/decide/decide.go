package decide

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// Input is all that a decision depends on.
type Input struct {
	Owner
	Stored  value.State
	Edits   value.Edits
	Outcome Outcome
	// Generation is the one that the reconcile began with, and Latest has the newest
	// metadata that it has seen.
	Generation int64
	Latest     metav1.Object
	// HeldBy is the finalizer whose cleanup has not finished, or "".
	HeldBy string
	Now    time.Time

	// Limits are what the server is known to refuse.
	Limits refusal.Limits
	// These are set where the type or the CRD is known to lack the top-level
	// observedGeneration, or that of a condition.
	NoStatusGeneration, NoConditionGeneration bool
	// Incomplete is set if some of the function's edits could not be kept.
	Incomplete bool
	Hints
}

// Hints are what this process has learned in earlier reconciles of the object.
type Hints struct {
	// ResetFor is the last generation for which it has stored a status, and so reset the inputs of others.
	ResetFor int64
	Rival    Rival
	// Awaited are the declared conditions that the function has
	// left unreported. One that turns up later is another party's.
	Awaited map[string]bool
	Author  Author
}

// Decision is the next status.
type Decision struct {
	value.State
	// Healthy says whether the inputs add up to True, or the function's own summary is.
	Healthy bool
	// DryRunFirst is set if the status would be false should the server keep only part
	// of it, and there is cause to think that it might.
	DryRunFirst bool
	// Recheck is set if a condition is stale which the function may have set in a way that did not show.
	Recheck bool
	// Awaited is the next [Hints.Awaited].
	Awaited map[string]bool
	// Author is the next [Hints.Author], once it has been told what is stored.
	Author Author
	// Panic is that of Rules.Summarize, whose wording was then not used.
	Panic error
}

// decider is one decision in the making.
type decider struct {
	Input
	next value.Builder
	// assigned is set if the function has assigned the whole status.
	assigned bool
	// storesGenerations is set if any stored condition has an observedGeneration.
	storesGenerations bool
	// conclusion is the final condition that has ended the object's work, or nil.
	conclusion *metav1.Condition

	author  Author
	recheck bool
	panic   error
}

// Decide returns the next status.
func Decide(in *Input) Decision {
	d := newDecider(in)
	if in.Outcome.Ending == Starting {
		return Decision{State: d.baseline(), Awaited: in.Awaited}
	}
	effects := d.effects()
	d.next.Observed = d.observed(effects)
	d.acceptEdits()
	d.keepFinal()
	d.resetOthers()
	d.fillAlwaysPresent(effects)
	needsGenerations := d.next.Observed == in.Generation && d.expireInputs()
	inputs := d.health()
	d.record(effects, inputs)
	busy := in.Kstatus && in.Limits.Types != nil && (d.next.IsTrue(ConditionReconciling) || d.next.IsTrue(ConditionStalled))
	if d.dropUnwanted(); busy && in.readsAsCurrent(d.next.State) {
		d.next.Observed = in.withheld(d.next.Observed)
	}
	in.setTransitionTimes(d.next.State)

	recovers := in.showsRejection(in.Stored) && (d.next.IsTrue(in.Summary) || !in.Outcome.Failure() && !in.showsRejection(d.next.State))
	return Decision{
		State: d.next.State, Healthy: inputs.Status == metav1.ConditionTrue, DryRunFirst: needsGenerations || recovers,
		Recheck: d.recheck, Awaited: d.awaited(), Author: d.author, Panic: d.panic,
	}
}

// effects are the ending's, as the state of the object alters them.
func (d *decider) effects() effects {
	effects := effectsOf[d.Outcome.Ending]
	switch {
	case d.conclusion != nil && !d.deleting():
		if effects.summary, effects.stalled = fromInputs, unset; d.isBadEnd(d.conclusion.Type) {
			effects.stalled = set
		}
	case effects.stalled == unset && d.outOfTime():
		// kstatus reads Stalled only once the generation is observed.
		effects.stalled, effects.finishes = setUnlessHealthy, true
	case d.Bare && d.Summary == "" && effects.stalled == set:
		effects.finishes = false // with no condition to say otherwise, kstatus would read that as success
	case d.OwnSummary && effects.summary == fromInputs:
		effects.finishes = d.vouches()
		d.recheck = !effects.finishes && d.NoConditionGeneration && d.ResetFor != d.Generation
	}
	return effects
}

func (in *Input) deleting() bool { return in.Latest.GetDeletionTimestamp() != nil }

// showsRejection looks for the one sign that a new process has of a server which does not keep
// the status. So only the end of a reconcile replaces it, and only a failure does so untried.
func (in *Input) showsRejection(state value.State) bool {
	summary := state.Find(in.Summary)
	return summary != nil && summary.Reason == ReasonStatusRejected
}

// dropUnwanted removes the retired conditions, those that the guard adds of its own accord
// if the schema refuses them, and late inputs beside a True summary.
func (d *decider) dropUnwanted() {
	healthy := d.next.IsTrue(d.Summary)
	unwanted := func(c metav1.Condition) bool {
		return slices.Contains(d.Retired, c.Type) || slices.Contains(d.Limits.Types, c.Type) || healthy && d.isLate(c)
	}
	if slices.ContainsFunc(d.next.Conditions, unwanted) {
		d.next.Drop(unwanted)
	}
	d.dropNeedlessReconciling()
}

// setsObserved reports whether the guard itself advances the top-level generation.
func (in *Input) setsObserved() bool {
	return in.Primary && !in.NoStatusGeneration && in.Observed != SetByFunction
}

func (d *decider) observed(effects effects) int64 {
	switch stored := d.Stored.Observed; {
	case !d.Primary || d.NoStatusGeneration:
		return stored
	case d.conclusion != nil:
		return d.Generation
	case d.Observed == SetByFunction && d.Edits.Observed != nil:
		return min(*d.Edits.Observed, d.Generation)
	case d.Observed == WhenFinished && effects.finishes, d.Observed == OnEveryReconcile && d.Outcome.EndsReconcile():
		return d.Generation
	case d.Observed == WhenFinished && d.Deadline > 0 && d.NoConditionGeneration && d.Outcome.EndsReconcile():
		return d.Generation // nothing else can say which generation the clock runs for
	case d.fromBackup(stored):
		return 0
	default:
		return stored
	}
}

func (in *Input) fromBackup(generation int64) bool {
	return freshness.Generation(generation).Ahead(in.Generation) && freshness.Generation(generation).Ahead(in.Latest.GetGeneration())
}

// setTransitionTimes compares with what is stored, not with what was in memory,
// so a condition that flips and flips back within a reconcile keeps its time.
func (in *Input) setTransitionTimes(state value.State) {
	for i := range state.Conditions {
		next := &state.Conditions[i]
		stored := in.Stored.Find(next.Type)
		switch {
		case stored != nil && stored.Status == next.Status && value.HasTime(stored) && !in.restartsClock(next, state):
			next.LastTransitionTime = stored.LastTransitionTime
		case value.Same(stored, next) && !in.Owns(next.Type):
		default:
			next.LastTransitionTime = metav1.NewTime(in.Now.Truncate(time.Second))
		}
	}
}

// put sets a condition in the next list, for this generation.
func (d *decider) put(conditionType string, verdict conditions.Verdict) {
	if conditionType == "" || d.IsSettled(conditionType) {
		return
	}
	c := metav1.Condition{Type: conditionType, Status: verdict.Status, Reason: verdict.Reason, Message: verdict.Message, ObservedGeneration: d.Generation}
	if !value.Alike(&c, d.Stored.Find(conditionType)) {
		valid.Condition(&c)
	}
	d.next.Put(c)
}
