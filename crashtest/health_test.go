package crashtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestHiddenFailureOfARepairThatReturnsEarly(t *testing.T) {
	twinPair{repairReturnsEarly, crashtest.HiddenFailure, "keep-failing:", "Ready of Widget default/a is still True"}.differs(t)
}

func TestHiddenFailureOfATerminalErrorMarkedOnlyInMemory(t *testing.T) {
	twinPair{markedOnlyInMemory, crashtest.HiddenFailure, "clean", "is not retried"}.differs(t)
}

func TestHiddenFailureIsNotExcusedByAnOldFalseCondition(t *testing.T) {
	o := withEmptiedPassword(func(ctx context.Context, c client.Client, w *Widget, err error) (reconcile.Result, error) {
		if err != nil {
			return done(err)
		}
		return becomesReady(ctx, c, w)
	})
	// As after an upgrade of the operator: the status is there, and the very first pass fails.
	w := widget()
	twinMark(w, "Ready", metav1.ConditionTrue, "Checked")
	twinMark(w, "Paused", metav1.ConditionFalse, "Running")
	o.Objects, o.Steps = []client.Object{w, &corev1.Secret{ObjectMeta: named("a")}}, nil
	mustFail(t, o.withSetup(), crashtest.HiddenFailure)
}

// repairReturnsEarly makes a deleted child again, and never reaches its status write while that fails.
func repairReturnsEarly(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&corev1.ConfigMap{}}}
	o.Steps = []crashtest.Step{crashtest.Delete(&corev1.ConfigMap{ObjectMeta: named("a")})}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)})
		if err != nil && !fixed {
			return done(err)
		}
		return twinReport(ctx, c, w, err)
	}
	return o
}

// markedOnlyInMemory lowers Ready on its copy, and returns without storing that.
func markedOnlyInMemory(fixed bool) twinOperator {
	return withEmptiedPassword(func(ctx context.Context, c client.Client, w *Widget, err error) (reconcile.Result, error) {
		if err == nil {
			return becomesReady(ctx, c, w)
		}
		twinMark(w, "Ready", metav1.ConditionFalse, "BadSecret")
		if fixed {
			if err := c.Status().Update(ctx, w); err != nil {
				return done(err)
			}
		}
		return done(reconcile.TerminalError(err))
	})
}

// passwordVerdict ends a pass, given what is wrong with the Widget's Secret.
type passwordVerdict func(context.Context, client.Client, *Widget, error) (reconcile.Result, error)

// withEmptiedPassword breaks a Widget through its Secret, so that its generation and stamps stay as they are.
func withEmptiedPassword(end passwordVerdict) twinOperator {
	secret := &corev1.Secret{ObjectMeta: named("a"), Data: map[string][]byte{"password": []byte("x")}}
	o := twinOperator{follows: []client.Object{&corev1.Secret{}}}
	o.Objects, o.AllowErrors = []client.Object{widget(), secret}, true
	o.Steps = []crashtest.Step{crashtest.Edit(secret, func(s *corev1.Secret) { s.Data = nil })}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		var current corev1.Secret
		err := c.Get(ctx, client.ObjectKeyFromObject(w), &current)
		if err == nil && len(current.Data["password"]) == 0 {
			err = errors.New("the Secret has no password")
		}
		return end(ctx, c, w, err)
	}
	return o
}

// shownBeside keeps Ready True, as the workload still serves, and tells of a failure in another condition.
func shownBeside(conditionType string, good, bad metav1.ConditionStatus) passwordVerdict {
	return func(ctx context.Context, c client.Client, w *Widget, err error) (reconcile.Result, error) {
		switch {
		case err != nil:
			twinMark(w, conditionType, bad, "BadSecret")
		case good == "":
			meta.RemoveStatusCondition(&w.Status.Conditions, conditionType)
		default:
			twinMark(w, conditionType, good, "AsExpected")
		}
		return done(errors.Join(err, setReady(ctx, c, w, true)))
	}
}

func TestFailuresThatShowAreNotCalledHidden(t *testing.T) {
	for name, end := range map[string]passwordVerdict{
		"Degraded turns True": shownBeside("Degraded", metav1.ConditionFalse, metav1.ConditionTrue),
		"Synced turns False":  shownBeside("Synced", metav1.ConditionTrue, metav1.ConditionFalse),
		"a condition appears": shownBeside("CredentialsMissing", "", metav1.ConditionTrue),
		"Synced turns False in a wait, before any error": func(ctx context.Context, c client.Client, w *Widget, err error) (reconcile.Result, error) {
			synced := meta.FindStatusCondition(w.Status.Conditions, "Synced")
			if err != nil && (synced == nil || synced.Status == metav1.ConditionTrue) {
				twinMark(w, "Synced", metav1.ConditionFalse, "BadSecret")
				return done(setReady(ctx, c, w, true))
			}
			return shownBeside("Synced", metav1.ConditionTrue, metav1.ConditionFalse)(ctx, c, w, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := withEmptiedPassword(end)
			// The check has long spoken by then, and a day of retries in every run is slow.
			o.Limits.Quiet = 10 * time.Minute
			twinPassesWithFewPairs(t, o.withSetup())
		})
	}
}

func TestErrorsToleratedForLessThanAMinuteAreNotCalledHidden(t *testing.T) {
	o := repairReturnsEarly(true)
	o.start = func() body {
		var since time.Time
		return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)})
			if err == nil {
				since = time.Time{}
			} else if since.IsZero() {
				since = time.Now()
			}
			if err != nil && time.Since(since) < 45*time.Second {
				return done(err)
			}
			return twinReport(ctx, c, w, err)
		}
	}
	twinPassesWithFewPairs(t, o.withSetup())
}
