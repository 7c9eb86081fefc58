package crash

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type body = func(context.Context, *v1.Widget) (reconcile.Result, error)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func widget() *v1.Widget { return &v1.Widget{ObjectMeta: named("crash"), Spec: v1.Spec{Size: 1}} }

func resize(size int32) crashtest.Step {
	return crashtest.Edit(widget(), func(w *v1.Widget) { w.Spec.Size = size })
}

// check is a step that only looks: it compares the widget's conditions, as "Status/Reason", and annotations.
func check(annotations int, want ...string) crashtest.Step {
	return crashtest.Step{Name: "check", Do: func(ctx context.Context, c client.Client) error {
		w := widget()
		if err := c.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil {
			return err
		}
		got := map[string]bool{}
		for _, c := range w.Status.Conditions {
			got[fmt.Sprintf("%s=%s", c.Type, c.Status)], got[fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason)] = true, true
		}
		for _, condition := range want {
			if !got[condition] {
				return fmt.Errorf("want %s, have %v", condition, w.Status.Conditions)
			}
		}
		if len(w.Annotations) != annotations {
			return fmt.Errorf("want %d annotations, have %v", annotations, w.Annotations)
		}
		return nil
	}}
}

func widgetIsGone(ctx context.Context, r client.Reader) error {
	if err := r.Get(ctx, client.ObjectKeyFromObject(widget()), widget()); !apierrors.IsNotFound(err) {
		return errors.Join(errors.New("the widget is still there"), err)
	}
	return nil
}

// guarded is a scenario with one guarded controller, whose body is built anew after each crash.
func guarded(build func(client.Client) (body, error), watches ...crashtest.Watch) crashtest.Scenario {
	return crashtest.Scenario{
		Scheme: v1.NewScheme(), CRDs: v1.CRDs(), Objects: []client.Object{widget()},
		Controllers: []crashtest.Controller{{For: &v1.Widget{}, Watches: watches, New: func(c client.Client) (reconcile.Reconciler, error) {
			guard, err := status.NewGuard(c, status.Options[*v1.Widget]{
				Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
			})
			if err != nil {
				return nil, err
			}
			b, err := build(c)
			return guard.Wrap(b), err
		}}},
		Invariants: []crashtest.Invariant{crashtest.StampsWithinGeneration(), crashtest.ValidConditions()},
	}
}

func provisioned(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
	conditions.MarkTrue(w, "Provisioned", "Done", "")
	return reconcile.Result{}, nil
}

// everyOutcome takes the guard through success, waiting, failure, a panic, a pause and a terminal error.
func everyOutcome() crashtest.Scenario {
	s := guarded(func(client.Client) (body, error) {
		return func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			w.Status.Count = int64(w.Spec.Size)
			switch w.Spec.Size {
			case 2:
				return reconcile.Result{}, status.Waiting("Booting", "not yet", time.Hour)
			case 3:
				return reconcile.Result{}, errors.New("out of quota")
			case 4:
				panic("a bug")
			case 5:
				return reconcile.Result{}, status.Paused("by hand")
			case 6:
				return reconcile.Result{}, reconcile.TerminalError(errors.New("too large"))
			}
			return provisioned(ctx, w)
		}, nil
	})
	s.Controllers[0].AllowPanics = true
	s.Limits.Quiet = time.Minute
	s.Steps = []crashtest.Step{
		check(0, "Ready=True"), resize(2), check(0, "Ready=False/Booting"), resize(3), check(0, "Ready=False/ReconcileFailed"),
		resize(4), check(0, "Ready=False/Panic"), resize(5), check(0, "Paused=True"), resize(6), check(0, "Stalled=True"), resize(1), check(0, "Ready=True"),
	}
	return s
}

