package crashtest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestStepTimingFindsADeleteBeforeTheFinalizer(t *testing.T) {
	twinPair{recordBeforeFinalizer, crashtest.Diverged, "early-step:", "the outside state"}.needsFault(t, crashtest.StepTiming)
}

func TestStepTimingFindsAnEditLostInARollout(t *testing.T) {
	twinPair{editDuringRollout, crashtest.Diverged, "early-step:", "spec.replicas"}.needsFault(t, crashtest.StepTiming)
}

func TestStepTimingLeavesAStepThatIsNotEarly(t *testing.T) {
	o := recordBeforeFinalizer(false)
	o.Steps[0].NotEarly = true
	twinPassesWithFewPairs(t, o.withSetup())
}

// recordBeforeFinalizer adds its finalizer only once there is something to clean up.
func recordBeforeFinalizer(fixed bool) twinOperator {
	zone := twinZone{}
	return twinOperator{Scenario: zone.untilDeleted(), pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if !w.DeletionTimestamp.IsZero() {
			if err := zone.withdraw(ctx, w); err != nil {
				return twinReport(ctx, c, w, err)
			}
			return done(twinRelease(ctx, c, w))
		}
		if fixed {
			if err := twinHold(ctx, c, w); err != nil {
				return done(err)
			}
		}
		err := zone.publish(ctx, w)
		if err == nil {
			err = twinHold(ctx, c, w)
		}
		return twinReport(ctx, c, w, err)
	}}
}

// editDuringRollout only waits while a rollout is under way, and at its end vouches for whatever generation it sees.
func editDuringRollout(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&appsv1.Deployment{}}}
	o.Uncached = []client.Object{&Widget{}, &appsv1.Deployment{}}
	o.StandIns = []crashtest.Controller{crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: 20 * time.Second})}
	o.Steps = []crashtest.Step{twinResize(3)}
	o.Expect = twinEndsReady
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Status.ObservedGeneration == w.Generation {
			return done(nil)
		}
		d := twinDeployment(w)
		if _, err := controllerutil.CreateOrUpdate(ctx, c, d, func() error {
			if fixed || twinReason(w) != "RollingOut" {
				d.Spec.Replicas = ptr.To(w.Spec.Size)
			}
			return controllerutil.SetControllerReference(w, d, c.Scheme())
		}); err != nil {
			return twinReport(ctx, c, w, err)
		}
		if !twinRolledOut(d) {
			return done(twinNotReady(ctx, c, w, "RollingOut"))
		}
		w.Status.ObservedGeneration = w.Generation
		return becomesReady(ctx, c, w)
	}
	return o
}

func TestStepTimingAllowsAChildForEachSpecToBeSkipped(t *testing.T) {
	keeps := func(name func(*Widget) string) crashtest.Scenario {
		s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			if name(w) == "" {
				return done(nil)
			}
			return done(createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(name(w))}))
		}).setup)
		s.Skip = only(crashtest.StepTiming)
		s.Steps = []crashtest.Step{
			crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 2 }), crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = 3 }),
		}
		return s
	}
	crashtest.Run(t, keeps(func(w *Widget) string { return fmt.Sprint("revision-", w.Spec.Size) }))
	mustFail(t, keeps(func(w *Widget) string { return map[int64]string{1: "initial"}[w.Generation] }), crashtest.Diverged, "ConfigMap default/initial: it is missing")
}

func TestStepTimingFindsALeakWhenADeleteFollowsACrash(t *testing.T) {
	for name, before := range map[string][]crashtest.Step{"at once": nil, "after other steps": {twinResize(2), twinResize(3)}} {
		t.Run(name, func(t *testing.T) {
			s := withdrawsOnlyIfNoted(false, before).withSetup()
			// The few pairs that a limit lets through must not matter.
			s.Skip, s.Limits.Pairs = only(crashtest.Crashes|crashtest.StepTiming|crashtest.Pairs), 1
			if f := mustFail(t, s, crashtest.Diverged, "outside"); !strings.HasPrefix(f.Token, "crash-after:2,early-") {
				t.Errorf("got the run %q", f.Token)
			}
			s.Skip |= crashtest.Pairs
			crashtest.Run(t, s)
			twinPassesWithFewPairs(t, withdrawsOnlyIfNoted(true, before).withSetup())
		})
	}
}

func TestStepTimingFindsALeakWhenADeleteFollowsAFailedWrite(t *testing.T) {
	s := withdrawsOnlyIfNoted(false, nil).withSetup()
	s.Skip, s.Limits.Pairs = only(crashtest.FailedWrites|crashtest.StepTiming|crashtest.Pairs), 1
	if f := mustFail(t, s, crashtest.Diverged, "outside"); !strings.HasPrefix(f.Token, "fail:3,early-") {
		t.Errorf("got the run %q", f.Token)
	}
}

func TestAnUnhealthyBystanderHidesNoLeak(t *testing.T) {
	o := withdrawsOnlyIfNoted(false, nil)
	o.Objects = []client.Object{widget(), &Widget{ObjectMeta: named("bystander")}}
	o.AllowUnready, o.Skip = o.Objects[1:], only(crashtest.Crashes|crashtest.StepTiming|crashtest.Pairs)
	pass := o.pass
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if w.Name == "bystander" {
			return done(setReady(ctx, c, w, false))
		}
		return pass(ctx, c, w)
	}
	mustFail(t, o.withSetup(), crashtest.Diverged, "outside")
}

// withdrawsOnlyIfNoted trusts its status to say whether there is a record.
func withdrawsOnlyIfNoted(fixed bool, before []crashtest.Step) twinOperator {
	zone := twinZone{}
	o := twinOperator{Scenario: zone.untilDeleted()}
	o.Steps = slices.Concat(before, o.Steps)
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if !w.DeletionTimestamp.IsZero() {
			if fixed || w.Status.Note != "" {
				if err := zone.withdraw(ctx, w); err != nil {
					return done(err)
				}
			}
			return done(twinRelease(ctx, c, w))
		}
		if err := twinHold(ctx, c, w); err != nil || w.Status.Note != "" {
			return done(err)
		}
		if err := zone.publish(ctx, w); err != nil {
			return done(err)
		}
		// A patch gets through although the Widget has changed, so an early step alone loses nothing.
		return done(c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"status":{"note":"published"}}`))))
	}
	return o
}
