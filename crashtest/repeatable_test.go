package crashtest_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/reentrancy"
)

// crowded has workers that wake together, a lock, an errgroup, and a child whose name is generated from another's.
func crowded() crashtest.Scenario {
	s := withSetup(func(mgr manager.Manager) error {
		var mu sync.Mutex
		return forWidgets(mgr).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Complete(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if w.Status.Note != "" {
				return done(nil)
			}
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			outer := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "key-"}}
			if err := c.Create(ctx, outer); err != nil {
				return done(err)
			}
			inner := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: outer.Name + "-"}}
			if err := locked(&mu, func() error { return c.Create(ctx, inner) }); err != nil {
				return done(err)
			}
			w.Status.Note = inner.Name + " at " + time.Now().Format(time.RFC3339)
			if w.Name == "a" {
				return fansOut(ctx, c, w)
			}
			return becomesReady(ctx, c, w)
		}).on(mgr))
	})
	s.Objects = append(s.Objects, &Widget{ObjectMeta: named("b")})
	s.Skip = only(crashtest.Crashes | crashtest.Orders | crashtest.Pairs | crashtest.Interleavings)
	return s
}

// marked has an operation with a random ID, a stand-in and a step. Its side effect lacks a key.
func marked() crashtest.Scenario {
	s := withSetup(func(mgr manager.Manager) error {
		c := mgr.GetClient()
		backup, err := reentrancy.New(c, reentrancy.Options[*Widget, struct{}]{
			Key: "example.com/backup",
			Needed: func(_ context.Context, w *Widget) (struct{}, bool, error) {
				return struct{}{}, w.Status.Note == "", nil
			},
			Do: func(ctx context.Context, w *Widget, m reentrancy.Marker[struct{}]) error {
				if err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "snapshot"}, func() error { return nil }); err != nil {
					return err
				}
				return createOwned(ctx, c, w, &appsv1.Deployment{ObjectMeta: named(m.Name("backup"))})
			},
			Done: func(ctx context.Context, _ *Widget, m reentrancy.Marker[struct{}]) (bool, error) {
				err := c.Get(ctx, client.ObjectKey{Namespace: "default", Name: m.Name("backup")}, &appsv1.Deployment{})
				return err == nil, client.IgnoreNotFound(err)
			},
			Record: func(_ context.Context, w *Widget, o reentrancy.Outcome[struct{}]) error {
				w.Status.Note = o.Marker.ID
				return nil
			},
		})
		return errors.Join(err, body(func(ctx context.Context, _ client.Client, w *Widget) (reconcile.Result, error) {
			outcome, err := backup.Run(ctx, w)
			return reconcile.Result{RequeueAfter: outcome.RequeueAfter}, err
		}).setup(mgr))
	})
	s.StandIns = []crashtest.Controller{crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: time.Second})}
	s.Steps = []crashtest.Step{crashtest.Delete(widget(), client.PropagationPolicy(metav1.DeletePropagationForeground))}
	s.Skip = crashtest.StaleRestarts | crashtest.StaleReads | crashtest.LastingErrors | crashtest.FailedWrites
	return s
}

func TestTheSameSeedGivesTheSameReportEveryTime(t *testing.T) {
	searches := 50
	if testing.Short() {
		searches = 5
	}
	for name, s := range map[string]crashtest.Scenario{"crowded": crowded(), "marked": marked(), "polled": polled(true)} {
		t.Run(name, func(t *testing.T) {
			s.Seed, s.Limits = 7, crashtest.Limits{Pairs: 3, Orders: 2, Interleavings: 3, Quiet: 5 * time.Minute}
			var first *crashtest.Report
			for i := range searches {
				report, err := crashtest.Explore(t.Context(), s)
				if i == 0 {
					first = report
					t.Log(report, "\n", err)
				}
				if (err == nil) != (name == "polled") || report.Runs < 20 {
					t.Fatalf("%v\n%v", report, err)
				}
				if diff := cmp.Diff(first, report); diff != "" {
					t.Fatalf("search %d differs from the first:\n%s", i+1, diff)
				}
			}
		})
	}
}
