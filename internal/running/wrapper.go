package running

import (
	"context"
	"errors"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The library's wrappers take and return plain functions, so that they compose with
// the user's. This file is how they recognise each other all the same.

// Body is the function that wrappers take and return.
type Body[T client.Object] = func(context.Context, T) (reconcile.Result, error)

// Wrapper is what a function from this library can do besides run.
type Wrapper[T client.Object] struct {
	// Refusal says why the function can never work, or is nil.
	Refusal error
	// Open, if set, makes one attempt at the function's first write. That is locked,
	// so it can show that the object is current and spare a read. It reports nothing,
	// since the function meets the same failure.
	Open func(context.Context, T)
	// Operations are those that the function runs.
	Operations []Operation[T]
}

// Operation is what a finalizer needs of an operation.
type Operation[T client.Object] struct {
	Key string
	// Conclude records the run in progress if it is done. It does no work.
	Conclude func(context.Context, T) error
}

// inspection is given to a function from Around in place of a real context.
type inspection[T client.Object] struct {
	context.Context
	found Wrapper[T]
}

// Around returns run in a form that [Inspect] recognises.
//
//go:noinline
func (w Wrapper[T]) Around(run Body[T]) Body[T] {
	return func(ctx context.Context, obj T) (reconcile.Result, error) {
		if asked, ok := ctx.(*inspection[T]); ok {
			asked.found = w
			return reconcile.Result{}, nil
		}
		return run(ctx, obj)
	}
}

// Inspect returns the zero value for a function of the user's, even if that calls one
// of the library's.
func Inspect[T client.Object](body Body[T]) Wrapper[T] {
	if body == nil {
		return Wrapper[T]{Refusal: errors.New("the reconcile function is nil: give the one that reconciles the object")}
	}
	if !SameCode(body, Wrapper[T]{}.Around(nil)) {
		return Wrapper[T]{}
	}
	var none T
	asked := &inspection[T]{Context: context.Background()}
	_, _ = body(asked, none)
	return asked.found
}

// Refuse returns a function that only returns err. It is how a wrapper, which has
// no error result, reports that it was set up wrongly.
func Refuse[T client.Object](err error) Body[T] {
	return Wrapper[T]{Refusal: err}.Around(func(context.Context, T) (reconcile.Result, error) { return reconcile.Result{}, err })
}

// SameCode reports whether two closures come from one function literal. The function
// around that must not be inlined, which would copy the literal.
func SameCode[F any](a, b F) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}
