package crashtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
func (c Controller) resolve(where string, kindOf func(string, client.Object) (schema.GroupVersionKind, error)) (resolved run.Controller, _ error) {
	switch {
	case c.New == nil:
		return resolved, fmt.Errorf("%s has no New: set it to a function that builds the reconciler", where)
	case c.For != nil:
		c.Watches = append([]Watch{Handled(c.For, &handler.EnqueueRequestForObject{}, c.Predicates...)}, c.Watches...)
	case len(c.Watches) == 0:
		return resolved, fmt.Errorf("%s has neither For nor Watches, so it would never reconcile", where)
	case len(c.Predicates) > 0 || slices.ContainsFunc(c.Watches, func(w Watch) bool { return w.owned }):
		return resolved, fmt.Errorf("%s needs For, to which Predicates and Owns refer", where)
	}
	var first schema.GroupKind
	for _, w := range c.Watches {
		if !w.owned && w.mapper == nil && w.handler == nil || slices.Contains(w.predicates, nil) {
			return resolved, fmt.Errorf("%s has a watch with a nil handler or predicate: make it with Owns, Mapped or Handled", where)
		}
		gvk, err := kindOf(where, w.object)
		if err != nil {
			return resolved, err
		}
		first = cmp.Or(first, gvk.GroupKind())
	}
	return run.Controller{
		Name: cmp.Or(c.Name, strings.ToLower(first.Kind)), Kind: first, Setup: c.setup,
		Tolerance: run.Tolerance{Errors: c.AllowErrors, Panics: c.AllowPanics},
	}, nil
}

// setup is the function that the controller lacks. By now Watches has For too.
func (c Controller) setup(name string, mgr manager.Manager, cl client.Client) error {
	reconciler, err := c.New(cl)
	if err != nil || reconciler == nil {
		return cmp.Or(err, errors.New("it returned no reconciler"))
	}
	added, err := controller.New(name, mgr, controller.Options{Reconciler: reconciler})
	if err != nil {
		return err
	}
	for _, w := range c.Watches {
		err = cmp.Or(err, added.Watch(source.Kind(mgr.GetCache(), w.object, w.handlerFor(c.For, cl), w.predicates...)))
	}
	return err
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
