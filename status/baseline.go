package status

import (
	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// storeBaseline sends nothing if the object has a baseline, or its CRD's default will do. It returns
// any fault of the user's functions apart, since that does not count if the copy is replaced.
func (r *reconciliation) storeBaseline() (fault, err error) {
	if in := r.input(r.situation(decide.Starting)); !in.NeedsBaseline() && !r.lacksState() {
		return nil, nil
	}
	w := r.write(decide.Outcome{Ending: decide.Starting})
	r.session.StoreBaseline(r.ctx, &w)
	r.tell(&w)
	switch standing := r.session.Standing; {
	case standing == plan.FilteredOut:
		return nil, ErrFilteredOut
	case standing == plan.Deleted:
		return nil, r.describe("storing the baseline of", answer.Gone(r.session.Object))
	// A required field may be one that only the function can fill, and status never holds up a cleanup.
	case plan.ContentRefused(w.Err), w.Err != nil && r.session.Stored.GetDeletionTimestamp() != nil:
		r.logRefusedBaseline(w.Err)
		return w.Draft.Fault, nil
	}
	return w.Draft.Fault, r.describe("storing the baseline of", w.Err)
}

// lacksState is for a kind with no conditions, whose baseline is what Options.Derive puts in an empty
// status. One that this process has left empty is not new.
func (r *reconciliation) lacksState() bool {
	stored := r.session.Stored
	return r.rules.Bare && r.derive != nil && r.session.History().ResetFor == 0 && stored.Observed <= 0 && stored.GetDeletionTimestamp() == nil &&
		len(stored.Conditions) == 0 && value.IsZero(stored.Status().Fields)
}
