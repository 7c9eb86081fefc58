package metrics

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/status"
)

// unreadySince dates the spell that a list of conditions shows, or returns the
// zero time if the summary is stored as True.
//
// The summary's own time restarts when it moves between Unknown and False.
// Reconciling stays True across such moves, so the earliest time is taken.
func unreadySince(obj metav1.Object, list []metav1.Condition, summaryType string) time.Time {
	summary := value.Find(list, summaryType)
	switch {
	case summary != nil && summary.Status == metav1.ConditionTrue:
		return time.Time{}
	case summary == nil || summary.LastTransitionTime.IsZero():
		return obj.GetCreationTimestamp().Time
	}
	since := summary.LastTransitionTime.Time
	for _, name := range []string{status.ConditionReconciling, status.ConditionStalled} {
		if c := value.Find(list, name); c != nil && c.Status == metav1.ConditionTrue && !c.LastTransitionTime.IsZero() && c.LastTransitionTime.Time.Before(since) {
			since = c.LastTransitionTime.Time
		}
	}
	// Status restored from a backup is older than its object.
	if created := obj.GetCreationTimestamp().Time; since.Before(created) {
		return created
	}
	return since
}
