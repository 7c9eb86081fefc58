package run

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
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

// running holds the runs that are under way, by their bubble.
var running sync.Map

// register returns what undoes it.
func (r *run) register() func() {
	name := bubble.Current()
	running.Store(name, r)
	return func() { running.Delete(name) }
}

// reportForeign fails a run whose operator has made a side effect with a context that is not its own. Reset, steps,
// stand-ins and webhooks may use any.
func reportForeign(e Effect) {
	found, _ := running.Load(bubble.Current())
	r, ok := found.(*run)
	if !ok || r.operator.Load() == nil || r.admitting.Load() != nil {
		return
	}
	if other, _ := r.scheduler.Oldest(r.user.Process, r.standIns.Process); other == nil {
		r.verdict.report(check.Findingf(check.Unobserved, "side effect "+e.Name,
			"the operator calls SideEffect for %q with a context that is not from crashtest, so it is not counted either", e.Name))
	}
}

// SideEffect makes do a place where faults strike, if the context is from a run.
func SideEffect(ctx context.Context, e Effect, do func() error) error {
	c, ok := ctx.Value(callerKey{}).(*caller)
	if !ok {
		reportForeign(e)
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
		key: store.Key{Name: e.Name}, site: snapshot.HashText(e.Name),
		failed: func() error { return errors.New("crashtest: the outside system is unavailable") },
		lost: func() error {
			return fmt.Errorf("crashtest: no reply from the outside system: %w", context.DeadlineExceeded)
		},
		do: func() (bool, *store.Object, error) {
			err := do()
			// The fake may have slept. What it did counts even if the process has died meanwhile.
			c.process.Enter(ctx, true, e.String)
			if err != nil {
				r.timeline.Effectf(t.Name, "%s: %v", e, err)
				return false, nil, err
			}
			r.writing.Lock()
			defer r.writing.Unlock()
			r.timeline.Effectf(t.Name, "%s", e)
			r.ledger.Effect(e.Name, e.Key, e.Repeatable)
			r.checkInvariants(View{})
			return true, nil, nil
		},
	})
}
