package decide

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
)

const (
	fixedMessage = "the pass failed and its status could not be stored; see the operator's log"
	shortReason  = "Failed"
)

// Smallest returns the ways to show a failure by changing one stored condition,
// best first. The second is no longer than the entry that it replaces, and the
// third keeps its reason, for a schema that lists the reasons. There are none
// if no entry can show the failure, or one shows it already.
func Smallest(in Input) []metav1.Condition {
	conditionType, bad, reason := in.FailureShownBy(), metav1.ConditionFalse, valid.Reason(in.Outcome.Reason)
	if conditionType == in.Failure {
		bad, reason = metav1.ConditionTrue, in.FailureReason(reason)
	}
	stored := fields.Find(in.Stored.Conditions, conditionType)
	if conditionType == "" || stored == nil {
		return nil
	}
	worded := *stored
	worded.Status, worded.Reason, worded.Message = bad, reason, fixedMessage
	if (stored.ObservedGeneration != 0 || in.isDefault(stored) && !in.NoStamps) && !in.unstampedAreOutdated() { // or the stamp would say that unstamped inputs were reset
		worded.ObservedGeneration = in.Generation
	}
	if fields.HasPlaceholderTime(stored) || fields.HasTime(stored) && stored.Status != bad {
		worded.LastTransitionTime = metav1.NewTime(in.Now().Truncate(time.Second))
	}
	if stored.Status == bad {
		if stored.Reason == reason && stored.ObservedGeneration == worded.ObservedGeneration {
			return nil
		}
		return []metav1.Condition{worded}
	}

	bare := worded
	bare.Message = ""
	if size(&bare) > size(stored) {
		bare.Reason = shortReason
	}
	if excess := size(&bare) - size(stored); excess > 0 {
		bare.Reason = shortReason[:max(len(shortReason)-excess, 1)]
	}
	sameReason := worded
	sameReason.Reason = stored.Reason
	return []metav1.Condition{worded, bare, sameReason}
}

// size counts the bytes of c that the smallest write can change.
func size(c *metav1.Condition) int {
	return len(c.Status) + len(c.Reason) + len(c.Message) + len(strconv.FormatInt(c.ObservedGeneration, 10))
}
