package core_test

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
)

// recorded returns a Ready object, and a function that returns its events since the last call.
func recorded(r *rig, edits ...func(*options)) (*status.Guard[*v1.Widget], *v1.Widget, func() []string) {
	recorder := events.NewFakeRecorder(100)
	guard, w := readyWidget(r, append(edits, func(o *options) { o.Hooks = []status.Hook{status.Events(recorder)} })...)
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
			r := newRig(t)
			guard, w, events := recorded(r)
			err := pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error { return f(w) }))
			if err != nil {
				r.wantError(err, secret)
			}
			r.wantMessage(w, "Ready", "cannot reach")
			if public := fmt.Sprint(stored(r, w).Status, events()); strings.Contains(public, secret) {
				t.Errorf("the secret is in %s", public)
			}
		})
	}
}

func TestPodThatTheServerQuotesAsADiffStaysOutOfStatus(t *testing.T) {
	if !server.Full {
		t.Skip("needs Pods: set KUBEBUILDER_ASSETS")
	}
	r := newRig(t)
	c, err := client.New(server.Config, client.Options{Scheme: clientscheme.Scheme})
	r.must(err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.name}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: "example.com/main", Args: []string{"1", "correct-horse"}}},
	}}
	r.must(c.Create(r.Context(), pod))
	pod.Spec.Containers[0].Args[0] = "2"
	refused := c.Update(r.Context(), pod)
	guard, w := readyWidget(r)
	for _, err := range []error{refused, fmt.Errorf("flattened: %q", refused.Error())} {
		r.wantError(pass(r, guard, w, returns(err)), "correct-horse")
		r.wantMessage(w, "Ready", "pod updates may not change", "(object omitted)")
		r.equal("the Pod shows", strings.Contains(fmt.Sprint(stored(r, w).Status), "correct-horse"), false)
	}
}

func TestEndSeesAnExitThatItCannotRecover(t *testing.T) {
	for name, c := range map[string]struct {
		exit func()
		want string
	}{
		"a panic":  {func() { panic("oops") }, "Ready=False/Panic@1 Provisioned=True/Created@1 Reconciling=True/Panic@1"},
		"Goexit":   {runtime.Goexit, "Ready=False/Panic@1 Provisioned=True/Created@1 Reconciling=True/Panic@1"},
		"a return": {func() {}, ready},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			reconciler := func() (result reconcile.Result, err error) {
				_, pass, err := guard.Begin(r.Context(), w.DeepCopy())
				r.must(err)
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
			r.wantStored(w, c.want)
		})
	}
}

func TestAlreadyExistsIsAConflictUnlessItIsMadeAFailure(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	exists := admin.Create(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}})
	r.wantError(pass(r, guard, w, returns(fmt.Errorf("creating: %w", exists))), "already exists")
	r.wantStored(w, ready)
	for _, failure := range []error{status.Failure("Taken", "", exists), reconcile.TerminalError(exists)} {
		r.must(pass(r, guard, w, provision))
		r.wantError(pass(r, guard, w, returns(failure)), "already exists")
		r.wantNotReady(w)
	}
}

func TestFlushOrConflictEndsAPause(t *testing.T) {
	for name, c := range map[string]struct {
		end    body
		paused bool
	}{
		"a flush": {noVerdicts()["flush"], false}, "a conflict": {returns(errConflict), false},
		"but not a conflict in a pause": {returns(errors.Join(errConflict, status.Paused(""))), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.must(pass(r, guard, w, returns(status.Paused(""))))
			r.wantError(pass(r, guard, w, c.end), "modified")
			r.equal("Paused", conditions.IsTrue(stored(r, w), "Paused"), c.paused)
		})
	}
}

