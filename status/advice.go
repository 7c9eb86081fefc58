package status

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// This file names the mistakes of an operator that has just taken the guard, where
// the symptom would not lead to the cause.

// schemaAdvice says how to get a condition past a schema that was written for the
// operator's own conditions. It is empty for any other error.
func schemaAdvice(err error) string {
	switch key := writer.RefusedConditionKey(err); key {
	case "", "type", "status":
		return ""
	case "reason":
		return "the CRD restricts the reasons of conditions: allow this one, or replace it in Options.Derive"
	default:
		return fmt.Sprintf("the CRD needs a valid %s in every condition: set it in Options.Derive, which sees the guard's conditions too", key)
	}
}

// summaryIn returns what the summary says in a list, or the zero value.
func (p *pass) summaryIn(list []metav1.Condition) conditions.Verdict {
	if c := fields.Find(list, p.Summary); c != nil {
		return conditions.Verdict{Status: c.Status, Reason: c.Reason, Message: c.Message}
	}
	return conditions.Verdict{}
}

// watchForOwnSummary comes before the final write, and the returned function after it.
// A body that stores its own summary, which the guard then puts back, makes two
// writes in every pass, and each starts another.
func (p *pass) watchForOwnSummary() (check func(context.Context)) {
	if !p.session.HoldsOtherVersion() || p.session.HoldsOlderCopy() {
		return func(context.Context) {}
	}
	before, own := p.summaryIn(p.session.Stored().Conditions), p.summaryIn(p.layout.Conditions(p.obj))
	return func(ctx context.Context) {
		const topic = "own summary"
		if own != before && p.summaryIn(p.session.Stored().Conditions) == before && !p.session.Noted(topic, "") {
			p.session.Note(topic, "")
			log.FromContext(ctx).Info("Your function stored the summary condition itself, and the guard changed it back, which can start reconciles without end; stop setting it, and remove the status update",
				"condition", p.Summary)
		}
	}
}
