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

// needsReset reports whether the guard has yet to record this generation: at the
// top level if it can, since readers go by that, and otherwise in the summary.
func (in *Input) needsReset() bool {
	switch {
	case in.Unstamped == nil || in.Generation == 0:
		return false
	case in.setsObserved():
		return in.Stored.Observed != in.Generation
	}
	return !in.NoStamps && !in.lastWritten().Names(in.Generation)
}

func (in *Input) lastWritten() freshness.Stamp {
	if summary := fields.Find(in.Stored.Conditions, in.Summary); summary != nil {
		return freshness.Of(summary, in.Stored.Observed)
	}
	return 0
}

// unstampedAreOutdated reports whether the stored values may be an earlier
// generation's. A healthy object with no generation anywhere is from before the
// guard, and is taken at its word.
func (in *Input) unstampedAreOutdated() bool {
	if !in.needsReset() {
		return false
	}
	summary, last := fields.Find(in.Stored.Conditions, in.Summary), in.lastWritten()
	inherited := last == 0 && summary != nil && summary.Status == metav1.ConditionTrue
	return !max(last, 0).Proves(in.Generation) && !inherited
}

// resetUnstamped is part of every write, since the baseline may have been refused.
func (d *Decider) resetUnstamped() {
	in := &d.in
	if !in.unstampedAreOutdated() {
		return
	}
	for _, conditionType := range in.Unstamped {
		if c := fields.Find(d.next, conditionType); c != nil && c.ObservedGeneration != in.Generation && fields.Same(c, fields.Find(in.Stored.Conditions, c.Type)) {
			expire(c, 0, earlierGeneration)
		}
	}
}

// recordReset makes a baseline show that it is this generation's, and returns its
// top-level generation.
func (d *Decider) recordReset() (observed int64) {
	in, outdated := &d.in, d.in.unstampedAreOutdated()
	summary := progressing()
	if in.Latest.GetDeletionTimestamp() != nil {
		summary = d.deleting("", "")
	} else if !outdated {
		summary = verdictOf(fields.Find(d.next, in.Summary))
	}
	if d.put(in.Summary, summary); outdated && in.Kstatus {
		d.remove(ConditionStalled)
	}
	if !in.setsObserved() {
		return in.Stored.Observed
	}
	for i := range d.next {
		c := &d.next[i]
		// The new generation would vouch for these.
		if outdated && in.Role(c.Type) == Declared && c.ObservedGeneration == 0 && c.Status != metav1.ConditionUnknown && !in.isGuards(c) {
			expire(c, 0, earlierGeneration)
		}
	}
	return in.Generation
}

// acceptUnstamped takes the body's edit without its stamp.
func (d *Decider) acceptUnstamped(edit metav1.Condition, stored *metav1.Condition) {
	if stored != nil && verdictOf(&edit) == verdictOf(stored) {
		edit = *stored
	} else {
		d.in.repair(&edit)
		edit.ObservedGeneration = 0
	}
	d.next = append(d.next, edit)
}