func TestFlushOrConflictDropsAnOldCauseOnlyOnceAnInputHasChanged(t *testing.T) {
	for earlier, cause := range map[string]error{"Starting": status.Waiting("Starting", "", 0), status.ReasonFailed: errBoom, "Invalid": reconcile.TerminalError(status.Failure("Invalid", "odd", nil))} {
		for name, end := range map[string]func(context.Context) error{"a flush": status.Flush, "a conflict": func(context.Context) error { return errConflict }} {
			t.Run(earlier+" and "+name, func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r)
				_ = pass(r, guard, w, returns(cause))
				reasonAfter := func(edit func(*v1.Widget)) string {
					// A shutdown ends the reconcile, so that a flush is the last to decide.
					ctx, shutDown := context.WithCancel(r.Context())
					defer shutDown()
					_, _ = passIn(ctx, guard, stored(r, w), does(func(ctx context.Context, w *v1.Widget) error {
						if edit(w); end(ctx) != nil {
							return errConflict
						}
						shutDown()
						return ctx.Err()
					}))
					return conditions.Get(stored(r, w), "Ready").Stored.Reason
				}
				r.equal("with no news", reasonAfter(func(*v1.Widget) {}), earlier)
				r.equal("with news", reasonAfter(func(w *v1.Widget) { conditions.MarkFalse(w, "Provisioned", "Copying", "") }), "Copying")
				r.equal("Stalled", conditions.IsTrue(stored(r, w), "Stalled"), false)
			})
		}
	}
}

func TestUpgradeThatAddsAnAlwaysPresentInputStoresNoUnknownBesideReady(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	upgraded := newGuard[*v1.Widget](r, func(o *options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Leaking"))
		o.AlwaysPresent = []string{"Leaking"}
	})
	r.must(pass(r, upgraded, w, does(func(ctx context.Context, obj *v1.Widget) error {
		obj.Status.Phase = "Checking"
		r.must(status.Flush(ctx))
		now := stored(r, w)
		r.equal("Ready, and the new input, after a flush", []any{conditions.IsTrue(now, "Ready"), conditions.Get(now, "Leaking").Freshness}, []any{true, conditions.Absent})
		return nil
	})))
	r.equal("the input is False in the end", conditions.IsFalse(stored(r, w), "Leaking"), true)
}

func TestFlushBeforeAPauseComesToRest(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	pausing := does(func(ctx context.Context, _ *v1.Widget) error {
		return errors.Join(status.Flush(ctx), status.Paused(""))
	})
	r.must(pass(r, guard, w, pausing))
	version := stored(r, w).ResourceVersion
	r.must(pass(r, guard, w, pausing))
	r.equal("version", stored(r, w).ResourceVersion, version)
}

func TestObjectThatBreaksGivesAWarningWhicheverWriteShowsIt(t *testing.T) {
	lose := func(w *v1.Widget) { conditions.MarkFalse(w, "Provisioned", "Lost", "") }
	for name, f := range map[string]func(context.Context, *v1.Widget) error{
		"a flush":    func(ctx context.Context, w *v1.Widget) error { lose(w); return status.Flush(ctx) },
		"a conflict": func(_ context.Context, w *v1.Widget) error { lose(w); return errConflict },
		"the one after a flush": func(ctx context.Context, w *v1.Widget) error {
			defer lose(w)
			conditions.MarkUnknown(w, "Provisioned", "Checking", "")
			return status.Flush(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w, events := recorded(r)
			_ = pass(r, guard, w, does(f))
			got := events()
			r.equal("the last event", got[len(got)-1], "Warning Lost Ready is False: Provisioned is False: Lost")
		})
	}
}

func TestFailureConditionKeepsTheBodysOwnCause(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
	_ = pass(r, guard, w, returns(errBoom))
	for range 2 {
		_ = pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Degraded", "MemberDown", "")
			return errBoom
		}))
		r.equal("reason", conditions.Get(stored(r, w), "Degraded").Stored.Reason, "MemberDown")
	}
	r.editSpec(w)
	_ = pass(r, guard, w, returns(errBoom))
	r.equal("reason for a later spec", conditions.Get(stored(r, w), "Degraded").Stored.Reason, status.ReasonFailed)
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
			r := newRig(t)
			var passes, postponed atomic.Int64
			create(r, &v1.Widget{})
			r.manage(func(mgr ctrl.Manager) error {
				guarded := newGuard[*v1.Widget](r).WithClient(mgr.GetClient()).Wrap(does(func(ctx context.Context, w *v1.Widget) error {
					return errors.Join(work(ctx, w, passes.Add(1)), mark(ctx, w))
				}))
				return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					result, err := guarded.Reconcile(ctx, request)
					if result.RequeueAfter > 0 {
						postponed.CompareAndSwap(0, passes.Load())
					}
					return result, err
				}))
			})
			r.eventually("a pass is postponed, or it is clear that none will be", func() bool { return postponed.Load() > 0 || passes.Load() > 50 })
			if n := postponed.Load(); n < 10 || n > 15 {
				t.Errorf("the first postponement came after %d passes", n)
			}
		})
	}
}

