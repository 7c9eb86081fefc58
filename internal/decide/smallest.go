package decide

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// FixedMessage is that of the smallest write, since the error's own may be what is refused.
const FixedMessage = "the reconcile failed and its status could not be stored; see the operator's log"

// Forms is the most ways in which [Smallest] words one condition.
const Forms = 3

const shortReason = "Failed"

// Smallest returns the ways to show a failure by changing one stored condition, best
// first. Where kstatus would not see that change, Reconciling is added or, failing that,
// the top-level generation is withheld.
func Smallest(in *Input) (choices []value.State) {
	var plain, withheld []value.State
	for i, c := range in.replacements() {
		after := value.State{Conditions: append([]metav1.Condition{c}, in.Stored.Conditions...), Observed: in.Stored.Observed}
		plain = append(plain, value.State{Conditions: in.fitEach(c), Observed: after.Observed})
		if !in.Kstatus || !in.readsAsCurrent(after) {
			continue
		}
		if i == 0 && !slices.Contains(in.Limits.Types, ConditionReconciling) {
			reconciling := c
			reconciling.Type, reconciling.Status = ConditionReconciling, metav1.ConditionTrue
			choices = append(choices, value.State{Conditions: in.fitEach(c, reconciling), Observed: after.Observed})
		}
		if observed := in.withheld(after.Observed); observed != after.Observed {
			withheld = append(withheld, value.State{Conditions: in.fitEach(c), Observed: observed})
		}
	}
	return slices.Concat(choices, withheld, plain)
}

// fitEach is Fit, but leaves nothing out.
func (in *Input) fitEach(list ...metav1.Condition) []metav1.Condition {
	for i := range list {
		if list[i].Message = in.Limits.Cut(list[i].Message); !in.Limits.Allows(list[i].Reason) {
			in.fitReason(&list[i])
		}
	}
	return list
}

// replacements returns the forms of the changed condition. The second is no longer than
// the entry that it replaces, and the third keeps its reason. There are none if no entry
// can show the failure, or one shows it already, or the object's work has ended.
func (in *Input) replacements() []metav1.Condition {
	if in.concluded() {
		return nil
	}
	forms := in.formsOf(in.FailureShownBy())
	if forms != nil && in.KeepSummary && in.Stored.IsTrue(in.Summary) {
		return append(forms, in.formsOf(in.Summary)[1:]...) // better than a failure that shows nowhere
	}
	return forms
}

func (in *Input) formsOf(conditionType string) []metav1.Condition {
	bad, reason := metav1.ConditionFalse, valid.Reason(in.Outcome.Reason)
	if conditionType == in.Failure {
		bad, reason = metav1.ConditionTrue, in.FailureReason(reason)
	}
	stored := in.Stored.Find(conditionType)
	if conditionType == "" || stored == nil {
		return nil
	}
	worded := *stored
	worded.Status, worded.Reason, worded.Message = bad, reason, FixedMessage
	if (stored.ObservedGeneration != 0 || in.isDefault(stored) && !in.NoConditionGeneration) && !in.othersAreOutdated() { // or it would say that the inputs of others were reset
		worded.ObservedGeneration = in.Generation
	}
	if value.HasPlaceholderTime(stored) || value.HasTime(stored) && stored.Status != bad {
		worded.LastTransitionTime = metav1.NewTime(in.Now.Truncate(time.Second))
	}
	if stored.Status == bad {
		if stored.Reason == reason && stored.ObservedGeneration == worded.ObservedGeneration {
			return nil
		}
		return []metav1.Condition{worded}
	}

	bare := worded
	bare.Message = ""
	if conditionType == in.Failure {
		return []metav1.Condition{worded, bare} // with another reason, nothing would ever clear it
	}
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
