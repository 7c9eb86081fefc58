package status

import (
	"context"
	"errors"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/running"
)

// Flush writes the status edits made so far, so that readers see progress and a
// crash cannot lose them. Give it the context that the guard gave your function.
// It may set Ready to False or Unknown, but never to True, and sends nothing if
// nothing changed. It ends a pause and, if an input has changed, replaces the cause
// of an earlier wait or error. Like the object itself, it is not for concurrent use.
func Flush(ctx context.Context) error {
	r := running.Innermost(ctx)
	if r == nil {
		return errors.New("status.Flush: the context is not from a running reconcile: use the one that Wrap, Run or Begin gave your function")
	}
	return r.Guard.Flush(ctx, running.ByFunction)
}

// Flush implements running.Flusher.
func (r *reconciliation) Flush(ctx context.Context, occasion running.Occasion) error {
	o, history := decide.Outcome{Ending: decide.Working, Limit: decide.Never}, r.session.History()
	if occasion == running.ByOperation || occasion == running.ByFunction && history.PausedLate {
		o.Ending = decide.Flushed
	}
	if occasion == running.ByFunction {
		if r.flushed = true; history.Unsettled { // how this reconcile will end is not known yet
			o.Limit = decide.Always
		}
	}
	w := r.write(o)
	if r.session.Flush(ctx, &w) {
		r.give(w.Situation)
	}
	r.noteFault(w.Fault)
	r.tell(&w)
	return r.describe("flushing the status of", w.Err)
}
