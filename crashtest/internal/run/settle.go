package run

import (
	"cmp"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// linger is how long a system is watched after its last change, for goroutines that no queue knows.
const linger = time.Minute

// settle runs passes and timers until the next step is due, or until nothing has changed for Limits.Quiet.
// A write that changes only what comparisons ignore, such as a heartbeat, is no change.
func (r *run) settle() {
	q := newQuiet(r)
	for {
		r.drain()
		r.scheduler.Paused()
		call, began := r.scheduler.Oldest()
		if call == nil {
			q.endRound()
		}
		if r.endLongFault(q.since) {
			q.changed = true
			continue
		}

		window := scheduler.Window{QuietSince: q.since, Limit: r.limit(q.since)}
		var until time.Time
		if call != nil {
			if due := r.script.dueAt(); !due.IsZero() && !due.After(time.Now()) {
				return
			}
			until = r.wakeWhileBusy(&window, began)
		} else if until = r.wakeWhileIdle(window, q); r.catchUpBefore(until) {
			continue
		} else if until.IsZero() {
			return
		}

		woken := r.sleep(until)
		fewest := r.scheduler.Fire(window)
		q.beginRound(fewest, woken && call == nil)
		if fewest > 0 {
			r.moment(nil)
		}
	}
}

// limit returns until when timers are awaited.
func (r *run) limit(quietSince time.Time) time.Time {
	due := r.script.dueAt()
	switch end, active := r.longFaultEnd(quietSince); {
	case active:
		return earlier(end, cmp.Or(due, end))
	case !due.IsZero():
		return due
	}
	// An error always gets its retry, however long earlier errors have made the backoff.
	return later(quietSince.Add(r.Quiet), r.lastFirstRetry())
}

// lastFirstRetry returns when every error will have been retried since the state last changed, or the zero time.
func (r *run) lastFirstRetry() (at time.Time) {
	for _, p := range r.scheduler.Pending() {
		if p.Err != nil && p.Resyncs == 0 {
			at = later(at, p.Due)
		}
	}
	return at
}

// wakeWhileBusy returns when the driver has to act while a call is blocked. That call may be waiting for any
// timer, so the window grows to let it fire.
func (r *run) wakeWhileBusy(window *scheduler.Window, began time.Time) time.Time {
	until := began.Add(callTimeout)
	if window.Limit.After(time.Now()) {
		until = earlier(until, window.Limit)
	}
	window.Limit = later(window.Limit, began.Add(callTimeout))
	if next, found := r.scheduler.NextTimer(*window); found {
		until = earlier(until, next)
	}
	if next, found := r.operator.Load().cache.NextCatchUp(); found {
		until = earlier(until, next)
	}
	return until
}

// wakeWhileIdle returns when the next thing happens, or the zero time if the system has settled.
func (r *run) wakeWhileIdle(window scheduler.Window, q *quiet) time.Time {
	fixed := r.long.active() || !r.script.dueAt().IsZero()
	if !fixed && q.longEnough() {
		return time.Time{}
	}
	if next, found := r.scheduler.NextTimer(window); found && !next.After(window.Limit) {
		return next
	}
	until := window.Limit
	switch {
	case fixed:
	case r.operator.Load().hasBackground() && !q.likeClean:
	default:
		until = earlier(until, q.since.Add(linger))
	}
	if !until.After(time.Now()) {
		return time.Time{}
	}
	return until
}

// catchUpBefore lets a short lag last through the timers that are due soon. The system never rests with one.
func (r *run) catchUpBefore(until time.Time) bool {
	horizon := time.Now().Add(informers.MaxLag)
	if next, found := r.scheduler.NextTimer(scheduler.Window{}); found && !until.IsZero() && !next.After(until) {
		horizon = until
	}
	return r.operator.Load().cache.CatchUp(horizon)
}

// complete runs what is ready, and waits for those calls to return. Only they can make a timer fire.
func (r *run) complete() {
	for since := time.Now(); ; {
		r.drain()
		r.scheduler.Paused()
		call, began := r.scheduler.Oldest()
		if call == nil {
			return
		}
		window := scheduler.Window{QuietSince: since, Limit: since}
		r.sleep(r.wakeWhileBusy(&window, began))
		r.scheduler.Fire(window)
	}
}
