package run

import (
	"cmp"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// action is a write or a side effect.
type action struct {
	point    fault.PointKind
	target   target
	describe func() string
	do       func() (happened bool, _ error)
	// failed and lost make the errors for one that does not happen, and for one whose reply is lost.
	failed, lost func() error
}

// attempt does an action, unless a fault has other plans. It may not return if the process crashes.
func (c *caller) attempt(t *scheduler.Task, a action) error {
	r, p := c.run, c.process
	var (
		at int
		f  fault.Fault
	)
	if p.underTest {
		at, f = r.trace.Reach(a.point)
	}
	switch {
	case f.Kind == fault.CrashBefore:
		p.crash(f, "CRASH, just before "+a.describe())
		return c.alive()
	case f.Kind == fault.FailedWrite:
		r.timeline.Faultf("FAILURE: %s returns an error, and does not happen", a.describe())
		return a.failed()
	case f.Kind == fault.LastingError:
		r.long.begin(f.Kind, a.target)
		r.timeline.Faultf("FAILURE: %s returns an error, and so does %s for %v", a.describe(), a.target.every(), r.errorsLast())
		return a.failed()
	case p.underTest && r.keepsFailing(a.target):
		r.timeline.Request(t.Name, func() string { return a.describe() + ": fails" })
		return a.failed()
	}

	happened, err := a.do()
	if p.underTest && !p.Dead() {
		r.trace.Leave(at)
	}
	switch {
	case p.Dead():
	case f.Kind == fault.LostReply:
		r.timeline.Faultf("LOST REPLY: the caller gets a timeout instead")
		err = a.lost()
	case f.Kind != "":
		p.crash(f, "CRASH")
	case happened:
		r.moment(t)
	}
	return cmp.Or(c.alive(), err)
}

func (t target) every() string {
	if t.effect != "" {
		return "every such call"
	}
	return "every write to a " + t.kind.Kind
}
