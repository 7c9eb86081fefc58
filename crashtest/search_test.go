package crashtest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func ensureMap(ctx context.Context, c client.Client, w *Widget, name, value string) error {
	m := &corev1.ConfigMap{ObjectMeta: named(name)}
	_, err := controllerutil.CreateOrUpdate(ctx, c, m, func() error {
		m.Data = map[string]string{"value": value}
		return controllerutil.SetControllerReference(w, m, c.Scheme())
	})
	return err
}

// chargesThenNotes charges again whenever its note has not been stored.
func chargesThenNotes(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
	if w.Status.Note != "" {
		return done(nil)
	}
	if err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "charge"}, func() error { return nil }); err != nil {
		return done(err)
	}
	return setNote(ctx, c, w, "charged")
}

func TestChanceEarlyInAScenarioDoesNotEndTheSearch(t *testing.T) {
	runs := 0
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := ensureMap(ctx, c, w, "luck", fmt.Sprint("run ", runs)); err != nil || w.Spec.Size == 1 {
			return done(err)
		}
		return chargesThenNotes(ctx, c, w)
	}).setup)
	s.Reset, s.Steps, s.Skip = func() { runs++ }, []crashtest.Step{twinResize(2)}, only(crashtest.Crashes)
	report, _ := crashtest.Explore(t.Context(), s)
	want := []string{"nondeterministic: ConfigMap data.value", "duplicated: side effect charge (crashes)"}
	if got := failureIDs(report); !slices.Equal(got, want) || report.Coverage[crashtest.Crashes].CutOff != 0 {
		t.Errorf("want %q from a whole search, got:\n%v", want, report)
	}
}

// lucky makes a ConfigMap for each size, with another value in the one run that it is given.
func lucky(run int) crashtest.Scenario {
	runs := 0
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		// The later one sorts first, since a difference is named after its first field.
		m := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("left-", 2-w.Spec.Size))}
		m.Data = map[string]string{m.Name: fmt.Sprint(runs == run)}
		return done(createOwned(ctx, c, w, m))
	}).setup)
	s.Reset, s.Steps, s.Skip = func() { runs++ }, []crashtest.Step{twinResize(2)}, only(crashtest.FailedWrites)
	return s
}

func TestARunThatChanceEndsBeforeItsFaultIsMadeAgain(t *testing.T) {
	whole := crashtest.Run(t, lucky(0))
	// The last run has its fault after the step.
	report, _ := crashtest.Explore(t.Context(), lucky(whole.Runs))
	if len(report.Failures) != 1 || report.Coverage[crashtest.FailedWrites] != whole.Coverage[crashtest.FailedWrites] {
		t.Errorf("want one failure, and the runs of\n%v\ngot:\n%v", whole, report)
	}
}

func TestALaterCleanRunGoesOnAfterItDiffers(t *testing.T) {
	report, _ := crashtest.Explore(t.Context(), lucky(2))
	want := []string{"nondeterministic: ConfigMap data.left-1", "nondeterministic: ConfigMap data.left-0"}
	if got := failureIDs(report); !slices.Equal(got, want) {
		t.Errorf("want %q, got:\n%v", want, report)
	}
}

func TestRunsThatMissTheirFaultAreNotCountedAsAllThereAre(t *testing.T) {
	runs := 0
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if _, err := becomesReady(ctx, c, w); err != nil || runs > 2 {
			return done(err)
		}
		return becomesReady(ctx, c, w)
	}).setup)
	s.Reset, s.Skip = func() { runs++ }, only(crashtest.FailedWrites)
	report := crashtest.Run(t, s)
	if c := report.Coverage[crashtest.FailedWrites]; c.Astray == 0 || c.Ran+c.CutOff != report.Writes || strings.Contains(report.String(), "all there are") {
		t.Errorf("got %+v:\n%v", c, report)
	}
}

