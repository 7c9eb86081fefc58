package crashtest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

// threeBugs has a bug that the clean run shows, and two that need a fault. fixed names those that it is without.
func threeBugs(fixed ...string) crashtest.Scenario {
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note == "" {
			charge := crashtest.Effect{Name: "charge"}
			if slices.Contains(fixed, "key") {
				charge.Key = w.Name
			}
			if err := crashtest.SideEffect(ctx, charge, func() error { return nil }); err != nil {
				return done(err)
			}
			return setNote(ctx, c, w, "paid")
		}
		if err := createOwned(ctx, c, w, &corev1.Secret{ObjectMeta: named("receipt")}); slices.Contains(fixed, "error") {
			return done(err)
		}
		return done(nil)
	}).setup)
	s.Expect = expectNote("shipped")
	return s
}

func failureIDs(report *crashtest.Report) (ids []string) {
	for _, f := range report.Failures {
		ids = append(ids, f.ID)
	}
	return ids
}

var threeIDs = []string{"unexpected: Scenario.Expect: the note is *, want *", "lost-wake-up: Secret (failed writes)", "duplicated: side effect charge (crashes)"}

func TestEachProblemIsReportedOnceAndReplays(t *testing.T) {
	s := threeBugs()
	report, err := crashtest.Explore(t.Context(), s)
	if got := failureIDs(report); !slices.Equal(got, threeIDs) || !errors.Is(err, report.Failures[0]) {
		t.Fatalf("got %q and the error %v", got, err)
	}
	for _, want := range report.Failures {
		s.Replay = want.Token
		replayed, _ := crashtest.Explore(t.Context(), s)
		if !slices.ContainsFunc(replayed.Failures, func(f *crashtest.Failure) bool { return *f == *want }) {
			t.Errorf("%q did not repeat the failure:\n%v\n%v", want.Token, want, replayed)
		}
	}
	var r recorder
	crashtest.Run(&r, threeBugs())
	wantText(t, r.fatal, "a step or expectation failed", "something was duplicated", "a lost wake-up", `add "lost-wake-up: Secret (failed writes)" to Scenario.Known`)
}

func TestKnownFailuresPassUntilTheyAreFixed(t *testing.T) {
	s := threeBugs()
	s.Known = threeIDs
	report := crashtest.Run(t, s)
	if len(report.Failures) != 3 || slices.ContainsFunc(report.Failures, func(f *crashtest.Failure) bool { return !f.Known }) {
		t.Error(report)
	}
	s.Known = threeIDs[:2]
	mustFail(t, s, crashtest.Duplicated)

	s = threeBugs("key")
	s.Known = threeIDs
	mustFail(t, s, crashtest.NoLongerHappens, "side effect charge", "remove it from Scenario.Known")
	s.Known = threeIDs[:2]
	crashtest.Run(t, s)
}

func TestAKnownFailureDoesNotHideAMoreCommonOneLikeIt(t *testing.T) {
	s := listedChild(false)
	report, _ := crashtest.Explore(t.Context(), s)
	if s.Known = failureIDs(report); !slices.Equal(s.Known, []string{"duplicated: ConfigMap (stale reads)"}) {
		t.Fatal(report)
	}
	crashtest.Run(t, s)

	s.Skip = crashtest.StaleReads
	if report := crashtest.Run(t, s); len(report.Failures) != 1 {
		t.Errorf("the rarer cause should be found and accepted: %v", report)
	}
	s.Skip |= crashtest.StaleRestarts | crashtest.LongOutages
	wantText(t, crashtest.Run(t, s).String(), "was not looked for, since its fault was skipped")

	s.Skip, s.Known = 0, []string{"duplicated: ConfigMap (stale restarts)"}
	mustFail(t, s, crashtest.Duplicated, "(stale reads)")
}

