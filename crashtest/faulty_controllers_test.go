package crashtest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

const (
	finalizer = "example.com/cleanup"
	markerKey = "example.com/in-progress"
)

func TestFaultyControllersAreCaughtAndTheirTwinsPass(t *testing.T) {
	for name, tc := range map[string]struct {
		build func(fixed bool) crashtest.Scenario
		// skip leaves out faults that would find the same bug first.
		skip    crashtest.Faults
		problem crashtest.Problem
		token   string
		text    string
	}{
		"status skipped after a finalizer write": {statusAfterFinalizer, 0, crashtest.Diverged, "", "status.conditions"},
		"absent read as healthy":                 {absentAsHealthy, 0, crashtest.InvariantBroken, "clean", "Available of its child Deployment default/a is absent"},
		"marker left behind":                     {markerLeftBehind, 0, crashtest.Diverged, "", "metadata.annotations[" + markerKey + "]"},
		"generateName after a crash":             {generatedChild, ^crashtest.Crashes, crashtest.Duplicated, "crash-", "2 of kind ConfigMap"},
		"generateName on a stale cache":          {listedChild, crashtest.StaleRestarts, crashtest.Duplicated, "stale:", "reads stale: ConfigMap default/a-"},
		"finalizer released on an empty cache":   {releasedOnEmptyCache, 0, crashtest.Diverged, "stale-restart:", "ConfigMap other/a"},
		"hot loop":                               {hotLoop, 0, crashtest.HotLoop, "clean", "status.note"},
		"lost wake-up":                           {missingWatch, 0, crashtest.LostWakeUp, "clean", "status.conditions[Ready].status"},
		"swallowed write error":                  {swallowedError, 0, crashtest.LostWakeUp, "fail:", "FAILURE: update status of Widget default/a"},
		"rollback after a lost reply":            {rollbackOnError, 0, crashtest.Diverged, "lose-reply:", "the outside state"},
		"outside call without a key":             {unkeyedCall, 0, crashtest.Duplicated, "", `"charge" has happened 2 times`},
		"progress kept in memory":                {progressInMemory, 0, crashtest.Diverged, "crash-", "status.note"},
		"dependence on the order":                {orderDependent, ^crashtest.Orders, crashtest.Diverged, "", "ORDER"},
		"recovery that is not crash-safe":        {fragileRecovery, crashtest.StaleReads | crashtest.StaleRestarts, crashtest.Diverged, ",", "status.note"},
	} {
		t.Run(name, func(t *testing.T) {
			faulty := tc.build(false)
			faulty.Skip = tc.skip & only(0)
			failure := mustFail(t, faulty, tc.problem, tc.text)
			t.Log(&failure)
			if !strings.Contains(failure.Token, tc.token) {
				t.Errorf("token %q, want one with %q", failure.Token, tc.token)
			}

			faulty.Replay = failure.Token
			replayed := mustFail(t, faulty, tc.problem)
			if replayed.Token != failure.Token || strings.Count(replayed.Timeline, "\n") != strings.Count(failure.Timeline, "\n") {
				t.Errorf("the replay is another run:\n%v", &replayed)
			}
			if diff := cmp.Diff(failure.Diff, replayed.Diff); diff != "" {
				t.Errorf("the replay ends otherwise:\n%s", diff)
			}

			crashtest.Run(t, tc.build(true))
		})
	}
}

func statusAfterFinalizer(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		isNew := controllerutil.AddFinalizer(w, finalizer)
		if isNew {
			if err := c.Update(ctx, w); err != nil {
				return done(err)
			}
		}
		if isNew || fixed {
			return done(setReady(ctx, c, w, true))
		}
		return done(nil)
	})
}

