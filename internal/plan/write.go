package plan

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/value"
)

// Situation is all that a draft may depend on.
type Situation struct {
	*Facts
	Edits   value.Edits
	Outcome decide.Outcome
	// Limits are those that the server has stated, or a guess at them.
	Limits refusal.Limits
	// Underived asks for a draft without Options.Derive, and FieldsOnly for one that
	// leaves the conditions as they are.
	Underived, FieldsOnly bool
}

// Drafter returns the status to store. It changes nothing, and is asked again whenever
// there is news from the server.
type Drafter interface {
	Draft(Situation) Draft
}

// Draft is a status that is to be stored.
type Draft struct {
	// Version is the stored one itself if there is nothing to change.
	*value.Version
	// Underived is the status without what may only repeat a message, such as the edits of
	// Options.Derive. It is nil if there is no such thing.
	Underived *value.Version
	// Outcome is the one that it records. It is a failure if there is a Fault.
	Outcome decide.Outcome
	// Fault is a mistake in one of the user's functions, and Err says why the status cannot be sent.
	Fault, Err error
	// Decision is the one that the draft was made from.
	Decision decide.Decision
	// Unplaced says which parents have no entry, as the list is full.
	Unplaced error
	// Limited lets the write be postponed if it only changes wording.
	Limited bool
}

// Report is one request to store a status.
type Report struct {
	Err     error
	Outcome decide.Outcome
	// The rest is set if Err is nil. Before is the state that Reply replaced, and
	// Dropped has the paths of fields that were sent and are not in it.
	Reply   *value.Version
	Before  value.State
	Dropped []string
}

// Write is the plan that stores one outcome with the function's edits. It is locked, and
// merges with other writers after a conflict. An object that is gone, or filtered out, is no error.
type Write struct {
	Situation
	Drafter Drafter
	Owner   *decide.Owner
	Reserve int

	// Draft is the last one, and Err says why it was not stored.
	Draft Draft
	Err   error
	// Fault is the first that any draft had.
	Fault error
	// Landed is set if any request has stored a status, and Postponed if the last draft
	// changed only wording, too often.
	Landed, Postponed bool
	// Base is the version that the edits have gone on, once they are no longer pending. Taken
	// are those of fields.
	Base    *value.Version
	Taken   value.Fields
	Reports []Report
	// Restricted is the refusal from which limits on conditions were last learned.
	Restricted error

	attempt attempt
	form    form
	// then goes on from the end of the write. It may be nil.
	then func() Step
}

// attempt is the progress of one write.
type attempt struct {
	conflicts int
	tried     bool // by a dry run
	guessing  bool
	failed    error
}

// Start returns the first step.
func (w *Write) Start() Step {
	// A guess is for one write, unless the budget has no room to make it again.
	guessing := w.attempt.guessing && w.Left-w.Reserve < Attempts
	if w.attempt, w.Postponed = (attempt{guessing: guessing}), false; !guessing {
		w.Limits = w.Quirks.Limits()
	}
	if w.Unanswered != nil && w.Standing < Superseded {
		return w.read(Read, w.afterRead)
	}
	return w.draft()
}

func (w *Write) read(verb Verb, then func(Answer) Step) Step {
	return Step{Request{Verb: verb}, w.Reserve, then}
}

func (w *Write) afterRead(reply Answer) Step {
	if reply.Err != nil {
		return w.end(reply.Err)
	}
	return w.draft()
}

func (w *Write) draft() Step {
	if w.merge(); w.Standing >= Superseded {
		return w.end(nil)
	}
	if w.Outcome.Ending == decide.Succeeded && w.Standing == Retry {
		w.Outcome = decide.Outcome{Ending: decide.Conflicted}
	}
	w.Draft = w.Drafter.Draft(w.Situation)
	w.Outcome, w.Fault, w.form = w.Draft.Outcome, cmp.Or(w.Fault, w.Draft.Fault), form{base: w.Stored, lax: w.form.lax}
	switch {
	case w.Draft.Err != nil:
		return w.fail(apierrors.NewBadRequest(w.Draft.Err.Error())) // as if the server had been sent it
	case w.Draft.Version == w.Stored:
		w.take(w.Stored)
		return w.end(nil)
	}
	switch change := w.change(); {
	case !w.attempt.tried && (w.Draft.Decision.DryRunFirst || change == lostBefore):
		w.form.dryRun = true
	case change == nothing:
		w.take(w.Stored)
		return w.end(nil)
	case change == wording && w.Draft.Limited && !w.mayReword(w.Now):
		w.Postponed = true
		return w.end(nil)
	case change == substance && w.Draft.Limited:
		// A new cause gets a new allowance, or a rollout's progress would wait for the Job's before it.
		w.form.renews = true
	}
	return w.send()
}

func (w *Write) send() Step {
	return Step{w.form.request(w.Draft.Version, w.Zeros), w.Reserve, w.afterPatch}
}

