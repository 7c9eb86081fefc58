package fault

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Trace numbers the places of one run at which faults could strike, and says where its schedule does.
type Trace struct {
	mu       sync.Mutex
	schedule Schedule
	// struck has an entry for each fault of the schedule.
	struck     []bool
	lastStruck Position

	points  []point
	changes []change
	choices []choice
	moments []moment
	passes  []*pass
	effects int
	// cached holds the kinds that the operator watches or reads from its cache.
	cached map[schema.GroupKind]bool
	// overtook holds the controllers that ran while other work waited.
	overtook map[int]bool
	spared   bool
}

// PointKind says what a point is.
type PointKind int

// The kinds of points.
const (
	Write PointKind = iota
	Effect
	Step
)

// place is what all places have. An idle one only repeats a resync that changes nothing, and gets no fault.
type place struct{ idle bool }

type point struct {
	place
	kind PointKind
	Request
	// changes and effects are how many there have been once it has passed, and before is the state that it met.
	changes, effects int
	before           uint64
}

// Request says what is done at a point, in terms that are the same in every run.
type Request struct {
	// Site stands for the verb and the object, or for the side effect.
	Site uint64
	// Result stands for the object that was stored. It is nil if none was.
	Result func() uint64
}

type change struct {
	place
	kind schema.GroupKind
	// withheld is set if the informer was already behind.
	withheld bool
}

type choice struct {
	place
	controllers []int
	changes     int
}

type moment struct {
	place
	nextStep int
}

// Position is how far a run has come.
type Position struct{ points, changes, choices, moments, passes int }

// After reports whether a point, change or choice lies between the two.
func (p Position) After(other Position) bool {
	return p.points > other.points || p.changes > other.changes || p.choices > other.choices
}

// NewTrace starts the trace of a run.
func NewTrace(s Schedule) *Trace {
	return &Trace{schedule: s, struck: make([]bool, len(s)), cached: map[schema.GroupKind]bool{}, overtook: map[int]bool{}}
}

// Position returns the present one.
func (t *Trace) Position() Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.position()
}

func (t *Trace) position() Position {
	return Position{len(t.points), len(t.changes), len(t.choices), len(t.moments), len(t.passes)}
}

// LastStruck returns where the latest fault struck.
func (t *Trace) LastStruck() Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lastStruck
}

// AllStruck reports whether the run has reached every fault of its schedule.
func (t *Trace) AllStruck() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.Contains(t.struck, false)
}

// AnyStruck reports whether the run has reached a fault.
func (t *Trace) AnyStruck() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.struck, true)
}

// Spare keeps faults from striking, or lets them again.
func (t *Trace) Spare(spared bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spared = spared
}

func (t *Trace) strike(at int, kinds ...Kind) Fault {
	for i, f := range t.schedule {
		if !t.spared && f.At == at && slices.Contains(kinds, f.Kind) {
			t.markStruck(i)
			return f
		}
	}
	return Fault{}
}

func (t *Trace) markStruck(i int) {
	if !t.struck[i] {
		t.struck[i], t.lastStruck = true, t.position()
	}
}

// Reach adds a point, and returns its number and its fault.
func (t *Trace) Reach(kind PointKind, site uint64) (int, Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := point{kind: kind, Request: Request{Site: site}, changes: len(t.changes), effects: t.effects}
	p.before = p.state()
	t.points = append(t.points, p)
	at := len(t.points)
	if kind == Step {
		return at, t.strike(at, CrashAfter, StaleRestart, Outage)
	}
	return at, t.strike(at, CrashBefore, CrashAfter, FailedWrite, LostReply, StaleRestart, Outage, LastingError)
}

// Leave is called once the write or side effect at a point is over. result may be nil.
func (t *Trace) Leave(at int, result func() uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.points[at-1]
	if p.kind == Effect {
		t.effects++
	}
	p.changes, p.effects, p.Result = len(t.changes), t.effects, result
}

// Crashed notes that no further fault can strike before this position.
func (t *Trace) Crashed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastStruck = t.position()
}

// Change adds a change, and returns its fault. One that an informer has missed already has none.
func (t *Trace) Change(kind schema.GroupKind, withheld bool) Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes = append(t.changes, change{kind: kind, withheld: withheld})
	if withheld {
		return Fault{}
	}
	return t.strike(len(t.changes), StaleRead, Behind)
}

// Cached notes that the operator has an informer for a kind.
func (t *Trace) Cached(kind schema.GroupKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cached[kind] = true
}

// Choose returns the index of the waiting pass to run. controllers has the controller of each, longest wait
// first, with 0 for the garbage collector.
func (t *Trace) Choose(controllers []int) (index int) {
	if len(controllers) < 2 {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.choices = append(t.choices, choice{controllers: controllers, changes: len(t.changes)})
	for i, f := range t.schedule {
		if f.Kind == OtherOrder && f.At == len(t.choices) && f.N < len(controllers) {
			t.markStruck(i)
			index = f.N
		}
	}
	chosen := controllers[index]
	if other := slices.IndexFunc(controllers, func(c int) bool { return c != chosen }); chosen > 0 && other >= 0 {
		t.overtook[chosen] = true
		if t.strike(chosen, Slowness).Kind != "" {
			return other
		}
	}
	return index
}

// Moment adds a moment at which the next step could land early, and returns its fault.
func (t *Trace) Moment(nextStep int) Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moments = append(t.moments, moment{nextStep: nextStep})
	return t.strike(len(t.moments), EarlyStep, EarlyDelete, EarlySteps)
}

// MarkIdle keeps faults from the places since a position, and returns how many of them are points.
func (t *Trace) MarkIdle(since Position) (points int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := since.points; i < len(t.points); i++ {
		t.points[i].idle = true
	}
	for i := since.changes; i < len(t.changes); i++ {
		t.changes[i].idle = true
	}
	for i := since.choices; i < len(t.choices); i++ {
		t.choices[i].idle = true
	}
	for i := since.moments; i < len(t.moments); i++ {
		t.moments[i].idle = true
	}
	for _, p := range t.passes[since.passes:] {
		p.idle = true
	}
	return len(t.points) - since.points
}

// Count returns how many writes and side effects faults can strike, and how many points are idle.
func (t *Trace) Count() (writes, effects, idle int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.points {
		switch {
		case p.idle:
			idle++
		case p.kind == Write:
			writes++
		case p.kind == Effect:
			effects++
		}
	}
	return writes, effects, idle
}
