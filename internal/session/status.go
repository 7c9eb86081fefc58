package session

import (
	"context"
	"time"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// StoreBaseline carries out a write before the function runs.
func (s *Session) StoreBaseline(ctx context.Context, w *plan.Write) {
	w.Facts, w.Reserve = &s.Facts, plan.AfterBaseline
	if s.Run(ctx, s.API, w.Start()); w.Landed {
		edge.Show(s.Object, s.Stored)
		s.handout = edge.Hand(s.Object, s.Stored)
	}
}

// Give hands the function the conditions to work on.
func (s *Session) Give(state value.State) {
	s.Begun = true
	s.handout.Give(state, s.Generation, s.memory.hasRun.Load() && !s.WritesStatus())
}

// Parent is [edge.Handout.Parent].
func (s *Session) Parent(identity string, ref value.Object, state func() value.State) *edge.Parent {
	return s.handout.Parent(identity, ref, s.Generation, state)
}

// WritesStatus reports whether the guard's function may ever have written status itself.
func (s *Session) WritesStatus() bool { return s.memory.writesStatus.Load() }

// Close ends a guard's session.
func (s *Session) Close() {
	s.handout.Release()
	s.Save()
}

// Keep makes an edit of conditions count even if the function assigns its whole status afterwards.
func (s *Session) Keep(edits value.Edits) {
	if s.handout != nil {
		s.handout.Keep(edits)
	}
}

// edits returns what the function has done to its status.
func (s *Session) edits(ctx context.Context, reserve int) (edits value.Edits, err error) {
	if s.Now = time.Now(); s.Standing >= plan.Superseded {
		return edits, nil
	}
	if s.handout == nil || s.handout.NeedsRead(s.Stored) {
		err = s.read(ctx, s.API, reserve)
	}
	switch {
	case err != nil:
		return edits, err
	case s.handout == nil:
		return edits, answer.Outdated(s.Object)
	case s.handout.MayHaveWrittenStatus():
		s.memory.writesStatus.Store(true)
	}
	return s.handout.Edits(s.Stored, &s.record.rescue), nil
}

// Flush carries out a write in the middle of the reconcile. It reports whether the edits are
// no longer pending, and the object has been renewed.
func (s *Session) Flush(ctx context.Context, w *plan.Write) (renewed bool) {
	w.Facts, w.Reserve = &s.Facts, s.Allow()
	if w.Edits, w.Err = s.edits(ctx, w.Reserve); w.Err == nil {
		s.Run(ctx, s.API, w.Start())
	}
	switch {
	case s.Standing == plan.Deleted:
		w.Err = answer.Gone(s.Object) // which keeps the function from going on to its side effect
	case s.Standing == plan.FilteredOut:
		w.Err = answer.ErrFilteredOut
	case w.Base != nil:
		s.handout.Renew(w.Taken, w.Base, s.Stored)
		s.handout.Keep(w.Edits.Where(w.Owner.Owns))
		return true
	case s.Unanswered != nil:
		s.handout.Doubt()
	}
	return false
}

// Finish carries out the last write, and leaves the stored status in the object.
func (s *Session) Finish(ctx context.Context, f *plan.Finish) {
	edits, err := s.edits(ctx, plan.AfterFinal)
	f.Facts, f.Edits = &s.Facts, edits
	s.memory.hasRun.Store(true)
	s.Run(ctx, s.API, f.Start(err))
	s.handout.Close(edits, s.Stored)
}

// StoreSmallest carries out the write of last resort.
func (s *Session) StoreSmallest(ctx context.Context, p *plan.Smallest) {
	p.Facts, p.Filtered = &s.Facts, s.Filter != nil
	if s.Run(ctx, s.API, p.Start()); p.Err == nil {
		edge.Show(s.Object, s.Stored)
	}
}
