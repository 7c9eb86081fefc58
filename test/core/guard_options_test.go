package core_test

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
)

func quotaReason(o *options) {
	o.FailureCondition, o.FailureReasons, o.DisableKstatus = "Degraded", []string{"QuotaExceeded"}, true
}

func TestFailureConditionTakesAListedReason(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, quotaReason)
	r.wantError(pass(r, guard, w, returns(status.Failure("Unlisted", "no", nil))), "no")
	r.wantStored(w, "Ready=False/Unlisted@1 Provisioned=True/Created@1 Degraded=True/ReconcileFailed@1")
	r.wantError(pass(r, guard, w, returns(status.Failure("QuotaExceeded", "no", nil))), "no")
	r.wantStored(w, "Ready=False/QuotaExceeded@1 Provisioned=True/Created@1 Degraded=True/QuotaExceeded@1")

	restarted := newGuard(r, quotaReason)
	r.must(pass(r, restarted, w, provision))
	r.wantStored(w, ready)

	r.must(pass(r, restarted, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Degraded", "MemberDown", "")
		return nil
	})))
	r.must(pass(r, restarted, w, provision))
	r.wantStored(w, "Ready=False/MemberDown@1 Provisioned=True/Created@1 Degraded=True/MemberDown@1")
}

func TestDeriveCannotHideTheFailureConditionFromTheNextProcess(t *testing.T) {
	for reason, want := range map[string]string{"QuotaExceeded": "QuotaExceeded", "Unlisted": status.ReasonFailed} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r, quotaReason, deriving(func(w *v1.Widget, _ status.Outcome) {
				if conditions.IsTrue(w, "Degraded") {
					conditions.MarkTrue(w, "Degraded", reason, "reworded")
				}
			}))
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
			r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Degraded=True/"+want+"@1")
			r.wantMessage(w, "Degraded", "reworded")
			r.must(pass(r, newGuard(r, quotaReason), w, provision))
			r.wantStored(w, ready)
		})
	}
}

func TestConditionThatIsAlwaysPresent(t *testing.T) {
	r := newRig(t)
	guard := newGuard(r, quotaReason, func(o *options) { o.AlwaysPresent = []string{"Degraded"} })
	w := create(r, &v1.Widget{})
	versions := r.versions(w)
	r.wantConflict(pass(r, guard, w, returns(errConflict)))
	r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1")
	r.must(pass(r, guard, w, provision))
	r.wantStored(w, ready+" Degraded=False/AsExpected@1")
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.must(pass(r, guard, w, returns(status.Waiting("Soon", "", 0))))
	r.wantStored(w, "Ready=False/Soon@1 Provisioned=True/Created@1 Degraded=False/AsExpected@1")

	r.editSpec(w)
	r.must(pass(r, guard, w, provision))
	const healthy = "Ready=True/Satisfied@2 Provisioned=True/Created@2 Degraded=False/AsExpected@2"
	r.wantStored(w, healthy)
	r.wantAtRest(w, func() {
		r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error { conditions.Remove(w, "Degraded"); return nil })))
	})
	for _, version := range versions() {
		r.equal("Degraded is absent in "+brief(version), conditions.Get(version, "Degraded").Freshness == conditions.Absent, false)
	}
}

func TestAlwaysPresentConditionJoinsAHealthyObjectInOneWrite(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	r.must(pass(r, newGuard(r, func(o *options) { o.AlwaysPresent = []string{"Degraded"} }), w, provision))
	r.wantSent("GET status", "PATCH status")
	r.wantStored(w, ready+" Degraded=False/AsExpected@1")
}

func TestGenerationOnEveryPassVouchesForNothingStale(t *testing.T) {
	for name, end := range map[string]body{
		"a wait": returns(status.Waiting("Soon", "", 0)), "an error": returns(errBoom), "a pause": returns(status.Paused("")),
		"a conflict": returns(errConflict), "a panic": does(func(context.Context, *v1.Widget) error { panic("oops") }),
	} {
		for before, first := range map[string]error{"healthy": nil, "stalled": reconcile.TerminalError(errBoom)} {
			t.Run(name+" when "+before, func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r, func(o *options) { o.ObservedGeneration = status.GenerationOnEveryPass })
				_ = pass(r, guard, w, returns(first))
				r.editSpec(w)
				_ = pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					r.must(status.Flush(ctx))
					r.equal("generation after a flush", stored(r, w).Status.ObservedGeneration, int64(1))
					return end(ctx, w)
				})
				r.equal("generation", stored(r, w).Status.ObservedGeneration, int64(2))
				r.equal("input", conditions.Get(stored(r, w), "Provisioned").Freshness, conditions.Stale)
				r.wantKstatus(w, kstatus.InProgressStatus)
			})
		}
	}
}

