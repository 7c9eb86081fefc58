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

// Func is the function that wrappers take and return.
type Func[T client.Object] = func(context.Context, T) (reconcile.Result, error)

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

// inspection is the context key that makes a function from Around describe itself.
type inspection struct{}

// Around returns run in a form that [Inspect] recognises.
//
//go:noinline
func (w Wrapper[T]) Around(run Func[T]) Func[T] {
	return func(ctx context.Context, obj T) (reconcile.Result, error) {
		if found, asked := ctx.Value(inspection{}).(*Wrapper[T]); asked {
			*found = w
			return reconcile.Result{}, nil
		}
		return run(ctx, obj)
	}
}

// Inspect returns the zero value for a function of the user's, even if that calls one
// of the library's.
func Inspect[T client.Object](fn Func[T]) Wrapper[T] {
	if fn == nil {
		return Wrapper[T]{Refusal: errors.New("the reconcile function is nil: give the one that reconciles the object")}
	}
	if !SameCode(fn, Wrapper[T]{}.Around(nil)) {
		return Wrapper[T]{}
	}
	var none T
	var found Wrapper[T]
	_, _ = fn(context.WithValue(context.Background(), inspection{}, &found), none)
	return found
}

// Refuse returns a function that only returns err. It is how a wrapper, which has
// no error result, reports that it was set up wrongly.
func Refuse[T client.Object](err error) Func[T] {
	return Wrapper[T]{Refusal: err}.Around(func(context.Context, T) (reconcile.Result, error) { return reconcile.Result{}, err })
}

// SameCode reports whether two closures come from one function literal. The function
// around that must not be inlined, which would copy the literal.
func SameCode[F any](a, b F) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}
