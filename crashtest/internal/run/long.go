package run

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

const (
	// minLastingErrors is how long errors last, unless Limits.FailingFor needs more.
	minLastingErrors = 5 * time.Minute
	// minBehind keeps a long lag longer than a short one, even where nothing else moves.
	minBehind = 30 * time.Second
	// An outage or lag outlasts a stand-in that polls by pollPatience, and is never longer than maxOutage.
	pollPatience, maxOutage = 10 * time.Minute, time.Hour
)

// target is what a write or side effect goes to.
type target struct {
	kind   schema.GroupKind
	effect string
}

// longFault is the outage, long lag or lasting error that is under way. A run has one at most.
type longFault struct {
	mu     sync.Mutex
	kind   fault.Kind
	target target
	since  time.Time
}

func (l *longFault) begin(kind fault.Kind, to target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kind, l.target, l.since = kind, to, time.Now()
}

func (l *longFault) get() (fault.Kind, target, time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.kind, l.target, l.since
}

func (l *longFault) is(kind fault.Kind) bool {
	have, _, _ := l.get()
	return have == kind
}

func (l *longFault) active() bool { return !l.is("") }

// blinds reports whether the fault may keep the operator from writing the truth to an object.
func (l *longFault) blinds(key store.Key) bool {
	kind, to, _ := l.get()
	return kind == fault.Behind || kind == fault.LastingError && to.kind == key.GroupKind
}

func (r *run) beginLongFault(kind fault.Kind, to target) {
	r.long.begin(kind, to)
	r.script.longFault()
}

func (r *run) errorsLast() time.Duration { return max(minLastingErrors, 3*r.Failing) }

// keepsFailing goes by the clock, since an operator that exits on the error never lets the driver rest.
func (r *run) keepsFailing(to target) bool {
	kind, failing, since := r.long.get()
	return kind == fault.LastingError && failing == to && time.Since(since) < r.errorsLast()
}

// longFaultEnd returns when the fault ends, as things stand.
func (r *run) longFaultEnd(quietSince time.Time) (end time.Time, active bool) {
	kind, _, since := r.long.get()
	switch end = since; kind {
	case "":
		return end, false
	case fault.LastingError:
		return since.Add(r.errorsLast()), true
	case fault.Behind:
		end = since.Add(minBehind)
	default:
	}
	latest := since.Add(maxOutage)
	if busy, _ := r.scheduler.Oldest(r.standIns.Process); busy != nil {
		return latest, true
	}
	for _, p := range r.scheduler.Pending() {
		if p.Item.Process() == r.standIns.Process && !p.Due.After(latest) && (p.Resyncs == 0 || p.Due.Before(quietSince.Add(pollPatience))) {
			end = later(end, p.Due)
		}
	}
	return end, true
}

// endLongFault reports whether its time had come.
func (r *run) endLongFault(quietSince time.Time) bool {
	if end, active := r.longFaultEnd(quietSince); !active || end.After(time.Now()) {
		return false
	}
	r.recoverFromLongFault()
	return true
}

func (r *run) recoverFromLongFault() {
	kind, _, since := r.long.get()
	r.long.begin("", target{})
	r.operator.Load().cache.EndLongLags()
	if kind == fault.LastingError {
		for _, p := range r.scheduler.Pending() {
			r.verdict.report(r.health.Overdue(p.Item.String()))
		}
		r.timeline.Remarkf("the errors end")
	}
	// The operator is back at work once it has retried what failed.
	r.scheduler.Changed()
	r.script.lose(later(time.Now(), r.lastFirstRetry()).Sub(since))
}
