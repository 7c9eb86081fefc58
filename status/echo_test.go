package status_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

func TestEchoesArePostponedByAGrowingDelay(t *testing.T) {
	for asked, want := range map[time.Duration][]time.Duration{0: {1, 2, 4, 8, 16, 30, 30}, 5 * time.Second: {1, 2, 4, 5, 5, 5, 5}} {
		synctest.Test(t, func(t *testing.T) {
			c, widget := sample.Client()
			runs := 0
			guard, err := status.NewGuard(c, status.Options[*sample.Widget]{Conditions: conditions.NewSet("Ready")})
			if err != nil {
				t.Fatal(err)
			}
			once := func() time.Duration {
				result, err := guard.Wrap(func(_ context.Context, w *sample.Widget) (reconcile.Result, error) {
					runs++
					w.Status.Phase += "x"
					return reconcile.Result{RequeueAfter: asked}, nil
				}).Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(widget)})
				if err != nil {
					t.Fatal(err)
				}
				return result.RequeueAfter
			}
			var delays []time.Duration
			for range 11 + 2*len(want) - 1 {
				before := runs
				if delay := once(); runs == before {
					delays = append(delays, delay/time.Second)
					time.Sleep(delay)
				}
			}
			if !slices.Equal(delays, want) {
				t.Errorf("with a requeue after %v, the delays are %d seconds, want %d", asked, delays, want)
			}
			once()
			if err := c.Patch(t.Context(), widget, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"labels":{"a":"b"}}}`))); err != nil {
				t.Fatal(err)
			}
			before := runs
			if once(); runs == before || len(widget.Status.Phase) != before {
				t.Errorf("another's write did not end the postponement, or a field was held back: %d runs, phase %s", runs, widget.Status.Phase)
			}
		})
	}
}
