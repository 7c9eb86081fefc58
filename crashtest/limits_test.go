package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestReconcilersThatMisbehaveFailWithinABound(t *testing.T) {
	for name, tc := range map[string]struct {
		body    body
		problem crashtest.Problem
		text    string
	}{
		"panics": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			panic("out of widgets")
		}, crashtest.Panicked, "limits_test.go"},
		"blocks": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			select {}
		}, crashtest.Hung, "widget(default/a) has not returned"},
		"sleeps in a loop": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			for {
				time.Sleep(time.Second)
			}
		}, crashtest.Hung, "virtual time"},
		"reads in a loop": {func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			for {
				_ = c.Get(ctx, client.ObjectKeyFromObject(w), w)
			}
		}, crashtest.Hung, "requests without returning"},
		"writes in a loop": {func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			for {
				_ = c.Update(ctx, w)
			}
		}, crashtest.Hung, "writes and side effects in one pass"},
		"exits its goroutine": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			runtime.Goexit()
			return done(nil)
		}, crashtest.Unexpected, "t.Fatal"},
		"polls without rest": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Millisecond}, nil
		}, crashtest.HotLoop, "every 1ms"},
		"makes ever more objects": {func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return done(c.Create(ctx, &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "w-"}}))
		}, crashtest.HotLoop, "without a pause"},
		"keeps failing": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			return done(errors.New("no such region"))
		}, crashtest.Unsettled, "AllowErrors): no such region"},
		"changes something on every resync": {func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, c.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "s-"}})
		}, crashtest.Unsettled, "Secret default/s-<generated>"},
		"repeats a side effect on every pass": {func(ctx context.Context, _ client.Client, _ *Widget) (reconcile.Result, error) {
			return done(crashtest.SideEffect(ctx, crashtest.Effect{Name: "mail"}, func() error { return nil }))
		}, crashtest.Duplicated, "give it a Key"},
		"does nothing": {func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
			return done(nil)
		}, crashtest.NothingExplored, "no write"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(tc.body)
			s.Limits.Passes = 50
			mustFail(t, s, tc.problem, tc.text)
		})
	}
}

func TestAReconcilerThatSpinsIsLeftBehind(t *testing.T) {
	var release atomic.Bool
	defer release.Store(true)
	s := scenario(func(context.Context, client.Client, *Widget) (reconcile.Result, error) {
		for !release.Load() {
			runtime.Gosched()
		}
		return done(nil)
	})
	s.Limits.Timeout = time.Second
	mustFail(t, s, crashtest.Hung, "real time")
}

func TestTheScenariosOwnFunctionsMayMisbehaveToo(t *testing.T) {
	s := scenario(becomesReady)
	s.Invariants = []crashtest.Invariant{crashtest.InvariantFunc(func(context.Context, *crashtest.State) error { panic("oops") })}
	s.Controllers[0].AllowPanics = true
	mustFail(t, s, crashtest.Panicked, "an invariant panicked: oops")

	s = scenario(becomesReady)
	s.Controllers[0].Predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool { panic("oops") })}
	mustFail(t, s, crashtest.Panicked, "oops")

	s.Controllers[0].Predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool { select {} })}
	mustFail(t, s, crashtest.Hung, "blocks for ever")

	s = scenario(becomesReady)
	s.Steps = []crashtest.Step{crashtest.Delete(&Widget{ObjectMeta: named("b")})}
	mustFail(t, s, crashtest.Unexpected, "step 1 (delete b)", "not found")

	s = scenario(becomesReady)
	s.Expect = func(context.Context, client.Reader) error { return errors.New("too small") }
	mustFail(t, s, crashtest.Unexpected, "Scenario.Expect: too small")
}

func TestAllowedPanicsAndErrorsAreRetriedWithBackoff(t *testing.T) {
	var times []time.Time
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if times = append(times, time.Now()); len(times) < 12 {
			panic("not yet")
		}
		return done(errors.Join(setReady(ctx, c, w, false), errors.New("still down")))
	})
	s.Reset = func() { times = nil }
	s.Controllers[0].AllowPanics, s.Controllers[0].AllowErrors = true, true
	crashtest.Run(t, s)

	s.Replay = "clean"
	crashtest.Run(t, s)
	if gap := times[11].Sub(times[10]).Truncate(10 * time.Millisecond); gap != 5120*time.Millisecond {
		t.Errorf("the eleventh retry came after %v", gap)
	}
}

func TestARetryIsAwaitedEvenPastTheQuietTime(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Spec.Size == 1 {
			return done(errors.New("too small"))
		}
		return done(setReady(ctx, c, w, true))
	})
	s.Steps, s.Limits.Quiet = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })}, time.Minute
	crashtest.Run(t, s)
}

func TestAFaultThatLeavesAControllerFailingIsReported(t *testing.T) {
	mustFail(t, scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note != "" {
			return done(nil)
		}
		if err := c.Create(ctx, &corev1.Secret{ObjectMeta: named("s")}); err != nil {
			return done(err)
		}
		w.Status.Note = "made"
		return done(c.Status().Update(ctx, w))
	}), crashtest.Diverged, `secrets "s" already exists`, "lines left out")
}

func TestLongWaitsTakeVirtualTimeAndFewPasses(t *testing.T) {
	passes := 0
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		passes++
		return reconcile.Result{RequeueAfter: time.Second}, setReady(ctx, c, w, time.Since(w.CreationTimestamp.Time) > 10*time.Hour)
	})
	s.Reset = func() { passes = 0 }
	s.Expect = func(ctx context.Context, r client.Reader) error {
		w := widget()
		if err := r.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || w.Status.Conditions[0].Status != metav1.ConditionTrue || passes > 200 {
			return fmt.Errorf("after %d passes: %v, %w", passes, w.Status, err)
		}
		return nil
	}
	s.Skip = crashtest.Pairs
	crashtest.Run(t, s)
}

func TestATimedStepComesBeforeLaterTimers(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		switch {
		case w.Status.Note != "":
			return done(nil)
		case w.Spec.Size == 2:
			w.Status.Note = "approved"
		case time.Since(w.CreationTimestamp.Time) > time.Hour:
			w.Status.Note = "timed out"
		default:
			return reconcile.Result{RequeueAfter: time.Minute}, nil
		}
		return done(c.Status().Update(ctx, w))
	})
	for after, want := range map[time.Duration]string{0: "timed out", 59 * time.Minute: "approved", 62 * time.Minute: "timed out"} {
		approve := crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })
		approve.After, approve.NotEarly = after, true
		s.Steps, s.Expect = []crashtest.Step{approve}, expectNote(want)
		crashtest.Run(t, s)
	}
}

func expectNote(want string) func(context.Context, client.Reader) error {
	return func(ctx context.Context, r client.Reader) error {
		w := widget()
		if err := r.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
			return err
		}
		if w.Status.Note != want {
			return fmt.Errorf("the note is %q, want %q", w.Status.Note, want)
		}
		return nil
	}
}
