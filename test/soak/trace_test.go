package soak

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The guard promises to show a failure within a number of passes, so the operator
// prints how each has ended. It leaves out those that met an injected fault, which
// may have kept the failure from being stored.
const (
	// failedPass ended in an error, in a way that must show at once.
	failedPass = "failed"
	// unfinishedPass ended in a conflict, or before its body.
	unfinishedPass = "unfinished"

	passFormat = "pass %s %d %s\n" // the name, the generation or zero, and the ending
)

// trace is what is known of the pass in progress.
type trace struct {
	spared, faulted bool
	// generation stays zero if the body does not run.
	generation int64
	bodyErr    error
}

type traceKey struct{}

// traceOf returns a trace that nobody reads for a context outside a traced pass.
func traceOf(ctx context.Context) *trace {
	if t, ok := ctx.Value(traceKey{}).(*trace); ok {
		return t
	}
	return &trace{}
}

func traceBody[C any](next body[C]) body[C] {
	return func(ctx context.Context, w *object[C]) (result reconcile.Result, err error) {
		t := traceOf(ctx)
		t.generation = w.Generation
		result, t.bodyErr = next(ctx, w)
		return result, t.bodyErr
	}
}

func tracePasses(out io.Writer, spared []string, next reconcile.Func) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		t := &trace{spared: slices.Contains(spared, request.Name)}
		result, err := next(context.WithValue(ctx, traceKey{}, t), request)
		if err != nil && !t.faulted {
			ending := failedPass
			if t.generation == 0 || apierrors.IsConflict(cmp.Or(t.bodyErr, err)) {
				ending = unfinishedPass
			}
			_, _ = fmt.Fprintf(out, passFormat, request.Name, t.generation, ending)
		}
		return result, err
	}
}
