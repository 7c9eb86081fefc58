package status

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
)

// The default backoff of controller-runtime.
const firstRetry, slowestRetry = 5 * time.Millisecond, 1000 * time.Second

func backoffAfter(last *session.Backoff, now time.Time) *session.Backoff {
	if last == nil {
		return &session.Backoff{Failed: now, ByCount: firstRetry, ByPace: firstRetry}
	}
	return &session.Backoff{Failed: now, ByCount: min(2*last.ByCount, slowestRetry), ByPace: max(2*now.Sub(last.Failed), firstRetry)}
}

// meetDeadline makes sure that a reconcile is due by the progress deadline.
func (r *reconciliation) meetDeadline(result reconcile.Result, err error) (reconcile.Result, error) {
	if r.rules.Deadline == 0 {
		return result, err
	}
	in := r.input(r.situation(decide.Flushed))
	due, ticking := in.Due()
	left, history := time.Until(due), r.session.History()
	switch {
	case !ticking || running.IsTerminal(err):
	case err == nil:
		// The deadline may have passed since the write. But the server may also be dropping Stalled, so not at once.
		result = running.Sooner(result, max(left, time.Second))
	default:
		next := backoffAfter(history.Backoff, time.Now())
		if history.Backoff = next; left <= 0 || max(next.ByCount, next.ByPace) <= left {
			return result, err
		}
		// controller-runtime takes an error or a delay, and not both. Its backoff then starts again.
		log.FromContext(r.ctx).Error(err, "The reconcile failed, and is retried in time for the progress deadline")
		result, err = running.Sooner(result, min(left, next.ByPace)), nil
	}
	history.Backoff = nil
	return result, err
}
