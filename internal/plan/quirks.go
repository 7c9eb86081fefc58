package plan

import (
	"time"

	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/value"
)

// Quirks are what is remembered of how the server treats one object's status. Each lasts
// only a few minutes, in case the CRD catches up.
type Quirks struct {
	differences value.Differences
	limits      *limits // nil unless the server has refused a condition
	// reworded is when the writes that changed only wording will have been paid for.
	reworded time.Time
}

type limits struct {
	refusal.Limits
	expires time.Time
}

// Current returns the quirks that have not expired.
func (q Quirks) Current(now time.Time) Quirks {
	if q.differences = q.differences.Current(now); q.limits != nil && !now.Before(q.limits.expires) {
		q.limits = nil
	}
	return q
}

// Limits returns what the server is known to refuse.
func (q *Quirks) Limits() refusal.Limits {
	if q.limits == nil {
		return refusal.Limits{}
	}
	return q.limits.Limits
}

// DropsStatusGeneration reports whether the server is known to drop the top-level observedGeneration.
func (q *Quirks) DropsStatusGeneration() bool { return q.differences.Drops(value.ObservedKey) }

// DropsConditionGeneration reports whether it is known to drop that of a condition.
func (q *Quirks) DropsConditionGeneration() bool {
	return q.differences.DropsBelow(value.ConditionsKey, value.ObservedKey)
}

// OfferAgain makes the next write send fields that the server is known not to keep.
func (q *Quirks) OfferAgain() { q.differences = q.differences.Without(fieldsKey) }

// Writes that change only wording: this many at once, then one an interval.
const (
	rewordBurst    = 3
	RewordInterval = time.Minute
)

// mayReword takes one from the allowance of message changes, if any is left. Each write wakes
// the controller, so error text that differs every time would turn backoff into a hot loop.
func (q *Quirks) mayReword(now time.Time) bool {
	if q.reworded.Before(now) {
		q.reworded = now
	}
	if q.reworded.Sub(now) > (rewordBurst-1)*RewordInterval {
		return false
	}
	q.reworded = q.reworded.Add(RewordInterval)
	return true
}