// withChild keeps a child's spec in step with the parent's, and mirrors its readiness.
func withChild() crashtest.Scenario {
	s := guarded(func(c client.Client) (body, error) {
		return func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			child := &v1.Plain{ObjectMeta: named(w.Name)}
			_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
				child.Spec.Size = w.Spec.Size
				return controllerutil.SetControllerReference(w, child, c.Scheme())
			})
			if err == nil {
				conditions.Mirror(w, "Provisioned", child, "Ready")
			}
			return reconcile.Result{}, err
		}, nil
	}, crashtest.Owns(&v1.Plain{}))
	s.StandIns = []crashtest.Controller{{For: &v1.Plain{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		guard, err := status.NewGuard(c, status.Options[*v1.Plain]{Conditions: conditions.NewSet("Ready", conditions.Positive("Up"))})
		if err != nil {
			return nil, err
		}
		return guard.Wrap(func(_ context.Context, p *v1.Plain) (reconcile.Result, error) {
			conditions.MarkTrue(p, "Up", "Up", "")
			return reconcile.Result{}, nil
		}), nil
	}}}
	s.Invariants = append(s.Invariants, crashtest.ReadyWithChildren{Parent: &v1.Widget{}, Child: &v1.Plain{}})
	s.Steps, s.Expect = []crashtest.Step{resize(2), check(0, "Ready=True"), crashtest.Delete(widget())}, widgetIsGone
	return s
}

// withVolume provisions something outside under a finalizer, behind a generation predicate.
func withVolume() crashtest.Scenario {
	var volumes map[string]bool
	s := guarded(func(c client.Client) (body, error) {
		create := func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "create volume", Key: string(w.UID)}, func() error {
				volumes[string(w.UID)] = true
				return nil
			})
			if err != nil {
				return reconcile.Result{}, err
			}
			return provisioned(ctx, w)
		}
		cleanup := func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{}, crashtest.SideEffect(ctx, crashtest.Effect{Name: "delete volume", Repeatable: true}, func() error {
				delete(volumes, string(w.UID))
				return nil
			})
		}
		return finalizer.Wrap(c, "example.com/volume", create, cleanup), nil
	})
	s.Controllers[0].Predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	s.Reset, s.Outside = func() { volumes = map[string]bool{} }, func() any { return volumes }
	s.Invariants = append(s.Invariants, crashtest.InvariantFunc(func(ctx context.Context, state *crashtest.State) error {
		w := widget()
		err := state.Get(ctx, client.ObjectKeyFromObject(w), w)
		if len(volumes) > 0 && (err != nil || len(w.Finalizers) == 0) {
			return errors.New("a volume exists that no finalizer protects")
		}
		return nil
	}))
	s.Steps, s.Expect = []crashtest.Step{check(0, "Ready=True"), crashtest.Delete(widget())}, widgetIsGone
	return s
}

// operation runs once for each generation's size, and records that in status.
func operation(c client.Client, options reentrancy.Options[*v1.Widget, int32]) (body, error) {
	options.Key, options.Condition = "example.com/resize", "Resizing"
	options.Needed = func(_ context.Context, w *v1.Widget) (int32, bool, error) {
		return w.Spec.Size, w.Status.Details["size"] != strconv.Itoa(int(w.Spec.Size)), nil
	}
	options.Record = func(_ context.Context, w *v1.Widget, outcome reentrancy.Outcome[int32]) error {
		w.Status.Details = map[string]string{"size": strconv.Itoa(int(outcome.Marker.Payload)), "id": outcome.Marker.ID, "state": string(outcome.State)}
		return nil
	}
	op, err := reentrancy.New(c, options)
	if err != nil {
		return nil, err
	}
	return op.Wrap(provisioned), nil
}

