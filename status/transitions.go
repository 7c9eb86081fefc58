package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/value"
)

// news works out what one stored write means to a reader.
type news struct {
	*decide.Owner
	// began is the version that the reconcile began on.
	began *value.Version
	write plan.Report
}

// transitions compares the stored conditions with those before the write. The
// guard's own are compared with what the hooks last heard.
func (n news) transitions(reported value.State) (found []Transition) {
	seen := map[string]bool{}
	for _, c := range slices.Concat(n.write.Reply.Conditions, reported.Conditions) {
		from, to := n.write.Before.Find(c.Type), n.write.Reply.Find(c.Type)
		if n.Owns(c.Type) {
			from = reported.Find(c.Type)
		}
		if changed := from != to && (from == nil || to == nil || from.Status != to.Status || from.Reason != to.Reason); changed && !seen[c.Type] {
			found, seen[c.Type] = append(found, Transition{Type: c.Type, From: n.dated(from), To: n.dated(to), Failure: n.recordsFailure(to)}), true
		}
	}
	n.findEchoes(found)
	return found
}

// findEchoes leaves one transition to tell each piece of news.
func (n news) findEchoes(found []Transition) {
	restates := func(t Transition) bool { return n.IsExtra(t.Type) && t.Type != ConditionPaused }
	var summary *Transition
	if i := slices.IndexFunc(found, func(t Transition) bool { return t.Type == n.Summary && t.To != nil }); i >= 0 {
		summary = &found[i]
		failedInput := slices.ContainsFunc(found, func(t Transition) bool { return t.Failure && n.IsInput(t.Type) })
		summary.Failure = summary.To.Status != metav1.ConditionTrue && (summary.Failure || failedInput || n.fellUnasked(summary))
	}
	failureTold := slices.ContainsFunc(found, func(t Transition) bool { return t.Failure && !restates(t) })
	for i := range found {
		switch t := &found[i]; {
		case restates(*t):
			t.Echo = !t.Failure || failureTold
		case summary != nil && (n.IsInput(t.Type) || t.Type == n.Failure):
			t.Echo = !t.Failure || summary.Failure
		}
	}
}

// fellUnasked reports whether a healthy object has broken, as opposed to one that is being changed.
func (n news) fellUnasked(summary *Transition) bool {
	began, to := n.began.Find(n.Summary), summary.To
	fell := began != nil && began.Status == metav1.ConditionTrue && to.Status == metav1.ConditionFalse
	return fell && n.write.Outcome.Ending != decide.Waiting && began.ObservedGeneration == to.ObservedGeneration &&
		to.Reason != running.InProgressReason && n.write.Reply.GetDeletionTimestamp() == nil
}

// dated returns a copy of c. One from the CRD's default has stood since the
// object was created.
func (n news) dated(c *metav1.Condition) *metav1.Condition {
	if c = c.DeepCopy(); c != nil && value.HasPlaceholderTime(c) {
		c.LastTransitionTime = n.write.Reply.GetCreationTimestamp()
	}
	return c
}

func (n news) recordsFailure(c *metav1.Condition) bool {
	if c == nil || c.Reason == running.InProgressReason && slices.Contains(n.Claims, c.Type) {
		return false
	}
	member := n.Member(c.Type)
	switch {
	case n.Computes(c.Type) && c.Type == ConditionStalled, n.IsFailure(c), member != nil && member.Healthy == metav1.ConditionFalse && c.Status == metav1.ConditionTrue:
		return true
	case c.Type == n.Summary:
		return n.write.Outcome.Failure() && c.Status == metav1.ConditionFalse
	}
	return n.write.Outcome.Failure() && n.Computes(c.Type)
}
