package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/statusguard/statusguard/crashtest"
)

// fourWorkers reconciles four Widgets at once, with a body that is made anew at each start.
func fourWorkers(newBody func() body) crashtest.Scenario {
	s := withSetup(func(mgr manager.Manager) error {
		return forWidgets(mgr).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Complete(newBody().on(mgr))
	})
	for _, name := range []string{"b", "c", "d"} {
		s.Objects = append(s.Objects, &Widget{ObjectMeta: named(name)})
	}
	s.Skip = crashtest.StaleRestarts
	return s
}

// enrol adds a Widget to a shared list. A ConfigMap's update needs no resourceVersion, so only a lock makes it safe.
func enrol(ctx context.Context, c client.Client, w *Widget, between func()) error {
	roll := &corev1.ConfigMap{ObjectMeta: named("roll")}
	if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(roll), roll); err != nil || roll.Data[w.Name] != "" {
		return err
	}
	between()
	roll.ResourceVersion, roll.Data[w.Name] = "", "present"
	return c.Update(ctx, roll)
}

func enrolment(guard func(*sync.Mutex, func() error) error, between func()) crashtest.Scenario {
	s := fourWorkers(func() body {
		var mu sync.Mutex
		return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return done(guard(&mu, func() error { return enrol(ctx, c, w, between) }))
		}
	})
	s.Objects = append(s.Objects, &corev1.ConfigMap{ObjectMeta: named("roll"), Data: map[string]string{"title": "roll"}})
	return s
}

func locked(mu *sync.Mutex, fn func() error) error {
	mu.Lock()
	defer mu.Unlock()
	return fn()
}

func TestAMutexHeldAcrossCallsKeepsWorkersApart(t *testing.T) {
	unlocked := enrolment(func(_ *sync.Mutex, fn func() error) error { return fn() }, func() {})
	mustFail(t, unlocked, crashtest.LostWakeUp, "SWITCH")

	if report := crashtest.Run(t, enrolment(locked, func() {})); report.Coverage[crashtest.Interleavings].Ran == 0 {
		t.Errorf("no pass was held with the lock: %v", report)
	}
	crashtest.Run(t, enrolment(func(mu *sync.Mutex, fn func() error) error {
		mu.Lock()
		err := fn()
		mu.Unlock()
		return err
	}, func() {}))
}

func TestAMutexHeldAcrossASleepRunsWithANote(t *testing.T) {
	report := crashtest.Run(t, enrolment(locked, func() { time.Sleep(time.Second) }))
	wantText(t, report.String(), "reconciles were kept from overlapping")
}

func TestAStepThatKeepsEditingMakesNoHotLoop(t *testing.T) {
	s := withSetup(body(becomesReady).setup)
	s.Replay, s.Limits.Passes = "clean", 10
	s.Steps = []crashtest.Step{{Do: func(ctx context.Context, c client.Client) (err error) {
		for size := int32(2); size < 200 && err == nil; size++ {
			time.Sleep(time.Second)
			err = crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = size }).Do(ctx, c)
		}
		return err
	}}}
	wantText(t, crashtest.Run(t, s).Timeline, "spec.size=199")
}

func TestFourWorkersRunAtOnceButNeverOnOneObject(t *testing.T) {
	var most atomic.Int32
	s := fourWorkers(func() body {
		var busy sync.Map
		var working atomic.Int32
		return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if _, twice := busy.LoadOrStore(w.Name, true); twice {
				t.Errorf("two workers have %s", w.Name)
			}
			defer busy.Delete(w.Name)
			most.Store(max(most.Load(), working.Add(1)))
			defer working.Add(-1)
			time.Sleep(time.Second)
			return becomesReady(ctx, c, w)
		}
	})
	s.Objects = append(s.Objects, &Widget{ObjectMeta: named("e")})
	if crashtest.Run(t, s); most.Load() != 4 {
		t.Errorf("at most %d passes ran at once", most.Load())
	}
}

// fansOut creates three children at once.
func fansOut(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range 3 {
		group.Go(func() error {
			child := &corev1.Secret{ObjectMeta: named(fmt.Sprint("part-", i))}
			if c.Get(groupCtx, client.ObjectKeyFromObject(child), child) == nil {
				return nil
			}
			return createOwned(groupCtx, c, w, child)
		})
	}
	err := group.Wait()
	return done(errors.Join(err, setReady(ctx, c, w, err == nil)))
}

