package guard_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// recorded returns a Ready object, and a function that returns its events since the last call.
func recorded(r *rig.Rig, edits ...func(*rig.Options)) (*status.Guard[*v1.Widget], *v1.Widget, func() []string) {
	recorder := events.NewFakeRecorder(100)
	guard, w := rig.ReadyWidget(r, append(edits, func(o *rig.Options) { o.Hooks = []status.Hook{status.Events(recorder)} })...)
	take := func() (taken []string) {
		for len(recorder.Events) > 0 {
			taken = append(taken, <-recorder.Events)
		}
		return taken
	}
	take()
	return guard, w, take
}

func TestSecretsReachTheLogButNotStatusOrEvents(t *testing.T) {
	const secret = "madeUp0nlyForThisTest"
	login := errors.New("cannot reach postgres://app:" + secret + "@db/orders")
	private := status.Failure("LoginFailed", "cannot reach it", errors.New("tried "+secret))
	for name, f := range map[string]func(*v1.Widget) error{
		"an error":              func(*v1.Widget) error { return errors.New("cannot reach /a?k=" + secret) },
		"a panic":               func(*v1.Widget) error { panic(login) },
		"a wait":                func(*v1.Widget) error { return errors.Join(status.Waiting("Down", login.Error(), 0)) },
		"a public message":      func(*v1.Widget) error { return status.Failure("Down", login.Error(), nil) },
		"a flattened Failure":   func(*v1.Widget) error { return errors.New("connecting: " + private.Error()) },
		"a Failure in an input": func(w *v1.Widget) error { conditions.MarkFalse(w, "Provisioned", "Down", private.Error()); return nil },
		"an error in an input":  func(w *v1.Widget) error { conditions.MarkFalse(w, "Provisioned", "Down", login.Error()); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w, events := recorded(r)
			err := rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error { return f(w) }))
			if err != nil {
				r.WantError(err, secret)
			}
			r.WantMessage(w, "Ready", "cannot reach")
			if public := fmt.Sprint(rig.Stored(r, w).Status, events()); strings.Contains(public, secret) {
				t.Errorf("the secret is in %s", public)
			}
		})
	}
}

func TestPodThatTheServerQuotesAsADiffStaysOutOfStatus(t *testing.T) {
	if !rig.Server.Full {
		t.Skip("needs Pods: set KUBEBUILDER_ASSETS")
	}
	r := rig.New(t)
	c, err := client.New(rig.Server.Config, client.Options{Scheme: clientscheme.Scheme})
	r.Must(err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.ObjectName}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: "example.com/main", Args: []string{"1", "correct-horse"}}},
	}}
	r.Must(c.Create(r.Context(), pod))
	pod.Spec.Containers[0].Args[0] = "2"
	refused := c.Update(r.Context(), pod)
	guard, w := rig.ReadyWidget(r)
	for _, err := range []error{refused, fmt.Errorf("flattened: %q", refused.Error())} {
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(err)), "correct-horse")
		r.WantMessage(w, "Ready", "pod updates may not change", "(object omitted)")
		r.Equal("the Pod shows", strings.Contains(fmt.Sprint(rig.Stored(r, w).Status), "correct-horse"), false)
	}
}

func TestEndSeesAnExitThatItCannotRecover(t *testing.T) {
	for name, c := range map[string]struct {
		exit func()
		want string
	}{
		"a panic":  {func() { panic("oops") }, "Ready=False/Panic@1 Provisioned=True/Created@1 Reconciling=True/Panic@1"},
		"Goexit":   {runtime.Goexit, "Ready=False/Panic@1 Provisioned=True/Created@1 Reconciling=True/Panic@1"},
		"a return": {func() {}, rig.Ready},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			reconciler := func() (result reconcile.Result, err error) {
				_, pass, err := guard.Begin(r.Context(), w.DeepCopy())
				r.Must(err)
				defer func() { pass.End(&result, &err) }()
				c.exit()
				return result, nil
			}
			var running sync.WaitGroup
			running.Go(func() {
				defer func() { _ = recover() }()
				defer func() { _, _ = reconciler() }() // an unwinding that began before the pass says nothing of it
				panic("earlier")
			})
			running.Wait()
			r.WantStored(w, c.want)
		})
	}
}

func TestAlreadyExistsIsAConflictUnlessItIsMadeAFailure(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	exists := rig.Admin.Create(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}})
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(fmt.Errorf("creating: %w", exists))), "already exists")
	r.WantStored(w, rig.Ready)
	for _, failure := range []error{status.Failure("Taken", "", exists), reconcile.TerminalError(exists)} {
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(failure)), "already exists")
		r.WantNotReady(w)
	}
}

func TestFlushOrConflictEndsAPause(t *testing.T) {
	for name, c := range map[string]struct {
		end    rig.Function
		paused bool
	}{
		"a flush": {noVerdicts()["flush"], false}, "a conflict": {rig.Returns(rig.ErrConflict), false},
		"but not a conflict in a pause": {rig.Returns(errors.Join(rig.ErrConflict, status.Paused(""))), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused(""))))
			r.WantError(rig.Reconcile(r, guard, w, c.end), "modified")
			r.Equal("Paused", conditions.IsTrue(rig.Stored(r, w), "Paused"), c.paused)
		})
	}
}

