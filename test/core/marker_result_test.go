package core_test

import (
	"context"
	"testing"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
)

// Needed may go by the reason Completed, so work is repeated if the guard loses it.
func TestGuardNeverLosesThatAnOperationCompleted(t *testing.T) {
	type marker = reentrancy.Marker[int]
	for name, c := range map[string]struct {
		option func(*status.Options[classic])
		// between comes after the run, and before the operation's next pass.
		between func(own[classic])
	}{
		"a pause at a new generation": {
			func(o *status.Options[classic]) { o.ObservedGeneration = status.GenerationOnEveryPass },
			func(o own[classic]) {
				o.editSpec(o.raw)
				o.must(o.pass(func(context.Context, classic) error { return status.Paused("") }))
			},
		},
		"the reset of another party's condition": {
			func(o *status.Options[classic]) { o.WrittenByOthers = []string{"Vetoed"} },
			func(o own[classic]) { o.editSpec(o.raw) },
		},
		"a restore from a backup": {
			func(*status.Options[classic]) {},
			func(o own[classic]) { o.patchStatus(o.raw, `{"observedGeneration":7}`) },
		},
		"Derive, in a pass that fails before the operation": {
			func(o *status.Options[classic]) {
				o.Derive = func(obj classic, _ status.Outcome) {
					for i := range obj.Status.Conditions {
						obj.Status.Conditions[i].Reason = "Fixed"
					}
				}
			},
			func(o own[classic]) {
				o.wantError(o.pass(func(context.Context, classic) error { return errBoom }), "boom")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOwn(t, ownSchema, c.option, func(o *status.Options[classic]) {
				o.Conditions = conditions.NewSet("Ready", conditions.Negative("Busy"), conditions.Negative("Vetoed"))
			})
			calls := 0
			operation, err := reentrancy.New(o.client, reentrancy.Options[classic, int]{
				Key: "example.com/work", Condition: "Busy",
				Needed: func(_ context.Context, obj classic) (int, bool, error) {
					return 1, conditions.Get(obj, "Busy").Stored.Reason != string(reentrancy.Completed), nil
				},
				Do:   func(context.Context, classic, marker) error { calls++; return nil },
				Done: func(context.Context, classic, marker) (bool, error) { return true, nil },
			})
			o.must(err)
			run := func() { o.must(pass(o.rig, o.guard, o.obj, operation.Wrap(does(idle[classic])))) }
			run()
			c.between(o)
			run()
			o.wantAtRest(o.raw, run)
			o.equal("calls of Do", calls, 1)
			o.want("Ready=True Busy=False")
		})
	}
}
