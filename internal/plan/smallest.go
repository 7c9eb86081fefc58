package plan

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/value"
)

// Choice is one way to show a failure by changing a single stored condition, or what stands for one.
type Choice struct {
	// Condition is the one that shows it. It is zero if other fields do.
	Condition metav1.Condition
	// Derived is set if Apply changes other fields too.
	Derived bool
	// Apply returns a version with the change.
	Apply func(stored *value.Version) *value.Version
}

// Smallest is the plan of the last resort. It stores the first of the choices that the server takes.
//
// It has no lock, which would lose every time to a writer that is faster than a reconcile. It
// tests the UID, the generation and the old entry, and does nothing if one of them has changed.
type Smallest struct {
	*Facts
	Choices []Choice
	Outcome decide.Outcome
	// Filtered is set if there is a filter. With no lock, only a read shows a handover.
	Filtered bool

	Err     error
	Reports []Report

	base    *value.Version
	raw     any
	sent    []byte
	retried bool
}

// Start returns the first step.
func (s *Smallest) Start() Step {
	if len(s.Choices) > 0 && s.Filtered && s.Standing < Superseded {
		// If the read fails, the failure must still show.
		return Step{Reserve: 1, Then: func(Answer) Step { return s.send() }}
	}
	return s.send()
}

func (s *Smallest) send() Step {
	switch {
	case len(s.Choices) == 0:
		return Step{}
	case s.Standing >= Superseded || !s.unchanged(s.Choices[0].Condition.Type):
		s.Err = nil
		return Step{}
	}
	s.base = s.Stored
	from, to := s.base.Status().Whole, s.Choices[0].Apply(s.base).Status().Whole
	var stored any = from
	if s.raw != nil {
		stored = s.raw
	}
	request := jsonPatch(PatchStatus, append(testIdentity(s.base), value.TestedPatch("/status", from, to, stored, s.base.ListKeys())...), "")
	if request.Lax = true; bytes.Equal(request.Data, s.sent) {
		return s.next(s.Choices[0].Derived && !answer.Rejected(s.Err)) // nothing has moved, so an admission check refused it
	}
	s.sent = request.Data
	return Step{Request: request, Then: s.afterPatch}
}

// next goes on to the next choice or, with plain, to the first that derives nothing. It skips
// what the budget has no room for, since the last choices are the likeliest to be taken.
func (s *Smallest) next(plain bool) Step {
	skipped := max(1, len(s.Choices)-max(s.Left, 1))
	if plain {
		skipped = max(skipped, slices.IndexFunc(s.Choices, func(c Choice) bool { return !c.Derived }))
	}
	s.Choices, s.retried = s.Choices[skipped:], false
	return s.send()
}

func (s *Smallest) afterPatch(reply Answer) Step {
	switch err := reply.Err; {
	case err == nil:
		return s.accept(reply.Version)
	case answer.IsSpent(err):
		s.Err = cmp.Or(s.Err, err)
		return Step{}
	case answer.PatchFailed(err), apierrors.IsNotFound(err):
		s.Err = answer.NotAbsence(err)
		return Step{Request: Request{Verb: ReadRaw}, Then: s.afterRead}
	}
	s.Err = reply.Err
	if s.Reports = append(s.Reports, Report{Err: s.Err, Outcome: s.Outcome}); answer.Rejected(s.Err) {
		return s.next(false)
	}
	return Step{}
}

// afterRead follows a failed test. The entry may only have moved within the list.
func (s *Smallest) afterRead(reply Answer) Step {
	switch {
	case s.Standing >= FilteredOut:
		s.Err = nil
		return Step{}
	case reply.Err != nil || !answer.PatchFailed(s.Err):
		s.Err = errors.Join(s.Err, reply.Err)
		return Step{}
	}
	if s.raw = reply.Raw; s.retried && s.Choices[0].Derived {
		return s.next(true) // another writer keeps changing what is derived
	}
	s.retried = true
	return s.send()
}

// accept cannot compare the whole reply with the base, since other writers may have
// changed the rest of it.
func (s *Smallest) accept(reply *value.Version) Step {
	sent := s.Choices[0].Condition
	before := value.Builder{State: value.NewState(slices.Clone(reply.Conditions), reply.Observed)}
	if s.Basis, s.Err = reply, nil; sent.Type != "" {
		before.Put(*s.base.Find(sent.Type))
		if got := reply.Find(sent.Type); got == nil || got.Status != sent.Status {
			s.Err = answer.NotKept("the condition " + sent.Type + " as " + string(sent.Status))
		}
	}
	s.Reports = append(s.Reports, Report{Reply: reply, Before: before.State, Outcome: s.Outcome})
	return Step{}
}
