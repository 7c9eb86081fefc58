package guard_test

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
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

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
		"failure caused by a conflict": {end: with(status.Failure("", "", rig.ErrConflict)), conditions: failed, err: rig.ErrConflict},
		"paused": {
			end: with(status.Paused("on hold")), requeue: time.Hour,
			conditions: "S=Unknown/Progressing@2" + provisioned + " Paused=True/Paused@2 Reconciling=True/Progressing@2",
		},
		"error":                    {end: with(rig.ErrBoom), conditions: failed, err: rig.ErrBoom},
		"error joined to a wait":   {end: with(errors.Join(wait, rig.ErrBoom)), conditions: failed, err: rig.ErrBoom},
		"error beside a conflict":  {end: with(utilerrors.NewAggregate([]error{rig.ErrConflict, rig.ErrBoom})), conditions: failed, err: rig.ErrBoom},
		"own context is cancelled": {end: with(context.Canceled), conditions: failed, err: context.Canceled},
		"chosen reason": {
			end: with(status.Failure("no quota", "out of quota", rig.ErrBoom)), err: rig.ErrBoom,
			conditions: "S=False/NoQuota@2" + provisioned + " Reconciling=True/NoQuota@2",
		},
		"timeout": {
			end:        func(ctx context.Context, _ func(), _ *v1.Widget) error { <-ctx.Done(); return ctx.Err() },
			conditions: failed, err: context.DeadlineExceeded,
		},
		"terminal": {
			end: with(reconcile.TerminalError(rig.ErrBoom)), err: rig.ErrBoom, terminal: true, observed: 2, kstatus: kstatus.FailedStatus,
			conditions: "S=False/ReconcileFailed@2" + provisioned + " Stalled=True/ReconcileFailed@2",
		},
		"panic": {
			end: func(context.Context, func(), *v1.Widget) error { panic("oops") }, err: rig.ErrPanicked,
			conditions: "S=False/Panic@2" + provisioned + " Reconciling=True/Panic@2",
		},
		"conflict": {end: with(fmt.Errorf("child: %w", rig.ErrConflict)), conditions: undecided, err: rig.ErrConflict},
		"shutdown": {
			end: func(_ context.Context, cancel func(), _ *v1.Widget) error {
				cancel()
				return reconcile.TerminalError(rig.ErrBoom)
			},
			conditions: undecided, err: rig.ErrBoom,
		},
	}
	for _, summary := range []string{"Ready", "Available"} {
		for name, c := range cases {
			t.Run(summary+"/"+name, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
					o.Conditions = conditions.NewSet(summary, conditions.Positive("Provisioned"), conditions.Negative("Degraded"))
				})
				r.EditSpec(w)
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				w = rig.Stored(r, w)
				if name == "timeout" {
					ctx, cancel = context.WithTimeout(ctx, time.Millisecond)
					defer cancel()
				}
				result, err := func() (result reconcile.Result, err error) {
					defer func() {
						if recover() == "oops" {
							result, err = reconcile.Result{Priority: new(7)}, rig.ErrPanicked
						}
					}()
					return guard.Run(ctx, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
						_, _ = rig.Provision(ctx, w)
						w.Status.Phase = "edited"
						return reconcile.Result{RequeueAfter: time.Hour, Priority: new(7)}, c.end(ctx, cancel, w)
					})
				}()

				if !errors.Is(err, c.err) || rig.IsTerminal(err) != c.terminal {
					t.Errorf("returned %v, want %v, terminal: %t", err, c.err, c.terminal)
				}
				r.Equal("result", result, reconcile.Result{RequeueAfter: c.requeue, Priority: new(7)})
				r.WantSent("PATCH status")
				r.WantStored(w, summary+c.conditions[1:])
				r.Equal("top-level generation", rig.Stored(r, w).Status.ObservedGeneration, max(c.observed, 1))
				r.Equal("the edit", rig.Stored(r, w).Status.Phase, "edited")
				if c.kstatus == "" {
					c.kstatus = kstatus.InProgressStatus
				}
				r.WantKstatus(w, c.kstatus)

				r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
					conditions.Remove(w, "Degraded")
					_, err := rig.Provision(ctx, w)
					return err
				})))
				r.WantStored(w, summary+"=True/Satisfied@2"+provisioned)
				r.WantKstatus(w, kstatus.CurrentStatus)
			})
		}
	}
}

// With the generation observed, only Reconciling keeps kstatus from Current.
func TestFailureAtTheSameGenerationIsInProgressUnderAnySummary(t *testing.T) {
	for _, summary := range []string{"Ready", "Available", ""} {
		t.Run(summary, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.Conditions = conditions.NewSet(summary, conditions.Positive("Provisioned")) })
			r.WantKstatus(w, kstatus.CurrentStatus)
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
			r.WantKstatus(w, kstatus.InProgressStatus)
			r.WantMessage(w, "Reconciling", "boom")
		})
	}
}

