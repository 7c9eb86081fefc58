package status

import (
	"context"
	"errors"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// Flush writes the status edits made so far, so that readers see progress and a
// crash cannot lose them. Give it the context that the guard gave your function.
// It may set Ready to False or Unknown, but never to True, and sends nothing if
// nothing changed. It ends a pause and, if an input has changed, replaces the cause
// of an earlier wait or error. Like the object itself, it is not for concurrent use.
func Flush(ctx context.Context) error {
	pass := running.Innermost(ctx)
	if pass == nil {
		return errors.New("status.Flush: the context is not from a running reconcile: use the one that Wrap, Run or Begin gave your function")
	}
	return pass.Flush(ctx)
}

// flush is a write in the middle of the pass.
func (p *pass) flush(ctx context.Context, o outcome) error {
	p.collectMarks()
	p.noteComputedEdits()
	ownValue := fields.Edit(p.layout.Conditions(p.obj), nil, p.Failure).DeepCopy()
	err := p.store(ctx, o)
	// While the guard's failure stands, the body's own value waits for the end of the pass.
	if list := p.layout.Conditions(p.obj); ownValue != nil && !p.IsFailure(ownValue) && p.IsFailure(fields.Find(list, p.Failure)) {
		*fields.Find(list, p.Failure) = *ownValue
		p.layout.SetConditions(p.obj, list)
	}
	if p.noteLeftInMemory(); p.stamped != nil {
		p.stamped = firstOf(p.layout.Conditions(p.obj))
	}
	p.flagInputs()
	// An error keeps the body from going on to its side effect.
	if standing := p.session.Standing(); err == nil && standing == writer.Deleted {
		err = writer.Gone(p.obj)
	} else if standing == writer.FilteredOut {
		err = ErrFilteredOut
	}
	return p.describe("flushing the status of", err)
}
