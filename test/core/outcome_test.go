package core_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

var errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "parts"}, "child", errors.New("modified"))

func TestOutcomeTable(t *testing.T) {
	type end func(ctx context.Context, cancel func(), w *v1.Widget) error
	with := func(err error) end { return func(context.Context, func(), *v1.Widget) error { return err } }
	const provisioned = " Provisioned=True/Created@2"
	const failed = "S=False/ReconcileFailed@2" + provisioned + " Reconciling=True/ReconcileFailed@2"
	const undecided = "S=Unknown/Progressing@2" + provisioned + " Reconciling=True/Progressing@2"
	const waits = "S=False/Starting@2" + provisioned + " Reconciling=True/Starting@2"
	wait := status.Waiting("Starting", "soon", time.Minute)
	cases := map[string]struct {
		end        end
		conditions string
		observed   int64
		kstatus    kstatus.Status
		err        error
		terminal   bool
		requeue    time.Duration
	}{
		"nil": {end: with(nil), conditions: "S=True/Satisfied@2" + provisioned, observed: 2, kstatus: kstatus.CurrentStatus, requeue: time.Hour},
		"nil with an unhealthy input": {
			end: func(_ context.Context, _ func(), w *v1.Widget) error {
				conditions.MarkTrue(w, "Degraded", "Slow", "")
				return nil
			},
			conditions: "S=False/Slow@2" + provisioned + " Degraded=True/Slow@2 Reconciling=True/Slow@2", observed: 2, requeue: time.Hour,
		},
		"waiting":                      {end: with(wait), conditions: waits, requeue: time.Minute},
		"wrapped waiting":              {end: with(fmt.Errorf("x: %w", utilerrors.NewAggregate([]error{wait}))), conditions: waits, requeue: time.Minute},
		"two waits":                    {end: with(errors.Join(status.Waiting("Starting", "", time.Hour), wait)), conditions: waits, requeue: time.Minute},
		"failure caused by a conflict": {end: with(status.Failure("", "", errConflict)), conditions: failed, err: errConflict},
		"paused": {
			end: with(status.Paused("on hold")), requeue: time.Hour,
			conditions: "S=Unknown/Progressing@2" + provisioned + " Paused=True/Paused@2 Reconciling=True/Progressing@2",
		},
		"error":                    {end: with(errBoom), conditions: failed, err: errBoom},
		"error joined to a wait":   {end: with(errors.Join(wait, errBoom)), conditions: failed, err: errBoom},
		"error beside a conflict":  {end: with(utilerrors.NewAggregate([]error{errConflict, errBoom})), conditions: failed, err: errBoom},
		"own context is cancelled": {end: with(context.Canceled), conditions: failed, err: context.Canceled},
		"chosen reason": {
			end: with(status.Failure("no quota", "out of quota", errBoom)), err: errBoom,
			conditions: "S=False/NoQuota@2" + provisioned + " Reconciling=True/NoQuota@2",
		},
		"timeout": {
			end:        func(ctx context.Context, _ func(), _ *v1.Widget) error { <-ctx.Done(); return ctx.Err() },
			conditions: failed, err: context.DeadlineExceeded,
		},
		"terminal": {
			end: with(reconcile.TerminalError(errBoom)), err: errBoom, terminal: true, observed: 2, kstatus: kstatus.FailedStatus,
			conditions: "S=False/ReconcileFailed@2" + provisioned + " Stalled=True/ReconcileFailed@2",
		},
		"panic": {
			end: func(context.Context, func(), *v1.Widget) error { panic("oops") }, err: errPanicked,
			conditions: "S=False/Panic@2" + provisioned + " Reconciling=True/Panic@2",
		},
		"conflict": {end: with(fmt.Errorf("child: %w", errConflict)), conditions: undecided, err: errConflict},
		"shutdown": {
			end: func(_ context.Context, cancel func(), _ *v1.Widget) error {
				cancel()
				return reconcile.TerminalError(errBoom)
			},
			conditions: undecided, err: errBoom,
		},
	}
	for _, summary := range []string{"Ready", "Available"} {
		for name, c := range cases {
			t.Run(summary+"/"+name, func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r, func(o *options) {
					o.Conditions = conditions.NewSet(summary, conditions.Positive("Provisioned"), conditions.Negative("Degraded"))
				})
				r.editSpec(w)
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				w = stored(r, w)
				if name == "timeout" {
					ctx, cancel = context.WithTimeout(ctx, time.Millisecond)
					defer cancel()
				}
				result, err := func() (result reconcile.Result, err error) {
					defer func() {
						if recover() == "oops" {
							result, err = reconcile.Result{Priority: new(7)}, errPanicked
						}
					}()
					return guard.Run(ctx, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
						_, _ = provision(ctx, w)
						w.Status.Phase = "edited"
						return reconcile.Result{RequeueAfter: time.Hour, Priority: new(7)}, c.end(ctx, cancel, w)
					})
				}()

				if !errors.Is(err, c.err) || isTerminal(err) != c.terminal {
					t.Errorf("returned %v, want %v, terminal: %t", err, c.err, c.terminal)
				}
				r.equal("result", result, reconcile.Result{RequeueAfter: c.requeue, Priority: new(7)})
				r.wantSent("PATCH status")
				r.wantStored(w, summary+c.conditions[1:])
				r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, max(c.observed, 1))
				r.equal("the edit", stored(r, w).Status.Phase, "edited")
				if c.kstatus == "" {
					c.kstatus = kstatus.InProgressStatus
				}
				r.wantKstatus(w, c.kstatus)

				r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
					conditions.Remove(w, "Degraded")
					_, err := provision(ctx, w)
					return err
				})))
				r.wantStored(w, summary+"=True/Satisfied@2"+provisioned)
				r.wantKstatus(w, kstatus.CurrentStatus)
			})
		}
	}
}

