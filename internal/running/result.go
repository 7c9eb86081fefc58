package running

import (
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Sooner returns result with a requeue no later than d. Zero asks for none.
func Sooner(result reconcile.Result, d time.Duration) reconcile.Result {
	if d > 0 && (d < result.RequeueAfter || !Requeues(result)) {
		result.RequeueAfter = d
	}
	return result
}

// Requeues reports whether result asks for another reconcile.
func Requeues(result reconcile.Result) bool {
	return result.RequeueAfter > 0 || result.Requeue // functions still set Requeue
}

// IsTerminal reports whether controller-runtime would not retry after err.
func IsTerminal(err error) bool { return err != nil && errors.Is(err, reconcile.TerminalError(nil)) }

// Retryable returns err, with any terminal error inside it hidden from
// controller-runtime. Everything else still matches errors.Is and errors.As.
func Retryable(err error) error {
	if !IsTerminal(err) {
		return err
	}
	return retryableError{err}
}

type retryableError struct{ err error }

func (e retryableError) Error() string        { return e.err.Error() }
func (e retryableError) Is(target error) bool { return !IsTerminal(target) && errors.Is(e.err, target) }
func (e retryableError) As(target any) bool   { return errors.As(e.err, target) }

// Errors shows the cause to the guard, but not to errors.Is.
func (e retryableError) Errors() []error { return []error{e.err} }
