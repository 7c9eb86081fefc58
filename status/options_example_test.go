package status_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

// An operator keeps the phase, the reasons and the conditions that its users know.
func ExampleOptions_existingStatus() {
	c, widget := sample.Client()
	guard, err := status.NewGuard(c, status.Options[*sample.Widget]{
		Conditions:       conditions.NewSet("Ready", conditions.Negative("Degraded")),
		DisableKstatus:   true,
		FailureCondition: "Degraded",
		FailureReasons:   []string{"QuotaExceeded"},
		AlwaysPresent:    []string{"Degraded"},
		Derive: func(widget *sample.Widget, _ status.Outcome) {
			ready := conditions.Get(widget, "Ready").Stored
			degraded := conditions.Get(widget, "Degraded").Stored
			switch {
			case ready.Status == metav1.ConditionTrue:
				widget.Status.Phase = "Running"
				conditions.MarkTrue(widget, "Ready", "Available", "the widget is up")
			case degraded.Status == metav1.ConditionTrue:
				widget.Status.Phase = "Failed"
			default:
				widget.Status.Phase = "Pending"
			}
		},
	})
	if err != nil {
		panic(err)
	}

	for _, ending := range []error{status.WaitingForEvent("Starting", ""), status.Failure("QuotaExceeded", "", nil), nil} {
		_, _ = guard.Run(context.Background(), widget, func(context.Context, *sample.Widget) (reconcile.Result, error) {
			return reconcile.Result{}, ending
		})
		fmt.Println(widget.Status.Phase, sample.Stored(c))
	}
	// Output:
	// Pending [Ready=False(Starting) Degraded=False(AsExpected)]
	// Failed [Ready=False(QuotaExceeded) Degraded=True(QuotaExceeded)]
	// Running [Ready=True(Available) Degraded=False(AsExpected)]
}

func ExamplePatchObject() {
	c, widget := sample.Client()
	_, err := mustGuard(c, conditions.NewSet("Ready")).Run(context.Background(), widget, func(ctx context.Context, widget *sample.Widget) (reconcile.Result, error) {
		widget.Status.Result = "pending status survives"
		err := status.PatchObject(ctx, widget, func(widget *sample.Widget) error {
			metav1.SetMetaDataLabel(&widget.ObjectMeta, "example.com/zone", "a")
			return nil
		})
		return reconcile.Result{}, err
	})
	fmt.Println(widget.Labels, widget.Status.Result, sample.Stored(c), err)
	// Output: map[example.com/zone:a] pending status survives [Ready=True(Satisfied)] <nil>
}
