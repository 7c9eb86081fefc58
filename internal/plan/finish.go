package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/value"
)

// Wording words the failures that a write may run into.
type Wording interface {
	// Rejected is for a status that the server has refused or altered.
	Rejected(err error) decide.Outcome
	// Unfinished is for a write that has failed in another way. It is no failure
	// unless that has gone on for too long.
	Unfinished(err error) decide.Outcome
}

// Finish is the plan of a reconcile's last write. If that fails and there is a failure to
// show, it tries ever smaller ones: otherwise the last good status, perhaps Ready, would
// stand as if nothing had happened. Its methods are in the order in which they follow.
type Finish struct {
	Write
	Wording Wording
	// Derives is set if Options.Derive is, and Retried if the last reconcile was unfinished too.
	Derives, Retried bool

	// First is the error of the write that was meant. Later is any other that adds to it.
	First, Later error
	// NeedsSmallest is set if Outcome is a failure that does not show yet.
	NeedsSmallest bool

	omissions int
}

// A server names all that its schema refuses at once, but its CEL rules and webhooks come after.
const maxOmissions = 3

// Start returns the first step. If a read that the edits needed has failed, err is its error.
func (f *Finish) Start(err error) Step {
	if f.Reserve, f.then = AfterFinal, f.afterFirst; err != nil {
		return f.end(err)
	}
	return f.Write.Start()
}

func (f *Finish) again(then func() Step) Step {
	f.then = then
	return f.Write.Start()
}

func (f *Finish) afterFirst() Step {
	if f.First = f.Err; f.Err == nil {
		return Step{}
	}
	if !f.Outcome.Failure() && !answer.Permanent(f.Err) {
		if o := f.Wording.Unfinished(f.Err); o.Failure() {
			f.Outcome = o
			return f.again(f.fallBack)
		}
	}
	return f.fallBack()
}

// fallBack stores a refusal with as many of the edits as the server takes, since they may
// hold the ID of something just created.
func (f *Finish) fallBack() Step {
	err := f.Err
	if !ContentRefused(err) {
		return f.reclaim()
	}
	if answer.Rejected(err) {
		err = fmt.Errorf("the API server rejected the status: %w", err)
	}
	rejected := f.Wording.Rejected(err)
	if f.Outcome.Failure() {
		rejected.Message += "; the reconcile also failed: " + f.Outcome.Message
	}
	f.Outcome = rejected
	f.omit(false)  // no guess yet, since it may be the outcome that was refused
	f.Reserve += 2 // for the two writes below
	return f.again(f.omitMore)
}

func (f *Finish) omitMore() Step {
	if f.omissions++; f.omissions < maxOmissions && ContentRefused(f.Err) && f.omit(true) {
		return f.again(f.omitMore)
	}
	e := f.Edits
	hasEdits := e.Fields.Changed() || e.Err != nil || len(e.Extras) > 0 || len(e.Parents) > 0 || !e.Onto(f.Stored.State).Equal(f.Stored.State)
	if f.Reserve = AfterFinal; !answer.IsSpent(f.Err) && (!answer.Rejected(f.Err) || !hasEdits) {
		return f.underive()
	}
	// It may be the conditions that are refused. If not, the write after this has no fields.
	f.FieldsOnly = true
	return f.again(f.dropEdits)
}

func (f *Finish) dropEdits() Step {
	f.FieldsOnly, f.Edits = false, value.Edits{}
	return f.again(f.underive)
}

// underive is for what Options.Derive adds, which may be the cause. The smallest write would
// do without that too, but adds no entry.
func (f *Finish) underive() Step {
	if f.Derives && !f.Owner.Bare && !f.Underived && answer.Rejected(f.Err) && f.Stored.Find(f.Owner.FailureShownBy()) == nil {
		f.Underived = true
		return f.again(f.underive)
	}
	if !ContentRefused(f.Err) && !answer.IsSpent(f.Err) {
		f.Later = f.Err
	}
	return f.reclaim()
}

// reclaim lets a superseded reconcile store its failure after all, without its edits, if the
// generation and the conditions that would show it are still the ones that it knew.
func (f *Finish) reclaim() Step {
	if !f.Outcome.Failure() || f.Standing != Superseded || !f.unchanged(f.Owner.Summary) || !f.unchanged(f.Owner.Failure) {
		return f.conclude()
	}
	f.Standing, f.Basis, f.Unanswered, f.Edits = Retry, f.Stored, nil, value.Edits{}
	return f.again(f.conclude)
}

func (f *Facts) unchanged(conditionType string) bool {
	return f.Stored.GetGeneration() == f.Generation && value.Same(f.Basis.Find(conditionType), f.Stored.Find(conditionType))
}

func (f *Finish) conclude() Step {
	spared := answer.Transient(f.Err) && !f.Retried // a busy server, until the retry has failed too
	f.NeedsSmallest = f.Err != nil && f.Outcome.Failure() && !answer.Unwritable(f.Err) && !spared
	return Step{}
}

// ContentRefused reports whether the server has refused a status, or has not kept its conditions.
func ContentRefused(err error) bool { return answer.Rejected(err) || answer.IsNotKept(err) }

// omit drops the edits that the last refusal names or, with guess, hints at. It reports
// whether there were any.
func (f *Finish) omit(guess bool) (omitted bool) {
	status, stored := answer.Status(f.Err), f.Stored.Status().Fields
	ours, _ := f.Edits.Fields.Onto(stored, f.Stored.ListKeys())
	paths, mentioned := refusal.Fields(status)
	if !guess {
		mentioned = refusal.FirstEdited(ours, stored, mentioned)
	}
	if paths = append(paths, mentioned...); paths == nil && guess && refusal.Causes(status) == nil {
		paths = refusal.Suspects(ours, stored, status, answer.TooLarge(f.Err))
	}
	if kept := refusal.Omit(ours, stored, paths); !value.Equal(kept, ours) {
		f.Edits.Fields, omitted = value.Fields{Before: []any{stored}, After: kept}, true
	}
	refused := map[string]bool{}
	for _, name := range f.refusedConditions() {
		_, hasExtras := f.Edits.Extras[name]
		refused[name] = true
		omitted = omitted || hasExtras || !f.Owner.Computes(name) && (f.Edits.Set.Find(name) != nil || f.Edits.Removed[name])
	}
	f.Edits = f.Edits.Where(func(name string) bool { return !refused[name] })
	if guess && !omitted {
		f.Edits, omitted = f.Edits.WithBareParents() // a new entry can still show the refusal
	}
	return omitted
}

// refusedConditions leaves out those that the limits can mend.
func (f *Finish) refusedConditions() (types []string) {
	if lost := new(conditionsNotKeptError); errors.As(f.Err, lost) {
		return slices.Clone(lost.types)
	}
	for _, cause := range answer.Causes(f.Err) {
		if index, key, ok := refusal.ConditionAt(cause.Field); ok && index < len(f.Draft.Conditions) && (key != "reason" || len(f.Quirks.Limits().Reasons) == 0) {
			types = append(types, f.Draft.Conditions[index].Type)
		}
	}
	return types
}
