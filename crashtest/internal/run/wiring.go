package run

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// plainQueue hides a queue's priorities from handlers, so that it is first come, first served.
type plainQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// wire builds a controller whose watches the scenario lists, and gives it a queue.
func (p *process) wire(number int, c Controller) error {
	caller := p.newCaller(c.Name)
	reconciler, err := c.New(caller.client)
	if err != nil || reconciler == nil {
		return cmp.Or(err, errors.New("it returned no reconciler"))
	}
	ctx := caller.Context()
	var q *scheduler.Queue
	q = p.NewQueue(scheduler.QueueOptions{Number: number, Name: c.Name, Workers: 1, Work: func(t *scheduler.Task) {
		result, err := p.pass(ctx, t, reconciler, true)
		requeue(q, t.Item.Request, result, err)
	}})
	for _, w := range c.Watches {
		h := w.Handler(caller.client)
		p.subscribe(&informers.Subscription{Kind: w.GVK.GroupKind(), Wakes: true, Handle: func(change cluster.Change) error {
			// Requests wait in the order of the watches.
			defer p.run.scheduler.Flush(change.Number)
			return w.announce(ctx, h, plainQueue{q}, change)
		}})
	}
	return nil
}

func (p *process) subscribe(s *informers.Subscription) {
	if p.underTest {
		p.run.trace.Cached(s.Kind)
	}
	p.cache.Subscribe(s)
}

func (w Watch) announce(ctx context.Context, h handler.EventHandler, q plainQueue, change cluster.Change) error {
	before, after, err := change.Decode(w.Object, w.GVK)
	switch {
	case err != nil:
		return err
	case before == nil:
		if e := (event.CreateEvent{Object: after, IsInInitialList: change.Number == 0}); w.Predicate.Create(e) {
			h.Create(ctx, e, q)
		}
	case after == nil:
		if e := (event.DeleteEvent{Object: before}); w.Predicate.Delete(e) {
			h.Delete(ctx, e, q)
		}
	default:
		if e := (event.UpdateEvent{ObjectOld: before, ObjectNew: after}); w.Predicate.Update(e) {
			h.Update(ctx, e, q)
		}
	}
	return nil
}

// requeue acts on the result of a pass as controller-runtime does.
func requeue(q *scheduler.Queue, request reconcile.Request, result reconcile.Result, err error) {
	switch {
	case isTerminal(err):
	case err == nil && result.RequeueAfter > 0:
		q.Forget(request)
		q.AddAfter(request, result.RequeueAfter)
	case err != nil || result.Requeue: // Controllers still return it, though it is deprecated.
		q.AddRateLimited(request)
	default:
		q.Forget(request)
	}
}
