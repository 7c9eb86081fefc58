package capi

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/valid"
)

// Reasons gives the reason for each status of a result, as in Ready, NotReady and
// ReadyUnknown. An empty field keeps Cluster API's generic reason:
// InfoReported when healthy, IssuesReported when not, or UnknownReported.
type Reasons struct {
	True, False, Unknown string
}

// apply puts the chosen reason on v, and makes it storable.
func (r Reasons) apply(v conditions.Verdict) conditions.Verdict {
	chosen := r.Unknown
	switch v.Status {
	case metav1.ConditionTrue:
		chosen = r.True
	case metav1.ConditionFalse:
		chosen = r.False
	default:
	}
	return conditions.Verdict{Status: v.Status, Reason: valid.Reason(cmp.Or(chosen, v.Reason)), Message: valid.Message(v.Message)}
}

// verdictOf takes Cluster API's answer. Its errors are all about arguments, and
// a summary has nowhere but its message to report one.
func verdictOf(c *metav1.Condition, err error) conditions.Verdict {
	if err != nil {
		return conditions.Verdict{Status: metav1.ConditionUnknown, Reason: clusterv1.InternalErrorReason, Message: "Cluster API cannot merge these conditions: " + err.Error()}
	}
	return conditions.Verdict{Status: c.Status, Reason: c.Reason, Message: c.Message}
}
