package core_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
)

func TestWithNoStampsAnInputThatIsSetAgainNeverFlickers(t *testing.T) {
	ownSetter := func(_ context.Context, obj classic) error {
		for i := range obj.Status.Conditions {
			if c := &obj.Status.Conditions[i]; c.Type == "Provisioned" {
				c.Status, c.Reason, c.Message = "True", "Created", "it exists"
			}
		}
		return nil
	}
	flushes := func(ctx context.Context, obj classic) error {
		if err := status.Flush(ctx); err != nil {
			return err
		}
		_ = mark(ctx, obj)
		return status.Flush(ctx)
	}
	for name, body := range map[string]func(context.Context, classic) error{"by Mark": mark[classic], "by its own setter": ownSetter, "between flushes": flushes} {
		t.Run(name, func(t *testing.T) {
			var reports []status.Report
			o := newOwn(t, ownSchema, reporting[classic](&reports))
			o.must(o.pass(mark))
			o.editSpec(o.raw)
			reports = nil
			o.must(o.pass(body))
			o.want(healthy)
			for _, report := range reports {
				o.equal("input", conditions.Get(report.Object, "Provisioned").Stored.Status, metav1.ConditionTrue)
				o.equal("its message", conditions.Get(report.Object, "Provisioned").Stored.Message, "it exists")
			}
			o.equal("generation", o.storedJSON(o.raw, "observedGeneration"), "2")
		})
	}
}

func TestWithNoStampsOnlyTheBodysMarkProvesAnInput(t *testing.T) {
	for name, body := range map[string]func(own[classic], context.Context, classic) error{
		"it reads the object again": func(o own[classic], ctx context.Context, obj classic) error {
			return o.client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		},
		"it writes the status itself": func(o own[classic], ctx context.Context, obj classic) error {
			return o.client.Status().Update(ctx, obj)
		},
		"it flushes": func(_ own[classic], ctx context.Context, _ classic) error { return status.Flush(ctx) },
		"another writer comes first": func(o own[classic], _ context.Context, _ classic) error {
			o.patchStatus(o.raw, `{"phase":"theirs"}`)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOwn[classic](t, ownSchema)
			o.must(o.pass(mark))
			o.editSpec(o.raw)
			result, err := passIn(o.Context(), o.guard, o.obj, does(func(ctx context.Context, obj classic) error { return body(o, ctx, obj) }))
			o.must(err)
			o.want(unproven)
			o.equal("result", result, reconcile.Result{RequeueAfter: time.Second})
		})
	}
}

func TestWithNoStampsAWaitLeavesTheInputsAsTheyAre(t *testing.T) {
	o := newOwn[classic](t, ownSchema)
	o.must(o.pass(mark))
	o.editSpec(o.raw)
	wait := func() {
		o.must(o.pass(func(_ context.Context, obj classic) error {
			o.equal("what the body finds", conditions.Get(obj, "Provisioned").Stored.Status, metav1.ConditionTrue)
			return status.Waiting("Soon", "", 0)
		}))
	}
	wait()
	o.wantAtRest(o.raw, wait)
	o.want("Ready=False Provisioned=True Reconciling=True")
	o.equal("message", conditions.Get(stored(o.rig, o.raw), "Provisioned").Stored.Message, "it exists")
	o.equal("what a reader sees", conditions.StatusOf(stored(o.rig, o.raw), "Provisioned"), metav1.ConditionUnknown)
}

func TestWithNoStampsAFailureOfAnEarlierSpecIsCleared(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) { o.FailureCondition = "Degraded" })
	o.must(o.pass(mark))
	o.wantError(o.pass(func(context.Context, classic) error { return errBoom }), "boom")
	o.editSpec(o.raw)
	o.must(o.pass(mark))
	o.want(healthy)
}