// With the generation observed, only Reconciling keeps kstatus from Current.
func TestFailureAtTheSameGenerationIsInProgressUnderAnySummary(t *testing.T) {
	for _, summary := range []string{"Ready", "Available", ""} {
		t.Run(summary, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r, func(o *options) { o.Conditions = conditions.NewSet(summary, conditions.Positive("Provisioned")) })
			r.wantKstatus(w, kstatus.CurrentStatus)
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
			r.wantKstatus(w, kstatus.InProgressStatus)
			r.wantMessage(w, "Reconciling", "boom")
		})
	}
}

func noVerdicts() map[string]body {
	return map[string]body{
		"pause":    returns(status.Paused("on hold")),
		"conflict": returns(errConflict),
		"flush": does(func(ctx context.Context, _ *v1.Widget) error {
			return errors.Join(status.Flush(ctx), errConflict)
		}),
	}
}

func TestNoVerdictLeavesFailuresStandingUntilAnInputChanges(t *testing.T) {
	for name, end := range noVerdicts() {
		for failure, want := range map[error]string{
			errBoom:                          "Ready=False/ReconcileFailed@1 Provisioned=%s Degraded=True/ReconcileFailed@1 Reconciling=True/ReconcileFailed@1",
			reconcile.TerminalError(errBoom): "Ready=False/ReconcileFailed@1 Provisioned=%s Degraded=True/ReconcileFailed@1 Stalled=True/ReconcileFailed@1",
		} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
				r.wantError(pass(r, guard, w, returns(failure)), "boom")
				if name == "pause" {
					want += " Paused=True/Paused@1"
				}
				for _, step := range []struct {
					verdict conditions.Verdict
					movedOn string
				}{
					{conditions.Verdict{Status: "True", Reason: "Created", Message: "only this is new"}, ""},
					{conditions.Verdict{Status: "False", Reason: "Lost"}, "Ready=False/Lost@1 Provisioned=%s Degraded=False/Fine@1 Reconciling=True/Lost@1"},
					{conditions.Verdict{Status: "True", Reason: "Found"}, "Ready=Unknown/Progressing@1 Provisioned=%s Degraded=False/Fine@1 Reconciling=True/Progressing@1"},
				} {
					verdict := step.verdict
					if name != "pause" && step.movedOn != "" {
						want = step.movedOn
					}
					_ = pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
						conditions.Mark(w, "Provisioned", verdict)
						conditions.MarkFalse(w, "Degraded", "Fine", "")
						return end(ctx, w)
					})
					r.wantStored(w, fmt.Sprintf(want, fmt.Sprintf("%s/%s@1", verdict.Status, verdict.Reason)))
				}
			})
		}
	}
}

