package decide

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/value"
)

// This file is about inputs that another party writes with no observedGeneration. They are
// reset before the function first runs for a generation, so whatever value they have after
// that was written since. To give them one would not do: a party that applies its condition
// would leave it there, and one that updates would fight over it.

// needsReset reports whether the guard has yet to record this generation: at the top level if it
// can, since readers go by that, and otherwise in the summary. If the server keeps neither,
// only this process knows, and the next resets them again.
func (in *Input) needsReset() bool {
	switch {
	case in.ByOthers == nil || in.Generation == 0 || in.concluded():
		return false
	case in.setsObserved():
		return in.Stored.Observed != in.Generation
	}
	return in.ResetFor != in.Generation && !in.lastWritten().Names(in.Generation)
}

func (in *Input) lastWritten() freshness.Generation {
	if summary := in.Stored.Find(in.Summary); summary != nil {
		return freshness.Of(summary, in.Stored.Observed)
	}
	return 0
}

// othersAreOutdated reports whether the stored values may be an earlier
// generation's. A healthy object with no generation anywhere is from before the
// guard, and is taken at its word.
func (in *Input) othersAreOutdated() bool {
	if !in.needsReset() {
		return false
	}
	last := in.lastWritten()
	inherited := last == 0 && in.ResetFor == 0 && in.Stored.IsTrue(in.Summary)
	return !max(last, 0).Proves(in.Generation) && !inherited
}

// resetOthers is part of every write, since the baseline may have been refused.
func (d *decider) resetOthers() {
	if !d.othersAreOutdated() {
		return
	}
	for _, conditionType := range d.ByOthers {
		if c := d.next.Find(conditionType); c != nil && c.ObservedGeneration != d.Generation && value.Same(c, d.Stored.Find(c.Type)) {
			expire(c, 0, earlierGeneration)
		}
	}
}

// recordReset makes a baseline show that it is this generation's.
func (d *decider) recordReset() {
	outdated, summary := d.othersAreOutdated(), progressing()
	if d.deleting() {
		summary = d.deletion("", "")
	} else if !outdated {
		summary = verdictOf(d.next.Find(d.Summary))
	}
	if d.put(d.Summary, summary); outdated && d.Kstatus {
		d.next.Remove(ConditionStalled)
	}
	if !d.setsObserved() {
		return
	}
	d.next.Observed = d.Generation
	for i := range d.next.Conditions {
		c := &d.next.Conditions[i]
		// The new generation would vouch for these.
		if outdated && d.Role(c.Type) == Declared && d.IsInput(c.Type) && c.ObservedGeneration == 0 && c.Status != metav1.ConditionUnknown && !d.isGuards(c) {
			expire(c, 0, earlierGeneration)
		}
	}
}
