package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/statusguard/statusguard/crashtest"
)

func TestMistakesInTheWiringAreLostWakeUps(t *testing.T) {
	wire := func(more func(*builder.Builder) *builder.Builder) crashtest.Scenario {
		s := withSetup(func(mgr manager.Manager) error {
			return more(forWidgets(mgr)).Complete(mirrorsDeployment(available).on(mgr))
		})
		s.StandIns = []crashtest.Controller{deploymentStandIn()}
		return s
	}
	crashtest.Run(t, wire(func(b *builder.Builder) *builder.Builder { return b.Owns(&appsv1.Deployment{}) }))
	for name, more := range map[string]func(*builder.Builder) *builder.Builder{
		"no Owns":        func(b *builder.Builder) *builder.Builder { return b },
		"the wrong kind": func(b *builder.Builder) *builder.Builder { return b.Owns(&appsv1.StatefulSet{}) },
		"a filter on all events": func(b *builder.Builder) *builder.Builder {
			return b.Owns(&appsv1.Deployment{}).WithEventFilter(predicate.GenerationChangedPredicate{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustFail(t, wire(more), crashtest.LostWakeUp, `went from "False" to "True"`, "missing Owns")
		})
	}
}

func TestSetupIsCalledAtEachStart(t *testing.T) {
	var starts []int
	s := withSetup(func(mgr manager.Manager) error {
		starts[len(starts)-1]++
		return body(becomesReady).setup(mgr)
	})
	s.Reset, s.Replay = func() { starts = append(starts, 0) }, "crash-after:1,crash-before:2"
	if crashtest.Run(t, s); !slices.Equal(starts, []int{1, 3}) {
		t.Errorf("the clean run and the one with two crashes had %v starts", starts)
	}
}

func TestAControllerFromNewUsesAnIndexInItsWatch(t *testing.T) {
	config := &corev1.ConfigMap{ObjectMeta: named("config"), Data: map[string]string{"note": "old"}}
	pointer := &corev1.Secret{ObjectMeta: named("a"), Type: "config"}
	s := withSetup(func(mgr manager.Manager) error {
		ctl, err := controller.New("notes", mgr, controller.Options{Reconciler: body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			var config corev1.ConfigMap
			if err := c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "config"}, &config); err != nil {
				return done(err)
			}
			return setNote(ctx, c, w, config.Data["note"])
		}).on(mgr)})
		if err != nil {
			return err
		}
		users := func(ctx context.Context, config *corev1.ConfigMap) (requests []reconcile.Request) {
			var pointers corev1.SecretList
			if err := mgr.GetClient().List(ctx, &pointers, client.MatchingFields{"config": config.Name}); err != nil {
				t.Error(err)
			}
			for _, p := range pointers.Items {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&p)})
			}
			return requests
		}
		return errors.Join(
			mgr.GetFieldIndexer().IndexField(context.Background(), &corev1.Secret{}, "config", func(o client.Object) []string { return []string{string(o.(*corev1.Secret).Type)} }),
			ctl.Watch(source.Kind(mgr.GetCache(), &corev1.ConfigMap{}, handler.TypedEnqueueRequestsFromMapFunc(users))),
		)
	})
	s.Objects = append(s.Objects, config, pointer, &corev1.Secret{ObjectMeta: named("b"), Type: "other"}, &Widget{ObjectMeta: named("b")})
	s.Steps = []crashtest.Step{crashtest.Edit(config, func(m *corev1.ConfigMap) { m.Data["note"] = "new" })}
	s.Expect = func(ctx context.Context, r client.Reader) error {
		other := &Widget{ObjectMeta: named("b")}
		if err := r.Get(ctx, client.ObjectKeyFromObject(other), other); err != nil || other.Status.Note != "" {
			return fmt.Errorf("the index woke another Widget: %+v, %w", other.Status, err)
		}
		return expectNote("new")(ctx, r)
	}
	crashtest.Run(t, s)
}

func TestRecordedEventsShowAndCanBeListed(t *testing.T) {
	s := withSetup(func(mgr manager.Manager) error {
		current, older := mgr.GetEventRecorder("op"), mgr.GetEventRecorderFor("op")
		return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			current.Eventf(w, nil, corev1.EventTypeNormal, "Sized", "Size", "to %d", w.Spec.Size)
			older.Event(w, corev1.EventTypeWarning, "Small", "100% too small")
			return becomesReady(ctx, c, w)
		}).setup(mgr)
	})
	s.Expect = func(ctx context.Context, r client.Reader) error {
		var list eventsv1.EventList
		if err := r.List(ctx, &list); err != nil || len(list.Items) < 2 || list.Items[0].Note != "to 1" || list.Items[1].Regarding.Name != "a" {
			return fmt.Errorf("the events are %v: %w", list.Items, err)
		}
		return nil
	}
	wantText(t, crashtest.Run(t, s).Timeline, "event on Widget a: Normal Sized: to 1", "Warning Small: 100% too small")
}

func TestAControllersOptionsApply(t *testing.T) {
	var began []time.Time
	var took time.Duration
	s := withSetup(func(mgr manager.Manager) error {
		return forWidgets(mgr).WithOptions(controller.Options{
			RateLimiter:           workqueue.NewTypedItemFastSlowRateLimiter[reconcile.Request](7*time.Second, time.Hour, 5),
			ReconciliationTimeout: 3 * time.Second,
		}).Complete(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if began = append(began, time.Now()); len(began) > 1 {
				return becomesReady(ctx, c, w)
			}
			<-ctx.Done()
			took = time.Since(began[0])
			return done(ctx.Err())
		}).on(mgr))
	})
	s.Reset, s.Replay = func() { began = nil }, "clean"
	crashtest.Run(t, s)
	if retry := began[1].Sub(began[0]).Round(time.Second); took != 3*time.Second || retry != 10*time.Second {
		t.Errorf("the pass timed out after %v, and the next began after %v", took, retry)
	}
}

