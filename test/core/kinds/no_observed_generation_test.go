package kinds_test

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestWithNoStampsAnInputThatIsSetAgainNeverFlickers(t *testing.T) {
	ownSetter := func(_ context.Context, obj rig.Classic) error {
		for i := range obj.Status.Conditions {
			if c := &obj.Status.Conditions[i]; c.Type == "Provisioned" {
				c.Status, c.Reason, c.Message = "True", "Created", "it exists"
			}
		}
		return nil
	}
	flushes := func(ctx context.Context, obj rig.Classic) error {
		if err := status.Flush(ctx); err != nil {
			return err
		}
		_ = rig.Mark(ctx, obj)
		return status.Flush(ctx)
	}
	for name, body := range map[string]func(context.Context, rig.Classic) error{"by Mark": rig.Mark[rig.Classic], "by its own setter": ownSetter, "between flushes": flushes} {
		t.Run(name, func(t *testing.T) {
			var reports []status.Report
			o := rig.NewOwn(t, rig.OwnSchema, rig.Reporting[rig.Classic](&reports))
			o.Must(o.Reconcile(rig.Mark))
			o.EditSpec(o.Raw)
			reports = nil
			o.Must(o.Reconcile(body))
			o.Want(healthy)
			for _, report := range reports {
				o.Equal("input", conditions.Get(report.Object, "Provisioned").Stored.Status, metav1.ConditionTrue)
				o.Equal("its message", conditions.Get(report.Object, "Provisioned").Stored.Message, "it exists")
			}
			o.Equal("generation", o.StoredJSON(o.Raw, "observedGeneration"), "2")
		})
	}
}

func TestWithNoStampsOnlyTheFunctionsMarkProvesAnInput(t *testing.T) {
	for name, body := range map[string]func(rig.Own[rig.Classic], context.Context, rig.Classic) error{
		"it reads the object again": func(o rig.Own[rig.Classic], ctx context.Context, obj rig.Classic) error {
			return o.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		},
		"it writes the status itself": func(o rig.Own[rig.Classic], ctx context.Context, obj rig.Classic) error {
			return o.Client.Status().Update(ctx, obj)
		},
		"it flushes": func(_ rig.Own[rig.Classic], ctx context.Context, _ rig.Classic) error { return status.Flush(ctx) },
		"another writer comes first": func(o rig.Own[rig.Classic], _ context.Context, _ rig.Classic) error {
			o.PatchStatus(o.Raw, `{"phase":"theirs"}`)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
			o.Must(o.Reconcile(rig.Mark))
			o.EditSpec(o.Raw)
			result, err := rig.ReconcileIn(o.Context(), o.Guard, o.Object, rig.Does(func(ctx context.Context, obj rig.Classic) error { return body(o, ctx, obj) }))
			o.Must(err)
			o.Want(unproven)
			o.Equal("result", result, reconcile.Result{RequeueAfter: time.Second})
		})
	}
}

func TestWithNoStampsAWaitLeavesTheInputsAsTheyAre(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	o.Must(o.Reconcile(rig.Mark))
	o.EditSpec(o.Raw)
	wait := func() {
		o.Must(o.Reconcile(func(_ context.Context, obj rig.Classic) error {
			o.Equal("what the body finds", conditions.Get(obj, "Provisioned").Stored.Status, metav1.ConditionTrue)
			return status.Waiting("Soon", "", 0)
		}))
	}
	wait()
	o.WantAtRest(o.Raw, wait)
	o.Want("Ready=False Provisioned=True Reconciling=True")
	o.Equal("message", conditions.Get(rig.Stored(o.Rig, o.Raw), "Provisioned").Stored.Message, "it exists")
	o.Equal("what a reader sees", conditions.StatusOf(rig.Stored(o.Rig, o.Raw), "Provisioned"), metav1.ConditionUnknown)
}

func TestWithNoStampsAFailureOfAnEarlierSpecIsCleared(t *testing.T) {
	o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) { o.FailureCondition = "Degraded" })
	o.Must(o.Reconcile(rig.Mark))
	o.WantError(o.Reconcile(func(context.Context, rig.Classic) error { return rig.ErrBoom }), "boom")
	o.EditSpec(o.Raw)
	o.Must(o.Reconcile(rig.Mark))
	o.Want(healthy)
}

func TestWithNoStampsAnOperationKeepsItsResult(t *testing.T) {
	o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Busy"))
	})
	operation, err := reentrancy.New(o.Client, reentrancy.Options[rig.Classic, int]{
		Key: "example.com/work", Condition: "Busy",
		Needed: func(_ context.Context, obj rig.Classic) (int, bool, error) { return 1, obj.Status.Phase == "", nil },
		Do:     func(context.Context, rig.Classic, reentrancy.Marker[int]) error { return nil },
		Done:   func(context.Context, rig.Classic, reentrancy.Marker[int]) (bool, error) { return true, nil },
		Record: func(_ context.Context, obj rig.Classic, _ reentrancy.Outcome[int]) error {
			obj.Status.Phase = "Done"
			return nil
		},
	})
	o.Must(err)
	for range 2 {
		o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, operation.Wrap(rig.Does(rig.Idle[rig.Classic]))))
		o.WantStored(o.Raw, "Ready=True/Satisfied@0 Busy=False/Completed@0")
		o.EditSpec(o.Raw)
	}
}

