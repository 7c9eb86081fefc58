package crashtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// Controller is a reconciler with its watches listed by hand. Use it for a stand-in, or to test a reconciler that
// has no setup function.
type Controller struct {
	// Name labels it in timelines. It defaults to the kind of For, in lower case.
	Name string
	// New builds the reconciler, at the start of a run and after each crash. Create in it everything that a crash
	// would lose. The client reads from a cache, as a manager's does.
	New func(client.Client) (reconcile.Reconciler, error)
	// For is the kind that it reconciles, and Predicates filter that kind's events. For is optional if there are
	// Watches.
	For        client.Object
	Predicates []predicate.Predicate
	// Watches are the other kinds whose events start a reconcile.
	Watches []Watch

	// AllowPanics makes a panic an error that is retried, as controller-runtime does. Without it a panic
	// fails the test.
	AllowPanics bool
	// AllowErrors lets the clean run end while this controller is still retrying an error. Without it that
	// fails the test, since it is more often a mistake in the scenario.
	AllowErrors bool

	// rollsOut marks the ready-made stand-ins for Deployments and their like.
	rollsOut bool
}

// Watch is a kind whose events start a controller's reconciles. Make one with [Owns], [Mapped] or [Handled].
type Watch struct {
	object     client.Object
	predicates []predicate.Predicate
	owned      bool
	mapper     MapFunc
	handler    handler.EventHandler
}

// Owns enqueues the controlling owner of a changed object, like the builder's Owns.
func Owns(kind client.Object, predicates ...predicate.Predicate) Watch {
	return Watch{object: kind, predicates: predicates, owned: true}
}

// MapFunc is a handler.MapFunc that is also given the controller's client.
type MapFunc func(ctx context.Context, c client.Client, changed client.Object) []reconcile.Request

// Mapped enqueues the requests that fn returns, like handler.EnqueueRequestsFromMapFunc.
func Mapped(kind client.Object, fn MapFunc, predicates ...predicate.Predicate) Watch {
	return Watch{object: kind, predicates: predicates, mapper: fn}
}

// Handled gives a kind's events to any other handler, like the builder's Watches.
func Handled(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) Watch {
	return Watch{object: kind, predicates: predicates, handler: h}
}

// APIReader returns a reader that makes live reads, like a manager's GetAPIReader. c is the client that
// [Controller.New] was given, or a wrapper around it. Like the server, the reader knows no field indexes.
func APIReader(c client.Client) client.Reader { return apiclient.Routed(c, apiclient.Live) }

// resolve checks the controller. where names it in errors.
func (c Controller) resolve(where string, kindOf func(string, client.Object) (schema.GroupVersionKind, error)) (run.Controller, error) {
	resolved := run.Controller{New: c.New, Tolerance: run.Tolerance{Errors: c.AllowErrors, Panics: c.AllowPanics}}
	watches := c.Watches
	switch {
	case c.New == nil:
		return resolved, fmt.Errorf("%s has no New: set it to a function that builds the reconciler", where)
	case c.For != nil:
		watches = append([]Watch{Handled(c.For, &handler.EnqueueRequestForObject{}, c.Predicates...)}, watches...)
	case len(watches) == 0:
		return resolved, fmt.Errorf("%s has neither For nor Watches, so it would never reconcile", where)
	case len(c.Predicates) > 0 || slices.ContainsFunc(watches, func(w Watch) bool { return w.owned }):
		return resolved, fmt.Errorf("%s needs For, to which Predicates and Owns refer", where)
	}
	for _, w := range watches {
		if !w.owned && w.mapper == nil && w.handler == nil || slices.Contains(w.predicates, nil) {
			return resolved, fmt.Errorf("%s has a watch with a nil handler or predicate: make it with Owns, Mapped or Handled", where)
		}
		gvk, err := kindOf(where, w.object)
		if err != nil {
			return resolved, err
		}
		resolved.Watches = append(resolved.Watches, run.Watch{
			Object: w.object, GVK: gvk, Predicate: predicate.And(w.predicates...),
			Handler: func(cl client.Client) handler.EventHandler { return w.handlerFor(c.For, cl) },
		})
	}
	resolved.Name = cmp.Or(c.Name, strings.ToLower(resolved.Watches[0].GVK.Kind))
	return resolved, nil
}

func (w Watch) handlerFor(owner client.Object, c client.Client) handler.EventHandler {
	switch {
	case w.owned:
		return handler.EnqueueRequestForOwner(c.Scheme(), c.RESTMapper(), owner, handler.OnlyControllerOwner())
	case w.mapper != nil:
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return w.mapper(ctx, c, obj)
		})
	}
	return w.handler
}
