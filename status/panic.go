package status

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
)

var errUnseenPanic = errors.New("the reconcile function panicked; the operator's log has the cause")

// unseenExit finds what recover cannot: a panic, if End is called from a deferred
// closure, and runtime.Goexit.
func (r *reconciliation) unseenExit() error {
	if r.atBegin == nil {
		return nil
	}
	switch now := caught.UnwindingNow(); {
	case now.Panics > r.atBegin.Panics:
		return errUnseenPanic
	case now.Exits > r.atBegin.Exits:
		return errNoReturn
	}
	return nil
}

// recordPanic keeps the function's edits, which may hold the ID of something just created.
func (r *reconciliation) recordPanic(cause error) {
	if err := r.finish(r.panicked(cause), cause); err != nil {
		log.FromContext(r.ctx).Error(err, "Could not store the panic in status")
	}
	r.countEcho(0)
}

func (c *core) panicked(cause error) outcome {
	o := c.failure(decide.Failed, ReasonPanic, cause)
	o.Reason = ReasonPanic // even if the value is a Failure
	return o
}
