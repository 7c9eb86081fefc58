// Package scheduler decides which goroutine of a run acts next.
//
// One goroutine, the driver, starts tasks and moves virtual time, and does either only once all others are
// blocked. A task that it has just started makes its calls freely. Any other goroutine waits for a turn, and
// turns are given in a fixed order. So a run does not depend on Go's own scheduler.
package scheduler

import (
	"context"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
)

// Scheduler holds the tasks, queues and timers of one run.
type Scheduler struct {
	bubble *bubble.Bubble
	// wake ends the driver's sleep.
	wake chan struct{}

	mu sync.Mutex
	// tasks have begun and not ended. Those of a dead process stay until they have unwound.
	tasks         []*Task
	begun, passes int
	turns
	// queues belong to living processes, and are sorted by number.
	queues []*Queue
	ready  []*Item
	added  []addition
	// unpaused counts the passes since the system last paused.
	unpaused int
}

// New returns a scheduler for the calling goroutine to drive.
func New(b *bubble.Bubble) *Scheduler {
	return &Scheduler{bubble: b, wake: make(chan struct{}, 1), turns: turns{changed: make(chan struct{}, 1)}}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Wait returns once every other goroutine is blocked. Only the driver calls it.
func (s *Scheduler) Wait() {
	synctest.Wait()
	s.bubble.Beat()
	select {
	case <-s.wake:
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.contended = nil, false
}

// Sleep lets virtual time pass until a given time, or until some goroutine has done something that the driver
// may have to act on. It reports whether the latter happened.
func (s *Scheduler) Sleep(until time.Time) (woken bool) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-timer.C:
		// A goroutine that wakes at the same instant counts, whichever came first.
		synctest.Wait()
		woken = len(s.wake) > 0
	case <-s.wake:
		woken = true
	}
	s.Wait()
	return woken
}

// Process is all that a crash takes with it.
type Process struct {
	s    *Scheduler
	ctx  context.Context // It is the life of the process.
	kill context.CancelFunc
	// serial keeps a pass from starting while another of the process is under way.
	serial bool
	// background stands for its goroutines that belong to no task.
	background *Task
	// diedContended is set if a goroutine was waiting for a lock when it died.
	diedContended bool
}

// NewProcess returns a process with no queues. name labels what its stray goroutines do.
func (s *Scheduler) NewProcess(ctx context.Context, name string, serial bool) *Process {
	p := &Process{s: s, serial: serial}
	p.ctx, p.kill = context.WithCancel(ctx)
	p.background = &Task{Name: name, process: p, kind: Background}
	return p
}

// Context is done once the process is dead.
func (p *Process) Context() context.Context { return p.ctx }

// Dead reports whether the process has been killed.
func (p *Process) Dead() bool { return p.ctx.Err() != nil }

// Kill ends the process, and drops its queues.
func (p *Process) Kill() {
	s := p.s
	s.mu.Lock()
	p.diedContended = p.diedContended || s.contended
	s.queues = slices.DeleteFunc(s.queues, func(q *Queue) bool { return q.process == p })
	s.ready = slices.DeleteFunc(s.ready, func(it *Item) bool { return it.queue.process == p })
	s.mu.Unlock()
	p.kill()
	signal(s.wake)
}

// DiedContended reports whether a goroutine was waiting for a lock when the process died. Its holder must then
// get to return, in case it unlocks without defer.
func (p *Process) DiedContended() bool {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	return p.diedContended
}