// deploymentStandIn makes Deployments available, a while after each change.
func deploymentStandIn() crashtest.Controller {
	return crashtest.Controller{For: &appsv1.Deployment{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		seen := map[string]time.Time{}
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			var d appsv1.Deployment
			if err := c.Get(ctx, req.NamespacedName, &d); err != nil {
				return done(client.IgnoreNotFound(err))
			}
			key := fmt.Sprint(d.UID, d.Generation)
			if seen[key].IsZero() {
				seen[key] = time.Now()
			}
			if wait := time.Until(seen[key].Add(time.Minute)); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
			d.Status.ObservedGeneration = d.Generation
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
			return done(c.Status().Update(ctx, &d))
		}), nil
	}}
}

func mirrorsDeployment(healthy func(*appsv1.Deployment) bool) body {
	return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		d := &appsv1.Deployment{ObjectMeta: named(w.Name)}
		err := c.Get(ctx, client.ObjectKeyFromObject(d), d)
		if apierrors.IsNotFound(err) {
			err = createOwned(ctx, c, w, d)
		}
		if err != nil {
			return done(err)
		}
		return done(setReady(ctx, c, w, healthy(d)))
	}
}

func available(d *appsv1.Deployment) bool {
	return len(d.Status.Conditions) > 0 && d.Status.Conditions[0].Status == corev1.ConditionTrue
}

// absentAsHealthy ends in the right state either way. Only the invariant sees the fault.
func absentAsHealthy(fixed bool) crashtest.Scenario {
	s := scenario(mirrorsDeployment(func(d *appsv1.Deployment) bool {
		return available(d) || !fixed && len(d.Status.Conditions) == 0
	}), crashtest.Owns(&appsv1.Deployment{}))
	s.StandIns = []crashtest.Controller{deploymentStandIn()}
	s.Invariants = []crashtest.Invariant{
		crashtest.ReadyWithChildren{Parent: &Widget{}, Child: &appsv1.Deployment{}, ChildCondition: "Available"},
		crashtest.StampsWithinGeneration(), crashtest.ValidConditions(),
	}
	return s
}

func missingWatch(fixed bool) crashtest.Scenario {
	s := scenario(mirrorsDeployment(available))
	if fixed {
		s.Controllers[0].Watches = []crashtest.Watch{crashtest.Owns(&appsv1.Deployment{})}
	}
	s.StandIns = []crashtest.Controller{deploymentStandIn()}
	return s
}

func markerLeftBehind(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		child := &corev1.ConfigMap{ObjectMeta: named(w.Name)}
		err := c.Get(ctx, client.ObjectKeyFromObject(child), child)
		if !apierrors.IsNotFound(err) && (!fixed || w.Annotations[markerKey] == "") {
			return done(err)
		}
		metav1.SetMetaDataAnnotation(&w.ObjectMeta, markerKey, time.Now().Format(time.RFC3339))
		if err := c.Update(ctx, w); err != nil {
			return done(err)
		}
		if err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)}); err != nil {
			return done(err)
		}
		delete(w.Annotations, markerKey)
		return done(c.Update(ctx, w))
	}, crashtest.Owns(&corev1.ConfigMap{}))
}

func generatedChild(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note != "" {
			return done(nil)
		}
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: w.Name + "-"}}
		if fixed {
			child.Name = w.Name + "-" + string(w.UID)
		}
		if err := createOwned(ctx, c, w, child); err != nil {
			return done(err)
		}
		w.Status.Note = child.Name
		return done(c.Status().Update(ctx, w))
	})
}

// listedChild survives a crash, since it looks for its child first. The cache is what lets it down.
func listedChild(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		reader := client.Reader(c)
		if fixed {
			reader = crashtest.APIReader(c)
		}
		var children corev1.ConfigMapList
		if err := reader.List(ctx, &children); err != nil {
			return done(err)
		}
		if len(children.Items) == 0 {
			if err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: w.Name + "-"}}); err != nil {
				return done(err)
			}
		}
		return done(setReady(ctx, c, w, true))
	}, crashtest.Owns(&corev1.ConfigMap{}))
}