// withMarker charges once and makes one child for each size.
func withMarker() crashtest.Scenario {
	s := guarded(func(c client.Client) (body, error) {
		return operation(c, reentrancy.Options[*v1.Widget, int32]{
			Do: func(ctx context.Context, w *v1.Widget, m reentrancy.Marker[int32]) error {
				part := &v1.Part{ObjectMeta: named(m.Name(w.Name)), Spec: v1.Spec{Size: m.Payload}}
				m.Stamp(part)
				if err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "charge", Key: m.ID}, func() error { return nil }); err != nil {
					return err
				}
				if err := controllerutil.SetControllerReference(w, part, c.Scheme()); err != nil {
					return err
				}
				return client.IgnoreAlreadyExists(c.Create(ctx, part))
			},
			Done: reentrancy.ChildStamped[*v1.Widget, int32](c, &v1.PartList{}),
		})
	}, crashtest.Owns(&v1.Part{}))
	s.Steps = []crashtest.Step{resize(2), check(0, "Ready=True", "Resizing=False/Completed")}
	s.Expect = func(ctx context.Context, r client.Reader) error {
		var parts v1.PartList
		err := r.List(ctx, &parts)
		bySize := map[int32]int{}
		for _, part := range parts.Items {
			bySize[part.Spec.Size]++
		}
		// An early edit can come before the first size was seen.
		if bySize[1] > 1 || bySize[2] != 1 {
			return errors.Join(fmt.Errorf("the parts of each size are %v", bySize), err)
		}
		return err
	}
	return s
}

// withExpiry starts an operation that never finishes.
func withExpiry(hold bool) crashtest.Scenario {
	s := guarded(func(c client.Client) (body, error) {
		return operation(c, reentrancy.Options[*v1.Widget, int32]{
			Do: func(ctx context.Context, _ *v1.Widget, m reentrancy.Marker[int32]) error {
				return crashtest.SideEffect(ctx, crashtest.Effect{Name: "start", Key: m.ID}, func() error { return nil })
			},
			Done:     func(context.Context, *v1.Widget, reentrancy.Marker[int32]) (bool, error) { return false, nil },
			Lifetime: time.Hour, PollInterval: 25 * time.Minute, Hold: hold,
		})
	})
	running, ended := check(1, "Resizing=True/Running"), check(0, "Resizing=False/Expired")
	running.After = 10 * time.Minute
	if hold {
		ended = check(1, "Resizing=True/Overdue")
	}
	s.Steps, s.Limits.Quiet = []crashtest.Step{running, ended}, 2*time.Hour
	return s
}

// withTwoGuards has a second controller that owns one more condition of the same object.
func withTwoGuards() crashtest.Scenario {
	s := guarded(func(client.Client) (body, error) { return provisioned, nil })
	s.Controllers = append(s.Controllers, crashtest.Controller{Name: "backup", For: &v1.Widget{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		guard, err := status.NewGuard(c, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Protected", conditions.Positive("BackedUp")), Secondary: true})
		if err != nil {
			return nil, err
		}
		return guard.Wrap(func(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
			conditions.MarkTrue(w, "BackedUp", "Done", "")
			return reconcile.Result{}, nil
		}), nil
	}})
	s.Steps = []crashtest.Step{resize(2), check(0, "Ready=True", "Protected=True")}
	return s
}

func libraryScenarios() map[string]crashtest.Scenario {
	return map[string]crashtest.Scenario{
		"every outcome": everyOutcome(), "child": withChild(), "two guards": withTwoGuards(), "finalizer": withVolume(),
		"marker": withMarker(), "expiry": withExpiry(false), "overdue": withExpiry(true),
	}
}

func TestTheLibrarySurvivesFaultsAndPairsOfThem(t *testing.T) {
	for name, s := range libraryScenarios() {
		t.Run(name, func(t *testing.T) {
			s.Limits.Pairs = *pairs
			if *pairs < 0 {
				s.Limits.Pairs = math.MaxInt
			}
			if report := crashtest.Run(t, s); report.Coverage[crashtest.Pairs].Ran == 0 {
				t.Error("no pair ran")
			}
		})
	}
}

// Two stale restarts in a row can show a pass a result that the server no longer holds. That pair is too
// rare for a sample, so all of its kind run.
func TestAMarkerIsClearedOnlyOnceItsResultIsStored(t *testing.T) {
	s := withMarker()
	s.Steps, s.Expect = nil, nil
	s.Skip = crashtest.Crashes | crashtest.FailedWrites | crashtest.LostReplies | crashtest.StaleReads | crashtest.Orders
	s.Limits.Pairs = math.MaxInt
	crashtest.Run(t, s)
}
