package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// Flush applies what has been added to the queues, in an order that neither a map nor a race can change. cause
// is kept for the History of the passes that it leads to. It reports whether a request was to run at once.
func (s *Scheduler) Flush(cause int) (immediate bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.added, func(a, b addition) int {
		return cmp.Or(cmp.Compare(a.queue.Number, b.queue.Number), cmp.Compare(a.request.Namespace, b.request.Namespace),
			cmp.Compare(a.request.Name, b.request.Name), cmp.Compare(b.priority, a.priority))
	})
	for _, a := range s.added {
		it, due := a.queue.item(a.request), a.at.Add(a.delay)
		if it.muted || a.queue.process.Dead() {
			continue
		}
		immediate = immediate || a.delay <= 0
		raised := a.priority > it.priority
		if raised || !it.ready && it.due.IsZero() {
			it.priority = a.priority
		}
		switch {
		case it.ready && raised:
			s.ready = slices.DeleteFunc(s.ready, func(other *Item) bool { return other == it })
			s.insert(it)
		case it.ready && (a.delay <= 0 || !a.queue.Plain):
		case a.delay <= 0:
			s.makeReady(it, cause)
		case it.due.IsZero() || due.Before(it.due):
			it.due, it.delay = due, a.delay
		}
	}
	s.added = s.added[:0]
	return immediate
}

// makeReady replaces the item's pending requeue, as controller-runtime's priority queue does, unless its queue is plain.
func (s *Scheduler) makeReady(it *Item, cause int) {
	if !it.queue.Plain {
		it.due = time.Time{}
	}
	if !it.ready {
		it.ready, it.readyAfter, it.cause, it.asked = true, s.passes, cause, time.Time{}
		s.insert(it)
	}
}

func (s *Scheduler) insert(it *Item) {
	at := slices.IndexFunc(s.ready, func(other *Item) bool { return other.queue == it.queue && other.priority < it.priority })
	if at < 0 {
		at = len(s.ready)
	}
	s.ready = slices.Insert(s.ready, at, it)
}

// Ready returns the items that could start now, longest wait first.
func (s *Scheduler) Ready() (items []*Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, it := range s.ready {
		if q := it.queue; q.open && q.busy < q.Workers && it.running == nil && !q.process.blocked() {
			items = append(items, it)
		}
	}
	return items
}

// Blocked reports whether the process runs one pass at a time, and one is under way.
func (p *Process) Blocked() bool {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	return p.blocked()
}

func (p *Process) blocked() bool {
	return p.serial && slices.ContainsFunc(p.s.tasks, func(t *Task) bool { return t.process == p && t.Item != nil })
}

// History is what led to a pass.
type History struct {
	// ReadyAfter is how many passes had begun when its item became ready, and Cause the change that woke it.
	ReadyAfter, Cause int
	// Asked is when the item asked for the requeue that woke it, if one did.
	Asked time.Time
	// Burst counts the item's passes since it last paused, and Unpaused those of all items. Both include this one.
	Burst, Unpaused int
}

// History describes the pass that starting a ready item would make.
func (it *Item) History() History {
	s := it.queue.process.s
	s.mu.Lock()
	defer s.mu.Unlock()
	return History{ReadyAfter: it.readyAfter, Cause: it.cause, Asked: it.asked, Burst: it.burst + 1, Unpaused: s.unpaused + 1}
}

// Start begins the pass of a ready item.
func (it *Item) Start() *Task {
	q, s := it.queue, it.queue.process.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = slices.DeleteFunc(s.ready, func(other *Item) bool { return other == it })
	s.passes++
	s.unpaused++
	t := q.process.begin(it.name, Call)
	t.Item, t.Pass, t.priority = it, s.passes, it.priority
	it.ready, it.running = false, t
	it.burst++
	q.busy++
	if q.Work == nil {
		q.passes <- t
	} else {
		go func() {
			defer t.End()
			q.Work(t)
		}()
	}
	return t
}

// Process returns the one that the item's controller runs in.
func (it *Item) Process() *Process { return it.queue.process }

// SetError records the error with which the item's pass will be retried, or nil.
func (it *Item) SetError(err error) {
	it.queue.process.s.mu.Lock()
	defer it.queue.process.s.mu.Unlock()
	it.err = err
}

// Mute drops the item from its queue, and keeps it out until Unmute.
func (it *Item) Mute() {
	s := it.queue.process.s
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = slices.DeleteFunc(s.ready, func(other *Item) bool { return other == it })
	it.muted, it.ready, it.due = true, false, time.Time{}
}

// Unmute lets all items be added again.
func (s *Scheduler) Unmute() {
	s.each(func(it *Item) {
		if it.muted {
			it.muted, it.burst = false, 0
		}
	})
}

// Paused tells the scheduler that no pass can start. An item that is at work, or waits to be, has not paused.
func (s *Scheduler) Paused() {
	s.each(func(it *Item) {
		if !it.ready && it.running == nil {
			it.burst = 0
		}
	})
	if len(s.Passes()) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unpaused = 0
	}
}

func (s *Scheduler) each(visit func(*Item)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		for _, it := range q.items {
			visit(it)
		}
	}
}
