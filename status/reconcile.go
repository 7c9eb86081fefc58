package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// Pass is one guarded reconcile of one object, from [Guard.Begin] to [Pass.End].
type Pass struct{ state reconciliation }

// reconciliation puts the steps in order: catch up, baseline, function, last write. It is
// separate from Pass to keep its methods unexported.
type reconciliation struct {
	*core
	running.Reconcile
	// ctx is the function's. The last write outlives it.
	ctx     context.Context
	session *session.Session

	// fault is the first of a user's function that runs inside a write. None may stop the
	// write, which may be the only record of a failure.
	fault error
	// hookPanic is raised again once the last write is over.
	hookPanic *caught.PanicError
	// reported has the conditions as the hooks last knew them. It is nil until they are told.
	reported *value.Version
	// flushed is set once the function has called Flush.
	flushed bool
	// atBegin is set if the user's own code calls End.
	atBegin *caught.Unwinding
}

// begin does all that comes before the function. open makes the function's first write, if it can.
func (r *reconciliation) begin(ctx context.Context, obj client.Object, open func(context.Context)) error {
	if err := wire.Check(obj); err != nil {
		return fmt.Errorf("status: %w", err)
	}
	if running.For(ctx, obj) != nil {
		return fmt.Errorf("status: %s is already in a guarded reconcile: end that one first, or drop the inner guard", fields.Describe(obj))
	}
	if r.filter != nil && !r.filter(obj) {
		return ErrFilteredOut
	}
	r.session = session.Open(r.api, r.memory, obj)
	r.Reconcile = running.Reconcile{Session: r.session, Owner: decide.Owner{Rules: r.rules}, Guard: r}
	if r.ctx = running.With(ctx, &r.Reconcile); r.filter != nil {
		r.session.Filter = r.stillOurs
	}
	if err := r.prepare(open); err != nil {
		return r.failToBegin(err)
	}
	r.give(r.situation(decide.Starting))
	return nil
}

// prepare makes sure that the function gets the server's current copy, with a baseline.
func (r *reconciliation) prepare(open func(context.Context)) error {
	if err := r.session.CatchUp(r.ctx); err != nil {
		return err
	}
	if left := r.postponement(); left > 0 {
		return postponedError{left}
	}
	verified := r.session.HasSeenServer()
	fault, err := r.storeBaseline()
	if err == nil && !verified {
		// A locked write proves as much as a read does, so one that is due anyway goes first.
		began := r.session.Began
		if !r.session.HasSeenServer() {
			_ = caught.Panic(func() { open(r.ctx) }) // the function will panic again, where that is recorded
		}
		if err = r.session.Verify(r.ctx); err == nil && r.session.Began != began {
			fault, err = r.storeBaseline()
		}
	}
	r.noteFault(fault)
	return err
}

// give hands the function the stored conditions.
func (r *reconciliation) give(s plan.Situation) {
	r.noticeReady()
	in := r.input(s)
	r.session.Give(decide.Handout(&in))
}

// End writes the outcome of the reconcile, and replaces *result and *err with
// what Reconcile should return. Use it exactly so:
//
//	defer pass.End(&result, &err)
//
// End sees the error only if result and err are the function's named results. From
// a deferred closure it records a panic too, but without the panic's value. A second
// call does nothing.
func (p *Pass) End(result *reconcile.Result, err *error) {
	if p == nil || p.state.Session == nil {
		return
	}
	r := &p.state
	r.detach()
	defer r.session.Close()
	if recovered := recover(); recovered != nil {
		cause := caught.Error(recovered)
		log.FromContext(r.ctx).Error(cause, "The reconcile function panicked", "stack", cause.Stack)
		r.recordPanic(cause)
		panic(recovered) // the function's frames are still on the stack
	}
	if result == nil || err == nil {
		panic("status: Pass.End needs the addresses of both named results: defer pass.End(&result, &err)")
	}
	if unseen := r.unseenExit(); unseen == nil {
		*result, *err = r.end(*result, readable(*err))
	} else {
		// A closure may have recovered, and left its account of the panic in *err.
		*result, *err = reconcile.Result{}, errors.Join(unseen, running.Retryable(readable(*err)))
		r.recordPanic(*err)
	}
	if r.hookPanic != nil {
		panic(r.hookPanic.Value)
	}
}

// detach ends the reconcile for the function, and gives the requests that follow a time of their own.
func (r *reconciliation) detach() {
	r.Session, r.session.Deadline = nil, time.Now().Add(r.timeout)
}

func (r *reconciliation) end(result reconcile.Result, err error) (reconcile.Result, error) {
	o := r.classify(result, err)
	if o.Ending == decide.Succeeded || o.Ending == decide.Waiting {
		if unstored := r.checkFinalizers(); unstored != nil {
			o, err = r.classify(result, unstored), unstored
		}
	}
	o = r.tolerate(o)
	writeErr := r.describe("storing the status of", r.finish(o, err))
	switch r.session.Standing {
	case plan.Recheck:
		r.RequeueWithin(time.Second)
	case plan.FilteredOut:
		if err != nil && !errors.Is(err, ErrFilteredOut) {
			log.FromContext(r.ctx).Info("The object is no longer this controller's, so the end of its reconcile is not stored", "cause", err)
		}
		return reconcile.Result{}, nil
	}
	result, err = r.meetDeadline(o.answer(result, err, errors.Join(writeErr, r.fault), r.Requeue))
	r.countEcho(result.RequeueAfter)
	return result, err
}

func (r *reconciliation) describe(action string, err error) error {
	if err == nil {
		return nil
	}
	if advice := schemaAdvice(err); advice != "" {
		err = fmt.Errorf("%w (%s)", err, advice)
	}
	return fmt.Errorf("%s %s: %w", action, fields.Describe(r.session.Object), err)
}
