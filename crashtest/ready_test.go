package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func staysAt(status metav1.ConditionStatus) body {
	return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		twinMark(w, "Ready", status, "Waiting")
		return done(c.Status().Update(ctx, w))
	}
}

func TestAnObjectMustBecomeReady(t *testing.T) {
	once := func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if twinIsReady(w) {
			return done(nil)
		}
		return becomesReady(ctx, c, w)
	}
	for id, pass := range map[string]body{
		"unready: Widget Ready is Unknown":    staysAt(metav1.ConditionUnknown),
		"unready: Widget Ready is never True": staysAt(metav1.ConditionFalse),
		"unready: Widget Ready is stale":      once,
	} {
		t.Run(id, func(t *testing.T) {
			s := withSetup(pass.setup)
			s.Steps, s.Skip = []crashtest.Step{twinResize(2)}, only(crashtest.Crashes)
			if f := mustFail(t, s, crashtest.Unready, "Scenario.AllowUnready"); f.ID != id || f.Token != "clean" {
				t.Errorf("got %q in the run %q", f.ID, f.Token)
			}
			s.AllowUnready = []client.Object{&Widget{ObjectMeta: named("another")}}
			mustFail(t, s, crashtest.Unready)
			for _, meant := range []*Widget{widget(), {ObjectMeta: named("")}, {}} {
				s.AllowUnready = []client.Object{meant}
				crashtest.Run(t, s)
			}
		})
	}
}

func TestAPausedObjectNeedNotBecomeReady(t *testing.T) {
	s, w := withSetup(staysAt(metav1.ConditionUnknown).setup), widget()
	s.Objects, s.Skip = []client.Object{w}, only(crashtest.Crashes)
	w.Annotations = map[string]string{"example.com/paused": "false"}
	mustFail(t, s, crashtest.Unready)
	w.Annotations["example.com/paused"] = "true"
	crashtest.Run(t, s)
}

func TestAnObjectThatStaysStuckAfterABadSpecIsCorrected(t *testing.T) {
	twinPair{givesUpForGood, crashtest.Stuck, "early-step:", "is healthy since a step came early"}.needsFault(t, crashtest.StepTiming)
}

func TestAnObjectThatStaysStuckAfterSeveralBadSpecs(t *testing.T) {
	twinPair{func(fixed bool) twinOperator {
		o := givesUpForGood(fixed)
		o.Steps = []crashtest.Step{twinResize(2), twinResize(4), twinResize(3)}
		return o
	}, crashtest.Stuck, "early-steps:", "is healthy since a step came early"}.differs(t)
}

func TestAnObjectMayBeMeantToStayUnhealthy(t *testing.T) {
	s := givesUpForGood(false).withSetup()
	s.AllowUnready = []client.Object{widget()}
	twinPassesWithFewPairs(t, s)
}

func TestTroubleThatTheNextStepEndsIsNotCalledStuck(t *testing.T) {
	// The operator refuses to shrink. If the first step comes before it has seen the size 5, there is nothing to refuse.
	o := twinOperator{pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		w.Status.Note = max(w.Status.Note, fmt.Sprint(w.Spec.Size))
		return done(setReady(ctx, c, w, w.Status.Note == fmt.Sprint(w.Spec.Size)))
	}}
	o.Objects = []client.Object{&Widget{ObjectMeta: named("a"), Spec: WidgetSpec{Size: 5}}}
	o.Steps = []crashtest.Step{twinResize(3), twinResize(7)}
	twinPassesWithFewPairs(t, o.withSetup())
}

func TestReadyMayNotStayUnknownWhereStatesAreNotCompared(t *testing.T) {
	// The check that ends Unknown is made only for the generation that began it.
	o := twinOperator{pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		switch ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); {
		case ready == nil:
			return staysAt(metav1.ConditionUnknown)(ctx, c, w)
		case ready.Status == metav1.ConditionUnknown && ready.ObservedGeneration != w.Generation:
			return done(nil)
		}
		return done(setReady(ctx, c, w, w.Spec.Size == 1))
	}}
	o.Steps, o.Skip = []crashtest.Step{twinResize(2)}, only(crashtest.StepTiming)
	if f := mustFail(t, o.withSetup(), crashtest.Unready); !strings.HasPrefix(f.Token, "early-step:") {
		t.Errorf("got the run %q", f.Token)
	}
}

