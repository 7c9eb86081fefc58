package status_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

func Example() {
	c, widget := sample.Client() // in an operator, mgr.GetClient()
	guard, err := status.NewGuard(c, status.Options[*sample.Widget]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
	})
	if err != nil {
		panic(err)
	}

	// Pass this to the controller builder's Complete.
	reconciler := guard.Wrap(func(_ context.Context, widget *sample.Widget) (reconcile.Result, error) {
		fmt.Println("before the body:", sample.Stored(c))
		conditions.MarkTrue(widget, "Provisioned", "Created", "the volume exists")
		return reconcile.Result{}, nil
	})

	_, err = reconciler.Reconcile(context.Background(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(widget)})
	fmt.Println("after the body:", sample.Stored(c), err)
	// Output:
	// before the body: [Ready=Unknown(Pending) Provisioned=Unknown(Pending) Reconciling=True(Pending)]
	// after the body: [Ready=True(Satisfied) Provisioned=True(Created)] <nil>
}

func mustGuard(c client.Client, set conditions.Set) *status.Guard[*sample.Widget] {
	guard, err := status.NewGuard(c, status.Options[*sample.Widget]{Conditions: set})
	if err != nil {
		panic(err)
	}
	return guard
}

// The body's error says how the pass ended.
func ExampleGuard_Run() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready"))

	for _, ending := range []error{
		status.Waiting("Starting", "the broker is starting", time.Minute),
		errors.New("connection refused"),
		reconcile.TerminalError(status.Failure("InvalidSpec", "size must be odd", nil)),
		status.Paused("held for maintenance"),
		nil,
	} {
		result, err := guard.Run(context.Background(), widget, func(context.Context, *sample.Widget) (reconcile.Result, error) {
			return reconcile.Result{}, ending
		})
		fmt.Println(sample.Stored(c), result.RequeueAfter, err)
	}
	// Output:
	// [Ready=False(Starting) Reconciling=True(Starting)] 1m0s <nil>
	// [Ready=False(ReconcileFailed) Reconciling=True(ReconcileFailed)] 0s connection refused
	// [Ready=False(InvalidSpec) Stalled=True(InvalidSpec)] 0s terminal error: size must be odd
	// [Ready=False(InvalidSpec) Stalled=True(InvalidSpec) Paused=True(Paused)] 0s <nil>
	// [Ready=True(Satisfied)] 0s <nil>
}

func ExampleGuard_Begin() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready"))

	// The results must be named.
	reconcileWidget := func(ctx context.Context) (result reconcile.Result, err error) {
		ctx, pass, err := guard.Begin(ctx, widget)
		if err != nil {
			return reconcile.Result{}, err
		}
		defer pass.End(&result, &err)

		return reconcile.Result{}, c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "parent"}, &sample.Widget{})
	}

	_, _ = reconcileWidget(context.Background())
	fmt.Println(conditions.Get(widget, "Ready").Stored.Message)
	// Output: widgets.example.com "parent" not found
}

func ExampleFailure() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready"))

	_, err := guard.Run(context.Background(), widget, func(context.Context, *sample.Widget) (reconcile.Result, error) {
		cause := errors.New("bad password for postgres://admin:hunter2@db")
		return reconcile.Result{}, status.Failure("LoginFailed", "cannot log in to the database", cause)
	})
	fmt.Println("status:", conditions.Get(widget, "Ready").Stored.Message)
	fmt.Println("log:", err)
	// Output:
	// status: cannot log in to the database
	// log: cannot log in to the database ⟦cause: bad password for postgres://admin:hunter2@db⟧
}

func ExampleFlush() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready", conditions.Positive("Restored")))

	_, _ = guard.Run(context.Background(), widget, func(ctx context.Context, widget *sample.Widget) (reconcile.Result, error) {
		conditions.MarkFalse(widget, "Restored", "Copying", "this takes minutes")
		if err := status.Flush(ctx); err != nil {
			return reconcile.Result{}, err
		}
		fmt.Println("meanwhile:", sample.Stored(c))
		conditions.MarkTrue(widget, "Restored", "Copied", "")
		return reconcile.Result{}, nil
	})
	fmt.Println("at the end:", sample.Stored(c))
	// Output:
	// meanwhile: [Ready=False(Copying) Restored=False(Copying) Reconciling=True(Copying)]
	// at the end: [Ready=True(Satisfied) Restored=True(Copied)]
}
