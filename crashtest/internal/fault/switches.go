package fault

import (
	"slices"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Pass describes one reconcile, or one turn of the garbage collector.
type Pass struct {
	// Item names its request in a token, and Controller is the number of its queue.
	Item       string
	Controller int
	// Concurrent is set if that controller has several workers.
	Concurrent bool
	UnderTest  bool
	// Inside is set if it runs while another pass is held.
	Inside bool
	// ReadyAfter is how many passes had begun when it became ready, and Cause the change that woke it, if one did.
	ReadyAfter, Cause int
	// Began is the virtual time. Asked is when it asked for the requeue that woke it, if one did.
	Began, Asked time.Time
}

// Directly is the Cause of a pass that a source or the collector asked for, at some time in the pass before.
const Directly = -1

type pass struct {
	Pass
	place
	// changes is how many there had been when it began.
	changes int
	calls   []call
}

type call struct {
	Access
	changes int
}

// Access is what a call touches. A Key with no name stands for a whole kind, and one with no kind for the
// outside systems.
type Access struct {
	Key   store.Key
	Write bool
}

func (a Access) conflicts(b Access) bool {
	return (a.Write || b.Write) && a.Key.GroupKind == b.Key.GroupKind && (a.Key == b.Key || a.Key.Name == "" || b.Key.Name == "")
}

// Begin adds a pass. Passes are numbered from 1, in the order of these calls.
func (t *Trace) Begin(p Pass) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passes = append(t.passes, &pass{Pass: p, changes: len(t.changes)})
}

// Call adds a call to a pass, and returns the items that are to run before it.
func (t *Trace) Call(number int, access Access) (items []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.passes[number-1]
	p.calls = append(p.calls, call{access, len(t.changes)})
	for i, f := range t.schedule {
		if f.Kind == Switch && f.At == number && f.N == len(p.calls) {
			t.markStruck(i)
			items = append(items, f.Of)
		}
	}
	return items
}

// NextSwitches lists this run's schedule with one more switch: a pass that ran later acts between two calls of
// an earlier one. It leaves out those where the two touch different objects.
func (t *Trace) NextSwitches() (schedules []Schedule) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := Fault{At: 1}
	if n := len(t.schedule); n > 0 {
		last = t.schedule[n-1]
	}
	for i := last.At - 1; i < len(t.passes); i++ {
		held := t.passes[i]
		if !held.UnderTest || held.Inside || held.idle {
			continue
		}
		first := 1
		if i == last.At-1 {
			first = max(first, last.N-1)
		}
		for _, other := range t.rivals(i) {
			for c := first; c < len(held.calls); c++ {
				ready := other.ReadyAfter <= i || other.Cause > 0 && other.Cause <= held.calls[c].changes ||
					other.Cause == Directly && other.ReadyAfter == i+1 || t.canAwait(i, other)
				if ready && held.matters(c, other) {
					schedules = append(schedules, t.schedule.With(Fault{Kind: Switch, At: i + 1, N: c + 1, Of: other.Item}))
				}
			}
		}
	}
	return schedules
}

// MaxHold is how long a call may be held for a stand-in's requeue.
const MaxHold = time.Minute

// canAwait reports whether the pass at an index is its item's last before a stand-in's requeue, and close to it.
func (t *Trace) canAwait(index int, standIn *pass) bool {
	held := t.passes[index]
	if standIn.UnderTest || standIn.Asked.IsZero() || standIn.Asked.After(held.Began) || standIn.Began.Sub(held.Began) > MaxHold {
		return false
	}
	next := slices.IndexFunc(t.passes[index+1:], func(p *pass) bool { return p == standIn || p.Item == held.Item })
	return t.passes[index+1+next] == standIn
}

// rivals returns the next pass of each item that could run beside the pass at an index.
func (t *Trace) rivals(index int) (rivals []*pass) {
	held := t.passes[index]
	seen := map[string]bool{held.Item: true}
	for _, p := range t.passes[index+1:] {
		if !p.Inside && !seen[p.Item] && (p.Controller != held.Controller || held.Concurrent) {
			seen[p.Item] = true
			rivals = append(rivals, p)
		}
	}
	return rivals
}

// matters reports whether it can make a difference that another pass acts just before the call at an index.
// The other's calls are those of the run in which it came later, when it may have found less to do. So one
// conflict with either neighbouring call is enough.
func (p *pass) matters(index int, other *pass) bool {
	conflicts := func(c call) bool {
		return slices.ContainsFunc(other.calls, func(o call) bool { return o.conflicts(c.Access) })
	}
	return conflicts(p.calls[index]) || conflicts(p.calls[index-1])
}