func TestOneRunCanShowTwoProblems(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if len(w.Status.Conditions) > 0 {
			return done(nil)
		}
		generated := metav1.ObjectMeta{Namespace: "default", GenerateName: "x-"}
		return done(errors.Join(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: generated}), c.Create(ctx, &corev1.Secret{ObjectMeta: generated}), setReady(ctx, c, w, true)))
	})
	s.Skip, s.Known = only(crashtest.Crashes), []string{"duplicated: ConfigMap (crashes)"}
	mustFail(t, s, crashtest.Duplicated, "of kind Secret")
}

func TestNoStepLandsInTheWorkThatALostWakeUpLeft(t *testing.T) {
	passes := 0
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if passes++; passes == 1 {
			return done(nil)
		}
		return reconcile.Result{RequeueAfter: time.Hour}, setReady(ctx, c, w, true)
	}).setup)
	s.Reset, s.Skip = func() { passes = 0 }, only(crashtest.StepTiming)
	s.Steps = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 })}
	if report, _ := crashtest.Explore(t.Context(), s); !slices.Equal(failureIDs(report), []string{"lost-wake-up: Widget status.conditions[Ready]"}) {
		t.Error(report)
	}
}

func TestTheCleanRunGoesOnAfterAFailure(t *testing.T) {
	s := missingWatch(false)
	s.Steps, s.Expect, s.Replay = []crashtest.Step{crashtest.Delete(&Widget{ObjectMeta: named("b")})}, expectNote("never"), "clean"
	report, _ := crashtest.Explore(t.Context(), s)
	if len(report.Failures) != 3 {
		t.Errorf("want a lost wake-up, a failed step and a failed expectation: %v", report)
	}
}

func TestChanceIsNotBlamedOnAFault(t *testing.T) {
	// The two first clean runs agree for each of these periods.
	for _, period := range []int{3, 4, 5, 7} {
		runs := 0
		s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if runs%period == 0 {
				return setNote(ctx, c, w, "unlucky")
			}
			return setNote(ctx, c, w, "usual")
		})
		s.Reset = func() { runs++ }
		report, _ := crashtest.Explore(t.Context(), s)
		if got := failureIDs(report); !slices.Equal(got, []string{"nondeterministic: Widget status.note"}) {
			t.Errorf("with one run in %d unlike the rest, the failures are %q", period, got)
		}
	}
}

func TestChanceThatOnlyAFaultExposesIsReportedAsChance(t *testing.T) {
	for problem, unlucky := range map[crashtest.Problem]func(failedWrites int) bool{
		crashtest.Diverged:         func(int) bool { return true },
		crashtest.Nondeterministic: func(failedWrites int) bool { return failedWrites%3 != 0 },
	} {
		failedWrites, note := 0, ""
		s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			result, err := setNote(ctx, c, w, note)
			if err != nil {
				if failedWrites++; unlucky(failedWrites) {
					note = "unlucky"
				}
			}
			return result, err
		})
		s.Reset, s.Skip = func() { note = "usual" }, only(crashtest.FailedWrites)
		mustFail(t, s, problem, "status.note", "fail:1")
	}
}

func TestAdviceNamesTheReadThatWasStale(t *testing.T) {
	child := mustFail(t, listedChild(false), crashtest.Duplicated, "API reader")
	if strings.Contains(child.Advice, "status.Guard") {
		t.Errorf("a stale child is not cured so: %s", child.Advice)
	}

	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		d := &appsv1.Deployment{ObjectMeta: named("a"), Spec: appsv1.DeploymentSpec{Replicas: ptr.To(w.Spec.Size)}}
		return done(c.Update(ctx, d))
	})
	s.Objects = []client.Object{&Widget{ObjectMeta: named("a"), Spec: WidgetSpec{Size: 2}}, &appsv1.Deployment{ObjectMeta: named("a")}}
	s.Steps = []crashtest.Step{crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 3 })}
	own := mustFail(t, s, crashtest.Diverged, "status.Guard")
	wantText(t, own.Detail, "spec.replicas of Deployment default/a went from 3 to 2")
	wantText(t, own.Mermaid, "sequenceDiagram\n", "participant P1 as widget(default/a)", "P1->>P0: ", "CRASH", "went from 3 to 2")
}

