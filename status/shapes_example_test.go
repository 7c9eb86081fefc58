package status_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

// An operator goes on setting Ready itself. The guard steps in only after a failure.
func ExampleOptions_ownSummary() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready").WithOwnSummary())

	for _, store := range []string{"starting", "up", "down"} {
		_, _ = guard.Run(context.Background(), widget, func(_ context.Context, widget *sample.Widget) (reconcile.Result, error) {
			switch store {
			case "down":
				return reconcile.Result{}, errors.New("connection refused")
			case "starting":
				meta.SetStatusCondition(&widget.Status.Conditions, metav1.Condition{Type: "Ready", Status: "Unknown", Reason: "Waiting"})
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			meta.SetStatusCondition(&widget.Status.Conditions, metav1.Condition{Type: "Ready", Status: "True", Reason: "Synced"})
			return reconcile.Result{}, nil
		})
		fmt.Println(sample.Stored(c))
	}
	// Output:
	// [Ready=Unknown(Waiting)]
	// [Ready=True(Synced)]
	// [Ready=False(ReconcileFailed)]
}

// A backup that is complete stays so.
func ExampleOptions_finalConditions() {
	c, widget := sample.Client()
	set := conditions.NewSet("Ready", conditions.Positive("Complete"), conditions.Negative("Failed")).
		WithFinal("Complete", "Failed")
	guard := mustGuard(c, set)

	for range 2 {
		_, err := guard.Run(context.Background(), widget, func(_ context.Context, backup *sample.Widget) (reconcile.Result, error) {
			if conditions.IsTrue(backup, "Complete") || conditions.IsTrue(backup, "Failed") {
				return reconcile.Result{}, errors.New("the scratch volume could not be removed")
			}
			conditions.MarkTrue(backup, "Complete", "Uploaded", "the backup is in the bucket")
			return reconcile.Result{}, nil
		})
		fmt.Println(sample.Stored(c), err)
	}
	// Output:
	// [Ready=True(Uploaded) Complete=True(Uploaded)] <nil>
	// [Ready=True(Uploaded) Complete=True(Uploaded)] the scratch volume could not be removed
}

// An autoscaler's Paused means that it holds the size, and that is a healthy state.
func ExampleOptions_ownPaused() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready", conditions.Informational("Paused")))

	_, err := guard.Run(context.Background(), widget, func(_ context.Context, widget *sample.Widget) (reconcile.Result, error) {
		conditions.MarkTrue(widget, "Paused", "Annotated", "it is held at 3 replicas")
		return reconcile.Result{}, nil
	})
	fmt.Println(sample.Stored(c), err)
	// Output: [Ready=True(Satisfied) Paused=True(Annotated)] <nil>
}

// A kind has a state field and no conditions.
func ExampleOptions_noConditions() {
	c, app := sample.ClientWith(&sample.Application{})
	guard, err := status.NewGuard(c, status.Options[*sample.Application]{
		Derive: func(app *sample.Application, outcome status.Outcome) {
			switch {
			case outcome.Kind == status.OutcomeUndecided, outcome.Kind == status.OutcomePaused:
				return // the last state stands
			case outcome.Kind == status.OutcomeFailed:
				app.Status.State = "Failed"
			case app.DeletionTimestamp != nil:
				app.Status.State = "Deleting"
			case outcome.Kind == status.OutcomeSucceeded:
				app.Status.State = "Running"
			default:
				app.Status.State = "Pending"
			}
			app.Status.Message = outcome.Message
		},
	})
	if err != nil {
		panic(err)
	}

	for _, ending := range []error{status.Waiting("Queued", "the driver is starting", time.Minute), nil, errors.New("the driver is gone")} {
		_, _ = guard.Run(context.Background(), app, func(context.Context, *sample.Application) (reconcile.Result, error) {
			return reconcile.Result{}, ending
		})
		fmt.Printf("%+v\n", app.Status)
	}
	// Output:
	// {ObservedGeneration:0 State:Pending Message:the driver is starting}
	// {ObservedGeneration:1 State:Running Message:}
	// {ObservedGeneration:1 State:Failed Message:the driver is gone}
}

// A Gateway API controller reports on each parent of a route.
func ExampleParent() {
	route := &sample.Route{} // in an operator, a gatewayv1.HTTPRoute
	route.Spec.ParentRefs = []sample.ParentReference{{Name: "inner"}, {Name: "outer"}}
	c, route := sample.ClientWith(route)
	guard, err := status.NewGuard(c, status.Options[*sample.Route]{
		Parents: status.Parents{
			Controller: "example.com/gateway",
			Conditions: conditions.NewSet("Accepted", conditions.Positive("ResolvedRefs")).WithOwnSummary(),
		},
	})
	if err != nil {
		panic(err)
	}

	_, _ = guard.Run(context.Background(), route, func(ctx context.Context, route *sample.Route) (reconcile.Result, error) {
		for _, ref := range route.Spec.ParentRefs { // skip the gateways of other controllers
			parent := status.Parent(ctx, ref)
			conditions.MarkTrue(parent, "ResolvedRefs", "ResolvedRefs", "the backends exist")
			if ref.Name == "inner" {
				conditions.MarkTrue(parent, "Accepted", "Accepted", "the route is attached")
			} else {
				conditions.MarkFalse(parent, "Accepted", "NotAllowedByListeners", "no listener allows this namespace")
			}
		}
		return reconcile.Result{}, nil
	})
	for _, entry := range route.Status.Parents {
		accepted := meta.FindStatusCondition(entry.Conditions, "Accepted")
		fmt.Println(entry.ParentRef.Name, entry.ControllerName, accepted.Status, accepted.Reason)
	}
	// Output:
	// inner example.com/gateway True Accepted
	// outer example.com/gateway False NotAllowedByListeners
}