func releasedOnEmptyCache(fixed bool) crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
			return done(client.IgnoreNotFound(err))
		}
		if w.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(w, finalizer)
			if err := c.Update(ctx, w); err != nil {
				return done(err)
			}
			return done(client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: w.Name}})))
		}
		reader := client.Reader(c)
		if fixed {
			reader = crashtest.APIReader(c)
		}
		var copies corev1.ConfigMapList
		if err := reader.List(ctx, &copies, client.InNamespace("other")); err != nil {
			return done(err)
		}
		for _, item := range copies.Items {
			if err := c.Delete(ctx, &item); client.IgnoreNotFound(err) != nil {
				return done(err)
			}
		}
		controllerutil.RemoveFinalizer(w, finalizer)
		return done(c.Update(ctx, w))
	})
	s.Steps = []crashtest.Step{crashtest.Delete(widget())}
	return s
}

// hotLoop is fixed by a predicate, which leaves a heartbeat on a periodic resync.
func hotLoop(fixed bool) crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		w.Status.Note = "checked at " + time.Now().Format(time.RFC3339Nano)
		if err := c.Status().Update(ctx, w); err != nil {
			return done(err)
		}
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	})
	if fixed {
		s.Controllers[0].Predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	}
	return s
}

func swallowedError(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := setReady(ctx, c, w, true); fixed {
			return done(err)
		}
		return done(nil)
	})
}

// rollbackOnError takes an error to mean that the write did not happen.
func rollbackOnError(fixed bool) crashtest.Scenario {
	var volumes map[string]bool
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || w.Status.Note != "" {
			return done(err)
		}
		volumes[w.Name] = true
		w.Status.Note = "provisioned"
		err := c.Status().Update(ctx, w)
		if err != nil && !fixed {
			delete(volumes, w.Name)
		}
		return done(err)
	})
	s.Reset = func() { volumes = map[string]bool{} }
	s.Outside = func() any { return volumes }
	return s
}

func unkeyedCall(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.Note == "" {
			// The ID has the shape of an operation ID, so it is not compared.
			w.Status.Note = strings.ToLower(rand.Text()[:16])
			return done(c.Status().Update(ctx, w))
		}
		if len(w.Status.Conditions) > 0 {
			return done(nil)
		}
		charge := crashtest.Effect{Name: "charge"}
		if fixed {
			charge.Key = w.Status.Note
		}
		if err := crashtest.SideEffect(ctx, charge, func() error { return nil }); err != nil {
			return done(err)
		}
		return done(setReady(ctx, c, w, true))
	})
}

func progressInMemory(fixed bool) crashtest.Scenario {
	s := scenario(nil)
	s.Controllers[0].New = func(c client.Client) (reconcile.Reconciler, error) {
		started := false
		return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			switch {
			case w.Status.Note == "":
				started, w.Status.Note = true, "started"
			case started || fixed:
				w.Status.Note = "finished"
			}
			return done(c.Status().Update(ctx, w))
		}).controller().New(c)
	}
	return s
}

// orderDependent has a controller that decides once, on what another may not have made yet.
func orderDependent(fixed bool) crashtest.Scenario {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.Secret{}) == nil {
			return done(nil)
		}
		return done(createOwned(ctx, c, w, &corev1.Secret{ObjectMeta: named(w.Name)}))
	})
	s.Controllers = append(s.Controllers, body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if len(w.Status.Conditions) > 0 && !fixed {
			return done(nil)
		}
		return done(setReady(ctx, c, w, c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.Secret{}) == nil))
	}).controller(crashtest.Owns(&corev1.Secret{})))
	return s
}

// fragileRecovery gets over any one fault, but not over a second during its recovery from the first.
func fragileRecovery(fixed bool) crashtest.Scenario {
	return scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		var notes []string
		switch {
		case w.Status.Note == "":
			notes = []string{"started", "finished"}
		case w.Status.Note == "started", w.Status.Note == "recovering" && fixed:
			notes = []string{"recovering", "finished"}
		}
		for _, w.Status.Note = range notes {
			if err := c.Status().Update(ctx, w); err != nil {
				return done(err)
			}
		}
		return done(nil)
	})
}
