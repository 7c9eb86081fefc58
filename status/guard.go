package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/parents"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/wire"
)

// A webhook may hang for 30 seconds and then be ignored, and the server gives a write
// 34. This leaves time for two: after a conflict or a dry run, there is a second.
const defaultWriteTimeout = 70 * time.Second

// Guard keeps the status of objects of type T. Make one with [NewGuard] when
// the controller is set up, not in each reconcile. It is safe for concurrent use.
type Guard[T client.Object] struct {
	core core
	kind schema.GroupVersionKind
}

// core is the part of a guard that does not depend on T.
type core struct {
	rules *decide.Rules
	// withReady is nil unless there is no set. It then has the rules for an object with a Ready.
	withReady *decide.Rules
	parents   *parents.List // nil without Options.Parents
	api       wire.API
	layout    *fields.Layout
	memory    *session.Memory
	redact    func(error) string
	hooks     []Hook
	timeout   time.Duration
	// These three are zero unless their option is set.
	derive    func(client.Object, Outcome)
	filter    func(client.Object) bool
	tolerance time.Duration
}

// NewGuard returns a guard that reads and writes through c. It refuses a type
// or options that it cannot serve.
func NewGuard[T client.Object](c client.Client, options Options[T]) (*Guard[T], error) {
	g, err := newGuard(c, options)
	if err != nil {
		return nil, fmt.Errorf("status.NewGuard: %w", err)
	}
	return g, nil
}

func newGuard[T client.Object](c client.Client, options Options[T]) (*Guard[T], error) {
	layout, err := layoutFor(c, &options)
	if err != nil {
		return nil, err
	}
	list, err := options.Parents.list(layout)
	if err != nil {
		return nil, err
	}
	if list != nil && !isLeftOut(options.Conditions) {
		return nil, errors.New("a guard shows a failure in Options.Conditions or in Options.Parents, and not in both: give each a guard, and make one Secondary")
	}
	rules, err := options.rules(layout)
	if err != nil {
		return nil, err
	}
	if list != nil {
		rules.ParentsKey = list.Key
	}
	g := &Guard[T]{kind: options.GroupVersionKind, core: core{
		rules: rules, withReady: options.withReady(*rules), parents: list, api: wire.API{Client: c, Reader: options.APIReader}, layout: layout, memory: &session.Memory{},
		redact: options.Redact, hooks: slices.Clone(options.Hooks), timeout: cmp.Or(options.WriteTimeout, defaultWriteTimeout),
		tolerance: options.TolerateErrorsFor,
	}}
	if derive := options.Derive; derive != nil {
		g.core.derive = func(obj client.Object, outcome Outcome) { derive(obj.(T), outcome) }
	}
	if filter := options.Filter; filter != nil {
		g.core.filter = func(obj client.Object) bool { return filter(obj.(T)) }
	}
	return g, nil
}

var errNilClient = errors.New("the client is nil: give the manager's, from mgr.GetClient()")

func layoutFor[T client.Object](c client.Client, options *Options[T]) (*fields.Layout, error) {
	if fields.IsNil(c) {
		return nil, errNilClient
	}
	typ := reflect.TypeFor[T]()
	if typ.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("%s is not a pointer to a struct: use a type such as *v1.Widget or *unstructured.Unstructured", typ)
	}
	obj := reflect.New(typ.Elem()).Interface().(client.Object)
	layout := fields.Of(obj)
	if err := options.checkRoom(layout); err != nil {
		return nil, err
	}
	if !layout.IsUnstructured() {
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
	other.core.api = wire.API{Client: c}
	return &other
}

// Wrap returns a reconciler that gets the requested object and calls
// [Guard.Run]. An object that does not exist is no error.
func (g *Guard[T]) Wrap(fn func(context.Context, T) (reconcile.Result, error)) reconcile.Reconciler {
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
			return g.Run(ctx, obj, fn)
		case answer.Absent(err, request.Name):
			return reconcile.Result{}, nil
		default:
			return reconcile.Result{}, answer.NotAbsence(err)
		}
	})
}

var errNoReturn = errors.New("the reconcile function ended its goroutine without returning, as t.Fatal does: return an error instead")

// Run runs fn on obj, writes the status however that ends, and returns what
// Reconcile should.
//
// Give it obj as it came from the client. If that is older than a copy that was
// acted on, the guard replaces it in place. To know that after a restart, it makes
// one live read of each object, unless a write that is due anyway proves the same.
// If your cache has UnsafeDisableDeepCopy, use [Guard.Wrap], which copies the status.
func (g *Guard[T]) Run(ctx context.Context, obj T, fn func(context.Context, T) (reconcile.Result, error)) (result reconcile.Result, err error) {
	if err := g.usable(); err != nil {
		return result, err
	}
	if fn == nil {
		fn = running.Refuse[T](running.Inspect(fn).Refusal)
	}
	ctx, p, err := g.begin(ctx, obj, fn)
	if err != nil {
		return notBegun(err)
	}
	defer p.End(&result, &err)
	err = errNoReturn // or runtime.Goexit would look like success
	return fn(ctx, obj)
}

// notBegun returns what Reconcile should if the function is not to run.
func notBegun(err error) (reconcile.Result, error) {
	var postponed postponedError
	switch {
	case errors.As(err, &postponed):
		return reconcile.Result{RequeueAfter: postponed.left}, nil
	case errors.Is(err, ErrFilteredOut):
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// Begin starts a guarded reconcile, for code that is easier to guard with a defer.
// Prefer [Guard.Run], which needs no named results.
//
// Use the returned context from then on. After an error there is nothing to end, so
// return it. The error is NotFound if obj is gone or waits only for the garbage
// collector, and [ErrFilteredOut] if it is not this controller's. It is an error
// too if the guard postpones the reconcile, where Run would return a requeue.
func (g *Guard[T]) Begin(ctx context.Context, obj T) (context.Context, *Pass, error) {
	if err := g.usable(); err != nil {
		return ctx, nil, err
	}
	ctx, p, err := g.begin(ctx, obj, nil)
	if err == nil {
		p.state.atBegin = ptr.To(caught.UnwindingNow())
	}
	return ctx, p, err
}

func (g *Guard[T]) begin(ctx context.Context, obj T, fn running.Func[T]) (context.Context, *Pass, error) {
	p := &Pass{reconciliation{core: &g.core}}
	open := func(ctx context.Context) {
		if open := running.Inspect(fn).Open; open != nil {
			open(ctx, obj)
		}
	}
	if err := p.state.begin(ctx, obj, open); err != nil {
		return ctx, nil, err
	}
	if onlyCollected(obj) {
		var result reconcile.Result
		var err error
		p.End(&result, &err)
		return ctx, nil, cmp.Or(err, fmt.Errorf("the deletion waits only for the garbage collector, so there is nothing to reconcile: %w", answer.Gone(obj)))
	}
	return p.state.ctx, p, nil
}

// onlyCollected reports whether a deletion waits for nothing but the garbage collector.
// A function would take back the children that it releases, or make again those that it deletes.
func onlyCollected(obj client.Object) bool {
	return obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) > 0 && !slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool {
		return name != metav1.FinalizerOrphanDependents && name != metav1.FinalizerDeleteDependents
	})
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
