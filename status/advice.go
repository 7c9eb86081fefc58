package status

import (
	"fmt"
	"regexp"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// This file names the mistakes of an operator that has just taken the guard, where
// the symptom would not lead to the cause.

var conditionKey = regexp.MustCompile(`^(?:status\.)?conditions\[\d+\]\.(\w+)`)

// schemaAdvice says how to get a condition past a schema that was written for the
// operator's own conditions. It is empty for any other error.
func schemaAdvice(err error) string {
	var key string
	for _, cause := range answer.Causes(err) {
		if match := conditionKey.FindStringSubmatch(cause.Field); match != nil && key == "" {
			key = match[1]
		}
	}
	switch key {
	case "", "type", "status", "message", "lastTransitionTime", "observedGeneration":
		return ""
	case "reason":
		return "the CRD restricts the reasons of conditions: allow this one, or replace it in Options.Derive"
	default:
		return fmt.Sprintf("the CRD needs a valid %s in every condition: set it in Options.Derive, which sees the guard's conditions too", key)
	}
}

// logRefusedBaseline is quiet unless there is advice, since a required field that
// only the function can fill is no mistake.
func (r *reconciliation) logRefusedBaseline(err error) {
	const topic = "refused baseline"
	if advice := schemaAdvice(err); advice != "" && !r.session.Noted(topic, advice) {
		r.session.Note(topic, advice)
		log.FromContext(r.ctx).Info("The CRD refuses the baseline", "cause", err, "advice", advice)
		return
	}
	log.FromContext(r.ctx).V(1).Info("The server does not take the baseline; it will go with the final write", "cause", err)
}

// noteRival follows a write, or a reconcile that has needed none.
func (r *reconciliation) noteRival(before, after value.State) {
	if r.Owner.OwnSummary {
		return
	}
	history, theirs := r.session.History(), before.Find(r.Owner.Summary)
	var certain bool
	if history.Rival, certain = history.Rival.After(theirs, after.Find(r.Owner.Summary)); certain {
		log.FromContext(r.ctx).Info("Something else keeps storing the summary condition; look for a leftover status update, or a second controller",
			"condition", r.Owner.Summary, "otherReason", theirs.Reason)
	}
}

// logOddities speaks of what a write has come across.
func (r *reconciliation) logOddities(w *plan.Write) {
	if w.Restricted != nil {
		log.FromContext(r.ctx).Info("The CRD restricts conditions, so the guard keeps to what it allows; crdcheck says what to change", "kind", fields.Kind(r.session.Object), "cause", w.Restricted)
	}
	for i := 0; !r.Owner.Primary && i < len(w.Edits.Set.Conditions); i++ {
		if c := &w.Edits.Set.Conditions[i]; r.Owner.Role(c.Type) == decide.Foreign && !value.Alike(c, r.session.Stored.Find(c.Type)) {
			log.FromContext(r.ctx).Info("A secondary guard stores only its own conditions; declare this one in its set", "condition", c.Type)
		}
	}
}
