package run

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

func (r *run) stepName(i int) string {
	if name := r.Steps[i].Name; name != "" {
		return fmt.Sprintf("step %d (%s)", i+1, name)
	}
	return fmt.Sprintf("step %d", i+1)
}

// asUser starts a task with the user's client.
func (r *run) asUser(name string, fn func(context.Context, client.Client) error, after func(*scheduler.Task, scheduler.Outcome)) *scheduler.Task {
	c := r.user.newCaller("user")
	var own *scheduler.Task
	return r.user.Go(name, scheduler.Call, func(t *scheduler.Task) error {
		own = t
		return fn(t.Context(c.Context()), c.client)
	}, func(o scheduler.Outcome) { after(own, o) })
}

func (r *run) startStep(after func(*scheduler.Task, scheduler.Outcome)) *scheduler.Task {
	i := r.script.begin()
	r.scheduler.Unmute()
	r.timeline.Begin(r.stepName(i), "")
	return r.asUser(r.stepName(i), r.Steps[i].Do, after)
}

// takeStep starts the next step at its own time. The system goes on while a step waits.
func (r *run) takeStep() {
	i, operator := r.script.upcoming(), r.operator.Load()
	// A fault does not move a timed step. So one that has held the operator up makes the step an early one.
	early := r.timed(i) && r.trace.AnyStruck() && (r.long.active() || operator.Dead() || operator.cache.Lagging() || r.script.hindered(i))
	if early {
		r.hurry.CompareAndSwap(nil, &hurry{spare: r.Baseline.spareBefore(i, i)})
		r.script.movedOn()
	}
	r.startStep(func(t *scheduler.Task, o scheduler.Outcome) {
		if !early && !r.script.raced() {
			r.checkOutcome(t.Name, o)
		} else if r.Baseline.acts[i].wrote && failed(o) {
			r.verdict.cancel()
		}
		r.script.arm()
		if _, f := r.trace.Reach(fault.Step, uint64(i)); f.Kind != "" {
			r.operator.Load().crash(f, "CRASH, before the operator has seen the step")
		}
		r.moment(t)
	})
	r.scheduler.Wait()
}

func failed(o scheduler.Outcome) bool { return o.Err != nil || o.Panic != nil || o.Exited }

func (r *run) checkExpectation() {
	if r.Expect != nil && !r.script.raced() {
		r.finish(r.asUser("Scenario.Expect", func(ctx context.Context, c client.Client) error { return r.Expect(ctx, c) },
			func(t *scheduler.Task, o scheduler.Outcome) { r.checkOutcome(t.Name, o) }))
	}
}

func (r *run) checkOutcome(name string, o scheduler.Outcome) {
	if r.mustReturn(name, o) && o.Err != nil {
		r.verdict.report(check.Findingf(check.Unexpected, name+": "+check.Gist(o.Err.Error()), "%s: %v", name, o.Err))
	}
}

// moment is a place at which the next step can land early. held is the caller's task, or nil for the driver.
func (r *run) moment(held *scheduler.Task) {
	next, waiting := r.script.waiting()
	if !waiting {
		return
	}
	f := r.trace.Moment(next)
	if f.Kind == "" {
		return
	}
	last, ok := map[fault.Kind]func(int) (int, bool){
		fault.EarlyStep: r.Baseline.earlyTarget, fault.EarlyDelete: r.Baseline.earlyDeletion, fault.EarlySteps: r.Baseline.lastBeforeStuck,
	}[f.Kind](next)
	if !ok {
		r.verdict.cancel()
		return
	}
	if held != nil {
		held.Exclude()
	}
	r.hurry.Store(&hurry{spare: r.Baseline.spareBefore(next, last), deleted: f.Kind == fault.EarlyDelete})
	r.timeline.Faultf("EARLY: %s does not wait for the system to settle", r.stepName(last))
	for i := next; i <= last; i++ {
		t := r.startStep(func(_ *scheduler.Task, o scheduler.Outcome) {
			// A step that finds nothing to act on yet is no user's doing.
			if i == last && (failed(o) || !r.script.done()[i].wrote) {
				r.verdict.cancel()
			}
			r.script.arm()
		})
		if r.await(held, t); !t.Ended() && i < last {
			r.verdict.cancel()
			return
		}
	}
}
