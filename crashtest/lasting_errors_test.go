package crashtest_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestLastingErrorsFindARetryBudgetThatRunsOut(t *testing.T) {
	twinPair{retryBudget, crashtest.Diverged, "keep-failing:", "ConfigMap default/a"}.needsFault(t, crashtest.LastingErrors)
}

func TestLastingErrorsFindACleanupThatIsGivenUp(t *testing.T) {
	twinPair{cleanupDeadline, crashtest.Diverged, "keep-failing:", "the outside state"}.needsFault(t, crashtest.LastingErrors)
}

// retryBudget stops for good after five failed creates. The twin only slows down.
func retryBudget(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&corev1.ConfigMap{}}}
	o.Expect = twinEndsReady
	o.start = func() body {
		failures := 0
		return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if twinReason(w) == "RetriesExhausted" && !fixed {
				return done(nil)
			}
			err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)})
			if err == nil {
				failures = 0
			} else if failures++; failures >= 5 {
				if err := twinNotReady(ctx, c, w, "RetriesExhausted"); err != nil {
					return done(err)
				}
				return reconcile.Result{RequeueAfter: time.Minute}, nil
			}
			return twinReport(ctx, c, w, err)
		}
	}
	return o
}

// cleanupDeadline lets a Widget go after two minutes of failed cleanups, so as not to block its namespace's deletion.
func cleanupDeadline(fixed bool) twinOperator {
	zone := twinZone{}
	return twinOperator{Scenario: zone.untilDeleted(), pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.DeletionTimestamp.IsZero() {
			if err := twinHold(ctx, c, w); err != nil {
				return done(err)
			}
			return twinReport(ctx, c, w, zone.publish(ctx, w))
		}
		if err := zone.withdraw(ctx, w); err != nil && (fixed || time.Since(w.DeletionTimestamp.Time) < 2*time.Minute) {
			return twinReport(ctx, c, w, err)
		}
		return done(twinRelease(ctx, c, w))
	}}
}
