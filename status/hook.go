package status

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// Hook is called after each of the guard's status writes, on the goroutine of the
// reconcile. A reconcile that sends nothing does not call it. A transition is
// reported at most once: a crash straight after the write loses the report.
type Hook func(context.Context, Report)

// Report describes one status write.
type Report struct {
	// Object is the server's reply, or the object in memory if the write failed.
	// Do not edit it.
	Object client.Object
	Result WriteResult
	// Transitions is empty unless Result is WriteStored.
	Transitions []Transition
	// Dropped has the paths of fields that were sent and not stored, such as
	// "status.phase" or "status.members[].role". The usual cause is a CRD that is
	// older than the Go type. It is empty unless Result is WriteStored.
	Dropped []string
}

// WriteResult says how a status write ended.
type WriteResult string

// The values of [WriteResult].
const (
	WriteStored   WriteResult = "stored"
	WriteConflict WriteResult = "conflict" // another writer came first
	WriteRejected WriteResult = "rejected" // the server refused the content
	WriteFailed   WriteResult = "failed"   // any other error
)

// Transition is a stored change of a condition's status or reason. A new
// message or observedGeneration alone is none.
type Transition struct {
	Type string
	// From is nil for a new condition, and To is nil for a removed one. A condition
	// from the CRD's default has the object's creation time in place of its own.
	From, To *metav1.Condition
	// Failure is true if To records a failed reconcile, or is a negative condition
	// that is True, other than that of an operation which is running normally. It is
	// true too if Ready falls for such a cause, or to False with no new spec or wait.
	Failure bool
	// Echo is true if the transition is no news of its own: that of an input beside one
	// of Ready, and that of Reconciling or Stalled unless it alone tells of a failure.
	Echo bool
}

// Wrote implements writer.Author.
func (p *pass) Wrote(ctx context.Context, write writer.Write) {
	if write.Err == nil {
		p.logRivalSummary(ctx, write.Before.Conditions)
	}
	report := Report{Object: p.obj, Result: WriteFailed}
	switch {
	case len(p.hooks) == 0:
		return
	case write.Err == nil:
		report = Report{Object: write.Reply, Result: WriteStored, Transitions: p.transitions(write.Before.Conditions), Dropped: write.Dropped}
		p.markReported()
	case apierrors.IsConflict(write.Err):
		report.Result = WriteConflict
	case writer.Rejected(write.Err):
		report.Result = WriteRejected
	}
	for _, hook := range p.hooks {
		p.callHook(ctx, hook, report)
	}
}

// reportFound covers a write that the guard only found by reading: the body's
// own, or one whose reply was lost.
func (p *pass) reportFound(ctx context.Context) {
	if len(p.hooks) == 0 {
		return
	}
	stored := p.session.Stored()
	unreported := func(c metav1.Condition) bool {
		return p.Owns(c.Type) && !fields.Same(fields.Find(p.reported, c.Type), fields.Find(stored.Conditions, c.Type))
	}
	if slices.ContainsFunc(stored.Conditions, unreported) || slices.ContainsFunc(p.reported, unreported) {
		p.Wrote(ctx, writer.Write{Reply: p.session.Latest(), Before: stored})
	}
}

func (p *pass) markReported() {
	if len(p.hooks) > 0 {
		p.reported = p.session.Stored().Conditions
	}
}

// transitions compares the stored conditions with those before the write. The
// guard's own are compared with what the hooks last heard.
func (p *pass) transitions(before []metav1.Condition) (found []Transition) {
	after := p.session.Stored().Conditions
	var seen []string
	for _, c := range slices.Concat(after, p.reported) {
		from, to := fields.Find(before, c.Type), fields.Find(after, c.Type)
		if p.Owns(c.Type) {
			from = fields.Find(p.reported, c.Type)
		}
		changed := from != to && (from == nil || to == nil || from.Status != to.Status || from.Reason != to.Reason)
		if changed && !slices.Contains(seen, c.Type) {
			found, seen = append(found, Transition{Type: c.Type, From: p.dated(from), To: p.dated(to), Failure: p.recordsFailure(to)}), append(seen, c.Type)
		}
	}
	p.findEchoes(found)
	return found
}

// findEchoes leaves one transition to tell each piece of news.
func (p *pass) findEchoes(found []Transition) {
	restates := func(t Transition) bool { return p.IsExtra(t.Type) && t.Type != ConditionPaused }
	var summary *Transition
	if i := slices.IndexFunc(found, func(t Transition) bool { return t.Type == p.Summary && t.To != nil }); i >= 0 {
		summary = &found[i]
		failedInput := slices.ContainsFunc(found, func(t Transition) bool { return t.Failure && p.IsInput(t.Type) })
		summary.Failure = summary.To.Status != metav1.ConditionTrue && (summary.Failure || failedInput || p.fellUnasked(summary))
	}
	failureTold := slices.ContainsFunc(found, func(t Transition) bool { return t.Failure && !restates(t) })
	for i := range found {
		switch t := &found[i]; {
		case restates(*t):
			t.Echo = !t.Failure || failureTold
		case summary != nil && (p.IsInput(t.Type) || t.Type == p.Failure):
			t.Echo = !t.Failure || summary.Failure
		}
	}
}

// fellUnasked reports whether a healthy object has broken, as opposed to one that is being changed.
func (p *pass) fellUnasked(summary *Transition) bool {
	began, to := fields.Find(p.began.conditions, p.Summary), summary.To
	fell := began != nil && began.Status == metav1.ConditionTrue && to.Status == metav1.ConditionFalse
	return fell && p.outcome.Ending != decide.Waiting && began.ObservedGeneration == to.ObservedGeneration &&
		to.Reason != running.InProgressReason && p.obj.GetDeletionTimestamp() == nil
}

// dated returns a copy of c. One from the CRD's default has stood since the
// object was created.
func (p *pass) dated(c *metav1.Condition) *metav1.Condition {
	if c = c.DeepCopy(); c != nil && fields.HasPlaceholderTime(c) {
		c.LastTransitionTime = p.obj.GetCreationTimestamp()
	}
	return c
}

func (p *pass) recordsFailure(c *metav1.Condition) bool {
	if c == nil || c.Reason == running.InProgressReason && slices.Contains(p.Claims, c.Type) {
		return false
	}
	member := p.Member(c.Type)
	switch {
	case p.Computes(c.Type) && c.Type == ConditionStalled, p.IsFailure(c), member != nil && member.Healthy == metav1.ConditionFalse && c.Status == metav1.ConditionTrue:
		return true
	case c.Type == p.Summary:
		return p.outcome.Failure() && c.Status == metav1.ConditionFalse
	}
	return p.outcome.Failure() && p.Computes(c.Type)
}
