// Package timeline records what happens in a run, and prints it as text or as a diagram.
package timeline

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// Timeline records a run. Most are never read, so their text is made only when it is printed.
type Timeline struct {
	mu    sync.Mutex
	start time.Time
	lines Lines
	// actor is who acted last.
	actor string
	ended bool
}

// Lines is a timeline as it stood at one moment.
type Lines []line

type line struct {
	start time.Time
	at    time.Duration
	kind  kind
	actor string
	text  func() string
	// idle marks a line of a resync that has changed nothing for a while.
	idle bool
}

type kind int

const (
	remark kind = iota
	fault
	begin
	// The rest are what an actor does.
	detail
	request
	effect
)

// New starts a timeline at the given time.
func New(start time.Time) *Timeline { return &Timeline{start: start} }

// Remarkf records something that happens to the whole system.
func (t *Timeline) Remarkf(format string, args ...any) { t.add(remark, "", lazy(format, args)) }

// Faultf records an injected fault.
func (t *Timeline) Faultf(format string, args ...any) { t.add(fault, "", lazy(format, args)) }

// Begin records that an actor, such as a pass or a step, starts. Its name and the verb make the line.
func (t *Timeline) Begin(actor, verb string) {
	t.add(begin, actor, func() string { return actor + verb })
}

// Detailf records something that an actor does or sees.
func (t *Timeline) Detailf(actor, format string, args ...any) {
	t.add(detail, actor, lazy(format, args))
}

// Request records an actor's request to the API server.
func (t *Timeline) Request(actor string, text func() string) { t.add(request, actor, text) }

// Effectf records an actor's call to an outside system.
func (t *Timeline) Effectf(actor, format string, args ...any) {
	t.add(effect, actor, lazy(format, args))
}

func lazy(format string, args []any) func() string {
	return func() string { return fmt.Sprintf(format, args...) }
}

func (t *Timeline) add(k kind, actor string, text func() string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	at := time.Since(t.start)
	if k > begin && actor != t.actor {
		t.lines = append(t.lines, line{start: t.start, at: at, kind: begin, actor: actor, text: func() string { return actor + " goes on" }})
	}
	if k >= begin {
		t.actor = actor
	}
	t.lines = append(t.lines, line{start: t.start, at: at, kind: k, actor: actor, text: text})
}

// End drops all later lines.
func (t *Timeline) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
}

// Mark returns the place of the next line.
func (t *Timeline) Mark() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lines)
}

// Hide folds the lines since a mark, which only repeat a resync.
func (t *Timeline) Hide(mark int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := mark; i < len(t.lines); i++ {
		t.lines[i].idle = t.lines[i].kind != fault
	}
}

// Rewind removes the lines since a mark.
func (t *Timeline) Rewind(mark int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.lines, t.actor = t.lines[:mark], ""
	}
}

// Lines returns a copy of what has been recorded.
func (t *Timeline) Lines() Lines {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}

// Length is how much there is to read.
func (l Lines) Length() (n int) {
	for _, line := range l {
		if !line.idle {
			n++
		}
	}
	return n
}

// Count is a number and its noun, such as "1 run" or "2 runs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
