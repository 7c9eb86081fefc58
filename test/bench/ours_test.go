package bench

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// guarded is the job under a guard, with any number of inputs.
type guarded[T client.Object] struct {
	inputs []string
	derive func(T, status.Outcome)
	// unhealthy makes the inputs False.
	unhealthy bool
}

func (g guarded[T]) build(c client.Client) (reconcile.Reconciler, error) {
	guard, err := g.newGuard(c)
	if err != nil {
		return nil, err
	}
	return g.reconciler(guard, c), nil
}

func (g guarded[T]) newGuard(c client.Client) (*status.Guard[T], error) {
	var members []conditions.Member
	for _, input := range g.inputs {
		members = append(members, conditions.Positive(input))
	}
	return status.NewGuard(c, status.Options[T]{
		Conditions: conditions.NewSet(ready, members...), Derive: g.derive,
		GroupVersionKind: v1.GroupVersion.WithKind("Widget"), // read only if T is unstructured
	})
}

func (g guarded[T]) reconciler(guard *status.Guard[T], c client.Client) reconcile.Reconciler {
	mark := conditions.MarkTrue
	if g.unhealthy {
		mark = conditions.MarkFalse
	}
	function := func(_ context.Context, obj T) (reconcile.Result, error) {
		for _, input := range g.inputs {
			mark(obj, input, inputReason, inputMessage)
		}
		return reconcile.Result{}, nil
	}
	cleanup := func(context.Context, T) (reconcile.Result, error) { return reconcile.Result{}, nil }
	return guard.Wrap(finalizer.Wrap(c, finalizerName, function, cleanup))
}