// mailer stands for a client library whose methods take no context.
type mailer struct{ ctx context.Context }

func (m mailer) Send(key string) error {
	return crashtest.SideEffect(m.ctx, crashtest.Effect{Name: "mail", Key: key}, func() error { return nil })
}

func TestAnEffectWithNoContextCanBeMarked(t *testing.T) {
	mails := func(key string) crashtest.Scenario {
		return withSetup(func(mgr manager.Manager) error {
			m := mailer{crashtest.Context(mgr.GetClient())}
			return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
				if w.Status.Note != "" {
					return done(nil)
				}
				if err := m.Send(key); err != nil {
					return done(err)
				}
				return setNote(ctx, c, w, "sent")
			}).setup(mgr)
		})
	}
	mustFail(t, mails(""), crashtest.Duplicated, `"mail" has happened 2 times`)
	if report := crashtest.Run(t, mails("welcome")); report.SideEffects != 1 {
		t.Error(report)
	}
}

func TestAChildWithoutStampsGetsANote(t *testing.T) {
	s := missingWatch(true)
	s.Replay = "clean"
	if report := crashtest.Run(t, s); strings.Contains(report.String(), "observedGeneration") {
		t.Error(report)
	}
	s.StandIns = []crashtest.Controller{crashtest.StandIn(&appsv1.Deployment{}, func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
	})}
	wantText(t, crashtest.Run(t, s).String(), "the conditions of the child kind Deployment have no observedGeneration")
}

func TestStaleRestartsThatALimitCutsOffAreReported(t *testing.T) {
	s := enrolment(locked, func() {})
	s.Skip = only(crashtest.StaleRestarts)
	s.Steps = []crashtest.Step{crashtest.Delete(widget()), crashtest.Delete(&Widget{ObjectMeta: named("b")})}
	all := crashtest.Run(t, s).Coverage[crashtest.StaleRestarts]
	s.Limits.StaleRestarts = 1
	report := crashtest.Run(t, s)
	if all.CutOff != 0 || report.Coverage[crashtest.StaleRestarts] != (crashtest.Coverage{Ran: 1, CutOff: all.Ran - 1}) {
		t.Errorf("of %+v: %v", all, report)
	}
	wantText(t, report.String(), "more cut off by Limits.StaleRestarts")
}

func TestInterleavingsThatALimitCutsOffAreReported(t *testing.T) {
	s := enrolment(locked, func() {})
	s.Skip, s.Limits = only(crashtest.Interleavings), crashtest.Limits{Interleavings: 2, Switches: 1}
	report := crashtest.Run(t, s)
	if c := report.Coverage[crashtest.Interleavings]; c.Ran != 2 || c.CutOff == 0 {
		t.Error(report)
	}
	wantText(t, report.String(), "more cut off by Limits.Interleavings and Limits.Switches")
}

func TestErrorsThatALaterStepHidesGetANote(t *testing.T) {
	for failing, want := range map[error]bool{errors.New("refused"): true, nil: false} {
		s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return done(errors.Join(setReady(ctx, c, w, false), failing))
		})
		s.Steps, s.Replay = []crashtest.Step{crashtest.Delete(widget())}, "clean"
		s.AllowUnready = s.Objects
		notes := strings.Join(crashtest.Run(t, s).Notes, "\n")
		if strings.Contains(notes, "widget(default/a) keeps failing until the next step: refused") != want {
			t.Errorf("with the error %v, the notes are %q", failing, notes)
		}
	}
}

func TestAdviceForADuplicateAfterACrash(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if len(w.Status.Conditions) == 0 {
			if err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "create"}, func() error { return nil }); err != nil {
				return done(err)
			}
		}
		return done(setReady(ctx, c, w, true))
	})
	wantText(t, mustFail(t, s, crashtest.Duplicated, "create").Advice, "the object's UID")
}
