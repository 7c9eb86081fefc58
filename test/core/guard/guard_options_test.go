package guard_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func quotaReason(o *rig.Options) {
	o.FailureCondition, o.FailureReasons, o.DisableKstatus = "Degraded", []string{"QuotaExceeded"}, true
}

func TestFailureConditionTakesAListedReason(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, quotaReason)
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(status.Failure("Unlisted", "no", nil))), "no")
	r.WantStored(w, "Ready=False/Unlisted@1 Provisioned=True/Created@1 Degraded=True/ReconcileFailed@1")
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(status.Failure("QuotaExceeded", "no", nil))), "no")
	r.WantStored(w, "Ready=False/QuotaExceeded@1 Provisioned=True/Created@1 Degraded=True/QuotaExceeded@1")

	restarted := rig.NewGuard(r, quotaReason)
	r.Must(rig.Reconcile(r, restarted, w, rig.Provision))
	r.WantStored(w, rig.Ready)

	r.Must(rig.Reconcile(r, restarted, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "MemberDown", "")
		return nil
	})))
	r.Must(rig.Reconcile(r, restarted, w, rig.Provision))
	r.WantStored(w, "Ready=False/MemberDown@1 Provisioned=True/Created@1 Degraded=True/MemberDown@1")
}

func TestDeriveCannotHideTheFailureConditionFromTheNextProcess(t *testing.T) {
	for reason, want := range map[string]string{"QuotaExceeded": "QuotaExceeded", "Unlisted": status.ReasonFailed} {
		t.Run(reason, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r, quotaReason, deriving(func(w *v1.Widget, _ status.Outcome) {
				if conditions.IsTrue(w, "Degraded") {
					conditions.MarkTrue(w, "Degraded", reason, "reworded")
				}
			}))
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
			r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Degraded=True/"+want+"@1")
			r.WantMessage(w, "Degraded", "reworded")
			r.Must(rig.Reconcile(r, rig.NewGuard(r, quotaReason), w, rig.Provision))
			r.WantStored(w, rig.Ready)
		})
	}
}

func TestConditionThatIsAlwaysPresent(t *testing.T) {
	r := rig.New(t)
	guard := rig.NewGuard(r, quotaReason, func(o *rig.Options) { o.AlwaysPresent = []string{"Degraded"} })
	w := rig.Create(r, &v1.Widget{})
	versions := r.Versions(w)
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
	r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1")
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantStored(w, rig.Ready+" Degraded=False/AsExpected@1")
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Waiting("Soon", "", 0))))
	r.WantStored(w, "Ready=False/Soon@1 Provisioned=True/Created@1 Degraded=False/AsExpected@1")

	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	const healthy = "Ready=True/Satisfied@2 Provisioned=True/Created@2 Degraded=False/AsExpected@2"
	r.WantStored(w, healthy)
	r.WantAtRest(w, func() {
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error { conditions.Remove(w, "Degraded"); return nil })))
	})
	for _, version := range versions() {
		r.Equal("Degraded is absent in "+rig.Brief(version), conditions.Get(version, "Degraded").Freshness == conditions.Absent, false)
	}
}

func TestAlwaysPresentConditionJoinsAHealthyObjectInOneWrite(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, rig.NewGuard(r, func(o *rig.Options) { o.AlwaysPresent = []string{"Degraded"} }), w, rig.Provision))
	r.WantSent("GET status", "PATCH status")
	r.WantStored(w, rig.Ready+" Degraded=False/AsExpected@1")
}

func TestGenerationOnEveryReconcileVouchesForNothingStale(t *testing.T) {
	for name, end := range map[string]rig.Function{
		"a wait": rig.Returns(status.Waiting("Soon", "", 0)), "an error": rig.Returns(rig.ErrBoom), "a pause": rig.Returns(status.Paused("")),
		"a conflict": rig.Returns(rig.ErrConflict), "a panic": rig.Does(func(context.Context, *v1.Widget) error { panic("oops") }),
	} {
		for before, first := range map[string]error{"healthy": nil, "stalled": reconcile.TerminalError(rig.ErrBoom)} {
			t.Run(name+" when "+before, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.ObservedGeneration = status.GenerationOnEveryPass })
				_ = rig.Reconcile(r, guard, w, rig.Returns(first))
				r.EditSpec(w)
				_ = rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					r.Must(status.Flush(ctx))
					r.Equal("generation after a flush", rig.Stored(r, w).Status.ObservedGeneration, int64(1))
					return end(ctx, w)
				})
				r.Equal("generation", rig.Stored(r, w).Status.ObservedGeneration, int64(2))
				r.Equal("input", conditions.Get(rig.Stored(r, w), "Provisioned").Freshness, conditions.Stale)
				r.WantKstatus(w, kstatus.InProgressStatus)
			})
		}
	}
}

