package status

import (
	"context"
	"fmt"
	"hash/crc32"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// This file names the mistakes of an operator that has just taken the guard, where
// the symptom would not lead to the cause.

// schemaAdvice says how to get a condition past a schema that was written for the
// operator's own conditions. It is empty for any other error.
func schemaAdvice(err error) string {
	switch key := writer.RefusedConditionKey(err); key {
	case "", "type", "status", "message", "lastTransitionTime", "observedGeneration":
		return ""
	case "reason":
		return "the CRD restricts the reasons of conditions: allow this one, or replace it in Options.Derive"
	default:
		return fmt.Sprintf("the CRD needs a valid %s in every condition: set it in Options.Derive, which sees the guard's conditions too", key)
	}
}

// logRefusedBaseline is quiet unless there is advice, since a required field that
// only the body can fill is no mistake.
func (p *pass) logRefusedBaseline(ctx context.Context, err error) {
	const topic = "refused baseline"
	if advice := schemaAdvice(err); advice != "" && !p.session.Noted(topic, advice) {
		p.session.Note(topic, advice)
		log.FromContext(ctx).Info("The CRD refuses the baseline", "cause", err, "advice", advice)
		return
	}
	log.FromContext(ctx).V(1).Info("The server does not take the baseline; it will go with the final write", "cause", err)
}

// suspiciousRestores is more than a restore from a backup or an edit by hand would cause.
const suspiciousRestores = 3

// logRivalSummary speaks up if the guard keeps putting back its summary. Each
// such write, and each of the rival's, starts another pass.
func (p *pass) logRivalSummary(ctx context.Context, beforeWrite []metav1.Condition) {
	before, after := fields.Find(beforeWrite, p.Summary), fields.Find(p.session.Stored().Conditions, p.Summary)
	if before == nil || after == nil || sameContent(before, after) {
		return
	}
	if p.session.CountRestores(hashContent(before), hashContent(after)) == suspiciousRestores {
		log.FromContext(ctx).Info("Something else keeps storing the summary condition, and the guard keeps changing it back; look for a leftover status update, or a second controller",
			"condition", p.Summary, "otherReason", before.Reason)
	}
}

// hashContent is short because it is kept for every object, and a collision only costs a log line.
func hashContent(c *metav1.Condition) uint8 {
	return uint8(crc32.ChecksumIEEE([]byte(string(c.Status) + c.Reason + c.Message)))
}
