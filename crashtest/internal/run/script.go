package run

import (
	"slices"
	"sync"
	"time"
)

// script knows how far the user has come with the steps.
type script struct {
	steps []Step

	mu sync.Mutex
	// next is the first step that has not begun.
	next int
	// busy is set while a step is under way, or is held.
	busy bool
	// due is the time of the next step, if it does not wait for the system to settle.
	due   time.Time
	wrote []bool
}

func newScript(steps []Step) *script {
	return &script{steps: steps, wrote: make([]bool, len(steps))}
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
	s.next, s.busy, s.due = s.next+1, true, time.Time{}
	return s.next - 1
}

// hold keeps the next step from landing early, until the returned function is called.
func (s *script) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = true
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

// postpone gives the operator back the time that a fault took from it before a timed step.
func (s *script) postpone(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.due.IsZero() {
		s.due = s.due.Add(by)
	}
}

// changed notes that the latest step has changed an object.
func (s *script) changed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next > 0 {
		s.wrote[s.next-1] = true
	}
}

func (s *script) writers() []bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.wrote)
}