func TestWithNoStampsAnOperationKeepsItsResult(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Busy"))
	})
	operation, err := reentrancy.New(o.client, reentrancy.Options[classic, int]{
		Key: "example.com/work", Condition: "Busy",
		Needed: func(_ context.Context, obj classic) (int, bool, error) { return 1, obj.Status.Phase == "", nil },
		Do:     func(context.Context, classic, reentrancy.Marker[int]) error { return nil },
		Done:   func(context.Context, classic, reentrancy.Marker[int]) (bool, error) { return true, nil },
		Record: func(_ context.Context, obj classic, _ reentrancy.Outcome[int]) error {
			obj.Status.Phase = "Done"
			return nil
		},
	})
	o.must(err)
	for range 2 {
		o.must(pass(o.rig, o.guard, o.obj, operation.Wrap(does(idle[classic]))))
		o.wantStored(o.raw, "Ready=True/Satisfied@0 Busy=False/Completed@0")
		o.editSpec(o.raw)
	}
}

func TestWithNoStampsAPassOnAnOldSpecIsSuperseded(t *testing.T) {
	for name, policy := range map[string]status.GenerationPolicy{"set on every pass": status.GenerationOnEveryPass, "set by the body": status.GenerationSetByBody} {
		t.Run(name, func(t *testing.T) {
			opt := func(o *status.Options[classic]) { o.ObservedGeneration = policy }
			o := newOwn(t, ownSchema, opt)
			waits := func(_ context.Context, obj classic) error {
				obj.Status.ObservedGeneration = obj.Generation
				conditions.MarkFalse(obj, "Provisioned", "Creating", "")
				return status.Waiting("Soon", "", 0)
			}
			o.must(o.pass(waits))
			old := o.obj.DeepCopyObject().(classic)
			o.must(o.client.Get(o.Context(), client.ObjectKeyFromObject(old), old))
			o.editSpec(o.raw)
			o.must(o.pass(waits))
			err := overtaken(o.rig, newGuard(o.rig, opt), old, does(func(ctx context.Context, obj classic) error {
				obj.Status.ObservedGeneration = obj.Generation
				return mark(ctx, obj)
			}))
			o.wantConflict(err)
			o.equal("Ready for generation 2", conditions.IsTrue(stored(o.rig, o.raw), "Ready"), false)
		})
	}
}

func TestWithNoStampsASummaryKeptThroughAFailureVouchesForNothing(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) { o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true })
	o.wantError(o.pass(func(ctx context.Context, obj classic) error { _ = mark(ctx, obj); return errBoom }), "boom")
	o.editSpec(o.raw)
	o.must(o.pass(idle))
	o.equal("Ready", storedStatus(o.rig, o.raw, "Ready"), "Unknown")
}

func TestWithNoStampsASetterThatTimesItsChangesComesToRest(t *testing.T) {
	o := newOwn[classic](t, ownSchema)
	clock := time.Now()
	set := func(obj classic) { // the usual setter: a time moves only with a change
		clock = clock.Add(2 * time.Second)
		for i := range obj.Status.Conditions {
			if c := &obj.Status.Conditions[i]; c.Type == "Provisioned" && (c.Status != "True" || c.Reason != "Created" || c.Message != "it exists") {
				c.Status, c.Reason, c.Message, c.LastUpdateTime = "True", "Created", "it exists", metav1.NewTime(clock).Rfc3339Copy()
			}
		}
	}
	wait := func() {
		o.must(o.pass(func(_ context.Context, obj classic) error { set(obj); return status.WaitingForEvent("Soon", "") }))
	}
	wait()
	o.wantAtRest(o.raw, wait) // control, at generation 1
	o.must(o.pass(idle))
	o.editSpec(o.raw)
	wait()
	o.sent()
	for range 10 {
		wait()
	}
	o.equal("writes in ten identical passes", len(o.sent()), 0)
}

func TestWithNoStampsABodyMaySetEveryCondition(t *testing.T) {
	t.Run("the body still marks Ready", func(t *testing.T) {
		o := newOwn[classic](t, ownSchema)
		b := func(ctx context.Context, obj classic) error {
			conditions.MarkTrue(obj, "Ready", "Available", "up")
			return mark(ctx, obj)
		}
		o.must(o.pass(b))
		o.editSpec(o.raw)
		o.must(o.pass(b))
		o.want(healthy)
	})
	t.Run("no summary", func(t *testing.T) {
		o := newOwn(t, ownSchema, func(o *status.Options[classic]) {
			o.Conditions = conditions.NewSet("", conditions.Positive("Provisioned"))
		})
		o.must(o.pass(mark))
		o.editSpec(o.raw)
		o.must(o.pass(mark))
		o.want("Provisioned=True")
	})
}
