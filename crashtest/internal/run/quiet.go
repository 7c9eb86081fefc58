package run

import (
	"slices"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

const (
	// faultedResyncs is how many resyncs in a row that change nothing faults strike. The rest would repeat the
	// same runs.
	faultedResyncs = 2
	// maxIdleWakes is how often runnables may act without changing anything before the system counts as settled.
	// Their timers cannot be spaced out as requeues are.
	maxIdleWakes = 2000
)

// quiet knows for how long nothing has changed. It looks at the end of each round: what a timer or a runnable
// sets off, until no call is under way.
type quiet struct {
	run   *run
	since time.Time
	// changed makes the round count as a change, whatever it does.
	changed bool
	// changes counts the rounds that have changed the state, and wakes those of runnables since.
	changes, wakes int

	// last is the state after the latest round, as of the ledger's activity.
	last     *check.Checkpoint
	activity int
	// likeClean is set if that is the state in which the clean run settled.
	likeClean bool

	// start and mark are where the round began.
	start fault.Position
	mark  int
	// repeat is set if something has set the round off that has long found nothing to do, and fresh if
	// anything else has.
	repeat, fresh bool
}

func newQuiet(r *run) *quiet {
	return &quiet{run: r, since: time.Now(), changed: true, activity: -1, start: r.trace.Position()}
}

// beginRound is told the fewest resyncs of the timers that have fired, and whether a runnable has acted.
func (q *quiet) beginRound(resyncs int, woken bool) {
	note := func(n int) { q.repeat, q.fresh = q.repeat || n > faultedResyncs, q.fresh || n <= faultedResyncs }
	if resyncs > 0 {
		note(resyncs)
	}
	if woken {
		q.wakes++
		note(q.wakes)
	}
}

func (q *quiet) endRound() {
	r := q.run
	_, goesOn := r.scheduler.NextTimer(scheduler.Window{})
	goesOn = goesOn || q.wakes > 0 || r.operator.Load().hasBackground()
	changed := q.changed || r.trace.LastStruck().After(q.start)
	if activity := r.ledger.Activity(); activity != q.activity && goesOn {
		changed, q.activity = q.look() || changed, activity
	}
	if changed {
		q.since, q.wakes = time.Now(), 0
		r.scheduler.Changed()
	} else if q.repeat && !q.fresh && goesOn {
		r.trace.MarkIdle(q.start)
		r.timeline.Hide(q.mark)
	}
	q.start, q.mark, q.changed, q.repeat, q.fresh = r.trace.Position(), r.timeline.Mark(), false, false, false
}

// look reports whether the state has changed.
func (q *quiet) look() bool {
	r, before := q.run, q.last
	q.last = r.checkpoint()
	if before != nil && before.SameState(q.last) {
		return false
	}
	q.likeClean = r.matchesClean(q.last)
	if before != nil && !r.long.active() {
		if q.changes++; q.changes > r.Passes {
			r.verdict.fail(check.NeverSettles(q.changes-1, before, q.last))
			r.verdict.exitIfEnded()
		}
	}
	return true
}

// longEnough reports whether a run need not be watched for all of Limits.Quiet. The clean run has been,
// so one that has reached its state has nothing to wait for, once each requeue has had its turns.
func (q *quiet) longEnough() bool {
	r := q.run
	pending := r.scheduler.Pending()
	if len(pending) == 0 && !r.operator.Load().hasBackground() {
		return false
	}
	r.left.Lingered = true
	switch {
	case !r.lastFirstRetry().IsZero():
		return false
	case q.wakes >= maxIdleWakes:
		r.verdict.notef("runnables or sources acted %d times and changed nothing, so the wait for Limits.Quiet was cut off", maxIdleWakes)
		return true
	case !q.likeClean || time.Since(q.since) < linger:
		return false
	}
	return !slices.ContainsFunc(pending, func(p scheduler.Pending) bool {
		if p.Err != nil {
			return !r.Baseline.rests[r.script.upcoming()].standings.Troubled() || time.Since(q.since) < 2*r.Failing
		}
		return p.Resyncs < faultedResyncs && p.Due.Before(q.since.Add(r.Quiet)) && q.wakes < scheduler.PunctualResyncs
	})
}
