package capi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	upstream "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/optional"
)

// MirrorOptions are the optional last argument of [Mirror].
type MirrorOptions struct {
	// Fallback, if it has a status, is used when the child is nil or lacks the
	// condition. It is never used for a stale condition.
	Fallback conditions.Verdict
}

// Mirror sets a condition of parent from one of child, as [conditions.Mirror]
// does, but with Cluster API's reason and message. If child is nil or lacks the
// condition, the result is Unknown with the reason NotYetReported. If the child's
// condition is stale, it is Unknown with the reason Stale, and if it is True on a
// child that is being deleted, with the reason Deleting. Mirror panics in the
// same cases as [conditions.Mark].
func Mirror(parent metav1.Object, conditionType string, child metav1.Object, childType string, options ...MirrorOptions) {
	fallback := optional.Merge(options).Fallback
	mirrored := upstream.NewMirrorCondition(&source{list: childInput(child, childType)}, childType,
		upstream.FallbackCondition{Status: fallback.Status, Reason: fallback.Reason, Message: fallback.Message})
	conditions.Mark(parent, conditionType, verdictOf(mirrored, nil))
}
