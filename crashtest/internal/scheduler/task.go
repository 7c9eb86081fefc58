package scheduler

import (
	"context"
	"runtime/debug"
	"slices"
	"time"
)

// Kind says how long a task is expected to last.
type Kind int

const (
	// Call is a pass, a step, a setup function or the delivery of events. It must return.
	Call Kind = iota
	// Background is a runnable, which may last as long as its process.
	Background
)

// Task is one call of the code under test, with the goroutines that it starts.
type Task struct {
	Name string
	// Item is set if the task is a pass, and Pass then numbers it from 1.
	Item *Item
	Pass int

	process *Process
	kind    Kind
	number  int
	began   time.Time
	done    chan struct{}

	priority       int
	claimed, ended bool
	calls, writes  int
	lastCall       time.Time
}

// Outcome is how a task's function ended.
type Outcome struct {
	Err error
	// Panic is the value that it panicked with, and Stack where.
	Panic any
	Stack []byte
	// Exited is set if it ended its goroutine.
	Exited bool
}

type taskKey struct{}

// Context marks ctx, so that calls with it count as the task's from any goroutine.
func (t *Task) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, taskKey{}, t)
}

// Go starts a task in a new goroutine. after is told how fn ended, unless the process has died.
func (p *Process) Go(name string, kind Kind, fn func(*Task) error, after func(Outcome)) *Task {
	p.s.mu.Lock()
	t := p.begin(name, kind)
	p.s.mu.Unlock()
	go func() {
		defer t.End()
		t.Run(func() error { return fn(t) }, after)
	}()
	return t
}

func (p *Process) begin(name string, kind Kind) *Task {
	s := p.s
	s.begun++
	t := &Task{Name: name, process: p, kind: kind, number: s.begun, began: time.Now(), done: make(chan struct{})}
	s.tasks, s.current = append(s.tasks, t), t
	return t
}

// Run makes the calling goroutine the task's own, and calls fn. after is told how that ended, unless the
// process has died.
func (t *Task) Run(fn func() error, after func(Outcome)) {
	outcome := Outcome{Exited: true}
	defer func() {
		if value := recover(); value != nil {
			outcome = Outcome{Panic: value, Stack: debug.Stack()}
		}
		if t.process.Dead() {
			return
		}
		if t.Exclude(); !t.process.Dead() {
			after(outcome)
		}
	}()
	growStack(0)
	outcome = Outcome{Err: onOwnGoroutine(fn)}
}

// End is called once the task's goroutine has nothing more to do for it.
func (t *Task) End() {
	s := t.process.s
	s.mu.Lock()
	defer s.mu.Unlock()
	t.ended = true
	s.tasks = slices.DeleteFunc(s.tasks, func(other *Task) bool { return other == t })
	if it := t.Item; it != nil {
		it.running = nil
		it.queue.busy--
	}
	close(t.done)
	signal(s.wake)
}

// Claimed reports whether it has been called before. The worker that runs a pass is the first to ask.
func (t *Task) Claimed() (before bool) {
	t.process.s.mu.Lock()
	defer t.process.s.mu.Unlock()
	before, t.claimed = t.claimed, true
	return before
}

// Process returns the one that the task runs in.
func (t *Task) Process() *Process { return t.process }

// Ended reports whether the task is over.
func (t *Task) Ended() bool {
	t.process.s.mu.Lock()
	defer t.process.s.mu.Unlock()
	return t.ended
}

// Count adds a call, and returns how many the task has made. A background task starts anew whenever time has passed.
func (t *Task) Count(write bool) (calls, writes int) {
	t.process.s.mu.Lock()
	defer t.process.s.mu.Unlock()
	if now := time.Now(); t.kind == Background && !now.Equal(t.lastCall) {
		t.calls, t.writes, t.lastCall = 0, 0, now
	}
	if t.calls++; write {
		t.writes++
	}
	return t.calls, t.writes
}

// ResetCount starts the count anew, for a task that serves many events.
func (t *Task) ResetCount() {
	t.process.s.mu.Lock()
	defer t.process.s.mu.Unlock()
	t.calls, t.writes = 0, 0
}

// Oldest returns the call that has been under way longest and when it began, or nil. If processes are given, only
// theirs count. Those of dead processes never do.
func (s *Scheduler) Oldest(of ...*Process) (*Task, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		if t.kind == Call && !t.process.Dead() && (len(of) == 0 || slices.Contains(of, t.process)) {
			return t, t.began
		}
	}
	return nil, time.Time{}
}

// Passes returns those that are under way.
func (s *Scheduler) Passes() []*Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.tasks), func(t *Task) bool { return t.Item == nil || t.process.Dead() })
}

// Unfinished counts the tasks that have not ended, those of dead processes included.
func (s *Scheduler) Unfinished() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tasks)
}

// growStack enlarges a new goroutine's stack while it is empty. Letting it double several times under a deep
// request costs a twelfth of each run.
//
//go:noinline
func growStack(i int) byte {
	var frame [24 << 10]byte
	return frame[i]
}

// onOwnGoroutine marks the calling goroutine, by which a task's own is told from those that it starts. The mark is
// the only setting that Go keeps for each goroutine and does not hand down. It also turns a bad address into a
// panic, which suits a test.
func onOwnGoroutine(fn func() error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	return fn()
}

func isOwnGoroutine() bool {
	marked := debug.SetPanicOnFault(false)
	debug.SetPanicOnFault(marked)
	return marked
}
