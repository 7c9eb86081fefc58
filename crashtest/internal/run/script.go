package run

import (
	"slices"
	"sync"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
)

// script knows how far the user has come with the steps.
type script struct {
	steps []Step

	mu sync.Mutex
	// next is the first step that has not begun.
	next int
	// busy is set while a step is under way, or is held.
	busy bool
	// due is the time of the next step, if it does not wait for the system to settle. No fault moves it.
	due  time.Time
	acts []act
	// stretch is about the time since the system last settled.
	stretch stretch
	// lostRace is set for good once a long fault has delayed what a timed step was to meet, or to catch.
	lostRace bool
}

// act is what a step has done.
type act struct{ wrote, deleted bool }

type stretch struct {
	// lost is the time that faults have taken from the operator.
	lost time.Duration
	// timed is set once a timed step has come, and long once a long fault has begun. outrun is set if a stand-in has
	// written since that, or the step came before the operator was over it.
	timed, long, outrun bool
}

func (s stretch) raced() bool { return s.timed && s.outrun }

func newScript(steps []Step) *script {
	return &script{steps: steps, acts: make([]act, len(steps))}
}

func (s *script) upcoming() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}

// waiting returns the next step, unless there is none or one is under way.
func (s *script) waiting() (int, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next, !s.busy && s.next < len(s.steps)
}

// begin returns the index of the step that it marks as under way.
func (s *script) begin() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stretch.timed = s.stretch.timed || !s.due.IsZero()
	s.next, s.busy, s.due = s.next+1, true, time.Time{}
	return s.next - 1
}

// hold is for a system that has settled. It keeps the next step from landing early, until the returned function is
// called.
func (s *script) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostRace = s.lostRace || s.stretch.raced()
	s.busy, s.stretch = true, stretch{}
	return s.arm
}

// arm starts the wait for the next step.
func (s *script) arm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy = false; s.next < len(s.steps) && s.steps[s.next].After > 0 {
		s.due = time.Now().Add(s.steps[s.next].After)
	}
}

func (s *script) dueAt() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.due
}

// lose notes time that a fault has taken from the operator.
func (s *script) lose(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stretch.lost += d
}

// hindered reports whether faults have taken a good part of the time before a timed step.
func (s *script) hindered(step int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return 4*s.stretch.lost >= s.steps[step].After
}

// longFault notes one that holds the operator up while the clocks of stand-ins run on.
func (s *script) longFault() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stretch.long = true
}

// movedOn notes that a stand-in or an early step has changed things.
func (s *script) movedOn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stretch.outrun = s.stretch.long
}

// raced reports whether a timed step may have met another world than in the clean run, through no fault of the
// operator's. It cannot suspend a Job that has finished while it was down.
func (s *script) raced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lostRace || s.stretch.raced()
}

// changed notes that the latest step has changed an object.
func (s *script) changed(change cluster.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next > 0 {
		a := &s.acts[s.next-1]
		a.wrote, a.deleted = true, a.deleted || change.After == nil || change.After.Deleting()
	}
}

func (s *script) done() []act {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acts)
}