func TestWithNoStampsAReconcileOnAnOldSpecIsSuperseded(t *testing.T) {
	for name, policy := range map[string]status.GenerationPolicy{"set on every pass": status.GenerationOnEveryPass, "set by the body": status.GenerationSetByBody} {
		t.Run(name, func(t *testing.T) {
			opt := func(o *status.Options[rig.Classic]) { o.ObservedGeneration = policy }
			o := rig.NewOwn(t, rig.OwnSchema, opt)
			waits := func(_ context.Context, obj rig.Classic) error {
				obj.Status.ObservedGeneration = obj.Generation
				conditions.MarkFalse(obj, "Provisioned", "Creating", "")
				return status.Waiting("Soon", "", 0)
			}
			o.Must(o.Reconcile(waits))
			old := o.Object.DeepCopyObject().(rig.Classic)
			o.Must(o.Client.Get(o.Context(), client.ObjectKeyFromObject(old), old))
			o.EditSpec(o.Raw)
			o.Must(o.Reconcile(waits))
			err := rig.Overtaken(o.Rig, rig.NewGuard(o.Rig, opt), old, rig.Does(func(ctx context.Context, obj rig.Classic) error {
				obj.Status.ObservedGeneration = obj.Generation
				return rig.Mark(ctx, obj)
			}))
			o.WantConflict(err)
			o.Equal("Ready for generation 2", conditions.IsTrue(rig.Stored(o.Rig, o.Raw), "Ready"), false)
		})
	}
}

func TestWithNoStampsASummaryKeptThroughAFailureVouchesForNothing(t *testing.T) {
	o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) { o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true })
	o.WantError(o.Reconcile(func(ctx context.Context, obj rig.Classic) error { _ = rig.Mark(ctx, obj); return rig.ErrBoom }), "boom")
	o.EditSpec(o.Raw)
	o.Must(o.Reconcile(rig.Idle))
	o.Equal("Ready", rig.StoredStatus(o.Rig, o.Raw, "Ready"), "Unknown")
}

func TestWithNoStampsASetterThatTimesItsChangesComesToRest(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	clock := time.Now()
	set := func(obj rig.Classic) { // the usual setter: a time moves only with a change
		clock = clock.Add(2 * time.Second)
		for i := range obj.Status.Conditions {
			if c := &obj.Status.Conditions[i]; c.Type == "Provisioned" && (c.Status != "True" || c.Reason != "Created" || c.Message != "it exists") {
				c.Status, c.Reason, c.Message, c.LastUpdateTime = "True", "Created", "it exists", metav1.NewTime(clock).Rfc3339Copy()
			}
		}
	}
	wait := func() {
		o.Must(o.Reconcile(func(_ context.Context, obj rig.Classic) error { set(obj); return status.WaitingForEvent("Soon", "") }))
	}
	wait()
	o.WantAtRest(o.Raw, wait) // control, at generation 1
	o.Must(o.Reconcile(rig.Idle))
	o.EditSpec(o.Raw)
	wait()
	o.Sent()
	for range 10 {
		wait()
	}
	o.Equal("writes in ten identical passes", len(o.Sent()), 0)
}

func TestWithNoStampsAFunctionMaySetEveryCondition(t *testing.T) {
	t.Run("the body still marks Ready", func(t *testing.T) {
		o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
		b := func(ctx context.Context, obj rig.Classic) error {
			conditions.MarkTrue(obj, "Ready", "Available", "up")
			return rig.Mark(ctx, obj)
		}
		o.Must(o.Reconcile(b))
		o.EditSpec(o.Raw)
		o.Must(o.Reconcile(b))
		o.Want(healthy)
	})
	t.Run("no summary", func(t *testing.T) {
		o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) {
			o.Conditions = conditions.NewSet("", conditions.Positive("Provisioned"))
		})
		o.Must(o.Reconcile(rig.Mark))
		o.EditSpec(o.Raw)
		o.Must(o.Reconcile(rig.Mark))
		o.Want("Provisioned=True")
	})
}

func TestKeptSummaryIsNotRaisedWhileNoGenerationIsStored(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema, func(o *status.Options[rig.Classic]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Informational("Degraded"))
		o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true
	})
	err := o.Reconcile(func(ctx context.Context, obj rig.Classic) error { return errors.Join(rig.Mark(ctx, obj), rig.ErrBoom) })
	o.Equal("failed", errors.Is(err, rig.ErrBoom), true)
	o.EditSpec(o.Raw)
	o.Equal("Ready for the new spec", conditions.IsTrue(rig.Stored(o.Rig, o.Raw), "Ready"), false)
}