func TestGenerationSetByTheFunction(t *testing.T) {
	r := rig.New(t)
	guard := rig.NewGuard(r, func(o *rig.Options) {
		o.ObservedGeneration, o.Conditions = status.GenerationSetByBody, conditions.NewSet("", conditions.Negative("Degraded"))
	})
	w := rig.Create(r, &v1.Widget{})
	r.WantAtRest(w, func() { r.Must(rig.Reconcile(r, guard, w, rig.Returns(nil))) })
	for _, c := range []struct{ set, want int64 }{{1, 1}, {7, 1}} {
		r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			w.Status.ObservedGeneration = c.set
			r.PatchStatus(w, `{"count":`+strconv.FormatInt(c.set, 10)+`}`) // so that it has to be merged
			return rig.ErrBoom
		})), "boom")
		r.Equal("generation", rig.Stored(r, w).Status.ObservedGeneration, c.want)
	}
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(nil)))
	r.Equal("generation that the body left", rig.Stored(r, w).Status.ObservedGeneration, int64(1))
}

func TestWaitingForAnEventAsksForNoRequeue(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	event := status.WaitingForEvent("ChildNotReady", "soon")
	for _, c := range []struct {
		given time.Duration
		err   error
		want  time.Duration
	}{
		{0, event, 0},
		{time.Hour, event, time.Hour},
		{0, errors.Join(event, status.Waiting("", "", time.Minute)), time.Minute},
		{0, errors.Join(event, status.Waiting("", "", 0)), 30 * time.Second},
	} {
		result, err := rig.ReconcileIn(r.Context(), guard, w, func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: c.given}, c.err
		})
		r.Must(err)
		r.Equal("result", result, reconcile.Result{RequeueAfter: c.want})
		r.WantStored(w, "Ready=False/ChildNotReady@1 Provisioned=True/Created@1 Reconciling=True/ChildNotReady@1")
	}
}

func TestRetiredConditionsGoInTheNextWrite(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	marksOld := func(err error) rig.Function {
		return rig.Does(func(_ context.Context, w *v1.Widget) error { conditions.MarkTrue(w, "Synced", "Old", ""); return err })
	}
	r.WantError(rig.Reconcile(r, guard, w, marksOld(reconcile.TerminalError(rig.ErrBoom))), "boom")
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused(""))))
	r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Theirs", "Kept", "") })

	leaving := rig.NewGuard(r, func(o *rig.Options) {
		o.DisableKstatus, o.Retired = true, []string{status.ConditionReconciling, status.ConditionStalled, status.ConditionPaused, "Synced"}
	})
	r.Must(rig.Reconcile(r, leaving, w, rig.Returns(status.Paused(""))))
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Theirs=True/Kept@1")
	r.Must(rig.Reconcile(r, leaving, w, marksOld(nil)))
	r.WantStored(w, rig.Ready+" Theirs=True/Kept@1")
	r.WantAtRest(w, func() { r.Must(rig.Reconcile(r, leaving, w, marksOld(nil))) })
}

func TestAlwaysPresentConditionSurvivesARestore(t *testing.T) {
	for name, always := range map[string][]string{"absent": nil, "always present": {"Degraded"}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition, o.AlwaysPresent = "Degraded", always })
			r.EditStatus(w, func(w *v1.Widget) {
				w.Status.ObservedGeneration = 7
				for i := range w.Status.Conditions {
					w.Status.Conditions[i].ObservedGeneration = 7
				}
			})
			for range 3 {
				r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			}
			r.Equal("Ready", rig.StoredStatus(r, w, "Ready"), "True")
		})
	}
}

func TestFunctionsOwnUnknownIsNotClearedAsTheBaseline(t *testing.T) {
	for _, reason := range []string{conditions.ReasonPending, status.ReasonNotReported} {
		t.Run(reason, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.NewGuard(r, func(o *rig.Options) { o.AlwaysPresent = []string{"Degraded"} }), rig.Create(r, &v1.Widget{})
			for range 2 {
				r.Must(rig.Reconcile(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.MarkUnknown(w, "Degraded", reason, "the health probe has not answered")
					return rig.Provision(ctx, w)
				}))
				r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=True/Created@1 Degraded=Unknown/Pending@1 Reconciling=True/Pending@1")
			}
		})
	}
}
