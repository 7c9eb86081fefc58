package decide

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
)

// This file is about inputs that another party writes with no stamp. They are
// reset before the body first runs for a generation, so whatever value they have
// after that was written since. A stamp would not do: a party that applies its
// condition would leave it there, and one that updates would fight over it.

// needsReset reports whether the guard has stored nothing for this generation.
func (in *Input) needsReset() bool {
	if in.Unstamped == nil || in.Generation == 0 || in.NoStamps && (in.NoObserved || !in.OwnsObserved()) {
		return false
	}
	return !in.lastWritten().Names(in.Generation)
}

func (in *Input) lastWritten() freshness.Stamp {
	if summary := fields.Find(in.Stored.Conditions, in.Summary); summary != nil {
		return freshness.Of(summary, in.Stored.Observed)
	}
	return 0
}

// unstampedAreCurrent is for a status that needs a reset. A healthy object with no
// generation anywhere is from before the guard, and is taken at its word.
func (in *Input) unstampedAreCurrent() bool {
	summary := fields.Find(in.Stored.Conditions, in.Summary)
	return in.lastWritten() <= 0 && in.Generation == 1 || in.lastWritten() == 0 && summary != nil && summary.Status == metav1.ConditionTrue
}

// resetUnstamped is part of every write, since the baseline may have been refused.
func (d *Decider) resetUnstamped() {
	in := &d.in
	if !in.needsReset() || in.unstampedAreCurrent() {
		return
	}
	for _, conditionType := range in.Unstamped {
		if c := fields.Find(d.next, conditionType); c != nil && c.ObservedGeneration == 0 && fields.Same(c, fields.Find(in.Stored.Conditions, c.Type)) {
			expire(c, 0, earlierGeneration)
		}
	}
}

// recordReset makes a baseline show that it is this generation's. It returns the
// top-level generation, which has to show that where stamps are not stored.
func (d *Decider) recordReset() (observed int64) {
	in, current := &d.in, d.in.unstampedAreCurrent()
	if current {
		d.put(in.Summary, verdictOf(fields.Find(d.next, in.Summary)))
	} else {
		d.put(in.Summary, progressing())
		if in.Kstatus {
			d.remove(ConditionStalled)
		}
	}
	if !in.NoStamps {
		return in.Stored.Observed
	}
	for i := range d.next {
		c := &d.next[i]
		if isInput := in.Role(c.Type) == Declared && !in.standsForAbsence(c) && !in.IsFailure(c); isInput && !current && c.Status != metav1.ConditionUnknown {
			expire(c, 0, earlierGeneration)
		}
	}
	return in.Generation
}

// acceptUnstamped takes the body's edit, but not a stamp that it has in memory.
func (d *Decider) acceptUnstamped(edit metav1.Condition, stored *metav1.Condition) {
	if stored != nil && verdictOf(&edit) == verdictOf(stored) {
		edit = *stored
	} else {
		d.in.repair(&edit)
		edit.ObservedGeneration = 0
	}
	d.next = append(d.next, edit)
}