func TestAPanicEndsAProcessThatDoesNotRecover(t *testing.T) {
	for recovers, want := range map[bool]int{true: 1, false: 2} {
		var starts, passes int
		s := withSetup(func(mgr manager.Manager) error {
			starts++
			return forWidgets(mgr).WithOptions(controller.Options{RecoverPanic: ptr.To(recovers)}).Complete(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
				if passes++; passes == 1 {
					panic("once")
				}
				return becomesReady(ctx, c, w)
			}).on(mgr))
		})
		s.Reset, s.Replay = func() { starts, passes = 0, 0 }, "clean"
		mustFail(t, s, crashtest.Panicked, "once")
		s.AllowPanics = true
		if crashtest.Run(t, s); starts != want {
			t.Errorf("with RecoverPanic %v there were %d starts, want %d", recovers, starts, want)
		}
	}
}

func TestRunnablesStartWithTheCacheAndEndWithTheProcess(t *testing.T) {
	var started, ended int
	s := withSetup(func(mgr manager.Manager) error {
		if err := mgr.GetClient().Get(context.Background(), client.ObjectKeyFromObject(widget()), widget()); err == nil {
			t.Error("the cache could be read before the manager had started")
		}
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			started++
			defer func() { ended++ }()
			<-mgr.Elected()
			w := widget()
			if err := mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || !mgr.GetCache().WaitForCacheSync(ctx) {
				return err
			}
			if _, err := setNote(ctx, mgr.GetClient(), w, "migrated"); err != nil {
				return err
			}
			<-ctx.Done()
			return nil
		}))
	})
	s.Expect = expectNote("migrated")
	report := crashtest.Run(t, s)
	if started != ended || started <= report.Runs {
		t.Errorf("in %d runs, the runnable started %d times and ended %d times", report.Runs, started, ended)
	}
}

func TestAnInformersOwnHandlerGetsEachChangeOnce(t *testing.T) {
	var seen []string
	s := withSetup(func(mgr manager.Manager) error {
		informer, err := mgr.GetCache().GetInformer(context.Background(), &Widget{})
		if err != nil {
			return err
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { seen = append(seen, "add") },
			UpdateFunc: func(_, _ any) { seen = append(seen, "update") },
			DeleteFunc: func(any) { seen = append(seen, "delete") },
		})
		return errors.Join(err, body(becomesReady).setup(mgr))
	})
	s.Steps, s.Reset, s.Replay = []crashtest.Step{crashtest.Delete(widget())}, func() { seen = nil }, "clean"
	if crashtest.Run(t, s); !slices.Equal(seen, []string{"add", "update", "delete"}) {
		t.Errorf("the handler saw %v", seen)
	}
}

func TestWhatServesTheNetworkIsAcceptedWithANote(t *testing.T) {
	report := crashtest.Run(t, withSetup(func(mgr manager.Manager) error {
		mgr.GetWebhookServer().Register("/authorize", http.NotFoundHandler())
		return errors.Join(
			mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
			mgr.Add(&manager.Server{Name: "profiles"}),
			body(becomesReady).setup(mgr),
		)
	}))
	wantText(t, report.String(), "the webhook at /authorize is not run", `the HTTP server "profiles" is not run`)
}

type unknownKind struct{ corev1.Pod }

func TestASetupThatCannotBeServedNamesTheCall(t *testing.T) {
	for want, setup := range map[string]func(manager.Manager) error{
		"Scenario.Setup: no credentials": func(manager.Manager) error { return errors.New("no credentials") },
		"mgr.Start cannot be called":     func(mgr manager.Manager) error { return mgr.Start(context.Background()) },
		"nil runnable":                   func(mgr manager.Manager) error { return mgr.Add(nil) },
		"add its Go type to Scenario.Scheme": func(mgr manager.Manager) error {
			return forWidgets(mgr).Owns(&unknownKind{}).Complete(body(becomesReady).on(mgr))
		},
	} {
		_, err := crashtest.Explore(t.Context(), withSetup(setup))
		if err == nil || errors.As(err, new(*crashtest.Failure)) {
			t.Errorf("want an error with %q, got %v", want, err)
			continue
		}
		wantText(t, err.Error(), want)
	}
}

func TestASetupThatWorksOnlyOnceIsToldWhy(t *testing.T) {
	registered := false
	_, err := crashtest.Explore(t.Context(), withSetup(func(mgr manager.Manager) error {
		if registered {
			panic("duplicate metrics collector registration")
		}
		registered = true
		return body(becomesReady).setup(mgr)
	}))
	wantText(t, fmt.Sprint(err), "Scenario.Setup worked in the first run", "duplicate metrics collector", "in an init function")
}

func TestARunnableThatFailsStopsTheManager(t *testing.T) {
	mustFail(t, withSetup(func(mgr manager.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(context.Context) error { return errors.New("no licence") }))
	}), crashtest.Unexpected, "the manager stops", "no licence")
}

func TestSetupAndControllersShareOneProcess(t *testing.T) {
	s := withSetup(body(becomesReady).setup)
	s.Controllers = []crashtest.Controller{body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return setNote(ctx, c, w, "noted")
	}).controller()}
	s.Expect = expectNote("noted")
	wantText(t, crashtest.Run(t, s).Timeline, "widget(default/a) runs", "widget-2(default/a) runs")
}
