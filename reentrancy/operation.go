package reentrancy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/wire"
)

const defaultPollInterval = 30 * time.Second

// State is the state of an operation. It is also the reason of the operation's
// condition, except that an Idle operation's condition keeps saying how the last
// run ended.
type State string

// The values of [State].
const (
	// Idle means that there is no marker and nothing to begin.
	Idle State = "Idle"
	// Running means that a run has begun and is not done.
	Running State = running.InProgressReason
	// Completed means that Done said yes, or a person did for an at-most-once run,
	// and the marker was cleared in this reconcile.
	Completed State = "Completed"
	// Expired means that the lifetime ran out, and the marker was cleared in this
	// reconcile.
	Expired State = "Expired"
	// Abandoned means that [Options.Obsolete] said yes, and the marker was cleared in
	// this reconcile.
	Abandoned State = "Abandoned"
	// Overdue means that the lifetime ran out, but the marker stays because
	// [Options.Hold] is set or Done returns an error.
	Overdue State = "Overdue"
	// Inherited means that another object began the run, and it was not adopted.
	Inherited State = "Inherited"
	// Unreadable means that the annotation is not a marker that this operator
	// understands. It is kept, and no run can begin.
	Unreadable State = "Unreadable"
	// Unconfirmed means that nothing shows whether an at-most-once run happened.
	// The marker stays until Done says yes or a person settles it, with one of the
	// two commands in the condition's message.
	Unconfirmed State = "Unconfirmed"
)

// Outcome is the result of one call of [Operation.Run].
type Outcome[P any] struct {
	State State
	// Marker is zero when State is Idle or Unreadable.
	Marker Marker[P]
	// RequeueAfter is when the operation needs the next reconcile, or zero. The
	// guard and [Operation.Wrap] requeue for you. With neither, return it from
	// Reconcile.
	RequeueAfter time.Duration
}

// Operation is work that resumes after a crash. Make one with [New]. All that it
// needs to resume is stored on the object. It is safe for concurrent use.
type Operation[T client.Object, P any] struct {
	api     wire.API
	memory  *session.Memory // used without a guard
	options Options[T, P]
	format  format[P]
	unused  unusedRuns
}

// New declares an operation that writes through c.
func New[T client.Object, P any](c client.Client, options Options[T, P]) (*Operation[T, P], error) {
	if err := options.validate(c); err != nil {
		return nil, fmt.Errorf("reentrancy.New: %w", err)
	}
	options.PollInterval = cmp.Or(options.PollInterval, defaultPollInterval)
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Operation[T, P]{
		api: wire.API{Client: c, Reader: options.APIReader}, memory: &session.Memory{}, options: options,
		format: format[P]{options.Key, options.Codec, options.AtMostOnce},
	}, nil
}

var errNotSetUp = errors.New("reentrancy: the operation is not set up: make it with New, and check the error")

// Run begins a run if one is needed, or resumes or ends one that has
// begun. Call it in every reconcile, and return its error. If there is no
// marker and no work, it sends no request.
//
// When a run changes state, Run stores obj's status, including your edits so far.
// It does that through the guard if there is one, and by itself otherwise.
func (o *Operation[T, P]) Run(ctx context.Context, obj T) (Outcome[P], error) {
	if o == nil || o.api.Client == nil {
		return Outcome[P]{State: Idle}, errNotSetUp
	}
	if err := wire.Check(obj); err != nil {
		return Outcome[P]{State: Idle}, fmt.Errorf("reentrancy: %w", err)
	}
	s := o.stepOn(ctx, obj)
	if err := s.reserve(); err != nil {
		return Outcome[P]{State: Idle}, fmt.Errorf("reentrancy: %w", err)
	}
	err := s.run(ctx)
	s.session.Save()
	if after := s.outcome.RequeueAfter; after > 0 {
		if s.guarded != nil {
			s.guarded.RequeueWithin(after)
		} else {
			err = running.Retryable(err)
		}
		if cleanup := running.CleanupOf(ctx, obj); cleanup != nil {
			cleanup.Unfinished = after
		}
	}
	return s.outcome, o.describe(obj, err)
}

// describe returns nil for no error.
func (o *Operation[T, P]) describe(obj T, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("operation %s on %s: %w", o.options.Key, fields.Describe(obj), err)
}

func (o *Operation[T, P]) stepOn(ctx context.Context, obj T) *step[T, P] {
	return &step[T, P]{Operation: o, obj: obj, session: running.SessionFor(ctx, o.api, o.memory, obj), guarded: running.For(ctx, obj)}
}

// Wrap returns a reconcile function that calls [Operation.Run] and then, unless
// that fails, fn. You can nest the Wraps of several operations.
//
// Put it inside finalizer.Wrap, around your reconcile function. Before cleanup, the
// operation then asks Done about a run in progress and, if that says yes, calls
// Record. It does not call Do, and an unfinished run does not hold up the deletion.
// To finish the run first, wrap the cleanup too. The finalizer then stays until the
// operation has nothing left to do.
func (o *Operation[T, P]) Wrap(fn func(context.Context, T) (reconcile.Result, error)) func(context.Context, T) (reconcile.Result, error) {
	if o == nil || o.api.Client == nil {
		return running.Refuse[T](errNotSetUp)
	}
	inner := running.Inspect(fn)
	if inner.Refusal != nil {
		return running.Refuse[T](inner.Refusal)
	}
	operations := append([]running.Operation[T]{{Key: o.options.Key, Conclude: o.conclude}}, inner.Operations...)
	return running.Wrapper[T]{Operations: operations}.Around(func(ctx context.Context, obj T) (reconcile.Result, error) {
		if !fields.IsNil(obj) && obj.GetDeletionTimestamp() != nil && running.CleanupOf(ctx, obj) == nil {
			// The function cleans up itself, and a failing Do must not keep it from that.
			if err := o.conclude(ctx, obj); err != nil {
				return reconcile.Result{}, err
			}
			return fn(ctx, obj)
		}
		outcome, err := o.Run(ctx, obj)
		if err != nil {
			return reconcile.Result{}, err
		}
		result, err := fn(context.WithValue(ctx, running.InsideOperation, obj), obj)
		switch {
		case err == nil:
			result = running.Sooner(result, outcome.RequeueAfter)
		case outcome.RequeueAfter > 0 && running.For(ctx, obj) == nil:
			err = running.Retryable(err) // a guard does this itself, once it has stored Stalled
		}
		return result, err
	})
}
