package status

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
)

// faults are those of the user's functions that run inside a write. None may
// stop the write, which may be the only record of a failure.
type faults struct {
	// first makes the pass fail.
	first error
	// hookPanic is raised again once the final write is over.
	hookPanic *caught.PanicError
	// underived is set once a failure has to be stored without Options.Derive.
	underived bool
	// fieldsOnly is set for a write that leaves the conditions as they are.
	fieldsOnly bool
}

func (p *pass) noteFault(function string, err error) {
	if err == nil || p.faults.first != nil {
		return
	}
	p.faults.first = fmt.Errorf("%s %w", function, err)
	if cause := new(caught.PanicError); errors.As(err, &cause) {
		p.faults.first = fmt.Errorf("in %s: %w", function, err)
		log.FromContext(&p.ctx).Error(err, function+" panicked", "stack", cause.Stack)
	}
}

func (p *pass) faultOutcome() outcome {
	if errors.As(p.faults.first, new(*caught.PanicError)) {
		return p.panicked(p.faults.first)
	}
	return p.failure(decide.Failed, ReasonFailed, p.faults.first)
}

// stillOurs asks Options.Filter about a newer copy. With no answer, the last stands.
func (p *pass) stillOurs(newer client.Object) bool {
	ours := true
	p.noteFault("Options.Filter", caught.Panic(func() { ours = p.filter(newer) }))
	return ours
}

func (p *pass) callHook(ctx context.Context, hook Hook, report Report) {
	if p.ctx.Pass != nil {
		hook(ctx, report) // the final write is still to come
		return
	}
	var cause *caught.PanicError
	if errors.As(caught.Panic(func() { hook(ctx, report) }), &cause) && p.faults.hookPanic == nil {
		p.faults.hookPanic = cause
		log.FromContext(ctx).Error(cause, "A hook panicked", "stack", cause.Stack)
	}
}
