package status

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// The default backoff of controller-runtime.
const firstRetry, slowestRetry = 5 * time.Millisecond, 1000 * time.Second

// backoffs follows the delay before each failing object's next retry, which the
// controller's queue does not tell.
type backoffs struct{ delays *cache.Expiring }

// after notes what a reconcile returns, and gives the delay before its retry, or zero if there is none.
func (b backoffs) after(key any, err error) time.Duration {
	if err == nil || running.IsTerminal(err) {
		b.delays.Delete(key)
		return 0
	}
	delay := firstRetry
	if last, ok := b.delays.Get(key); ok {
		delay = min(2*last.(time.Duration), slowestRetry)
	}
	b.delays.Set(key, delay, 2*slowestRetry)
	return delay
}

// meetDeadline makes sure that a reconcile is due by the progress deadline.
func (p *pass) meetDeadline(ctx context.Context, result reconcile.Result, err error) (reconcile.Result, error) {
	if p.Deadline == 0 {
		return result, err
	}
	retry := p.backoffs.after(writer.Key(p.obj), err)
	in := p.input(p.outcome.Outcome)
	due, ticking := in.Due()
	left := time.Until(due)
	switch {
	case !ticking:
	case err == nil:
		// The deadline may have passed since the write. Then again, the server may be
		// dropping Stalled, so this must not be a hot loop.
		result = running.Sooner(result, max(left, time.Second))
	case left > 0 && retry > left:
		// controller-runtime takes an error or a delay, and not both.
		log.FromContext(ctx).Error(err, "The reconcile failed, and is retried at the progress deadline")
		p.backoffs.after(writer.Key(p.obj), nil)
		return running.Sooner(result, left), nil
	}
	return result, err
}
