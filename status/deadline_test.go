package status_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

func TestErrorsMeetTheDeadlineUnderAnyBackoff(t *testing.T) {
	const deadline = 12 * time.Minute
	for name, c := range map[string]struct {
		first, slowest time.Duration
		events         int // reconciles that come at once, and raise the backoff all the same
	}{
		"the default":             {5 * time.Millisecond, 1000 * time.Second, 0},
		"the default with events": {5 * time.Millisecond, 1000 * time.Second, 40},
		"a fixed one":             {5 * time.Second, 5 * time.Second, 0},
		"a slow one":              {time.Minute, time.Hour, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, widget := sample.Client()
			guard, err := status.NewGuard(api, status.Options[*sample.Widget]{Conditions: conditions.NewSet("Ready"), ProgressDeadline: deadline})
			if err != nil {
				t.Fatal(err)
			}
			reconciler := guard.Wrap(func(context.Context, *sample.Widget) (reconcile.Result, error) {
				return reconcile.Result{}, errors.New("boom")
			})
			request, began := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(widget)}, time.Now()
			limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](c.first, c.slowest)
			for i := 0; time.Since(began) <= deadline; i++ {
				result, failure := reconciler.Reconcile(t.Context(), request)
				if err := api.Get(t.Context(), request.NamespacedName, widget); err != nil || conditions.IsTrue(widget, status.ConditionStalled) {
					break
				}
				delay := result.RequeueAfter
				if failure != nil {
					delay = limiter.When(request)
				} else if limiter.Forget(request); delay <= 0 || delay > 2*c.slowest {
					t.Fatalf("with %s, an error became a requeue after %v", name, delay)
				}
				if i >= c.events {
					time.Sleep(delay)
				}
			}
			if took := time.Since(began); took != deadline || !conditions.IsTrue(widget, status.ConditionStalled) {
				t.Errorf("with %s, after %v it is %v", name, took, sample.Stored(api))
			}
		})
	}
}
