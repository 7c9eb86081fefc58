package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/freshness"
)

// This file is about a summary that the function owns. The guard only ever lowers it.

// Author says who gave the stored summary its words. A setter that finds its value there leaves
// no sign, so without this the guard would replace what the function has just said again, and the two
// would take turns. The zero value knows of none.
type Author struct {
	wording uint32
	// guard is set unless it was the function, on this occasion.
	guard bool
	occasion
}

// occasion is a reconcile, as far as it can be told from the one before. An error's text may differ every time.
type occasion struct {
	generation int64
	ending     Ending
	reason     string
}

func (in *Input) occasion() occasion {
	return occasion{in.Generation, in.Outcome.Ending, in.Outcome.Reason}
}

// Of returns a decision's author, for the summary that the server has made of that.
func (a Author) Of(stored *metav1.Condition) Author {
	if a != (Author{}) && stored != nil {
		a.wording = wording(stored)
	}
	return a
}

func (a Author) wrote(c *metav1.Condition) bool { return a != Author{} && a.wording == wording(c) }

// isImposed recognises the cause of a wait or a failure, as the guard has stored it.
func (in *Input) isImposed(c *metav1.Condition) bool {
	if in.Author.wrote(c) {
		return in.Author.guard
	}
	return c.Status == metav1.ConditionFalse && slices.Contains([]string{ReasonFailed, ReasonPanic, ReasonStatusRejected}, c.Reason)
}

// heedsSummary lets only a reconcile that has got through raise it. From a flush, that would
// come and go in every retry of one that fails later.
func (in *Input) heedsSummary() bool {
	edit, stored, conclusion := in.Edits.Set.Find(in.Summary), in.Stored.Find(in.Summary), in.concludedBy()
	switch {
	case edit == nil:
		return true
	case edit.Status == metav1.ConditionTrue && conclusion != nil:
		return !in.isBadEnd(conclusion.Type)
	case edit.Status == metav1.ConditionTrue:
		return in.Outcome.Ending == Succeeded || in.KeepSummary && in.Outcome.Failure()
	case edit.Status != metav1.ConditionFalse && effectsOf[in.Outcome.Ending].summary == lowerOnly:
		return stored == nil || !in.isImposed(stored) || !freshness.Of(stored, 0).Holds(in.Generation)
	}
	return !in.Edits.Touched[in.Summary] || !in.isImposed(edit) // a setter may have rewritten the whole list
}

// vouches reports whether the function has spoken for this generation.
func (d *decider) vouches() bool {
	stored := d.Stored.Find(d.Summary)
	observed := d.Edits.Observed != nil && *d.Edits.Observed >= d.Generation || d.Stored.Observed == d.Generation && d.Observed != OnEveryReconcile
	return observed || d.edit(d.Summary) != nil || stored == nil || freshness.Of(stored, d.Stored.Observed).Holds(d.Generation)
}

// isUnvouched recognises a True summary that the function has given for an earlier generation.
func (d *decider) isUnvouched(c *metav1.Condition) bool {
	return d.OwnSummary && c.Type == d.Summary && c.Status == metav1.ConditionTrue && !d.vouches()
}

func (d *decider) ownVerdict() conditions.Verdict {
	// With no top-level generation, a function that sets its summary only when that changes has no other way to vouch.
	c, trusted := d.next.Find(d.Summary), d.Outcome.Ending == Succeeded && d.NoStatusGeneration
	if c == nil || d.isUnvouched(c) && !trusted {
		return progressing()
	}
	return verdictOf(c)
}

// moveOwnSummary does for the function's own summary what moveSummary does for a computed one.
func (d *decider) moveOwnSummary(effects effects, health, cause conditions.Verdict) (_ conditions.Verdict, isNew bool) {
	c, edited := d.next.Find(d.Summary), d.edit(d.Summary) != nil
	if stored := d.Stored.Find(d.Summary); edited {
		d.author = Author{occasion: d.occasion()}
	} else if stored != nil && d.Author.wrote(stored) {
		d.author = d.Author
	}
	if d.deleting() {
		cause = d.deletion(cause.Reason, cause.Message)
	}
	leftOver := c != nil && !edited && d.isImposed(c)
	switch {
	case effects.summary == lowerOnly:
		return health, edited
	case effects.summary == fromCause && d.KeepSummary && d.Outcome.Failure():
		return cause, true
	case effects.summary == fromCause:
		if c == nil || !d.explains(c, edited) {
			return d.impose(cause), true
		}
	case effects.stalled == set: // the work has ended badly
		if c == nil || c.Status != metav1.ConditionFalse || leftOver {
			d.impose(health)
		}
	case leftOver && d.deleting():
		return d.impose(cause), true
	case leftOver && d.conclusion == nil:
		return d.impose(notReported), true
	case leftOver:
		d.impose(notReported)
	}
	return health, true
}

var notReported = conditions.Verdict{
	Status: metav1.ConditionFalse, Reason: ReasonNotReported, Message: "the last wait or failure is over, but the controller has not set this condition since",
}

// impose gives the summary the guard's own words, and returns them.
func (d *decider) impose(verdict conditions.Verdict) conditions.Verdict {
	d.put(d.Summary, verdict)
	d.author = Author{guard: true}
	return verdict
}

// explains reports whether the function has itself said why it has waited or failed.
func (d *decider) explains(c *metav1.Condition, edited bool) bool {
	current := freshness.Of(c, d.Stored.Observed).Holds(d.Generation) || d.NoConditionGeneration
	again := d.Author.wrote(c) && d.Author.occasion == d.occasion()
	switch {
	case d.Outcome.Reason == ReasonStatusRejected:
		return false
	case c.Status == metav1.ConditionUnknown && !d.Outcome.Failure():
		// The guard's cause is always False, so this one needs no author.
		return edited || again || current && verdictOf(c) != d.Set.Baseline() && c.Reason != ReasonProgressing
	}
	return c.Status == metav1.ConditionFalse && (edited || again)
}

// dropNeedlessReconciling leaves the list as the function would have stored it, where kstatus
// can tell as much from Ready or a deletion. A deadline needs the condition for its clock.
func (d *decider) dropNeedlessReconciling() {
	if !d.OwnSummary || !d.Kstatus || d.Deadline > 0 || !d.next.IsTrue(ConditionReconciling) {
		return
	}
	behind := d.next.Observed != 0 && d.next.Observed != d.Generation
	if d.deleting() || d.Summary == "Ready" && d.next.Find(d.Summary) != nil && (!d.next.IsTrue(d.Summary) || behind) {
		d.next.Remove(ConditionReconciling)
	}
}