func TestTheObjectThatIsCheckedIsTheOneThatGetsConditions(t *testing.T) {
	s := withSetup(func(mgr manager.Manager) error {
		inner := staysAt(metav1.ConditionUnknown).on(mgr)
		return forWidgets(mgr).Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			_ = mgr.GetClient().Get(ctx, request.NamespacedName, &corev1.ConfigMap{})
			return inner.Reconcile(ctx, request)
		}))
	})
	s.Skip = only(crashtest.Crashes)
	mustFail(t, s, crashtest.Unready, "Widget default/a")
}

func TestAFakesOwnErrorCountsUnlessItSaysThatNothingIsToDo(t *testing.T) {
	answering := func(text string) crashtest.Scenario {
		s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			_ = crashtest.SideEffect(ctx, crashtest.Effect{Name: "create"}, func() error { return errors.New(text) })
			return reconcile.Result{RequeueAfter: time.Minute}, setReady(ctx, c, w, true)
		}).setup)
		s.Skip = only(crashtest.Crashes)
		return s
	}
	mustFail(t, answering("quota exceeded"), crashtest.HiddenFailure, "which it did not return: quota exceeded")
	crashtest.Run(t, answering("the bucket already exists"))
}

// givesUpForGood refuses an even size, and then never looks at the spec again.
func givesUpForGood(fixed bool) twinOperator {
	o := twinOperator{}
	o.Steps = []crashtest.Step{twinResize(2), twinResize(3)}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Spec.Size%2 == 0 || twinReason(w) == "Invalid" && !fixed {
			return done(twinNotReady(ctx, c, w, "Invalid"))
		}
		return becomesReady(ctx, c, w)
	}
	return o
}

func TestHiddenFailureOfAnErrorThatIsNotReturned(t *testing.T) {
	for name, write := range map[string]body{
		"a write": func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return done(createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)}))
		},
		"a side effect": func(ctx context.Context, _ client.Client, w *Widget) (reconcile.Result, error) {
			return done(twinZone{}.publish(ctx, w))
		},
	} {
		t.Run(name, func(t *testing.T) {
			twinPair{func(fixed bool) twinOperator {
				return twinOperator{pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
					_, failed := write(ctx, c, w)
					if err := setReady(ctx, c, w, failed == nil || !fixed); err != nil || failed == nil {
						return done(err)
					}
					return reconcile.Result{RequeueAfter: 20 * time.Second}, nil
				}}
			}, crashtest.HiddenFailure, "keep-failing:", "Ready of Widget default/a is still True"}.differs(t)
		})
	}
}

func TestASideEffectWithAForeignContextIsReported(t *testing.T) {
	twinPair{func(fixed bool) twinOperator {
		return twinOperator{pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			given := context.Background()
			if fixed {
				given = ctx
			}
			return twinReport(ctx, c, w, twinZone{}.publish(given, w))
		}}
	}, crashtest.Unobserved, "clean", "publish record"}.differs(t)
}

func TestAConditionOfWorkInProgressDoesNotReadAsHealthy(t *testing.T) {
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if twinIsReady(w) {
			return done(nil)
		}
		if len(w.Status.Conditions) == 0 {
			twinMark(w, "Restarting", metav1.ConditionTrue, "Starting")
			return done(c.Status().Update(ctx, w))
		}
		if err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)}); err != nil {
			return done(err)
		}
		meta.RemoveStatusCondition(&w.Status.Conditions, "Restarting")
		return becomesReady(ctx, c, w)
	}).setup)
	s.Skip = only(crashtest.LastingErrors)
	crashtest.Run(t, s)
}
