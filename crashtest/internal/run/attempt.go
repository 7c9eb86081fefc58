package run

import (
	"cmp"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// action is a write or a side effect.
type action struct {
	point  fault.PointKind
	target target
	// key names the object, or has only the name of the side effect.
	key      store.Key
	site     uint64
	describe func() string
	// do also returns the object that it has stored, if any.
	do func() (happened bool, stored *store.Object, _ error)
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
		at, f = r.trace.Reach(a.point, a.site)
	}
	fails := func(err error) error {
		r.health.Tried(t.Name, check.Attempt{Target: a.key, Err: err, Injected: true})
		return err
	}
	switch {
	case f.Kind == fault.CrashBefore:
		p.crash(f, "CRASH, just before "+a.describe())
		return c.alive()
	case f.Kind == fault.FailedWrite:
		r.timeline.Faultf("FAILURE: %s returns an error, and does not happen", a.describe())
		r.moment(t)
		return fails(a.failed())
	case f.Kind == fault.LastingError:
		r.beginLongFault(f.Kind, a.target)
		r.timeline.Faultf("FAILURE: %s returns an error, and so does %s for %v", a.describe(), a.target.every(), r.errorsLast())
		return fails(a.failed())
	case p.underTest && r.keepsFailing(a.target):
		r.timeline.Request(t.Name, func() string { return a.describe() + ": fails" })
		return fails(a.failed())
	}

	happened, stored, err := a.do()
	if p.underTest && !p.Dead() {
		r.trace.Leave(at, r.digest(stored))
		r.health.Tried(t.Name, check.Attempt{Target: a.key, Err: err})
	}
	switch {
	case p.Dead():
	case f.Kind == fault.LostReply:
		r.timeline.Faultf("LOST REPLY: the caller gets a timeout instead")
		r.moment(t)
		err = a.lost()
	case f.Kind != "":
		p.crash(f, "CRASH")
	case happened:
		r.moment(t)
	}
	return cmp.Or(c.alive(), err)
}

// steadyNames masks alike in every run, and at any time in one.
func (r *run) steadyNames() snapshot.Names {
	names := r.cluster.Names()
	names.UID = func(string) string { return "" }
	return names
}

func (r *run) steady(text string) string { return r.Comparison.Masker.Text(text, r.steadyNames()) }

type digestKey struct{}

// digest returns a function that sums up an object, or nil for none.
func (r *run) digest(o *store.Object) func() uint64 {
	if o == nil {
		return nil
	}
	return func() uint64 {
		return store.Derived(o, digestKey{}, func() uint64 { return r.Comparison.Masker.Hash(o.Object, r.steadyNames()) })
	}
}

func (t target) every() string {
	if t.effect != "" {
		return "every such call"
	}
	return "every write to a " + t.kind.Kind
}