func TestNoVerdictNeverMakesTheSummaryTrue(t *testing.T) {
	for name, end := range noVerdicts() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			for _, step := range []struct{ input, want conditions.Verdict }{
				{conditions.Verdict{Status: "True", Reason: "A"}, conditions.Verdict{Status: "True", Reason: "Satisfied"}},
				{conditions.Verdict{Status: "Unknown", Reason: "B"}, conditions.Verdict{Status: "Unknown", Reason: "B"}},
				{conditions.Verdict{Status: "False", Reason: "C"}, conditions.Verdict{Status: "False", Reason: "C"}},
				{conditions.Verdict{Status: "False", Reason: "D"}, conditions.Verdict{Status: "False", Reason: "D"}},
				{conditions.Verdict{Status: "Unknown", Reason: "E"}, conditions.Verdict{Status: "Unknown", Reason: "E"}},
				{conditions.Verdict{Status: "True", Reason: "F"}, conditions.Verdict{Status: "Unknown", Reason: "Progressing"}},
			} {
				if name == "pause" && step.input.Reason > "D" {
					step.want = conditions.Verdict{Status: "False", Reason: "D"} // a paused object has not moved on
				}
				_ = pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.Mark(w, "Provisioned", step.input)
					return end(ctx, w)
				})
				got := conditions.Get(stored(r, w), "Ready")
				r.equal("summary after "+step.input.Reason, conditions.Verdict{Status: got.Status, Reason: got.Stored.Reason}, step.want)
				r.equal("Reconciling", conditions.IsTrue(stored(r, w), "Reconciling"), got.Status != "True")
			}
		})
	}
}

func TestEachVerdictClearsTheLast(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
	_ = pass(r, guard, w, returns(reconcile.TerminalError(errBoom)))
	_ = pass(r, guard, w, returns(status.Paused("")))
	r.sent()
	result, err := passIn(r.Context(), guard, w, returns(status.Waiting("Starting", "", 0)))
	r.must(err)
	r.equal("default requeue", result.RequeueAfter, 30*time.Second)
	r.wantSent("PATCH status")
	r.wantStored(w, "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/Starting@1")
}

func TestFailureConditionIsAppliedAfterTheBody(t *testing.T) {
	for keep, summary := range map[bool]string{true: "Available=True/Satisfied@1", false: "Available=False/BadCert@1"} {
		t.Run(fmt.Sprint("keep summary ", keep), func(t *testing.T) {
			r := newRig(t)
			guard := newGuard(r, func(o *options) {
				o.Conditions = conditions.NewSet("Available", conditions.Negative("Degraded"))
				o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", keep
			})
			w := create(r, &v1.Widget{})
			healthy := func(err error) body {
				return does(func(ctx context.Context, w *v1.Widget) error {
					conditions.MarkFalse(w, "Degraded", "MembersHealthy", "")
					if err == nil {
						return status.Flush(ctx)
					}
					return err
				})
			}
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
			if conditions.IsTrue(stored(r, w), "Available") {
				t.Error("a pass that learned nothing raised the summary")
			}
			r.wantError(pass(r, guard, w, healthy(status.Failure("BadCert", "", errBoom))), "boom")
			r.wantStored(w, summary+" Reconciling=True/BadCert@1 Degraded=True/ReconcileFailed@1")
			r.wantMessage(w, "Degraded", "boom")
			r.wantKstatus(w, kstatus.InProgressStatus)
			r.must(pass(r, guard, w, healthy(nil)))
			r.wantStored(w, "Available=True/Satisfied@1 Degraded=False/MembersHealthy@1")
		})
	}
}

