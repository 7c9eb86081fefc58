package run

import (
	"context"
	"errors"
	"runtime"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// One pass that goes beyond either of these is taken to loop for ever.
const maxCalls, maxWrites = 20000, 1000

// programName is the operator's field manager, which a server takes from the user agent.
const programName = "manager"

// caller serves one client of one process.
type caller struct {
	run          *run
	process      *process
	client       client.Client
	fieldManager string
	// awaitsManager is set if its cache cannot be read before the manager has begun.
	awaitsManager bool
	// ownWrites is set if its cached reads wait for its own writes.
	ownWrites bool
}

type callerKey struct{}

func (p *process) newCaller(name string) *caller {
	c := &caller{run: p.run, process: p, fieldManager: name}
	if p.underTest {
		c.fieldManager, c.ownWrites = programName, p.run.Reads.OwnWrites
	}
	c.client = apiclient.New(p.run.Kinds, c)
	return c
}

// Context implements apiclient.Backend.
func (c *caller) Context() context.Context {
	return context.WithValue(c.process.Context(), callerKey{}, c)
}

// alive ends the goroutine of a dead process, which is how its deferred writes come to nothing.
func (c *caller) alive() error {
	switch {
	case c.run.over.Load():
		return errors.New("crashtest: this client belongs to a run that is over: build the reconciler anew in Scenario.Setup or Controller.New")
	case c.process.Dead() && c.process.DiedContended():
		return errors.New("crashtest: the process has crashed")
	case c.process.Dead() || c.run.verdict.isHalted():
		runtime.Goexit()
	}
	return nil
}

// enter returns once the caller may make a call. Whatever the schedule puts before that call has then happened.
func (c *caller) enter(ctx context.Context, access fault.Access, label func() string) (*scheduler.Task, error) {
	if err := c.alive(); err != nil {
		return nil, err
	}
	r := c.run
	t := c.process.Enter(ctx, access.Write, label)
	calls, writes := t.Count(access.Write)
	switch {
	case calls > maxCalls:
		r.verdict.fail(check.Findingf(check.Hung, check.Gist(t.Name), "%s made %d requests without returning, and goes on", t.Name, maxCalls))
	case writes > maxWrites && c.process.underTest:
		r.verdict.fail(check.Findingf(check.Hung, check.Gist(t.Name), "%s made %d writes and side effects in one pass, and goes on", t.Name, maxWrites))
	case t.Item != nil && !c.process.Dead():
		for _, item := range r.trace.Call(t.Pass, access) {
			r.switchTo(t, item)
		}
		if access.Write && writes == 1 && c.process.underTest {
			r.moment(t)
		}
	}
	return t, c.alive()
}
