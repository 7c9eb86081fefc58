package decide

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
)

// StampInputs gives the selected declared conditions in state the stamp that
// readers would infer for them, in place, and reports whether any changed. From
// then on an unstamped one is known to come from the body, and advancing the
// top-level generation cannot freshen what no pass looked at.
func (in *Input) StampInputs(state fields.State, selected func(*metav1.Condition) bool) (changed bool) {
	for i := range state.Conditions {
		c := &state.Conditions[i]
		if c.ObservedGeneration == in.Generation || in.Role(c.Type) != Declared || !selected(c) || in.keepsDefault(c) {
			continue
		}
		if c != fields.Find(state.Conditions, c.Type) {
			continue // a duplicate, which a stamp would make look like the body's edit
		}
		stamp := freshness.Of(c, state.Observed)
		switch {
		case in.isGuards(c) && (stamp < 0 || stamp.Ahead(in.Generation)):
			c.ObservedGeneration = in.Generation // once Unknown, nothing would clear it
		case stamp < 0 || stamp.Ahead(in.Generation):
			// No stamp could keep this stale for good.
			expire(c, in.Generation, fmt.Sprintf("last reported for generation %d, which this object has not had", stamp))
		case stamp != 0 && c.ObservedGeneration != 0:
			continue
		case stamp != 0:
			c.ObservedGeneration = int64(stamp)
		case stamp.Proves(in.Generation) || !in.unfinished():
			c.ObservedGeneration = in.Generation
		default:
			c.ObservedGeneration = in.Generation - 1
		}
		changed = true
	}
	return changed
}

// StoredInputsAreCurrent is for a type with no stamps. It reports whether the
// stored inputs count for this generation even if the body does not set them.
func (in *Input) StoredInputsAreCurrent() bool {
	stamp := freshness.Stamp(max(in.Stored.Observed, 0))
	return stamp.Proves(in.Generation) || stamp == 0 && !in.unfinished()
}

// backdateUnproven gives the unproven inputs a stamp that no generation has.
// Their type does not store it.
func (d *Decider) backdateUnproven() {
	for _, conditionType := range d.in.Unproven {
		if c := fields.Find(d.next, conditionType); c != nil {
			c.ObservedGeneration = -1
		}
	}
}

// unfinished reports whether the guard has been at work on the object without
// reaching its first top-level generation. Then an input with no stamp may be
// from any spec so far. Any other such input is from before the guard, and is
// taken at its word.
func (in *Input) unfinished() bool {
	summary := fields.Find(in.Stored.Conditions, in.Summary)
	healthy := summary != nil && summary.Status == metav1.ConditionTrue && !in.IsFailure(fields.Find(in.Stored.Conditions, in.Failure))
	// A body may be done with a generation long before it says so.
	return in.Primary && !in.NoObserved && !storesStamps(in.Stored.Conditions) && (!healthy || in.Observed == SetByBody)
}

// expireInputs is for a write with the current top-level generation, which
// readers take for the stamp of every condition that has none. Where stamps are
// not stored, it makes the stale inputs Unknown. It also reports whether any
// stays stale only if the server keeps a stamp, when none shows that it does.
func (d *Decider) expireInputs() (needsStamps, expired bool) {
	for i := range d.next {
		switch c := &d.next[i]; {
		case freshness.Of(c, 0).Holds(d.in.Generation) || d.in.Role(c.Type) != Declared:
		case d.in.IsFailure(c): // it is no input, and once Unknown it would never be removed
		case d.in.NoStamps:
			expired = expired || c.Status != metav1.ConditionUnknown
			expire(c, d.in.Generation, earlierGeneration)
		default:
			needsStamps = !storesStamps(d.in.Stored.Conditions)
		}
	}
	return needsStamps, expired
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

func storesStamps(stored []metav1.Condition) bool {
	return slices.ContainsFunc(stored, func(c metav1.Condition) bool { return c.ObservedGeneration != 0 })
}
