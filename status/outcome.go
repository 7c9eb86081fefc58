package status

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/mask"
	"github.com/statusguard/statusguard/internal/running"
)

const defaultWait = 30 * time.Second

// outcome is how a reconcile, or the part of it so far, ended.
type outcome struct {
	decide.Outcome
	after    time.Duration // of a wait
	forEvent bool          // set for a wait that asks for no requeue
	conflict bool          // set if the function returned one
}

func ended(ending decide.Ending) outcome { return outcome{Outcome: decide.Outcome{Ending: ending}} }

// OutcomeOf tells what a guard would make of an error that your function returns,
// so that a unit test can tell a wait from a failure with no guard or server. A
// conflict or AlreadyExists is [OutcomeUndecided].
func OutcomeOf(err error) Outcome {
	return public(new(core).outcomeOf(context.Background(), reconcile.Result{}, readable(err)).Outcome)
}

func (r *reconciliation) classify(result reconcile.Result, err error) outcome {
	if err == nil && r.HeldBy != "" {
		// A cleanup that asks for another reconcile is waiting for something.
		return ended(decide.Waiting)
	}
	return r.outcomeOf(r.ctx, result, err)
}

// outcomeOf reads what the function returned. Of errors that are joined, a failure
// outranks a wait, and a wait outranks a conflict.
func (c *core) outcomeOf(ctx context.Context, result reconcile.Result, err error) outcome {
	terminal := running.IsTerminal(err)
	switch {
	case err == nil:
		return succeeded(result)
	case !terminal && only(err, isDeliberate):
		return deliberate(err)
	case errors.Is(ctx.Err(), context.Canceled):
		// Whatever the error says: clients do not all wrap the cancellation.
		return ended(decide.Interrupted)
	case terminal:
		o := c.failure(decide.Stalled, ReasonFailed, err)
		o.Limit = decide.Never // no retry would store the message later
		return o
	case !only(err, func(err error) bool { return isConflict(err) || isDeliberate(err) }):
		return c.failure(decide.Failed, ReasonFailed, err)
	case findAll[*pausedError](err) != nil:
		o := ended(decide.Interrupted)
		o.conflict = true
		return o
	case findAll[*waitingError](err) != nil:
		return deliberate(err)
	}
	// A conflict only shows that something was read too early.
	o := ended(decide.Conflicted)
	o.conflict = true
	return o
}

func succeeded(result reconcile.Result) outcome {
	o := ended(decide.Succeeded)
	if o.Limit = decide.Never; running.Requeues(result) {
		o.Limit = decide.WhileUnhealthy // a function that polls may put error text in its inputs
	}
	return o
}

// deliberate returns the pause in err or, if there is none, the wait.
func deliberate(err error) outcome {
	if pauses := findAll[*pausedError](err); pauses != nil {
		return outcome{Outcome: decide.Outcome{Ending: decide.Paused, Reason: ReasonPaused, Message: mask.Message(pauses[0].message)}}
	}
	waits := findAll[*waitingError](err)
	soonest, forEvent := reconcile.Result{}, true
	for _, wait := range waits {
		soonest, forEvent = running.Sooner(soonest, wait.after), forEvent && wait.forEvent
	}
	return outcome{
		Outcome: decide.Outcome{Ending: decide.Waiting, Reason: cmp.Or(waits[0].reason, ReasonProgressing), Message: mask.Message(waits[0].message)},
		after:   soonest.RequeueAfter, forEvent: forEvent,
	}
}

func isDeliberate(err error) bool {
	switch err.(type) { //nolint:errorlint // only does the unwrapping
	case *waitingError, *pausedError:
		return true
	}
	return false
}

func isConflict(err error) bool {
	status, ok := err.(apierrors.APIStatus)
	if !ok {
		return false
	}
	// A create gives AlreadyExists if the cache has yet to show the last one. Server-side
	// apply answers 409 when another manager owns a field, which no retry heals.
	reason := status.Status().Reason
	return reason == metav1.StatusReasonAlreadyExists || reason == metav1.StatusReasonConflict && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// answer returns what Reconcile should, given how the function and the write
// ended, and when the library itself needs the next reconcile.
func (o outcome) answer(result reconcile.Result, err, writeErr error, requeue time.Duration) (reconcile.Result, error) {
	switch o.Ending {
	case decide.Waiting:
		result.Requeue = result.Requeue && o.after <= 0 // or it would hide the wait's delay
		err, result = nil, running.Sooner(result, o.after)
		if !running.Requeues(result) && !o.forEvent {
			result.RequeueAfter = defaultWait
		}
	case decide.Paused:
		err = nil
	case decide.Interrupted, decide.Conflicted:
		err = running.Retryable(err)
	default:
	}
	if writeErr != nil {
		err = errors.Join(running.Retryable(err), writeErr)
	}
	if requeue > 0 {
		result, err = running.Sooner(result, requeue), running.Retryable(err)
	}
	if err != nil {
		// controller-runtime ignores a delay that comes with an error, and logs a warning.
		result = reconcile.Result{Priority: result.Priority}
	}
	return result, err
}