func noVerdicts() map[string]rig.Function {
	return map[string]rig.Function{
		"pause":    rig.Returns(status.Paused("on hold")),
		"conflict": rig.Returns(rig.ErrConflict),
		"flush": rig.Does(func(ctx context.Context, _ *v1.Widget) error {
			return errors.Join(status.Flush(ctx), rig.ErrConflict)
		}),
	}
}

func TestNoVerdictLeavesFailuresStandingUntilAnInputChanges(t *testing.T) {
	for name, end := range noVerdicts() {
		for failure, want := range map[error]string{
			rig.ErrBoom:                          "Ready=False/ReconcileFailed@1 Provisioned=%s Degraded=True/ReconcileFailed@1 Reconciling=True/ReconcileFailed@1",
			reconcile.TerminalError(rig.ErrBoom): "Ready=False/ReconcileFailed@1 Provisioned=%s Degraded=True/ReconcileFailed@1 Stalled=True/ReconcileFailed@1",
		} {
			t.Run(name, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
				r.WantError(rig.Reconcile(r, guard, w, rig.Returns(failure)), "boom")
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
					_ = rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
						conditions.Mark(w, "Provisioned", verdict)
						conditions.MarkFalse(w, "Degraded", "Fine", "")
						return end(ctx, w)
					})
					r.WantStored(w, fmt.Sprintf(want, fmt.Sprintf("%s/%s@1", verdict.Status, verdict.Reason)))
				}
			})
		}
	}
}

func TestNoVerdictNeverMakesTheSummaryTrue(t *testing.T) {
	for name, end := range noVerdicts() {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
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
				_ = rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.Mark(w, "Provisioned", step.input)
					return end(ctx, w)
				})
				got := conditions.Get(rig.Stored(r, w), "Ready")
				r.Equal("summary after "+step.input.Reason, conditions.Verdict{Status: got.Status, Reason: got.Stored.Reason}, step.want)
				r.Equal("Reconciling", conditions.IsTrue(rig.Stored(r, w), "Reconciling"), got.Status != "True")
			}
		})
	}
}

func TestEachVerdictClearsTheLast(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
	_ = rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(rig.ErrBoom)))
	_ = rig.Reconcile(r, guard, w, rig.Returns(status.Paused("")))
	r.Sent()
	result, err := rig.ReconcileIn(r.Context(), guard, w, rig.Returns(status.Waiting("Starting", "", 0)))
	r.Must(err)
	r.Equal("default requeue", result.RequeueAfter, 30*time.Second)
	r.WantSent("PATCH status")
	r.WantStored(w, "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/Starting@1")
}

func TestFailureConditionIsAppliedAfterTheFunction(t *testing.T) {
	for keep, summary := range map[bool]string{true: "Available=True/Satisfied@1", false: "Available=False/BadCert@1"} {
		t.Run(fmt.Sprint("keep summary ", keep), func(t *testing.T) {
			r := rig.New(t)
			guard := rig.NewGuard(r, func(o *rig.Options) {
				o.Conditions = conditions.NewSet("Available", conditions.Negative("Degraded"))
				o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", keep
			})
			w := rig.Create(r, &v1.Widget{})
			healthy := func(err error) rig.Function {
				return rig.Does(func(ctx context.Context, w *v1.Widget) error {
					conditions.MarkFalse(w, "Degraded", "MembersHealthy", "")
					if err == nil {
						return status.Flush(ctx)
					}
					return err
				})
			}
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
			if conditions.IsTrue(rig.Stored(r, w), "Available") {
				t.Error("a pass that learned nothing raised the summary")
			}
			r.WantError(rig.Reconcile(r, guard, w, healthy(status.Failure("BadCert", "", rig.ErrBoom))), "boom")
			r.WantStored(w, summary+" Reconciling=True/BadCert@1 Degraded=True/ReconcileFailed@1")
			r.WantMessage(w, "Degraded", "boom")
			r.WantKstatus(w, kstatus.InProgressStatus)
			r.Must(rig.Reconcile(r, guard, w, healthy(nil)))
			r.WantStored(w, "Available=True/Satisfied@1 Degraded=False/MembersHealthy@1")
		})
	}
}

func TestKstatusConditionsCanBeTurnedOff(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, func(o *rig.Options) { o.DisableKstatus = true }), rig.Create(r, &v1.Widget{})
	_ = rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(rig.ErrBoom)))
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1")
	r.Equal("message", conditions.Get(rig.Stored(r, w), "Ready").Stored.Message, "boom")
}

func TestBadNewsInTheGuardsOwnConditionsIsNeverDropped(t *testing.T) {
	for conditionType, fix := range map[string]string{
		"Ready": "status.Waiting", "Reconciling": "status.Waiting", "Stalled": "TerminalError", "Paused": "status.Paused", "Degraded": "another reason",
	} {
		for _, flush := range []bool{false, true} {
			t.Run(conditionType, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
				for range 3 {
					r.Sent()
					r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
						if conditions.MarkTrue(w, conditionType, "ReconcileFailed", "by hand"); conditionType == "Ready" {
							conditions.MarkFalse(w, "Ready", "Starting", "")
						}
						if flush {
							return status.Flush(ctx)
						}
						return nil
					})), "the guard computes that condition", fix)
				}
				r.WantSent()
				r.WantMessage(w, "Ready", "marked "+conditionType)
			})
		}
	}
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestFailureIsStoredEvenIfWordingItPanics(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	_ = rig.Reconcile(r, guard, w, rig.Returns((*brokenError)(nil)))
	r.WantMessage(w, "Ready", "brokenError", "panicked")
}

