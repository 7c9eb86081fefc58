package decide

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/value"
)

// This file is about declared conditions that the function has not set. Readers take the
// top-level generation for that of any condition which has none, so to advance it would
// vouch for what no reconcile has looked at.

// carried returns such a condition with the generation that it describes.
func (d *decider) carried(c metav1.Condition) metav1.Condition {
	if c.ObservedGeneration == d.Generation || d.NoConditionGeneration && !d.IsInput(c.Type) && c.Type != d.Summary {
		return c
	}
	described, unsaid := freshness.Of(&c, d.Stored.Observed), c.ObservedGeneration == 0
	if c.Type == d.Summary && described.Holds(d.Generation) {
		return c // only the function says that its summary is for this generation
	}
	if d.NoConditionGeneration {
		described = max(described, 0)
	}
	switch unreal := described < 0 || d.fromBackup(int64(described)); {
	case unreal && d.isGuards(&c):
		c.ObservedGeneration = d.Generation // once Unknown, nothing would clear it
	case unreal && d.IsInput(c.Type):
		// No generation could keep this stale for good.
		expire(&c, d.Generation, fmt.Sprintf("last reported for generation %d, which this object has not had", described))
	case unreal:
	case described != 0:
		c.ObservedGeneration = int64(described)
	case described.Proves(d.Generation), d.NoConditionGeneration && d.NoStatusGeneration:
		c.ObservedGeneration = d.Generation
	default:
		c.ObservedGeneration = d.inheritedGeneration()
	}
	// A setter that rewrites the list may have set it too. As Unknown, the next setting will show.
	if doubtful := d.Edits.Touched[c.Type] && d.Outcome.Ending == Succeeded; (unsaid || doubtful) && c.Status != metav1.ConditionUnknown && d.IsInput(c.Type) && !d.isGuards(&c) && !freshness.Of(&c, 0).Holds(d.Generation) {
		if d.recheck = d.Outcome.Ending == Succeeded; doubtful {
			expire(&c, d.Generation, earlierGeneration)
		}
	}
	return c
}

// inheritedGeneration is for a condition of which nothing says which spec it describes. If it
// is from before the guard, a success takes it at its word, and a write that says nothing
// about health leaves it so.
func (d *decider) inheritedGeneration() int64 {
	switch ending := d.Outcome.Ending; {
	case d.unfinished():
	case ending == Succeeded:
		return d.Generation
	case effectsOf[ending].summary == lowerOnly && ending != Paused && d.next.Observed != d.Generation:
		return 0
	}
	return d.Generation - 1
}

// unfinished reports whether the guard has been at work on the object without
// reaching its first top-level generation. Then an input with none may be
// from any spec so far.
func (d *decider) unfinished() bool {
	healthy := d.Stored.IsTrue(d.Summary) && !d.IsFailure(d.Stored.Find(d.Failure))
	// A function may be done with a generation long before it says so.
	return d.Primary && !d.NoStatusGeneration && !d.storesGenerations && (!healthy || d.Observed == SetByFunction)
}

func storesGenerations(stored value.State) bool {
	return slices.ContainsFunc(stored.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != 0 })
}

// expireInputs is for a write with the current top-level generation. Where a condition's own
// is not stored, it makes the stale inputs Unknown. It reports whether any stays stale only
// if the server keeps that, when none shows that it does.
func (d *decider) expireInputs() (needsGenerations bool) {
	for i := range d.next.Conditions {
		switch c := &d.next.Conditions[i]; {
		case freshness.Of(c, 0).Holds(d.Generation) || d.Role(c.Type) != Declared || !d.IsInput(c.Type) && !d.isUnvouched(c):
		case d.IsFailure(c): // it does not count, and once Unknown it would never be removed
		case c.ObservedGeneration > d.Generation: // someone has already seen a later spec
		case d.NoConditionGeneration:
			expire(c, d.Generation, earlierGeneration)
		default:
			needsGenerations = !d.storesGenerations
		}
	}
	return needsGenerations
}

const earlierGeneration = "last reported for an earlier generation"

// reasonCompleted is how an operation's condition says that its work is done.
// The work would be done again if that were lost, and the guard cannot tell which
// conditions are operations' until they run.
const reasonCompleted = "Completed"

func expire(c *metav1.Condition, generation int64, message string) {
	if c.Reason != reasonCompleted || c.Status == metav1.ConditionTrue {
		c.Reason = string(conditions.Stale)
	}
	c.Status, c.Message, c.ObservedGeneration = metav1.ConditionUnknown, message, generation
}

// Handout returns the conditions for the function to work on: the stored ones, with any baseline
// that is not stored yet. Each says which generation it describes, though the server may not.
func Handout(in *Input) value.State {
	d, state := newDecider(in), in.Stored
	if in.Outcome.Ending == Starting && (in.hasDefault() || in.NeedsBaseline()) {
		state = d.baseline()
	}
	if in.NoConditionGeneration && !in.NoStatusGeneration && in.concluded() {
		state.Observed = in.Generation // or the function would find its work stale, and do it again
	}
	var next value.Builder
	for i, c := range state.Conditions {
		switch edit := in.Edits.Set.Find(c.Type); {
		case in.IsSettled(c.Type):
			c.ObservedGeneration = in.Generation
		case edit != nil && (in.IsFailure(&c) || in.OwnSummary && c.Type == in.Summary && edit.Status != c.Status):
			c = *edit // the function's own value waits for the end
		case c.ObservedGeneration == in.Generation || state.Find(c.Type) != &state.Conditions[i] || in.Role(c.Type) == ByOthers:
			continue
		case edit != nil && c.ObservedGeneration == 0 && !in.Computes(c.Type):
			c.ObservedGeneration = cmp.Or(edit.ObservedGeneration, in.Generation)
		case in.Role(c.Type) == Declared:
			c = d.carried(c)
		}
		if value.Same(&c, &state.Conditions[i]) {
			continue
		}
		if next.Conditions == nil {
			next.State = value.NewState(slices.Clone(state.Conditions), state.Observed)
		}
		next.Put(c)
	}
	if next.Conditions == nil {
		return state
	}
	return next.State
}
