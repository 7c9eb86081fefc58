package operations_test

import (
	"context"
	"testing"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

// Needed may go by the reason Completed, so work is repeated if the guard loses it.
func TestGuardNeverLosesThatAnOperationCompleted(t *testing.T) {
	type marker = reentrancy.Marker[int]
	for name, c := range map[string]struct {
		option func(*status.Options[rig.Classic])
		// between comes after the run, and before the operation's next pass.
		between func(rig.Own[rig.Classic])
	}{
		"a pause at a new generation": {
			func(o *status.Options[rig.Classic]) { o.ObservedGeneration = status.GenerationOnEveryPass },
			func(o rig.Own[rig.Classic]) {
				o.EditSpec(o.Raw)
				o.Must(o.Reconcile(func(context.Context, rig.Classic) error { return status.Paused("") }))
			},
		},
		"the reset of another party's condition": {
			func(o *status.Options[rig.Classic]) { o.WrittenByOthers = []string{"Vetoed"} },
			func(o rig.Own[rig.Classic]) { o.EditSpec(o.Raw) },
		},
		"a restore from a backup": {
			func(*status.Options[rig.Classic]) {},
			func(o rig.Own[rig.Classic]) { o.PatchStatus(o.Raw, `{"observedGeneration":7}`) },
		},
		"Derive, in a pass that fails before the operation": {
			func(o *status.Options[rig.Classic]) {
				o.Derive = func(obj rig.Classic, _ status.Outcome) {
					for i := range obj.Status.Conditions {
						obj.Status.Conditions[i].Reason = "Fixed"
					}
				}
			},
			func(o rig.Own[rig.Classic]) {
				o.WantError(o.Reconcile(func(context.Context, rig.Classic) error { return rig.ErrBoom }), "boom")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn(t, rig.OwnSchema, c.option, func(o *status.Options[rig.Classic]) {
				o.Conditions = conditions.NewSet("Ready", conditions.Negative("Busy"), conditions.Negative("Vetoed"))
			})
			calls := 0
			operation, err := reentrancy.New(o.Client, reentrancy.Options[rig.Classic, int]{
				Key: "example.com/work", Condition: "Busy",
				Needed: func(_ context.Context, obj rig.Classic) (int, bool, error) {
					return 1, conditions.Get(obj, "Busy").Stored.Reason != string(reentrancy.Completed), nil
				},
				Do:   func(context.Context, rig.Classic, marker) error { calls++; return nil },
				Done: func(context.Context, rig.Classic, marker) (bool, error) { return true, nil },
			})
			o.Must(err)
			run := func() {
				o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, operation.Wrap(rig.Does(rig.Idle[rig.Classic]))))
			}
			run()
			c.between(o)
			run()
			o.WantAtRest(o.Raw, run)
			o.Equal("calls of Do", calls, 1)
			o.Want("Ready=True Busy=False")
		})
	}
}
