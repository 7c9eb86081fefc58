package status

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/mask"
	"github.com/statusguard/statusguard/internal/running"
)

// ErrFilteredOut is the error of [Guard.Begin], [Flush] and [PatchObject] for an
// object that [Options.Filter] refuses. Your function may return it as it is.
var ErrFilteredOut = answer.ErrFilteredOut

// Waiting is the error to return when nothing is wrong but the work cannot finish
// yet. Ready becomes False with this reason and message. The guard returns no
// error, and requeues after the given time or the result's RequeueAfter, whichever
// is sooner; with neither, after 30 seconds.
func Waiting(reason, message string, after time.Duration) error {
	return &waitingError{reason: reason, message: message, after: after}
}

// WaitingForEvent is [Waiting] with no requeue, for when a watch will bring the
// next reconcile. The result's own RequeueAfter and an operation's polling still
// apply.
func WaitingForEvent(reason, message string) error {
	return &waitingError{reason: reason, message: message, forEvent: true}
}

type waitingError struct {
	reason, message string
	after           time.Duration
	forEvent        bool
}

func (e *waitingError) Error() string { return "waiting: " + e.message }

// Paused is the error to return when you leave the object alone on purpose. The
// guard sets Paused=True and returns no error.
func Paused(message string) error { return &pausedError{message} }

type pausedError struct{ message string }

func (e *pausedError) Error() string { return "paused: " + e.message }

// PauseWhen returns a reconcile function that returns [Paused] while paused is
// true, and otherwise runs fn. Outside finalizer.Wrap the pause blocks deletion
// too; inside, it does not.
func PauseWhen[T client.Object](paused func(T) bool, fn func(context.Context, T) (reconcile.Result, error)) func(context.Context, T) (reconcile.Result, error) {
	if paused == nil {
		return running.Refuse[T](errors.New("status.PauseWhen: the test is nil: give a function that says whether an object is paused"))
	}
	inner := running.Inspect(fn)
	if inner.Refusal != nil {
		return running.Refuse[T](inner.Refusal)
	}
	if open := inner.Open; open != nil {
		inner.Open = func(ctx context.Context, obj T) {
			if !paused(obj) {
				open(ctx, obj)
			}
		}
	}
	return inner.Around(func(ctx context.Context, obj T) (reconcile.Result, error) {
		if paused(obj) {
			return reconcile.Result{}, Paused("reconciliation is paused")
		}
		return fn(ctx, obj)
	})
}

// Failure returns an error that shows in status and events with the given
// reason and public message. The cause, which may be nil, reaches only the
// returned error and so the log. The error's text sets the cause off, as in
// "the login failed ⟦cause: 401⟧", and the guard cuts that from every condition
// that it stores. With an empty message, the cause is shown like any other error.
//
// It is a failure whatever the cause, even a conflict. Wrap it in
// reconcile.TerminalError if a retry cannot help.
func Failure(reason, message string, cause error) error {
	return &failureError{reason, message, cause}
}

type failureError struct {
	reason, message string
	cause           error
}

func (e *failureError) Unwrap() error { return e.cause }

func (e *failureError) Error() string {
	switch {
	case e.cause == nil && e.message == "":
		return e.reason
	case e.cause == nil, e.message == e.cause.Error():
		return e.message
	case e.message == "":
		return e.cause.Error()
	}
	return e.message + mask.Private(e.cause.Error())
}
