package status

import (
	"context"
	"errors"
	"fmt"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// maxUnfinished is how many passes in a row may end in a conflict, or fail to
// store their status, before that is itself a failure.
const maxUnfinished = 10

// finish is the final write.
func (p *pass) finish(ctx context.Context, o outcome, bodyErr error) error {
	recorded := o
	if o.conflict && p.atUnfinishedLimit() {
		recorded = p.tooManyUnfinished(bodyErr)
	}
	err := p.store(ctx, recorded)
	p.recordHistory(o, err)
	if err == nil {
		return nil
	}
	if p.outcome.Failure() {
		recorded = p.outcome // which one of the user's functions may have caused
	}
	again := err
	if !recorded.Failure() && !writer.Permanent(err) && p.atUnfinishedLimit() {
		if recorded = p.tooManyUnfinished(err); recorded.Failure() {
			again = p.store(ctx, recorded)
		}
	}
	return errors.Join(err, p.fallBack(ctx, recorded, again))
}

// failToBegin counts a pass whose body could not run, and returns its error.
func (p *pass) failToBegin(err error) error {
	defer p.release()
	ctx := detach(&p.ctx, p.timeout)
	defer ctx.stop()
	if p.session.Standing() >= writer.FilteredOut || errors.Is(p.ctx.Err(), context.Canceled) {
		return err
	}
	if p.recordHistory(ended(decide.Failed), err); p.atUnfinishedLimit() && !writer.Unwritable(err) {
		if o := p.tooManyUnfinished(err); o.Failure() {
			err = errors.Join(err, p.storeSmallest(ctx, o))
		}
	}
	return err
}

// fallBack tries ever smaller writes after a write of o has failed with err, if
// there is a failure to show. Otherwise the last good status, perhaps Ready,
// would stand as if nothing had happened. It returns errors that add to err.
func (p *pass) fallBack(ctx context.Context, o outcome, err error) (added error) {
	if contentRefused(err) {
		o = p.statusRejected(o, err)
		err = p.storeRefusal(ctx, o, err)
		if p.derive != nil && writer.Rejected(err) && fields.Find(p.session.Stored().Conditions, p.FailureShownBy()) == nil {
			p.faults.underived = true // what it derives may be the cause, and the smallest write adds no entry
			err = p.store(ctx, o)
		}
		if !contentRefused(err) {
			added = err
		}
	}
	if o.Failure() && p.session.Reclaim(p, p.Summary, p.Failure) {
		p.markReported()
		err = p.store(ctx, o)
	}
	switch {
	case err == nil, !o.Failure(), writer.Unwritable(err):
		return added
	case writer.Transient(err) && p.session.History().Unfinished == 0:
		return added // a busy server is spared until the retry has failed too
	}
	return errors.Join(added, p.storeSmallest(ctx, o))
}

// A server names all that its schema refuses at once, but its CEL rules and webhooks come after.
const maxOmissions = 3

// storeRefusal stores the failure o with as many of the edits as the server takes, since
// they may hold the ID of something just created. The last write failed with err.
func (p *pass) storeRefusal(ctx context.Context, o outcome, err error) error {
	p.session.OmitRefused(p, err, false) // no guess yet, since it may be the outcome that was refused
	hadEdits := p.session.HasEdits()
	err = p.store(ctx, o)
	for round := 1; round < maxOmissions && contentRefused(err) && p.session.OmitRefused(p, err, true); round++ {
		err = p.store(ctx, o)
	}
	if !writer.Rejected(err) || !hadEdits {
		return err
	}
	// It may be the conditions that are refused. If not, the next write has no fields.
	p.faults.fieldsOnly = true
	_, _ = p.session.StoreStatus(ctx, p, writer.Attempts)
	p.faults.fieldsOnly = false
	return p.storeWithoutEdits(ctx, o)
}

func (p *pass) storeWithoutEdits(ctx context.Context, o outcome) error {
	if err := p.session.DropEdits(ctx, p); err != nil && p.session.Standing() < writer.FilteredOut {
		return err
	}
	return p.store(ctx, o)
}

func (p *pass) storeSmallest(ctx context.Context, o outcome) error {
	// The writes before it may have used up the time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.timeout)
	defer cancel()
	p.outcome = o
	if err := p.session.ReplaceCondition(ctx, p, p.replacements(decide.Smallest(p.input(o.Outcome)))); err != nil {
		// Only its text: the pass's own error says how the pass ended.
		return errors.New("the smallest write failed too, so the object may still read as ready: " + err.Error())
	}
	return nil
}

func contentRefused(err error) bool { return writer.Rejected(err) || writer.IsNotKept(err) }

func (p *pass) statusRejected(o outcome, err error) outcome {
	if writer.Rejected(err) {
		err = fmt.Errorf("the API server rejected the status: %w", err)
	}
	rejected := p.failure(decide.Failed, ReasonStatusRejected, err)
	if o.Failure() {
		rejected.Message += "; the reconcile also failed: " + o.Message
	}
	return rejected
}

func (p *pass) tooManyUnfinished(err error) outcome {
	return p.tolerate(p.failure(decide.Failed, ReasonFailed, fmt.Errorf("%d or more reconciles in a row could not finish: %w", maxUnfinished, err)))
}

// atUnfinishedLimit reports whether one more unfinished pass would be a failure.
func (p *pass) atUnfinishedLimit() bool { return p.session.History().Unfinished >= maxUnfinished-1 }

func (p *pass) recordHistory(o outcome, writeErr error) {
	history := p.session.History()
	switch {
	case o.conflict || writeErr != nil:
		history.Unfinished = min(history.Unfinished+1, maxUnfinished)
	case o.Ending != decide.Interrupted: // a shutdown says nothing
		history.Unfinished = 0
	}
	if o.Ending != decide.Interrupted && o.Ending != decide.Conflicted && o.Ending != decide.Paused {
		history.Unsettled = o.Ending != decide.Succeeded
	}
	history.PausedLate = p.flushed && o.Ending == decide.Paused
	p.session.SetHistory(history)
	if writeErr == nil {
		p.recordHealth()
	}
}
