package fault

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
)

// Likeness says what situation a schedule brings about, from the broadest terms to the finest. Schedules with the
// same key at some level are alike in those terms, and a sample takes one of each before a second. 0 is no key.
type Likeness [4]uint64

var (
	mix  = snapshot.Mix
	text = snapshot.HashText
)

func number(n int) uint64 { return uint64(n) }

func (f Fault) kindKey() uint64 { return mix(text(string(f.Kind)), number(f.N), text(f.Of)) }

// state is the same for the points between which nothing has changed.
func (p point) state() uint64 { return mix(number(p.changes), number(p.effects)) }

// stateAt returns the state in which a fault at a point leaves the system.
func (t *Trace) stateAt(f Fault) uint64 {
	p := t.points[f.At-1]
	if f.Kind == CrashBefore || f.Kind == FailedWrite {
		return p.before
	}
	return p.state()
}

// RestartLikeness is for a stale restart of this run. Most such bugs show with a cache that has nothing yet, or lacks
// the latest step, when the operator has only begun on that step or has finished.
func (t *Trace) RestartLikeness(f Fault) (l Likeness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, kind := f.At-1, schema.ParseGroupKind(f.Of)
	count := func(changes int) (n int) {
		for _, c := range t.changes[:changes] {
			if c.kind == kind {
				n++
			}
		}
		return n
	}
	first, last := i, i
	for first > 0 && t.points[first].kind != Step {
		first--
	}
	for last+1 < len(t.points) && t.points[last+1].kind != Step {
		last++
	}
	began := 0
	if first > 0 {
		began = count(t.points[first-1].changes)
	}
	p := t.points[i]
	kept := count(p.changes) - f.N
	l[3] = mix(text(f.Of), number(kept), p.state())
	l[2] = mix(text(f.Of), number(kept), number(first))
	if p.state() != t.points[first].state() && p.state() != t.points[last].state() || kept != 0 && kept != began && f.N > 1 {
		return l
	}
	if l[1] = l[3]; t.reconciles(kind) {
		l[0] = l[3]
	}
	return l
}

// reconciles reports whether one of the operator's passes begins by reading a kind.
func (t *Trace) reconciles(kind schema.GroupKind) bool {
	return slices.ContainsFunc(t.passes, func(p *pass) bool { return p.UnderTest && len(p.calls) > 0 && p.calls[0].Key.GroupKind == kind })
}

// Writes returns what each write and side effect of the run was, and what it left.
func (t *Trace) Writes() map[uint64]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	writes := map[uint64]bool{}
	for _, p := range t.points {
		writes[p.write()] = true
	}
	return writes
}

func (p point) write() uint64 {
	if p.Result == nil {
		return p.Site
	}
	return mix(p.Site, p.Result())
}

// PairLikeness is for a second fault in this run, which has had one. First come the writes that only a recovery
// makes, which no single fault can strike, and then a fault that follows the first at once. usual is the Writes of the
// clean run.
func (t *Trace) PairLikeness(second Fault, usual map[uint64]bool) (l Likeness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.schedule[0]
	kinds, origin := mix(text(string(first.Kind)), second.kindKey()), t.site(first)
	distance, state := second.At-t.lastStruck.points, number(second.At)
	switch second.Kind {
	case EarlyStep, EarlyDelete:
		distance = second.At - t.lastStruck.moments
	case StaleRead:
		distance = second.At - t.lastStruck.changes
	default:
		state = t.stateAt(second)
		if p := t.points[second.At-1]; second.Kind != StaleRestart && !usual[p.write()] {
			l[0], l[1] = mix(second.kindKey(), p.Site), mix(second.kindKey(), p.write())
		}
	}
	if distance == 1 && second.Kind != StaleRestart {
		l[2] = mix(kinds, origin)
	}
	l[3] = mix(kinds, origin, number(t.lastStruck.changes), state)
	return l
}

// site says what a fault strikes, as far as that is a request or a change.
func (t *Trace) site(f Fault) uint64 {
	switch {
	case f.Kind.AtPoint() && f.At <= len(t.points):
		return t.points[f.At-1].Site
	case (f.Kind == StaleRead || f.Kind == Behind) && f.At <= len(t.changes):
		return text(t.changes[f.At-1].kind.Kind)
	}
	return 0
}

// Site says what a fault strikes in this run.
func (t *Trace) Site(f Fault) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.site(f)
}

// Aftermath is the same for the faults of one kind that leave the system in one state.
func (t *Trace) Aftermath(f Fault) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return mix(f.kindKey(), t.stateAt(f))
}

// Likeness is for another order or one more switch in this run. Those are alike if the same controllers meet, over
// the same kinds of call.
func (t *Trace) Likeness(f Fault) (l Likeness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.Kind == OtherOrder {
		c := t.choices[f.At-1]
		l[0] = mix(number(c.controllers[0]), number(c.controllers[f.N]))
		l[1] = mix(l[0], number(c.changes))
		return l
	}
	held := t.passes[f.At-1]
	describe := func(c call) uint64 {
		if c.Write {
			return mix(text(c.Key.Kind))
		}
		return text(c.Key.Kind)
	}
	l[0] = mix(text(held.Item), text(f.Of), describe(held.calls[f.N-2]), describe(held.calls[f.N-1]))
	l[1] = mix(l[0], number(held.calls[f.N-1].changes))
	return l
}
