package run

import (
	"context"
	"fmt"
	"slices"

	crmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// host is a process, as its manager sees it.
type host struct {
	process *process
	caller  *caller
}

// NewQueue numbers the scenario's controllers by their place in it, and those of Setup after them.
func (h host) NewQueue(o scheduler.QueueOptions) *scheduler.Queue {
	p := h.process
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.Number, p.listed = p.listed, 0; o.Number == 0 {
		o.Number = len(p.run.Controllers) + len(p.added) + 1
		for name, n := o.Name, 2; slices.Contains(p.added, o.Name) || slices.ContainsFunc(p.run.Controllers, func(c Controller) bool { return c.Name == o.Name }); n++ {
			o.Name = fmt.Sprintf("%s-%d", name, n)
		}
		p.added = append(p.added, o.Name)
	}
	return p.NewQueue(o)
}

func (h host) Reconcile(ctx context.Context, t *scheduler.Task, r reconcile.Reconciler, recoverPanic bool) (reconcile.Result, error) {
	return h.process.pass(ctx, t, r, recoverPanic)
}

// Go leaves the start to the driver, so that runnables begin one after another.
func (h host) Go(name string, runnable crmanager.Runnable) {
	p := h.process
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runnables = append(p.runnables, func() *scheduler.Task {
		return p.Go(name, scheduler.Background, func(t *scheduler.Task) error {
			return runnable.Start(t.Context(h.caller.Context()))
		}, func(o scheduler.Outcome) {
			if p.run.mustReturn(name, o) && o.Err != nil {
				h.Exit(fmt.Errorf("%s returns an error: %w", name, o.Err))
			}
		})
	})
}

// startRunnable returns nil if none is waiting.
func (p *process) startRunnable() *scheduler.Task {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.runnables) == 0 || p.Dead() {
		return nil
	}
	start := p.runnables[0]
	p.runnables = p.runnables[1:]
	return start()
}

func (h host) Exit(err error) {
	r := h.process.run
	if r.trace.LastStruck() == (fault.Position{}) {
		r.verdict.fail(check.Findingf(check.Unexpected, check.Gist(err.Error()), "the manager stops, since %v", err))
	}
	h.process.crash(fault.Fault{}, fmt.Sprintf("the operator exits, since %v", err))
}

func (h host) Abort(err error) { h.process.run.verdict.abort(err) }

func (h host) Subscribe(s *informers.Subscription) { h.process.subscribe(s) }

func (h host) Event(text string, objects func(name string) []*store.Object) {
	p, r := h.process, h.process.run
	if r.over.Load() || p.Dead() {
		return
	}
	if t := p.Enter(context.Background(), true, func() string { return text }); !p.Dead() {
		r.timeline.Detailf(t.Name, "%s", text)
		for _, event := range objects(fmt.Sprintf("%08x", r.events.Add(1))) {
			r.cluster.Record(event)
		}
	}
}

func (h host) Notef(format string, args ...any) { h.process.run.verdict.notef(format, args...) }
