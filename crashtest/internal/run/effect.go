package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// Effect is a call that changes something outside the cluster.
type Effect struct {
	Name, Key  string
	Repeatable bool
}

func (e Effect) String() string {
	if e.Key == "" {
		return fmt.Sprintf("side effect %q", e.Name)
	}
	return fmt.Sprintf("side effect %q with key %q", e.Name, e.Key)
}

// SideEffect makes do a place where faults strike, if the context is from a run.
func SideEffect(ctx context.Context, e Effect, do func() error) error {
	c, ok := ctx.Value(callerKey{}).(*caller)
	if !ok {
		return do()
	}
	r := c.run
	if e.Name == "" || do == nil {
		r.verdict.abort(errors.New("SideEffect needs an Effect.Name and a function"))
	}
	t, err := c.enter(ctx, fault.Access{Write: true}, e.String)
	if err != nil {
		return err
	}
	return c.attempt(t, action{
		point: fault.Effect, target: target{effect: e.Name}, describe: e.String,
		failed: func() error { return errors.New("crashtest: the outside system is unavailable") },
		lost: func() error {
			return fmt.Errorf("crashtest: no reply from the outside system: %w", context.DeadlineExceeded)
		},
		do: func() (bool, error) {
			err := do()
			// The fake may have slept. What it did counts even if the process has died meanwhile.
			c.process.Enter(ctx, true, e.String)
			if err != nil {
				r.timeline.Effectf(t.Name, "%s: %v", e, err)
				return false, err
			}
			r.writing.Lock()
			defer r.writing.Unlock()
			r.timeline.Effectf(t.Name, "%s", e)
			r.ledger.Effect(e.Name, e.Key, e.Repeatable)
			r.checkInvariants(View{})
			return true, nil
		},
	})
}