func TestApplyConflictIsAFailure(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	apply := func(manager string, size int64) error {
		part := rig.Raw("Part")
		part.SetNamespace("default")
		part.SetName(r.ObjectName)
		part.Object["spec"] = map[string]any{"size": size}
		return rig.Admin.Apply(r.Context(), client.ApplyConfigurationFromUnstructured(part), client.FieldOwner(manager))
	}
	r.Must(apply("someone", 1))
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(apply("operator", 2))))
	r.WantMessage(w, "Ready", "someone")
}

func TestFunctionMaySayThatItIsNotPaused(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	notPaused := rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Paused", "NotPaused", "")
		return nil
	})
	for range 2 {
		r.Must(rig.Reconcile(r, guard, w, notPaused))
		r.WantStored(w, rig.Ready+" Paused=False/NotPaused@1")
		r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused(""))))
		r.WantStored(w, rig.Ready+" Paused=True/Paused@1")
	}
}

func explode() { panic("password=hunter2") }

func TestPanicKeepsItsEditsAndItsStackStaysOutOfStatus(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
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
		_, _ = guard.Run(ctx, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			w.Status.Phase = "flushed"
			r.Must(status.Flush(ctx))
			w.Status.Phase, w.Status.Count = "half done", 1
			explode()
			return nil
		}))
	}()
	got := rig.Stored(r, w)
	r.Equal("fields", []any{got.Status.Phase, got.Status.Count}, []any{"half done", int64(1)})
	r.Equal("message", conditions.Get(got, "Ready").Stored.Message, "panic: password=***")
	if !strings.Contains(logged.String(), "explode") {
		t.Errorf("the log has no stack: %s", logged.String())
	}
}

func TestPublicTextReplacesErrorText(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
		o.FailureCondition, o.Redact = "Degraded", func(error) string { return "see the log" }
	})
	secret := errors.New("token=s3cret")
	for err, want := range map[error]string{
		secret: "see the log",
		fmt.Errorf("s3cret: %w", status.Failure("Denied", "login failed", secret)): "login failed",
	} {
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(err)), "s3cret")
		for _, conditionType := range []string{"Ready", "Reconciling", "Degraded"} {
			r.Equal(conditionType, conditions.Get(rig.Stored(r, w), conditionType).Stored.Message, want)
		}
	}
}

func TestDeferredFormSeesErrorsAndPanics(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	reconciler := func(work func() error) (result reconcile.Result, err error) {
		_, pass, err := guard.Begin(r.Context(), rig.Stored(r, w))
		if err != nil {
			return result, err
		}
		defer pass.End(&result, &err)
		defer pass.End(&result, &err) // harmless
		return result, work()
	}
	_, err := reconciler(func() error { return rig.ErrBoom })
	r.WantError(err, "boom")
	r.WantMessage(w, "Ready", "boom")
	func() {
		defer func() { r.Equal("panic", recover(), any("password=hunter2")) }()
		_, _ = reconciler(func() error { explode(); return nil })
	}()
	r.WantMessage(w, "Ready", "panic")
}

func TestGoexitIsNoSuccess(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error { runtime.Goexit(); return nil }))
	}()
	<-done
	r.Equal("Ready is False", conditions.IsFalse(rig.Stored(r, w), "Ready"), true)
}

func TestHookReportsStoredTransitions(t *testing.T) {
	r := rig.New(t)
	var seen []string
	guard := rig.NewGuard(r, func(o *rig.Options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			line := string(report.Result)
			for _, t := range report.Transitions {
				to := "gone"
				if t.To != nil {
					to = string(t.To.Status)
					r.Equal("stored before the hook", conditions.Get(rig.Stored(r, report.Object), t.Type).Stored.Reason, t.To.Reason)
				}
				line += " " + t.Type + ":" + to + map[bool]string{true: "!"}[t.Failure]
			}
			seen = append(seen, line)
		}}
	})
	w := rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Waiting("Starting", "", 0))))
	r.On("PATCH status", 1, rig.Answer(500))
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	r.On("PATCH status", 1, rig.After(func() { r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "X", "") }) }))
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	_ = rig.Reconcile(r, guard, w, rig.Returns(errors.New("other words")))
	r.Equal("reports", seen, []string{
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
		"failure with no reason": {status.Failure("", "public", rig.ErrBoom), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1"},
		"terminal wait":          {reconcile.TerminalError(wait), "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Stalled=True/ReconcileFailed@1"},
		"wait beside a conflict": {errors.Join(wait, rig.ErrConflict), "Ready=False/Starting@1 Provisioned=True/Created@1 Reconciling=True/Starting@1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			_ = rig.Reconcile(r, guard, w, rig.Returns(c.end))
			r.WantStored(w, c.want)
		})
	}
}
