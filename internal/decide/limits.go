package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/value"
)

// Fit returns the conditions within the server's limits on reasons and messages. A reason
// that the function chose is replaced only once the reconcile has failed over it.
func (in *Input) Fit(list []metav1.Condition) []metav1.Condition {
	if in.Limits.Reasons == nil && in.Limits.Message == 0 {
		return list
	}
	var fitted []metav1.Condition
	for _, c := range list {
		stored := in.Stored.Find(c.Type)
		if value.Same(&c, stored) {
			fitted = append(fitted, c)
			continue
		}
		c.Message = in.Limits.Cut(c.Message)
		if in.Limits.Allows(c.Reason) || in.fitReason(&c) {
			fitted = append(fitted, c)
		} else if stored != nil {
			fitted = append(fitted, *stored)
		}
	}
	return fitted
}

// fitReason reports false if c has to be left out, since the library reads its reason back.
func (in *Input) fitReason(c *metav1.Condition) bool {
	rejected := in.Outcome.Reason == ReasonStatusRejected
	switch {
	case in.IsFailure(c):
		if i := slices.IndexFunc(in.FailureReasons, in.Limits.Allows); i >= 0 {
			c.Reason = in.FailureReasons[i]
			return true
		}
		return in.FailureShownBy() == in.Failure // then the write must fail, and not hide it
	case in.isPlaceholder(c):
		return false
	case slices.Contains(in.Claims, c.Type):
		return !rejected
	case len(in.Limits.Reasons) == 0:
	case rejected, in.worded(c), c.Reason == ReasonAsExpected, c.Reason == in.Set.Baseline().Reason, slices.Contains(DefaultReasons(), c.Reason):
		c.Reason = in.Limits.Nearest(in.senseOf(c))
	}
	return true
}

// worded reports whether the guard has chosen a condition's reason.
func (in *Input) worded(c *metav1.Condition) bool {
	return in.Computes(c.Type) || c.Type == in.Summary && (c.Reason == in.Outcome.Reason || c.Reason == ReasonNotReported)
}

func (in *Input) senseOf(c *metav1.Condition) refusal.Sense {
	switch member := in.Member(c.Type); {
	case c.Reason == ReasonDeleting:
		return refusal.Deleting
	case c.Type == ConditionPaused && c.Status == metav1.ConditionTrue:
		return refusal.Paused
	case c.Type == in.Summary && c.Status == metav1.ConditionTrue, member != nil && c.Status == member.Healthy, c.Reason == ReasonAsExpected:
		return refusal.Healthy
	case c.Type == ConditionStalled, in.Outcome.Failure() && in.worded(c):
		return refusal.Failed
	}
	return refusal.Unfinished
}

// readsAsCurrent reports whether kstatus would call the object healthy. Of all summaries,
// it knows only one called Ready.
func (in *Input) readsAsCurrent(state value.State) bool {
	ready := state.Find("Ready")
	return (ready == nil || ready.Status == metav1.ConditionTrue) && (state.Observed == in.Generation || state.Observed == 0) &&
		!state.IsTrue(ConditionReconciling) && !state.IsTrue(ConditionStalled)
}

// withheld returns a top-level generation that keeps kstatus waiting, for when the server takes
// neither Reconciling nor Stalled. It returns observed if anything else relies on that.
func (in *Input) withheld(observed int64) int64 {
	switch {
	case !in.setsObserved() || in.Observed != WhenFinished || in.NoConditionGeneration || in.ByOthers != nil:
		return observed
	case in.Generation > 1:
		return in.Generation - 1
	case in.Generation == 1 && !in.Limits.Unsigned:
		return -1 // zero is left out, and kstatus then does not look
	}
	return observed
}