func TestGenerationSetByTheBody(t *testing.T) {
	r := newRig(t)
	guard := newGuard(r, func(o *options) {
		o.ObservedGeneration, o.Conditions = status.GenerationSetByBody, conditions.NewSet("", conditions.Negative("Degraded"))
	})
	w := create(r, &v1.Widget{})
	r.wantAtRest(w, func() { r.must(pass(r, guard, w, returns(nil))) })
	for _, c := range []struct{ set, want int64 }{{1, 1}, {7, 1}} {
		r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
			w.Status.ObservedGeneration = c.set
			r.patchStatus(w, `{"count":`+strconv.FormatInt(c.set, 10)+`}`) // so that it has to be merged
			return errBoom
		})), "boom")
		r.equal("generation", stored(r, w).Status.ObservedGeneration, c.want)
	}
	r.editSpec(w)
	r.must(pass(r, guard, w, returns(nil)))
	r.equal("generation that the body left", stored(r, w).Status.ObservedGeneration, int64(1))
}

func TestWaitingForAnEventAsksForNoRequeue(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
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
		result, err := passIn(r.Context(), guard, w, func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: c.given}, c.err
		})
		r.must(err)
		r.equal("result", result, reconcile.Result{RequeueAfter: c.want})
		r.wantStored(w, "Ready=False/ChildNotReady@1 Provisioned=True/Created@1 Reconciling=True/ChildNotReady@1")
	}
}

func TestRetiredConditionsGoInTheNextWrite(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	marksOld := func(err error) body {
		return does(func(_ context.Context, w *v1.Widget) error { conditions.MarkTrue(w, "Synced", "Old", ""); return err })
	}
	r.wantError(pass(r, guard, w, marksOld(reconcile.TerminalError(errBoom))), "boom")
	r.must(pass(r, guard, w, returns(status.Paused(""))))
	r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Theirs", "Kept", "") })

	leaving := newGuard(r, func(o *options) {
		o.DisableKstatus, o.Retired = true, []string{status.ConditionReconciling, status.ConditionStalled, status.ConditionPaused, "Synced"}
	})
	r.must(pass(r, leaving, w, returns(status.Paused(""))))
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Theirs=True/Kept@1")
	r.must(pass(r, leaving, w, marksOld(nil)))
	r.wantStored(w, ready+" Theirs=True/Kept@1")
	r.wantAtRest(w, func() { r.must(pass(r, leaving, w, marksOld(nil))) })
}

func TestAlwaysPresentConditionSurvivesARestore(t *testing.T) {
	for name, always := range map[string][]string{"absent": nil, "always present": {"Degraded"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r, func(o *options) { o.FailureCondition, o.AlwaysPresent = "Degraded", always })
			r.editStatus(w, func(w *v1.Widget) {
				w.Status.ObservedGeneration = 7
				for i := range w.Status.Conditions {
					w.Status.Conditions[i].ObservedGeneration = 7
				}
			})
			for range 3 {
				r.must(pass(r, guard, w, provision))
			}
			r.equal("Ready", storedStatus(r, w, "Ready"), "True")
		})
	}
}

func TestBodysOwnUnknownIsNotClearedAsTheBaseline(t *testing.T) {
	for _, reason := range []string{conditions.ReasonPending, status.ReasonNotReported} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			guard, w := newGuard(r, func(o *options) { o.AlwaysPresent = []string{"Degraded"} }), create(r, &v1.Widget{})
			for range 2 {
				r.must(pass(r, guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.MarkUnknown(w, "Degraded", reason, "the health probe has not answered")
					return provision(ctx, w)
				}))
				r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=True/Created@1 Degraded=Unknown/Pending@1 Reconciling=True/Pending@1")
			}
		})
	}
}
