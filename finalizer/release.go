package finalizer

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/session"
)

// release returns the edit that follows a cleanup which began on seen. A newer copy may name
// more to clean up. So cleanup runs again for every new spec. For any other change it runs again
// only once, since that may be a heartbeat which would hold the finalizer for ever.
func release(s *session.Session, names []string, seen metav1.Object) edit {
	history := s.History()
	// It may take from the last write, which is needless once the object is gone.
	return edit{remove: names, reserve: plan.AfterFinal, hold: func(current metav1.Object, failed error) (plan.Hold, error) {
		byOthers := current.GetResourceVersion() != s.Object.GetResourceVersion()
		switch {
		case !plan.SameSpec(seen, current), s.Object.GetGeneration() < seen.GetGeneration():
		case history.CleanupRepeated && apierrors.IsConflict(failed):
			return plan.DespiteMetadata, nil
		case byOthers && !history.CleanupRepeated && !sameRest(s, seen, current):
			history.CleanupRepeated = true
		case apierrors.IsConflict(failed):
			return plan.DespiteStatus, nil
		default:
			return plan.Locked, nil
		}
		s.StartNextLive()
		return plan.Locked, answer.Conflict(current, "it has changed since cleanup read it")
	}}
}

// sameRest compares status only for a copy from a cache, which may lack what an earlier
// reconcile put there for cleanup to find. In a live one, a later change is another writer's.
func sameRest(s *session.Session, seen, current metav1.Object) bool {
	return maps.Equal(seen.GetLabels(), current.GetLabels()) && maps.Equal(seen.GetAnnotations(), current.GetAnnotations()) &&
		equality.Semantic.DeepEqual(seen.GetOwnerReferences(), current.GetOwnerReferences()) &&
		(s.BeganLive || fields.Of(current).SameStatus(seen, current))
}
