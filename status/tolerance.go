package status

import (
	"time"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/session"
)

// To store since when an object's reconciles have failed would take a write. So an error is
// tolerated only on an object that this process has seen healthy, and a restart cannot set
// the clock back.

// tolerate returns the outcome to store in place of o.
func (r *reconciliation) tolerate(o outcome) outcome {
	history, stored := r.session.History(), r.session.Stored
	if o.Ending != decide.Failed || history.Health == nil || history.Health.Generation != r.session.Generation {
		return o
	}
	// Another replica may have stored bad news since.
	if stored.GetGeneration() != r.session.Generation || stored.GetDeletionTimestamp() != nil || stored.Find(r.Owner.Summary) != nil && !stored.IsTrue(r.Owner.Summary) {
		return o
	}
	if history.Health.FailingSince.IsZero() {
		history.Health = &session.Health{Generation: r.session.Generation, FailingSince: time.Now()}
	}
	if time.Since(history.Health.FailingSince) >= r.tolerance {
		return o
	}
	return ended(decide.Tolerated)
}

// recordHealth follows a last write that has succeeded.
func (r *reconciliation) recordHealth(stored plan.Draft) {
	switch kind := kindOf[stored.Outcome.Ending]; {
	case r.tolerance == 0 || kind == OutcomeUndecided || kind == OutcomePaused:
	case kind == OutcomeSucceeded && stored.Decision.Healthy && r.session.Stored.GetDeletionTimestamp() == nil:
		r.session.History().Health = &session.Health{Generation: r.session.Generation}
	default:
		r.session.History().Health = nil
	}
}