func TestFlushOrConflictDropsAnOldCauseOnlyOnceAnInputHasChanged(t *testing.T) {
	for earlier, cause := range map[string]error{"Starting": status.Waiting("Starting", "", 0), status.ReasonFailed: rig.ErrBoom, "Invalid": reconcile.TerminalError(status.Failure("Invalid", "odd", nil))} {
		for name, end := range map[string]func(context.Context) error{"a flush": status.Flush, "a conflict": func(context.Context) error { return rig.ErrConflict }} {
			t.Run(earlier+" and "+name, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r)
				_ = rig.Reconcile(r, guard, w, rig.Returns(cause))
				reasonAfter := func(edit func(*v1.Widget)) string {
					// A shutdown ends the reconcile, so that a flush is the last to decide.
					ctx, shutDown := context.WithCancel(r.Context())
					defer shutDown()
					_, _ = rig.ReconcileIn(ctx, guard, rig.Stored(r, w), rig.Does(func(ctx context.Context, w *v1.Widget) error {
						if edit(w); end(ctx) != nil {
							return rig.ErrConflict
						}
						shutDown()
						return ctx.Err()
					}))
					return conditions.Get(rig.Stored(r, w), "Ready").Stored.Reason
				}
				r.Equal("with no news", reasonAfter(func(*v1.Widget) {}), earlier)
				r.Equal("with news", reasonAfter(func(w *v1.Widget) { conditions.MarkFalse(w, "Provisioned", "Copying", "") }), "Copying")
				r.Equal("Stalled", conditions.IsTrue(rig.Stored(r, w), "Stalled"), false)
			})
		}
	}
}

func TestUpgradeThatAddsAnAlwaysPresentInputStoresNoUnknownBesideReady(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	upgraded := rig.NewGuard[*v1.Widget](r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Leaking"))
		o.AlwaysPresent = []string{"Leaking"}
	})
	r.Must(rig.Reconcile(r, upgraded, w, rig.Does(func(ctx context.Context, obj *v1.Widget) error {
		obj.Status.Phase = "Checking"
		r.Must(status.Flush(ctx))
		now := rig.Stored(r, w)
		r.Equal("Ready, and the new input, after a flush", []any{conditions.IsTrue(now, "Ready"), conditions.Get(now, "Leaking").Freshness}, []any{true, conditions.Absent})
		return nil
	})))
	r.Equal("the input is False in the end", conditions.IsFalse(rig.Stored(r, w), "Leaking"), true)
}

func TestFlushBeforeAPauseComesToRest(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	pausing := rig.Does(func(ctx context.Context, _ *v1.Widget) error {
		return errors.Join(status.Flush(ctx), status.Paused(""))
	})
	r.Must(rig.Reconcile(r, guard, w, pausing))
	version := rig.Stored(r, w).ResourceVersion
	r.Must(rig.Reconcile(r, guard, w, pausing))
	r.Equal("version", rig.Stored(r, w).ResourceVersion, version)
}

func TestObjectThatBreaksGivesAWarningWhicheverWriteShowsIt(t *testing.T) {
	lose := func(w *v1.Widget) { conditions.MarkFalse(w, "Provisioned", "Lost", "") }
	for name, f := range map[string]func(context.Context, *v1.Widget) error{
		"a flush":    func(ctx context.Context, w *v1.Widget) error { lose(w); return status.Flush(ctx) },
		"a conflict": func(_ context.Context, w *v1.Widget) error { lose(w); return rig.ErrConflict },
		"the one after a flush": func(ctx context.Context, w *v1.Widget) error {
			defer lose(w)
			conditions.MarkUnknown(w, "Provisioned", "Checking", "")
			return status.Flush(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w, events := recorded(r)
			_ = rig.Reconcile(r, guard, w, rig.Does(f))
			got := events()
			r.Equal("the last event", got[len(got)-1], "Warning Lost Ready is False: Provisioned is False: Lost")
		})
	}
}

func TestFailureConditionKeepsTheFunctionsOwnCause(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	for range 2 {
		_ = rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Degraded", "MemberDown", "")
			return rig.ErrBoom
		}))
		r.Equal("reason", conditions.Get(rig.Stored(r, w), "Degraded").Stored.Reason, "MemberDown")
	}
	r.EditSpec(w)
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	r.Equal("reason for a later spec", conditions.Get(rig.Stored(r, w), "Degraded").Stored.Reason, status.ReasonFailed)
}