func TestKstatusConditionsCanBeTurnedOff(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, func(o *options) { o.DisableKstatus = true }), create(r, &v1.Widget{})
	_ = pass(r, guard, w, returns(reconcile.TerminalError(errBoom)))
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1")
	r.equal("message", conditions.Get(stored(r, w), "Ready").Stored.Message, "boom")
}

func TestBadNewsInTheGuardsOwnConditionsIsNeverDropped(t *testing.T) {
	for conditionType, fix := range map[string]string{
		"Ready": "status.Waiting", "Reconciling": "status.Waiting", "Stalled": "TerminalError", "Paused": "status.Paused", "Degraded": "another reason",
	} {
		for _, flush := range []bool{false, true} {
			t.Run(conditionType, func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
				for range 3 {
					r.sent()
					r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
						if conditions.MarkTrue(w, conditionType, "ReconcileFailed", "by hand"); conditionType == "Ready" {
							conditions.MarkFalse(w, "Ready", "Starting", "")
						}
						if flush {
							return status.Flush(ctx)
						}
						return nil
					})), "the guard computes that condition", fix)
				}
				r.wantSent()
				r.wantMessage(w, "Ready", "marked "+conditionType)
			})
		}
	}
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestFailureIsStoredEvenIfWordingItPanics(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	_ = pass(r, guard, w, returns((*brokenError)(nil)))
	r.wantMessage(w, "Ready", "brokenError", "panicked")
}

func TestApplyConflictIsAFailure(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	apply := func(manager string, size int64) error {
		part := raw("Part")
		part.SetNamespace("default")
		part.SetName(r.name)
		part.Object["spec"] = map[string]any{"size": size}
		return admin.Apply(r.Context(), client.ApplyConfigurationFromUnstructured(part), client.FieldOwner(manager))
	}
	r.must(apply("someone", 1))
	r.wantConflict(pass(r, guard, w, returns(apply("operator", 2))))
	r.wantMessage(w, "Ready", "someone")
}

func TestBodyMaySayThatItIsNotPaused(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	notPaused := does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Paused", "NotPaused", "")
		return nil
	})
	for range 2 {
		r.must(pass(r, guard, w, notPaused))
		r.wantStored(w, ready+" Paused=False/NotPaused@1")
		r.must(pass(r, guard, w, returns(status.Paused(""))))
		r.wantStored(w, ready+" Paused=True/Paused@1")
	}
}

func explode() { panic("password=hunter2") }

func TestPanicKeepsItsEditsAndItsStackStaysOutOfStatus(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) {
		o.Redact = func(err error) string { return strings.ReplaceAll(err.Error(), "hunter2", "***") }
	})
	var logged strings.Builder
	ctx := log.IntoContext(r.Context(), funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{}))
	func() {
		defer func() {
			if value := recover(); value != "password=hunter2" || !strings.Contains(string(debug.Stack()), "explode") {
				t.Errorf("recovered %v without the original frames", value)
			}
		}()
		_, _ = guard.Run(ctx, w, does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "flushed"
			r.must(status.Flush(ctx))
			w.Status.Phase, w.Status.Count = "half done", 1
			explode()
			return nil
		}))
	}()
	got := stored(r, w)
	r.equal("fields", []any{got.Status.Phase, got.Status.Count}, []any{"half done", int64(1)})
	r.equal("message", conditions.Get(got, "Ready").Stored.Message, "panic: password=***")
	if !strings.Contains(logged.String(), "explode") {
		t.Errorf("the log has no stack: %s", logged.String())
	}
}

