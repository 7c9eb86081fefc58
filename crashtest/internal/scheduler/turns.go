package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// turns is who may act, and who waits to.
type turns struct {
	// current is the task whose own goroutine may act freely. It is nil while nothing has acted since the
	// driver last waited, and nobody after another goroutine was given a turn.
	current *Task
	waiting []*turn
	// held is closed to let the task that has yielded go on.
	held chan struct{}
	// arbitrating is set while a goroutine hands out turns, and changed tells it to look again.
	arbitrating bool
	changed     chan struct{}
	// contended is set if a goroutine was waiting for a lock at the last turn.
	contended bool
}

var nobody = &Task{}

type turn struct {
	task    *Task
	own     bool
	label   string
	granted chan struct{}
}

// Enter returns once the calling goroutine of the process may make a call, with the task that the call belongs
// to. label orders it among the calls that the task makes at the same time.
func (p *Process) Enter(ctx context.Context, write bool, label func() string) *Task {
	s, own := p.s, isOwnGoroutine()
	s.bubble.Beat()
	s.mu.Lock()
	t := p.taskOf(ctx, own)
	// Nothing can be written until all goroutines that woke together have blocked, so they may all read.
	free := own && (s.current == t || s.current == nil && !write)
	s.mu.Unlock()
	signal(s.wake)
	if !free {
		s.await(&turn{task: t, own: own, label: label()})
	}
	return t
}

// Exclude returns once no other goroutine acts. The task's own goroutine calls it.
func (t *Task) Exclude() {
	s := t.process.s
	s.mu.Lock()
	free := s.current == t
	s.mu.Unlock()
	if !free {
		s.await(&turn{task: t, own: true})
	}
}

func (p *Process) taskOf(ctx context.Context, own bool) *Task {
	if t, ok := ctx.Value(taskKey{}).(*Task); ok && !t.ended && t.process == p {
		return t
	}
	// The code has dropped its context, as with context.TODO.
	if t := p.s.current; own && t != nil && t.process == p && !t.ended {
		return t
	}
	found := p.background
	for _, t := range p.s.tasks {
		switch {
		case t.process != p || t.kind != Call:
		case found != p.background:
			return p.background
		default:
			found = t
		}
	}
	return found
}

func (s *Scheduler) await(t *turn) {
	s.mu.Lock()
	if t.own && s.current == nil && len(s.tasks) == 1 && s.tasks[0] == t.task {
		s.current = t.task
		s.mu.Unlock()
		return
	}
	t.granted = make(chan struct{})
	s.waiting = append(s.waiting, t)
	s.callArbiter()
	s.mu.Unlock()
	<-t.granted
}

// Yield lets another task, which the caller has just started, run until it has ended or all goroutines are
// blocked. With nil it waits for the latter. The caller keeps its locks, and virtual time stands still.
func (t *Task) Yield(to *Task) {
	s, held := t.process.s, make(chan struct{})
	var done chan struct{}
	if to != nil {
		done = to.done
	}
	s.mu.Lock()
	s.held = held
	s.callArbiter()
	s.mu.Unlock()
	if to == nil {
		signal(s.changed)
	}
	select {
	case <-done:
	case <-held:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.current = nil, t
	signal(s.changed)
}

// Stall keeps a pass in its call while virtual time goes on. No other pass of its process begins meanwhile, since
// that might wait for a lock which this one holds.
func (t *Task) Stall(d time.Duration) {
	p := t.process
	p.s.mu.Lock()
	serial := p.serial
	p.serial = true
	p.s.mu.Unlock()
	time.Sleep(d)
	t.Exclude()
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	p.serial = serial
}

func (s *Scheduler) callArbiter() {
	if len(s.waiting) > 0 {
		signal(s.changed)
	}
	if !s.arbitrating {
		s.arbitrating = true
		go s.arbitrate()
	}
}

// arbitrate hands out turns. It is no job for the driver, whose Wait would never return if a goroutine that
// waits for a turn held a lock that another wants.
func (s *Scheduler) arbitrate() {
	for {
		s.mu.Lock()
		waiting, held := len(s.waiting), s.held
		s.arbitrating = waiting > 0 || held != nil
		s.mu.Unlock()
		if waiting == 0 && held == nil {
			return
		}
		if waiting == 0 {
			// The other task nearly always ends soon, which spares the costly look.
			busy := s.bubble.Pause(s.changed)
			s.mu.Lock()
			over, asked := s.held != held, len(s.waiting) > 0
			s.mu.Unlock()
			if over || busy && !asked {
				continue
			}
		}
		s.grant(s.bubble.AwaitIdle())
	}
}

func (s *Scheduler) grant(contended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contended = contended
	if len(s.waiting) == 0 {
		if s.held != nil {
			close(s.held)
			s.held = nil
		}
		return
	}
	first := slices.MinFunc(s.waiting, func(a, b *turn) int {
		return cmp.Or(cmp.Compare(a.task.number, b.task.number), cmp.Compare(a.label, b.label))
	})
	s.waiting = slices.DeleteFunc(s.waiting, func(t *turn) bool { return t == first })
	if s.current = nobody; first.own {
		s.current = first.task
	}
	close(first.granted)
}
