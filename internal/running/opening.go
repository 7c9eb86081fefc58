package running

import (
	"context"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// WithOpening returns a wrapper's body in a form whose first write the guard can
// make early. That write is locked, so it can show that the object is current
// and spare a read. open makes one attempt at it, if it is needed, and runs no
// body. It reports nothing, since run meets the same failure.
//
//go:noinline
func WithOpening[T client.Object](open func(context.Context, T), run Body[T]) Body[T] {
	return func(ctx context.Context, obj T) (reconcile.Result, error) {
		if request, ok := ctx.(openingContext); ok {
			open(request.Context, obj)
			return reconcile.Result{}, nil
		}
		return run(ctx, obj)
	}
}

// openingContext asks a body from WithOpening for its first write alone.
type openingContext struct{ context.Context }

// Open makes the first write of a body that came from [WithOpening], and does
// nothing for any other, which may be nil.
func Open[T client.Object](ctx context.Context, body Body[T], obj T) {
	if reflect.ValueOf(body).Pointer() == reflect.ValueOf(WithOpening[T](nil, nil)).Pointer() {
		_, _ = body(openingContext{ctx}, obj)
	}
}
