package scheduler

import "time"

// PunctualResyncs is how many requeues in a row run on time while nothing changes. Later ones are spaced out,
// so that a day of polling takes dozens of passes rather than thousands.
const PunctualResyncs = 20

// Window is the stretch of time for which timers are awaited.
type Window struct {
	// QuietSince is when the state last changed.
	QuietSince, Limit time.Time
}

// runsAt is when a requeue runs: on time, or late if it has long found nothing to do. Near the limit it is
// on time again, so that a timed step meets the state that it would meet in a cluster.
func (it *Item) runsAt(w Window) time.Time {
	if it.resyncs < PunctualResyncs || it.due.After(w.Limit) {
		return it.due
	}
	asked := it.due.Add(-it.delay)
	return asked.Add(max(it.delay, min(asked.Sub(w.QuietSince), w.Limit.Sub(asked))/2))
}

func (it *Item) hasTimer() bool { return !it.due.IsZero() && !it.queue.process.blocked() }

// NextTimer returns when the first requeue runs.
func (s *Scheduler) NextTimer(w Window) (next time.Time, found bool) {
	s.each(func(it *Item) {
		if at := it.runsAt(w); it.hasTimer() && (!found || at.Before(next)) {
			next, found = at, true
		}
	})
	return next, found
}

// Fire makes ready the requeues whose time has come. It returns the fewest timers that one of them has had since
// the state last changed, this one included, or 0 if there was none.
func (s *Scheduler) Fire(w Window) (fewest int) {
	now := time.Now()
	s.each(func(it *Item) {
		if at := it.runsAt(w); it.hasTimer() && !at.After(now) && !at.After(w.Limit) {
			it.resyncs++
			if fewest == 0 || it.resyncs < fewest {
				fewest = it.resyncs
			}
			it.burst, s.unpaused = 0, 0
			asked := it.due.Add(-it.delay)
			s.makeReady(it, 0)
			it.asked, it.due = asked, time.Time{}
		}
	})
	return fewest
}

// Changed tells the scheduler that the state has changed, so that no requeue is a mere repeat.
func (s *Scheduler) Changed() { s.each(func(it *Item) { it.resyncs = 0 }) }

// Pending is an item that waits for a requeue, or whose last pass failed.
type Pending struct {
	Item *Item
	// Due is zero if there is no requeue. Delay is how long that was from the last pass.
	Due   time.Time
	Delay time.Duration
	// Resyncs counts its timers since the state last changed.
	Resyncs int
	Err     error
}

// Pending lists such items, by controller.
func (s *Scheduler) Pending() (pending []Pending) {
	s.each(func(it *Item) {
		if !it.due.IsZero() || it.err != nil {
			pending = append(pending, Pending{Item: it, Due: it.due, Delay: it.delay, Resyncs: it.resyncs, Err: it.err})
		}
	})
	return pending
}