func (w *Write) afterPatch(reply Answer) Step {
	err := reply.Err
	switch {
	case err == nil && w.form.dryRun:
		return w.afterDryRun(reply.Version)
	case err == nil:
		return w.accept(reply.Version)
	case answer.IsSpent(err):
		return w.end(err)
	}
	switch w.attempt.failed = err; {
	case w.form.isJSONPatch && answer.PatchFailed(err):
		return w.read(ReadRaw, w.afterRawRead)
	case apierrors.IsConflict(err):
		return w.conflict(err, false)
	case apierrors.IsNotFound(err):
		return w.read(Read, w.afterNotFound)
	case answer.Rejected(err):
		return w.refused(err)
	case answer.MayHaveLanded(err) && !w.form.dryRun:
		w.Unanswered = w.Draft.Version
	}
	return w.fail(err)
}

// afterRawRead finds out why a JSON patch could not be applied.
func (w *Write) afterRawRead(reply Answer) Step {
	switch {
	case reply.Err != nil:
		return w.fail(reply.Err)
	case reply.Version.GetResourceVersion() != w.form.base.GetResourceVersion():
		return w.conflict(answer.Outdated(w.Stored.Object), true)
	case w.form.raw != nil:
		return w.refused(w.attempt.failed)
	}
	w.form.raw = reply.Raw // the patch had only guessed wrongly which keys exist
	return w.send()
}

func (w *Write) conflict(err error, hasRead bool) Step {
	w.report(Report{Err: err})
	w.attempt.failed, w.attempt.tried = err, false
	switch w.attempt.conflicts++; {
	case w.attempt.conflicts == Attempts:
		return w.end(err)
	case hasRead:
		return w.draft()
	}
	return w.read(Read, w.afterRead)
}

// afterNotFound tells a missing object from a missing subresource, and from a webhook's 404.
func (w *Write) afterNotFound(reply Answer) Step {
	switch err := w.attempt.failed; {
	case w.Standing >= FilteredOut:
		return w.end(reply.Err)
	case reply.Err == nil && answer.Absent(err, w.Stored.GetName()):
		return w.fail(fmt.Errorf("%w, as the kind has no status subresource: add +kubebuilder:subresource:status to %s and apply its CRD again (on a fake client, use WithStatusSubresource)", answer.ErrUnfitCRD, fields.Kind(w.Stored.Object)))
	case answer.IsSpent(reply.Err):
		return w.fail(answer.NotAbsence(err))
	default:
		return w.fail(errors.Join(answer.NotAbsence(err), reply.Err))
	}
}

// refused first puts the same status in another way. Then it asks for a draft within narrower
// limits, so that the guard's own wording and extra conditions are the first to go.
func (w *Write) refused(err error) Step {
	if w.form.mend(err, w.Draft.Version, &w.Zeros) {
		return w.send()
	}
	write := refusal.Write{Sent: w.Draft.State, Stored: w.Stored.State, Extra: w.Owner.IsExtra, Parents: w.Owner.ParentsKey, Answer: answer.Status(err)}
	if stated, learned := w.Limits.Learn(write); learned {
		if w.Limits, w.Restricted = stated, err; !w.attempt.guessing {
			w.limits = &limits{stated, w.Now.Add(value.OfferInterval)}
		}
	} else if guessed, narrowed := w.Limits.Guess(write); narrowed {
		w.Limits, w.attempt.guessing = guessed, true
	} else {
		return w.fail(err)
	}
	w.attempt.tried = false
	return w.draft()
}

func (w *Write) afterDryRun(reply *value.Version) Step {
	if w.attempt.tried = true; reply.GetResourceVersion() != "" { // a fake client does not answer one
		w.learn(reply)
		if err := w.checkConditions(reply); err != nil {
			return w.end(err)
		}
	}
	return w.draft()
}

func (w *Write) accept(reply *value.Version) Step {
	knew := w.DropsConditionGeneration()
	w.learn(reply)
	w.report(Report{Reply: reply, Before: w.form.base.State, Dropped: dropped(w.form.base, w.Draft.Version, reply)})
	w.Basis, w.Landed = reply, true
	w.take(w.form.base)
	// These edits are stored as well as they can be. To merge them again would undo a default.
	if w.Edits.Fields, w.Edits.Extras = (value.Fields{}), nil; w.form.renews {
		w.reworded = time.Time{}
	}
	err := w.checkConditions(reply)
	if err == nil && !knew && w.DropsConditionGeneration() && w.Begun {
		// The draft counted on them, and may have left a stale input looking fresh.
		stale := value.Edits{Set: w.Draft.State}.Where(func(name string) bool {
			generation := w.Draft.Find(name).ObservedGeneration
			return w.Owner.Role(name) == decide.Declared && generation != 0 && generation != w.Generation
		})
		w.Edits = stale.Then(w.Edits)
		return w.Start()
	}
	return w.end(err)
}

func (w *Write) take(base *value.Version) {
	if w.Base == nil {
		w.Base, w.Taken = base, w.Edits.Fields
	}
}

func (w *Write) report(report Report) {
	report.Outcome = w.Outcome
	w.Reports = append(w.Reports, report)
}

func (w *Write) fail(err error) Step {
	if !answer.IsSpent(err) {
		w.report(Report{Err: err})
	}
	return w.end(err)
}

func (w *Write) end(err error) Step {
	switch {
	case w.Standing >= FilteredOut:
		err = nil
	case answer.IsSpent(err):
		err = cmp.Or(w.attempt.failed, err)
	case err == nil && w.Standing >= Retry:
		err = answer.Conflict(w.Stored.Object, w.why)
	}
	if w.Err = err; w.then != nil {
		return w.then()
	}
	return Step{}
}