func TestCallsFromAnErrgroupAreEachStruck(t *testing.T) {
	for name, s := range map[string]crashtest.Scenario{"Setup": withSetup(body(fansOut).setup), "Controllers": scenario(fansOut)} {
		t.Run(name, func(t *testing.T) {
			if report := crashtest.Run(t, s); report.Writes < 4 || report.Coverage[crashtest.FailedWrites].Ran != report.Writes {
				t.Error(report)
			}
		})
	}
}

// polled has a runnable that looks at an outside value every half minute, and wakes the controller over a channel.
func polled(wakes bool) crashtest.Scenario {
	var outside atomic.Value
	s := withSetup(func(mgr manager.Manager) error {
		changes := make(chan event.GenericEvent)
		poll := manager.RunnableFunc(func(ctx context.Context) error {
			ticker := time.NewTicker(30 * time.Second)
			defer ticker.Stop()
			for last := outside.Load(); ; {
				select {
				case <-ctx.Done():
					return nil
				case <-ticker.C:
				}
				if now := outside.Load(); now != last && wakes {
					last = now
					changes <- event.GenericEvent{Object: widget()}
				}
			}
		})
		return errors.Join(mgr.Add(poll), forWidgets(mgr).WatchesRawSource(source.Channel(changes, &handler.EnqueueRequestForObject{})).
			Complete(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
				return setNote(ctx, c, w, outside.Load().(string))
			}).on(mgr)))
	})
	s.Reset = func() { outside.Store("old") }
	s.Steps = []crashtest.Step{{Name: "the outside changes", Do: func(context.Context, client.Client) error {
		outside.Store("new")
		return nil
	}}}
	s.Expect = expectNote("new")
	return s
}

func TestATickerWakesAControllerOverAChannel(t *testing.T) {
	crashtest.Run(t, polled(true))
	mustFail(t, polled(false), crashtest.LostWakeUp, `went from "old" to "new"`)
}

func TestARunnableThatWorksOnATickerGetsFaults(t *testing.T) {
	sweeper := func(period time.Duration) crashtest.Scenario {
		s := withSetup(func(mgr manager.Manager) error {
			return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
				for tick := time.Tick(period); ; {
					select {
					case <-ctx.Done():
						return nil
					case <-tick:
						_ = mgr.GetClient().DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace("default"))
					}
				}
			}))
		})
		s.Objects = []client.Object{&corev1.Secret{ObjectMeta: named("old")}}
		return s
	}
	for _, period := range []time.Duration{time.Second, time.Hour} {
		report := crashtest.Run(t, sweeper(period))
		if wantText(t, report.Timeline, "gone"); report.Coverage[crashtest.Crashes].Ran == 0 {
			t.Error(report)
		}
	}
}

func TestAFuncSourceAndAControllerOfAnotherRequestTypeRun(t *testing.T) {
	s := withSetup(func(mgr manager.Manager) error {
		return builder.TypedControllerManagedBy[string](mgr).Named("names").
			WatchesRawSource(source.TypedFunc[string](func(_ context.Context, q workqueue.TypedRateLimitingInterface[string]) error {
				q.Add("a")
				return nil
			})).
			Complete(reconcile.TypedFunc[string](func(ctx context.Context, name string) (reconcile.Result, error) {
				return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
					return setNote(ctx, c, w, "named")
				}).on(mgr).Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "default", Name: name}})
			}))
	})
	s.Expect = expectNote("named")
	wantText(t, crashtest.Run(t, s).String(), "the controller names does not take a reconcile.Request")
}

// These end long before Limits.Timeout, which the test would not outlive.
func TestWhatCannotBeRunEndsWithItsCause(t *testing.T) {
	outside := make(chan event.GenericEvent)
	defer close(outside)
	var forgotten sync.Mutex
	for want, setup := range map[string]func(manager.Manager) error{
		"Make channels (also that of a source.Channel)": func(mgr manager.Manager) error {
			return forWidgets(mgr).WatchesRawSource(source.Channel(outside, &handler.EnqueueRequestForObject{})).Complete(body(becomesReady).on(mgr))
		},
		"unlock with defer": body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			forgotten.Lock()
			err := setReady(ctx, c, w, true)
			forgotten.Unlock()
			return done(err)
		}).setup,
	} {
		s := withSetup(setup)
		s.Limits.Timeout = 24 * time.Hour
		mustFail(t, s, crashtest.Hung, want)
	}
}
