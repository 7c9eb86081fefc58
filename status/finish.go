package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/plan"
)

// maxUnfinished is how many reconciles in a row may end in a conflict, or fail to
// store their status, before that is itself a failure.
const maxUnfinished = 10

// finish is the last write. The cause is what the function has returned.
func (r *reconciliation) finish(o outcome, cause error) error {
	f := plan.Finish{Write: r.write(o.Outcome), Wording: r, Derives: r.derive != nil, Retried: r.session.History().Unfinished > 0}
	if o.conflict && r.atUnfinishedLimit() {
		f.Outcome = r.Unfinished(cause)
	}
	r.session.Finish(r.ctx, &f)
	r.noteFault(f.Fault)
	r.tell(&f.Write)
	if f.Postponed && !f.Outcome.Failure() { // a failure comes back by backoff, or is not meant to
		r.RequeueWithin(plan.RewordInterval)
	}
	if f.Draft.Decision.Recheck {
		r.RequeueWithin(time.Second)
	}
	if r.recordHistory(o, f.First); f.First == nil {
		r.recordHealth(f.Draft)
	}
	if f.NeedsSmallest {
		f.Later = errors.Join(f.Later, r.storeSmallest(f.Outcome))
	}
	return errors.Join(f.First, f.Later, f.Draft.Unplaced)
}

// failToBegin counts a reconcile whose function could not run, and returns its error.
func (r *reconciliation) failToBegin(err error) error {
	r.detach()
	defer r.session.Save()
	if errors.As(err, new(postponedError)) || r.session.Standing >= plan.FilteredOut || errors.Is(r.ctx.Err(), context.Canceled) {
		return err
	}
	o := r.Unfinished(err)
	if r.recordHistory(ended(decide.Failed), err); o.Failure() && !answer.Unwritable(err) {
		r.session.Begun = true // so that nothing replaces the object any more
		err = errors.Join(err, r.storeSmallest(o))
	}
	return err
}

func (r *reconciliation) storeSmallest(o decide.Outcome) error {
	r.detach() // the writes before it may have used up the time
	p := plan.Smallest{Choices: r.choices(o), Outcome: o}
	r.session.StoreSmallest(r.ctx, &p)
	if r.report(p.Reports); p.Err != nil {
		// Only its text: the reconcile's own error says how the reconcile ended.
		return errors.New("the smallest write failed too, so the object may still read as ready: " + p.Err.Error())
	}
	return nil
}

// Rejected implements plan.Wording.
func (r *reconciliation) Rejected(err error) decide.Outcome {
	return r.failure(decide.Failed, ReasonStatusRejected, err).Outcome
}

// Unfinished implements plan.Wording.
func (r *reconciliation) Unfinished(err error) decide.Outcome {
	if !r.atUnfinishedLimit() {
		return decide.Outcome{}
	}
	return r.tolerate(r.failure(decide.Failed, ReasonFailed, fmt.Errorf("%d or more reconciles in a row could not finish: %w", maxUnfinished, err))).Outcome
}

// atUnfinishedLimit reports whether one more unfinished reconcile would be a failure.
func (r *reconciliation) atUnfinishedLimit() bool {
	return r.session.History().Unfinished >= maxUnfinished-1
}

func (r *reconciliation) recordHistory(o outcome, writeErr error) {
	history := r.session.History()
	switch {
	case o.conflict || writeErr != nil:
		history.Unfinished = min(history.Unfinished+1, maxUnfinished)
	case o.Ending != decide.Interrupted: // a shutdown says nothing
		history.Unfinished = 0
	}
	if o.Ending != decide.Interrupted && o.Ending != decide.Conflicted && o.Ending != decide.Paused {
		history.Unsettled = o.Ending != decide.Succeeded || r.fault != nil
	}
	history.PausedLate = r.flushed && o.Ending == decide.Paused
}

// checkFinalizers fails if the function has added one only in memory, and so may have
// created something that nothing will clean up.
func (r *reconciliation) checkFinalizers() error {
	s := r.session
	if s.Unstored() == nil || s.Standing >= plan.FilteredOut {
		return nil
	}
	// It may have stored the finalizer by itself.
	if err := s.Refresh(r.ctx); err != nil {
		return client.IgnoreNotFound(err)
	}
	if s.Unstored() == nil || s.Stored.GetDeletionTimestamp() != nil {
		return nil
	}
	return fmt.Errorf("the reconcile function added the finalizer %s only in memory, and the guard stores only status: call finalizer.Ensure, or use finalizer.Wrap", s.Unstored()[0])
}
