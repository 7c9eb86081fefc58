package status

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
)

var errUnseenPanic = errors.New("the reconcile function panicked; the operator's log has the cause")

// unseenExit finds what recover cannot: a panic, if End is called from a deferred
// closure, and runtime.Goexit.
func (p *pass) unseenExit() error {
	if p.atBegin == nil {
		return nil
	}
	switch now := caught.UnwindingNow(); {
	case now.Panics > p.atBegin.Panics:
		return errUnseenPanic
	case now.Exits > p.atBegin.Exits:
		return errNoReturn
	}
	return nil
}

// recordPanic keeps the body's edits, which may hold the ID of something just created.
func (p *pass) recordPanic(ctx context.Context, cause error) {
	o := p.panicked(cause)
	var err error
	if caught.Panic(func() { err = p.finish(ctx, o, cause) }) != nil {
		// The body has left a value that panics when it is copied or encoded.
		err = p.storeWithoutEdits(ctx, o)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not store the panic in status")
	}
	p.countEcho(0)
}

func (p *pass) panicked(cause error) outcome {
	o := p.failure(decide.Failed, ReasonPanic, cause)
	o.Reason = ReasonPanic // even if the value is a Failure
	return o
}
