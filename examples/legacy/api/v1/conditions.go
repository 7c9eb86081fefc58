package v1

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType names a condition.
//
// +kubebuilder:validation:Enum=Ready;Provisioned;Degraded
type ConditionType string

// The values of [ConditionType]. Alerts compare Degraded with False, so it is never removed.
const (
	Ready       ConditionType = "Ready"
	Provisioned ConditionType = "Provisioned"
	Degraded    ConditionType = "Degraded"
)

// Reason says why a condition has its status.
type Reason string

// The values of [Reason]. Users' alerts and dashboards match on them.
const (
	ReasonAvailable    Reason = "Available"
	ReasonProvisioning Reason = "Provisioning"
	ReasonDeleting     Reason = "Deleting"
	ReasonSynced       Reason = "Synced"
	ReasonSyncFailed   Reason = "SyncFailed"
)

// Severity says whether a person should look. A healthy condition has none.
//
// +kubebuilder:validation:Enum=Info;Error
type Severity string

// The values of [Severity].
const (
	SeverityNone  Severity = ""
	SeverityInfo  Severity = "Info"
	SeverityError Severity = "Error"
)

// Condition is one aspect of a Bucket's health.
type Condition struct {
	Type               ConditionType          `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	Severity           Severity               `json:"severity,omitempty"`
	Reason             Reason                 `json:"reason"`
	Message            string                 `json:"message,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

// Condition returns a copy of a condition, or the zero value if it is absent.
func (s *BucketStatus) Condition(conditionType ConditionType) Condition {
	if i := s.index(conditionType); i >= 0 {
		return s.Conditions[i]
	}
	return Condition{}
}

// IsTrue reports whether a condition is present and True.
func (s *BucketStatus) IsTrue(conditionType ConditionType) bool {
	return s.Condition(conditionType).Status == corev1.ConditionTrue
}

// SetCondition adds or replaces a condition, and keeps the list sorted by type.
// The time moves only with the status.
func (s *BucketStatus) SetCondition(conditionType ConditionType, status corev1.ConditionStatus, severity Severity, reason Reason, message string) {
	next := Condition{Type: conditionType, Status: status, Severity: severity, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
	if i := s.index(conditionType); i < 0 {
		s.Conditions = append(s.Conditions, next)
	} else {
		if s.Conditions[i].Status == status {
			next.LastTransitionTime = s.Conditions[i].LastTransitionTime
		}
		s.Conditions[i] = next
	}
	slices.SortFunc(s.Conditions, func(a, b Condition) int { return cmp.Compare(a.Type, b.Type) })
}

func (s *BucketStatus) index(conditionType ConditionType) int {
	return slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType })
}