func TestPublicTextReplacesErrorText(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) {
		o.FailureCondition, o.Redact = "Degraded", func(error) string { return "see the log" }
	})
	secret := errors.New("token=s3cret")
	for err, want := range map[error]string{
		secret: "see the log",
		fmt.Errorf("s3cret: %w", status.Failure("Denied", "login failed", secret)): "login failed",
	} {
		r.wantError(pass(r, guard, w, returns(err)), "s3cret")
		for _, conditionType := range []string{"Ready", "Reconciling", "Degraded"} {
			r.equal(conditionType, conditions.Get(stored(r, w), conditionType).Stored.Message, want)
		}
	}
}

func TestDeferredFormSeesErrorsAndPanics(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	reconciler := func(work func() error) (result reconcile.Result, err error) {
		_, pass, err := guard.Begin(r.Context(), stored(r, w))
		if err != nil {
			return result, err
		}
		defer pass.End(&result, &err)
		defer pass.End(&result, &err) // harmless
		return result, work()
	}
	_, err := reconciler(func() error { return errBoom })
	r.wantError(err, "boom")
	r.wantMessage(w, "Ready", "boom")
	func() {
		defer func() { r.equal("panic", recover(), any("password=hunter2")) }()
		_, _ = reconciler(func() error { explode(); return nil })
	}()
	r.wantMessage(w, "Ready", "panic")
}

func TestGoexitIsNoSuccess(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = pass(r, guard, w, does(func(context.Context, *v1.Widget) error { runtime.Goexit(); return nil }))
	}()
	<-done
	r.equal("Ready is False", conditions.IsFalse(stored(r, w), "Ready"), true)
}

func TestHookReportsStoredTransitions(t *testing.T) {
	r := newRig(t)
	var seen []string
	guard := newGuard(r, func(o *options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			line := string(report.Result)
			for _, t := range report.Transitions {
				to := "gone"
				if t.To != nil {
					to = string(t.To.Status)
					r.equal("stored before the hook", conditions.Get(stored(r, report.Object), t.Type).Stored.Reason, t.To.Reason)
				}
				line += " " + t.Type + ":" + to + map[bool]string{true: "!"}[t.Failure]
			}
			seen = append(seen, line)
		}}
	})
	w := create(r, &v1.Widget{})
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, returns(status.Waiting("Starting", "", 0))))
	r.on("PATCH status", 1, answer(500))
	_ = pass(r, guard, w, returns(errBoom))
	r.on("PATCH status", 1, after(func() { r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "X", "") }) }))
	_ = pass(r, guard, w, returns(errBoom))
	_ = pass(r, guard, w, returns(errors.New("other words")))
	r.equal("reports", seen, []string{
		"stored Ready:Unknown Provisioned:Unknown Reconciling:True",
		"stored Ready:True Provisioned:True Reconciling:gone",
		"stored Ready:False Reconciling:True",
		"failed", "conflict",
		"stored Ready:False! Reconciling:True!",
		"stored",
	})
}

func TestOddlyWordedEndingsHaveAVerdict(t *testing.T) {
	wait := status.Waiting("Starting", "soon", 0)
	for name, c := range map[string]struct {
		end  error
		want string
	}{
		"wait with no reason":    {status.Waiting("", "soon", 0), "Ready=False/Progressing@1 Provisioned=True/Created@1 Reconciling=True/Progressing@1"},
		"failure with no reason": {status.Failure("", "public", errBoom), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1"},
		"terminal wait":          {reconcile.TerminalError(wait), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Stalled=True/ReconcileFailed@1"},
		"wait beside a conflict": {errors.Join(wait, errConflict), "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/Starting@1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			_ = pass(r, guard, w, returns(c.end))
			r.wantStored(w, c.want)
		})
	}
}
