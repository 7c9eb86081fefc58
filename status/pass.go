package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// Pass is one guarded reconcile of one object, from [Guard.Begin] to [Pass.End].
type Pass struct{ state pass }

// pass puts the steps in order: read, baseline, body, decide, write. It is
// separate from Pass to keep its methods unexported.
type pass struct {
	*core
	decide.Owner
	ctx running.Context
	obj client.Object
	*scratch
}

// scratch is the part of a pass that nothing refers to once it has ended. It is
// reused, with the decider's lists, so that a no-op pass allocates little.
type scratch struct {
	decider decide.Decider
	progress
}

type progress struct {
	session writer.Session
	// outcome is what the write in progress records.
	outcome  outcome
	asks     asks
	computed computedEdits
	marks    *marks // nil unless they are needed
	faults   faults
	// healthy says whether the inputs of the last draft added up to True.
	healthy bool
	// settled is set if the pass began on a status that needs nothing, and has not drafted another.
	settled bool
	// flushed is set once the body has called Flush.
	flushed bool
	// stamped identifies the list in memory, if it has stamps that are not stored.
	stamped *metav1.Condition
	// reported has the conditions as the hooks last knew them.
	reported []metav1.Condition
	// began is the version that the pass began on.
	began version
	// atBegin is set if the user's own code calls End.
	atBegin *caught.Unwinding
}

// begin does all that comes before the body. If shared is set, obj may be a
// shallow copy of the cache's. open makes the body's first write, if it can.
func (p *pass) begin(ctx context.Context, shared bool, open func(context.Context)) error {
	if err := writer.Check(p.obj); err != nil {
		return fmt.Errorf("status: %w", err)
	}
	if running.For(ctx, p.obj) != nil {
		return fmt.Errorf("status: %s is already in a guarded reconcile: end that one first, or drop the inner guard", fields.Describe(p.obj))
	}
	if p.filter != nil && !p.filter(p.obj) {
		return ErrFilteredOut
	}
	p.ctx = running.Context{Context: ctx, Object: p.obj, Pass: p}
	p.scratch = p.scratches.Get().(*scratch)
	p.session.Open(p.api, p.memory, p.obj)
	if p.filter != nil {
		p.session.Filter(p.stillOurs)
	}

	err := p.session.CatchUp(ctx)
	unverified := !p.session.HasSeenServer()
	p.takeBase(shared)
	if left := p.postponement(); err == nil && left > 0 {
		p.release()
		return postponedError{left}
	}
	if err == nil {
		err = p.ensureBaseline(ctx)
	}
	if err == nil && unverified {
		err = p.verifyCopy(ctx, open)
	}
	if err != nil {
		return p.failToBegin(err)
	}
	if p.settled {
		return nil
	}
	in := p.input(decide.Outcome{})
	p.stampInputs(&in, func(*metav1.Condition) bool { return true })
	if !p.layout.HasStamps() && !in.StoredInputsAreCurrent() {
		p.marks = &marks{}
		p.flagInputs()
	}
	return nil
}

func (p *pass) takeBase(shared bool) {
	p.session.TakeBase(shared)
	p.markReported()
	p.began = version{p.obj.GetResourceVersion(), p.session.Stored().Conditions}
	p.settled = p.beginsSettled()
}

// startOver follows the replacement of the object, before the body. What the user's
// functions made of the old copy no longer counts, so the filter is asked again.
func (p *pass) startOver() {
	if p.faults.first != nil {
		if p.faults.first = nil; p.filter != nil {
			p.stillOurs(p.obj)
		}
	}
	p.takeBase(false)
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
	if p == nil || p.state.ctx.Pass == nil {
		return
	}
	pass := &p.state
	pass.ctx.Pass = nil
	defer pass.release()
	value := recover()
	unseen := pass.unseenExit()
	if value == nil && unseen == nil && result != nil && err != nil && *err == nil && pass.stillSettled() {
		*result, *err = pass.endSettled(*result)
		return
	}
	ctx := detach(&pass.ctx, pass.timeout)
	defer ctx.stop()
	pass.collectMarks()
	if value != nil {
		cause := caught.Error(value)
		log.FromContext(ctx).Error(cause, "The reconcile function panicked", "stack", cause.Stack)
		pass.recordPanic(ctx, cause)
		panic(value) // the body's frames are still on the stack
	}
	if result == nil || err == nil {
		panic("status: Pass.End needs the addresses of both named results: defer pass.End(&result, &err)")
	}
	if unseen == nil {
		*result, *err = pass.end(ctx, *result, *err)
	} else {
		// A closure may have recovered, and left its account of the panic in *err.
		*result, *err = reconcile.Result{}, errors.Join(unseen, running.Retryable(*err))
		pass.recordPanic(ctx, *err)
	}
	if cause := pass.faults.hookPanic; cause != nil {
		panic(cause.Value)
	}
}

func (p *pass) end(ctx context.Context, result reconcile.Result, err error) (reconcile.Result, error) {
	var o outcome
	if err != nil {
		o = p.tolerate(p.classify(result, err))
	} else {
		err = p.checkComputedEdits()
		o = p.classify(result, err)
	}
	writeErr := p.describe("storing the status of", p.finish(ctx, o, err))
	switch p.session.Standing() {
	case writer.Recheck:
		p.RequeueWithin(time.Second)
	case writer.FilteredOut:
		if err != nil && !errors.Is(err, ErrFilteredOut) {
			log.FromContext(ctx).Info("The object is no longer this controller's, so the end of its reconcile is not stored", "cause", err)
		}
		return reconcile.Result{}, nil
	}
	if p.faults.first != nil {
		writeErr = errors.Join(writeErr, p.faults.first)
	}
	result, err = o.answer(result, err, writeErr, p.asks.requeue)
	result, err = p.meetDeadline(ctx, result, err)
	p.countEcho(result.RequeueAfter)
	return result, err
}

func (p *pass) release() {
	p.progress = progress{}
	p.scratches.Put(p.scratch)
	p.scratch = nil
}

func (p *pass) describe(action string, err error) error {
	if err == nil {
		return nil
	}
	if advice := schemaAdvice(err); advice != "" {
		err = fmt.Errorf("%w (%s)", err, advice)
	}
	return fmt.Errorf("%s %s: %w", action, fields.Describe(p.obj), err)
}
