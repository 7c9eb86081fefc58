package status

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/valid"
)

// Require sets a positive input of obj from a verdict on its children, such as
// that of [conditions.One] or [conditions.All], and returns the error that agrees
// with it:
//
//	The verdict    Require returns
//	is True        nil
//	has failed     a terminal error, so obj is Stalled
//	is any other   [Waiting], with its default requeue
//
// Both errors have the verdict's reason and message. Watch the children, as with
// Owns: when a failed one recovers, its event brings the reconcile that clears
// Stalled. Require panics in the same cases as [conditions.Mark].
func Require(obj metav1.Object, conditionType string, verdict conditions.Verdict) error {
	conditions.Mark(obj, conditionType, verdict)
	switch reason := valid.Reason(verdict.Reason); {
	case verdict.Status == metav1.ConditionTrue:
		return nil
	case verdict.Failed:
		return reconcile.TerminalError(Failure(reason, verdict.Message, nil))
	default:
		return Waiting(reason, verdict.Message, 0)
	}
}