func TestTerminalErrorsPresentMessageIsStoredAtOnce(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	for i := range 8 {
		_ = pass(r, guard, w, returns(reconcile.TerminalError(fmt.Errorf("no key %d", i))))
		r.wantMessage(w, "Ready", fmt.Sprint("no key ", i))
	}
}

func TestEachChangeGivesOneEvent(t *testing.T) {
	r := newRig(t)
	guard, w, events := recorded(r)
	marking := func(conditionType string, value metav1.ConditionStatus, reason string) body {
		return does(func(_ context.Context, w *v1.Widget) error {
			conditions.Mark(w, conditionType, conditions.Verdict{Status: value, Reason: reason})
			return nil
		})
	}
	for _, step := range []struct {
		edited bool
		body   body
		want   string
	}{
		{false, returns(errBoom), "Warning ReconcileFailed Ready is False: boom"},
		{false, returns(reconcile.TerminalError(errBoom)), "Warning ReconcileFailed boom"},
		{false, provision[*v1.Widget], "Normal Satisfied Ready is True"},
		{false, marking("Provisioned", "False", "Lost"), "Warning Lost Ready is False: Provisioned is False: Lost"},
		{false, provision[*v1.Widget], "Normal Satisfied Ready is True"},
		{true, marking("Provisioned", "False", "Resizing"), "Normal Resizing Ready is False: Provisioned is False: Resizing"},
		{false, marking("Backed", "True", "Copied"), "Normal Copied Backed is True"},
		{false, returns(status.Waiting("Starting", "soon", 0)), "Normal Starting Ready is False: soon"},
	} {
		if step.edited {
			r.editSpec(w)
		}
		_ = pass(r, guard, w, step.body)
		r.equal("events", events(), []string{step.want})
	}
}

func TestMisspeltInputIsNamed(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	misspells := func() {
		r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Backed", "Copied", "")
			conditions.MarkTrue(w, "Provisoned", "Created", "")
			return nil
		})))
	}
	misspells()
	r.equal("message", conditions.Get(stored(r, w), "Ready").Stored.Message,
		"Provisioned is Unknown: the controller has not reported on this yet; Provisoned is set but is not in the condition set: was Provisioned meant?")
	r.wantAtRest(w, misspells)
}

func TestWaitKeepsItsDelayBesideRequeue(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	result, err := passIn(r.Context(), guard, w, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		return reconcile.Result{Requeue: true}, status.Waiting("Starting", "", time.Minute)
	})
	r.must(err)
	r.equal("result", result, reconcile.Result{RequeueAfter: time.Minute})
}

// A webhook may take 30 seconds and then be ignored, and a conflict calls for a second write.
func TestFinalWriteHasTimeForAWebhookThatHangsTwice(t *testing.T) {
	r := newRig(t)
	var left time.Duration
	guard, w := readyWidget(r, func(o *options) {
		o.Hooks = []status.Hook{func(ctx context.Context, _ status.Report) { deadline, _ := ctx.Deadline(); left = time.Until(deadline) }}
	})
	_ = pass(r, guard, w, returns(errBoom))
	if left < time.Minute {
		t.Errorf("the write had %v left", left)
	}
}

func TestFinalizerInsideAPauseStillSparesTheRead(t *testing.T) {
	o := newDefaulted(t)
	o.must(pass(o.rig, o.guard, o.obj, status.PauseWhen(func(*v1.Widget) bool { return false }, finalizer.Wrap(o.client, ours, provision, returns(nil)))))
	o.wantSent("PATCH", "PATCH status")
}

func TestBodyNeverGoesBackBehindACopyThatItRanOnWithoutWriting(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.patch(w, `{"metadata":{"annotations":{"size":"500"}}}`)
	r.must(pass(r, guard, w, provision))
	r.wantSent()
	r.frozen = w
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		r.equal("size", w.Annotations["size"], "500")
		return nil
	})))
}
