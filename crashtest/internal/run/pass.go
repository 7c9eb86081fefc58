package run

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// panicError is what controller-runtime makes of a panic.
type panicError struct{ value any }

func (e panicError) Error() string { return fmt.Sprintf("panic: %v [recovered]", e.value) }

func isTerminal(err error) bool { return errors.Is(err, reconcile.TerminalError(nil)) }

// pass calls a reconciler on the goroutine of a worker.
func (p *process) pass(ctx context.Context, t *scheduler.Task, reconciler reconcile.Reconciler, recoverPanic bool) (result reconcile.Result, err error) {
	r := p.run
	t.Run(func() error {
		result, err = reconciler.Reconcile(t.Context(ctx), t.Item.Request)
		return err
	}, func(o scheduler.Outcome) {
		if o.Panic == nil {
			r.mustReturn(t.Name, o)
			p.passEnded(t, result, err)
			return
		}
		err = panicError{o.Panic}
		if controller := t.Item.Controller(); !r.toleranceOf(controller.Number).Panics {
			r.verdict.report(check.Panic(controller.Name, t.Name, o.Panic, o.Stack))
		}
		if p.passEnded(t, result, err); !recoverPanic {
			p.crash(fault.Fault{}, "the operator exits, since the controller does not recover from panics")
		}
	})
	return result, err
}

func (p *process) passEnded(t *scheduler.Task, result reconcile.Result, err error) {
	r, terminal := p.run, isTerminal(err)
	// A stale read counts against the lag when the pass that made it ends, or else the next one that does.
	operator := r.operator.Load()
	if busy, _ := r.scheduler.Oldest(operator.Process); p.underTest || busy == nil {
		r.stalePasses.Add(int64(operator.cache.PassEnded()))
	}
	t.Item.SetError(nil)
	switch {
	case terminal:
		r.timeline.Detailf(t.Name, "returns %v", err)
	case err != nil:
		t.Item.SetError(err)
		r.timeline.Detailf(t.Name, "returns an error: %v", err)
	case result.RequeueAfter > 0:
		r.timeline.Detailf(t.Name, "asks for a requeue after %v", result.RequeueAfter)
	case result.Requeue: // Controllers still return it, though it is deprecated.
		r.timeline.Detailf(t.Name, "asks for a requeue")
	}
	if p.underTest {
		r.verdict.report(r.health.PassEnded(t.Name, err, terminal, r.long.blinds))
	}
}

// mustReturn fails the run if a function has panicked or ended its goroutine, and reports whether it did neither.
func (r *run) mustReturn(name string, o scheduler.Outcome) bool {
	switch {
	case o.Panic != nil:
		r.verdict.fail(check.Panic(check.Gist(name), name, o.Panic, o.Stack))
	case o.Exited:
		r.verdict.fail(check.Findingf(check.Unexpected, check.Gist(name)+" ended its goroutine",
			"%s ended its goroutine: it called t.Fatal rather than return an error, or used a client from before a crash", name))
	}
	return o.Panic == nil && !o.Exited
}
