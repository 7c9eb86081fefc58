package manager

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	crmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

const controllerRuntime = "sigs.k8s.io/controller-runtime/pkg/"

type (
	limiter  = workqueue.TypedRateLimiter[reconcile.Request]
	queue    = workqueue.TypedRateLimitingInterface[reconcile.Request]
	newQueue = func(string, limiter) queue
)

// adopt puts a controller on the scheduler's queue, and returns what starts it. It returns nil for any other
// runnable. background says whether the runnable may act on timers of its own.
//
// The controller's type is internal to controller-runtime, but the fields that matter are exported.
func (m *Manager) adopt(r crmanager.Runnable) (start func(context.Context), background bool) {
	c := reflect.Indirect(reflect.ValueOf(r))
	if c.Kind() != reflect.Struct || c.Type().PkgPath() != controllerRuntime+"internal/controller" {
		return nil, true
	}
	name, do, makeQueue := field[string](c, "Name"), field[reconcile.Reconciler](c, "Do"), field[newQueue](c, "NewQueue")
	workers, rateLimiter, recoverPanic := field[int](c, "MaxConcurrentReconciles"), field[limiter](c, "RateLimiter"), field[*bool](c, "RecoverPanic")
	if name == nil || do == nil || makeQueue == nil || workers == nil || rateLimiter == nil || recoverPanic == nil {
		m.Host.Notef("the controller %s does not take a reconcile.Request, so it runs on its own queue: "+
			"its passes are not reordered or interleaved, and their errors are not seen", c.FieldByName("Name"))
		return nil, true
	}
	if !strings.HasPrefix(runtime.FuncForPC(reflect.ValueOf(*makeQueue).Pointer()).Name(), controllerRuntime) {
		m.Host.Notef("the NewQueue of the controller %s is not used: it has the rules of a standard queue", *name)
	}
	// Only the queue itself shows whether UsePriorityQueue was turned off.
	sample := (*makeQueue)(*name, *rateLimiter)
	_, priorities := sample.(priorityqueue.PriorityQueue[reconcile.Request])
	sample.ShutDown()

	q := m.Host.NewQueue(scheduler.QueueOptions{Name: *name, Workers: *workers, Limiter: *rateLimiter, Plain: !priorities})
	*makeQueue = func(string, limiter) queue {
		if priorities {
			return q
		}
		return struct{ queue }{q}
	}
	reconciler := *do
	*do = reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		pass := q.Running(request)
		if pass == nil || pass.Claimed() {
			// The operator's own code has called the controller's Reconcile.
			return reconciler.Reconcile(ctx, request)
		}
		return m.Host.Reconcile(ctx, pass, reconciler, ptr.Deref(*recoverPanic, true))
	})
	return func(ctx context.Context) {
		m.noteRawSources(c)
		go func() {
			if err := r.Start(ctx); err != nil && ctx.Err() == nil {
				m.Host.Exit(fmt.Errorf("the controller %s does not start: %w", *name, err))
			}
		}()
	}, false
}

// field returns a pointer to an exported field, or nil if there is none of that type.
func field[T any](of reflect.Value, name string) (pointer *T) {
	if f := of.FieldByName(name); f.IsValid() && f.CanAddr() && f.CanInterface() {
		pointer, _ = f.Addr().Interface().(*T)
	}
	return pointer
}

// noteRawSources looks for a source other than an informer, which may have a goroutine with a timer.
func (m *Manager) noteRawSources(controller reflect.Value) {
	sources := controller.FieldByName("startWatches")
	raw := sources.Kind() != reflect.Slice
	for i := 0; !raw && i < sources.Len(); i++ {
		source := reflect.Indirect(sources.Index(i).Elem())
		raw = !source.IsValid() || source.Type().PkgPath() != controllerRuntime+"internal/source"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.background = m.background || raw
}
