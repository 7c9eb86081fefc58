package status

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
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

// tell follows a plan that writes status. It remembers what is stored now, and tells the log and the hooks.
func (r *reconciliation) tell(w *plan.Write) {
	if history := r.session.History(); w.Base != nil && w.Err == nil {
		if history.ResetFor = r.session.Generation; r.derive != nil && kindOf[w.Outcome.Ending] != OutcomeUndecided {
			history.Outcome = hashOutcome(w.Outcome)
		}
		history.Awaited, history.Author = w.Draft.Decision.Awaited, w.Draft.Decision.Author.Of(r.session.Stored.Find(r.Owner.Summary))
		r.noteRival(r.session.Stored.State, r.session.Stored.State)
	}
	r.logOddities(w)
	if r.report(w.Reports); len(r.hooks) == 0 || w.Err != nil || w.Landed || w.Postponed || r.session.Standing >= plan.FilteredOut {
		return
	}
	// The guard may have found a write only by reading: the function's own, or one whose reply was lost.
	known, stored := cmp.Or(r.reported, r.session.Began), r.session.Stored
	unreported := func(c metav1.Condition) bool {
		return r.Owner.Owns(c.Type) && !value.Same(known.Find(c.Type), stored.Find(c.Type))
	}
	if slices.ContainsFunc(stored.Conditions, unreported) || slices.ContainsFunc(known.Conditions, unreported) {
		r.report([]plan.Report{{Reply: stored, Before: stored.State, Outcome: w.Outcome}})
	}
}

func (r *reconciliation) report(writes []plan.Report) {
	for _, write := range writes {
		report := Report{Object: r.session.Object, Result: WriteFailed}
		switch {
		case write.Err == nil:
			r.noteRival(write.Before, write.Reply.State)
			report = Report{Object: write.Reply.Object.(client.Object), Result: WriteStored, Dropped: write.Dropped}
		case apierrors.IsConflict(write.Err):
			report.Result = WriteConflict
		case answer.Rejected(write.Err):
			report.Result = WriteRejected
		}
		for _, path := range write.Dropped {
			log.FromContext(r.ctx).Info("The API server dropped a status field; generate the CRD again and apply it", "field", path, "kind", fields.Kind(r.session.Object))
		}
		if len(r.hooks) > 0 && write.Err == nil {
			news := news{Owner: &r.Owner, began: r.session.Began, write: write}
			report.Transitions, r.reported = news.transitions(cmp.Or(r.reported, r.session.Began).State), write.Reply
		}
		for _, hook := range r.hooks {
			r.callHook(hook, report)
		}
	}
}

func (r *reconciliation) callHook(hook Hook, report Report) {
	if r.Session != nil {
		hook(r.ctx, report) // the last write is still to come
		return
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(r.ctx), r.session.Deadline)
	defer cancel()
	var cause *caught.PanicError
	if errors.As(caught.Panic(func() { hook(ctx, report) }), &cause) && r.hookPanic == nil {
		r.hookPanic = cause
		log.FromContext(ctx).Error(cause, "A hook panicked", "stack", cause.Stack)
	}
}
