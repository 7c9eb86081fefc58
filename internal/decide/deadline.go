package decide

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/value"
)

// This file keeps the progress deadline. Its clock is the time of the stored
// Reconciling, so it outlives the process. Once the time is up Reconciling has to
// go, since kstatus would not look past it, and the reason of Stalled takes over.

// Due returns when the stored status runs out of time, if its clock is running.
func (in *Input) Due() (time.Time, bool) {
	clock := in.storedForThisAttempt(ConditionReconciling)
	if clock == nil || !value.HasTime(clock) {
		return time.Time{}, false
	}
	return clock.LastTransitionTime.Add(in.Deadline), true
}

func (in *Input) outOfTime() bool {
	due, ticking := in.Due()
	return ticking && !in.Now.Before(due) || in.isOverdue(in.storedForThisAttempt(ConditionStalled))
}

// storedForThisAttempt returns a stored condition if it is True, and neither a
// new generation nor a pause has come since.
func (in *Input) storedForThisAttempt(conditionType string) *metav1.Condition {
	if in.Deadline == 0 || in.Stored.IsTrue(ConditionPaused) || !in.Stored.IsTrue(conditionType) {
		return nil
	}
	if c := in.Stored.Find(conditionType); freshness.Of(c, in.Stored.Observed).Holds(in.Generation) {
		return c
	}
	return nil
}

// restartsClock reports whether next, which is in state, begins a new attempt.
func (in *Input) restartsClock(next *metav1.Condition, state value.State) bool {
	return in.Deadline > 0 && next.Type == ConditionReconciling && !state.IsTrue(ConditionPaused) &&
		freshness.Of(next, 0).Holds(in.Generation) && in.storedForThisAttempt(ConditionReconciling) == nil
}

// isOverdue recognises a Stalled that the deadline has set.
func (r *Rules) isOverdue(c *metav1.Condition) bool {
	return r.Deadline > 0 && c != nil && c.Type == ConditionStalled &&
		(c.Reason == ReasonNotReadyInTime || strings.HasPrefix(c.Message, overdueMessage)) // an enum may refuse the reason
}

const overdueMessage = "the progress deadline of "

func (r *Rules) overdue(health conditions.Verdict) conditions.Verdict {
	message := fmt.Sprintf("%s%v has passed", overdueMessage, r.Deadline)
	if health.Message != "" {
		message += ": " + health.Message
	}
	return conditions.Verdict{Status: metav1.ConditionTrue, Reason: ReasonNotReadyInTime, Message: message}
}