func TestEveryPartOfAFailureComesFromOneRun(t *testing.T) {
	// The shortest run that duplicates the charge has a stale read. The ID must name a crash, which is more common.
	s := withSetup(body(chargesThenNotes).setup)
	report, _ := crashtest.Explore(t.Context(), s)
	if len(report.Causes) != 1 || len(report.Causes[0].Rarer) == 0 {
		t.Fatalf("want one cause that rarer faults also bring about, got:\n%v", report)
	}
	shown := report.Failures[0]
	if shown.ID != "duplicated: side effect charge (crashes)" || !strings.HasPrefix(shown.Token, "crash-") {
		t.Errorf("got %q in the run %q", shown.ID, shown.Token)
	}
	for _, f := range append(report.Causes[0].Rarer, shown) {
		s.Replay = f.Token
		if replayed := mustFail(t, s, f.Problem); replayed != *f {
			t.Errorf("the replay of\n%v\ngives\n%v", f, &replayed)
		}
	}
}

func TestAnIDShowsAllThatItAccepts(t *testing.T) {
	// Each ConfigMap is filled only in the reconcile that has created it.
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		for _, name := range []string{"harmless", "vital"} {
			if err := c.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, &corev1.ConfigMap{}); err == nil {
				continue
			}
			for _, value := range []string{"empty", "full"} {
				if err := ensureMap(ctx, c, w, name, value); err != nil {
					return done(err)
				}
			}
		}
		return done(nil)
	}).setup)
	s.Skip, s.Uncached = only(crashtest.Crashes), []client.Object{&corev1.ConfigMap{}}
	var r recorder
	if report := crashtest.Run(&r, s); len(report.Failures) != 1 {
		t.Fatalf("want one ID, got:\n%v", report)
	}
	wantText(t, r.fatal, "default/harmless", "In the run \"crash-after:3\"", "default/vital")
}

// forgetsInARecovery has many writes, and one that only a recovery makes. It drops the error of that one.
func forgetsInARecovery(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
	if w.Status.Note == "done" {
		return done(nil)
	}
	resumed := w.Status.Note == "begun"
	if _, err := setNote(ctx, c, w, "begun"); err != nil {
		return done(err)
	}
	for i := range 12 {
		if err := ensureMap(ctx, c, w, fmt.Sprint("part-", i), "set"); err != nil {
			return done(err)
		}
	}
	if resumed {
		lock := &corev1.Secret{ObjectMeta: named("lock")}
		if err := createOwned(ctx, c, w, lock); err != nil {
			return done(err)
		}
		_ = c.Delete(ctx, lock)
	}
	return setNote(ctx, c, w, "done")
}

func TestAFindingDoesNotHangOnTheSeed(t *testing.T) {
	s := withSetup(body(forgetsInARecovery).setup)
	s.Skip, s.Uncached = only(crashtest.FailedWrites|crashtest.Pairs), []client.Object{&Widget{}}
	s.Repeatable, s.Limits.Pairs = []client.Object{&corev1.Secret{}}, 4
	for s.Seed = range 8 {
		report, _ := crashtest.Explore(t.Context(), s)
		if c := report.Coverage[crashtest.Pairs]; c.Failed == 0 || c.CutOff < 20*c.Ran {
			t.Errorf("seed %d: want a failure among few of many pairs, got:\n%v", s.Seed, report)
		}
	}
}

func TestABudgetLeavesNoKindOfFaultOutAndSaysWhatItCuts(t *testing.T) {
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return twinReport(ctx, c, w, ensureMap(ctx, c, w, w.Name, fmt.Sprint(w.Spec.Size)))
	}).setup)
	s.Steps = []crashtest.Step{twinResize(2)}
	whole := crashtest.Run(t, s)
	s.Limits.Budget = time.Nanosecond
	cut := crashtest.Run(t, s)
	for class, c := range whole.Coverage {
		if got := cut.Coverage[class]; got.Ran != min(c.Ran, 1) || c.Ran > 1 && got.Unreached == 0 {
			t.Errorf("%s: %+v of %+v", class, got, c)
		}
	}
	wantText(t, cut.String(), "used up Limits.Budget", "more left out when the search ended")
}
