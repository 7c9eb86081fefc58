package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

const defaultWriteTimeout = 10 * time.Second

// Guard keeps the status of objects of type T. Make one with [NewGuard] when
// the controller is set up, not in each reconcile. It is safe for concurrent use.
type Guard[T client.Object] struct {
	core  core
	kind  schema.GroupVersionKind
	check func(running.Body[T]) error
}

// core is the part of a guard that does not depend on T.
type core struct {
	rules   *decide.Rules
	api     writer.API
	layout  *fields.Layout
	memory  *writer.Memory
	redact  func(error) string
	hooks   []Hook
	timeout time.Duration
	verify  bool
	// These three are nil unless their option is set.
	derive    func(client.Object, Outcome)
	filter    func(client.Object) bool
	tolerance *tolerance

	retries retries

	scratches *sync.Pool
}

// NewGuard returns a guard that reads and writes through c. It refuses a type
// or options that it cannot serve.
func NewGuard[T client.Object](c client.Client, options Options[T]) (*Guard[T], error) {
	layout, err := layoutFor[T](c, options.writtenTypes())
	if err != nil {
		return nil, fmt.Errorf("status.NewGuard: %w", err)
	}
	rules, err := options.rules(layout)
	if err != nil {
		return nil, fmt.Errorf("status.NewGuard: %w", err)
	}
	g := &Guard[T]{kind: options.GroupVersionKind, check: running.Checker[T](), core: core{
		rules: rules, api: writer.API{Client: c, Reader: options.APIReader}, layout: layout, memory: &writer.Memory{}, verify: options.VerifyCache,
		scratches: &sync.Pool{New: func() any { return &scratch{} }},
		redact:    options.Redact, hooks: slices.Clone(options.Hooks), timeout: cmp.Or(options.WriteTimeout, defaultWriteTimeout),
		tolerance: newTolerance(options.TolerateErrorsFor), retries: retries{cache.NewExpiring()},
	}}
	if derive := options.Derive; derive != nil {
		g.core.derive = func(obj client.Object, outcome Outcome) { derive(obj.(T), outcome) }
	}
	if filter := options.Filter; filter != nil {
		g.core.filter = func(obj client.Object) bool { return filter(obj.(T)) }
	}
	return g, nil
}

var errNilClient = errors.New("the client is nil: pass the manager's, from mgr.GetClient()")

func layoutFor[T client.Object](c client.Client, conditionTypes []string) (*fields.Layout, error) {
	if fields.IsNil(c) {
		return nil, errNilClient
	}
	typ := reflect.TypeFor[T]()
	if typ.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("%s is not a pointer to a struct: use a type such as *v1.Widget or *unstructured.Unstructured", typ)
	}
	obj := reflect.New(typ.Elem()).Interface().(client.Object)
	layout := fields.Of(obj)
	if err := layout.Storable(conditionTypes...); err != nil {
		return nil, err
	}
	if _, unstructured := obj.(runtime.Unstructured); !unstructured {
		if _, err := c.GroupVersionKindFor(obj); err != nil {
			return nil, fmt.Errorf("add %s to the client's scheme: %w", typ, err)
		}
	}
	return layout, nil
}

// WithClient returns a guard for the cluster that c talks to. It is cheap enough
// to call in every reconcile, and shares what g remembers. It does not use g's
// APIReader.
func (g *Guard[T]) WithClient(c client.Client) *Guard[T] {
	other := *g
	other.core.api = writer.API{Client: c}
	return &other
}

// Wrap returns a reconciler that gets the requested object and calls
// [Guard.Run]. An object that does not exist is no error.
func (g *Guard[T]) Wrap(body func(context.Context, T) (reconcile.Result, error)) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if err := g.usable(); err != nil {
			return reconcile.Result{}, err
		}
		obj := g.core.layout.New().(T)
		if u, ok := any(obj).(runtime.Unstructured); ok {
			if g.kind.Kind == "" {
				return reconcile.Result{}, errors.New("status: Wrap cannot tell which kind to read into an unstructured object: set Options.GroupVersionKind")
			}
			u.GetObjectKind().SetGroupVersionKind(g.kind)
		}
		switch err := g.core.api.Client.Get(ctx, request.NamespacedName, obj); {
		case err == nil:
			return g.run(ctx, obj, body, true)
		case writer.Absent(err, request.Name):
			return reconcile.Result{}, nil
		default:
			return reconcile.Result{}, writer.NotAbsence(err)
		}
	})
}

var errNoReturn = errors.New("the body ended its goroutine without returning, as t.Fatal does: return an error instead")

// Run runs body on obj, writes the status however that ends, and returns what
// Reconcile should.
//
// Give it obj as it came from the client. If that is older than the guard's last
// write, the guard replaces it in place.
func (g *Guard[T]) Run(ctx context.Context, obj T, body func(context.Context, T) (reconcile.Result, error)) (result reconcile.Result, err error) {
	if err := g.usable(); err != nil {
		return result, err
	}
	return g.run(ctx, obj, body, false)
}

func (g *Guard[T]) run(ctx context.Context, obj T, body running.Body[T], shared bool) (result reconcile.Result, err error) {
	if err := g.check(body); err != nil {
		return result, err
	}
	ctx, pass, err := g.begin(ctx, obj, body, shared)
	if errors.Is(err, ErrFilteredOut) {
		return result, nil
	} else if err != nil {
		return result, client.IgnoreNotFound(err)
	}
	defer pass.End(&result, &err)
	err = errNoReturn // or runtime.Goexit would look like success
	return body(ctx, obj)
}

// Begin starts a guarded reconcile, for code that is easier to guard with a defer.
// Prefer [Guard.Run], which cannot be misused in the ways that [Pass.End]
// describes.
//
// Use the returned context from then on. After an error there is nothing to end.
// The error is NotFound if obj turned out to be gone, and [ErrFilteredOut] if it
// is not this controller's.
func (g *Guard[T]) Begin(ctx context.Context, obj T) (context.Context, *Pass, error) {
	if err := g.usable(); err != nil {
		return ctx, nil, err
	}
	return g.begin(ctx, obj, nil, false)
}

func (g *Guard[T]) begin(ctx context.Context, obj T, body running.Body[T], shared bool) (context.Context, *Pass, error) {
	p := &Pass{}
	p.state.core, p.state.Rules, p.state.obj = &g.core, g.core.rules, obj
	if err := p.state.begin(ctx, shared, func(ctx context.Context) { running.Open(ctx, body, obj) }); err != nil {
		return ctx, nil, err
	}
	return &p.state.ctx, p, nil
}

func (g *Guard[T]) usable() error {
	if g == nil || g.core.rules == nil {
		return errors.New("status: the guard is not set up: make it with NewGuard, and check the error")
	}
	if fields.IsNil(g.core.api.Client) {
		return fmt.Errorf("status: %w", errNilClient)
	}
	return nil
}
