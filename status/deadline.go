package status

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// The default backoff of controller-runtime.
const firstRetry, slowestRetry = 5 * time.Millisecond, 1000 * time.Second

// retry has two guesses at the delay before a failing object's next reconcile,
// which the controller's queue does not tell.
type retry struct {
	failed time.Time
	// byCount is right for the default rate limiter, and byPace for any that at
	// most doubles, unless events have come between the retries.
	byCount, byPace time.Duration
}

// retries has one for each object whose last reconcile failed.
type retries struct{ *cache.Expiring }

func (r retries) afterFailure(key types.UID) retry {
	next := retry{failed: time.Now(), byCount: firstRetry, byPace: firstRetry}
	if known, ok := r.Get(key); ok {
		last := known.(retry)
		next.byCount, next.byPace = min(2*last.byCount, slowestRetry), max(2*next.failed.Sub(last.failed), firstRetry)
	}
	r.Set(key, next, 24*time.Hour)
	return next
}

// meetDeadline makes sure that a reconcile is due by the progress deadline.
func (p *pass) meetDeadline(ctx context.Context, result reconcile.Result, err error) (reconcile.Result, error) {
	if p.Deadline == 0 {
		return result, err
	}
	key, in := writer.Key(p.obj), p.input(p.outcome.Outcome)
	due, ticking := in.Due()
	left := time.Until(due)
	switch {
	case !ticking || running.IsTerminal(err):
	case err == nil:
		// The deadline may have passed since the write. But the server may also be dropping Stalled, so not at once.
		result = running.Sooner(result, max(left, time.Second))
	default:
		next := p.retries.afterFailure(key)
		if left <= 0 || max(next.byCount, next.byPace) <= left {
			return result, err
		}
		// controller-runtime takes an error or a delay, and not both. Its backoff then starts again.
		log.FromContext(ctx).Error(err, "The reconcile failed, and is retried in time for the progress deadline")
		result, err = running.Sooner(result, min(left, next.byPace)), nil
	}
	p.retries.Delete(key)
	return result, err
}
