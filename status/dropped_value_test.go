package status_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

// The clock is what this tests, so it runs in virtual time and not on a server.
func TestDroppedValueIsOfferedAgainEveryThreeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, w := sample.Client()
		writes, oldCRD := 0, true
		pruning := interceptor.NewClient(c.(client.WithWatch), interceptor.Funcs{
			SubResourcePatch: func(ctx context.Context, c client.Client, _ string, obj client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
				writes++
				if err := c.Status().Patch(ctx, obj, patch); err != nil || !oldCRD {
					return err
				}
				obj.(*sample.Widget).Status.Result = ""
				return c.Status().Update(ctx, obj)
			},
		})
		guard, err := status.NewGuard(pruning, status.Options[*sample.Widget]{Conditions: conditions.NewSet("Ready")})
		if err != nil {
			t.Fatal(err)
		}
		poll := func(minutes int) {
			for range minutes * 6 {
				if _, err := guard.Wrap(func(_ context.Context, w *sample.Widget) (reconcile.Result, error) {
					w.Status.Result = "done"
					return reconcile.Result{}, nil
				}).Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(w)}); err != nil {
					t.Fatal(err)
				}
				time.Sleep(10 * time.Second)
			}
		}
		if poll(30); writes != 1+10 {
			t.Errorf("%d writes in half an hour, want the baseline and ten offers", writes)
		}
		oldCRD = false
		poll(3)
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(w), w); err != nil || w.Status.Result != "done" {
			t.Errorf("three minutes after the CRD's upgrade the result is %q (%v)", w.Status.Result, err)
		}
	})
}