func TestStatusThatAlwaysChangesIsNoHotLoop(t *testing.T) {
	for name, work := range map[string]func(ctx context.Context, w *v1.Widget, pass int64) error{
		"a field": func(_ context.Context, w *v1.Widget, pass int64) error { w.Status.Count = pass; return nil },
		"a message": func(_ context.Context, w *v1.Widget, pass int64) error {
			conditions.MarkTrue(w, "Seen", "Seen", fmt.Sprint(pass))
			return nil
		},
		"a terminal error": func(_ context.Context, _ *v1.Widget, pass int64) error {
			return reconcile.TerminalError(fmt.Errorf("request %d", pass))
		},
		"a flush and its undoing": func(ctx context.Context, w *v1.Widget, _ int64) error {
			conditions.MarkUnknown(w, "Provisioned", "Checking", "")
			return status.Flush(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			var passes, postponed atomic.Int64
			rig.Create(r, &v1.Widget{})
			r.Manage(func(mgr ctrl.Manager) error {
				guarded := rig.NewGuard[*v1.Widget](r).WithClient(mgr.GetClient()).Wrap(rig.Does(func(ctx context.Context, w *v1.Widget) error {
					return errors.Join(work(ctx, w, passes.Add(1)), rig.Mark(ctx, w))
				}))
				return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					result, err := guarded.Reconcile(ctx, request)
					if result.RequeueAfter > 0 {
						postponed.CompareAndSwap(0, passes.Load())
					}
					return result, err
				}))
			})
			r.Eventually("a pass is postponed, or it is clear that none will be", func() bool { return postponed.Load() > 0 || passes.Load() > 50 })
			if n := postponed.Load(); n < 10 || n > 15 {
				t.Errorf("the first postponement came after %d passes", n)
			}
		})
	}
}

func TestTerminalErrorsPresentMessageIsStoredAtOnce(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	for i := range 8 {
		_ = rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(fmt.Errorf("no key %d", i))))
		r.WantMessage(w, "Ready", fmt.Sprint("no key ", i))
	}
}

func TestEachChangeGivesOneEvent(t *testing.T) {
	r := rig.New(t)
	guard, w, events := recorded(r)
	marking := func(conditionType string, value metav1.ConditionStatus, reason string) rig.Function {
		return rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.Mark(w, conditionType, conditions.Verdict{Status: value, Reason: reason})
			return nil
		})
	}
	for _, step := range []struct {
		edited bool
		body   rig.Function
		want   string
	}{
		{false, rig.Returns(rig.ErrBoom), "Warning ReconcileFailed Ready is False: boom"},
		{false, rig.Returns(reconcile.TerminalError(rig.ErrBoom)), "Warning ReconcileFailed boom"},
		{false, rig.Provision[*v1.Widget], "Normal Satisfied Ready is True"},
		{false, marking("Provisioned", "False", "Lost"), "Warning Lost Ready is False: Provisioned is False: Lost"},
		{false, rig.Provision[*v1.Widget], "Normal Satisfied Ready is True"},
		{true, marking("Provisioned", "False", "Resizing"), "Normal Resizing Ready is False: Provisioned is False: Resizing"},
		{false, marking("Backed", "True", "Copied"), "Normal Copied Backed is True"},
		{false, rig.Returns(status.Waiting("Starting", "soon", 0)), "Normal Starting Ready is False: soon"},
	} {
		if step.edited {
			r.EditSpec(w)
		}
		_ = rig.Reconcile(r, guard, w, step.body)
		r.Equal("events", events(), []string{step.want})
	}
}

func TestMisspeltInputIsNamed(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	misspells := func() {
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Backed", "Copied", "")
			conditions.MarkTrue(w, "Provisoned", "Created", "")
			return nil
		})))
	}
	misspells()
	r.Equal("message", conditions.Get(rig.Stored(r, w), "Ready").Stored.Message,
		"Provisioned is Unknown: the controller has not reported on this yet; Provisoned is set but is not in the condition set: was Provisioned meant?")
	r.WantAtRest(w, misspells)
}

func TestWaitKeepsItsDelayBesideRequeue(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	result, err := rig.ReconcileIn(r.Context(), guard, w, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		return reconcile.Result{Requeue: true}, status.Waiting("Starting", "", time.Minute)
	})
	r.Must(err)
	r.Equal("result", result, reconcile.Result{RequeueAfter: time.Minute})
}

// A webhook may take 30 seconds and then be ignored, and a conflict calls for a second write.
func TestFinalWriteHasTimeForAWebhookThatHangsTwice(t *testing.T) {
	r := rig.New(t)
	var left time.Duration
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
		o.Hooks = []status.Hook{func(ctx context.Context, _ status.Report) { deadline, _ := ctx.Deadline(); left = time.Until(deadline) }}
	})
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	if left < time.Minute {
		t.Errorf("the write had %v left", left)
	}
}

func TestFinalizerInsideAPauseStillSparesTheRead(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, status.PauseWhen(func(*v1.Widget) bool { return false }, finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil)))))
	o.WantSent("PATCH", "PATCH status")
}

func TestFunctionNeverGoesBackBehindACopyThatItRanOnWithoutWriting(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Patch(w, `{"metadata":{"annotations":{"size":"500"}}}`)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantSent()
	r.Frozen = w
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.Equal("size", w.Annotations["size"], "500")
		return nil
	})))
}
