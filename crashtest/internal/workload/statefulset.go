package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

// StatefulSet is the Rules of the StatefulSet controller.
type StatefulSet struct{}

// Goal implements Rules.
func (StatefulSet) Goal(set *appsv1.StatefulSet) string {
	return fmt.Sprint(revision(set.Name, &set.Spec.Template), " ", ptr.Deref(set.Spec.Replicas, 1))
}

// Idle implements Rules.
func (StatefulSet) Idle(*appsv1.StatefulSet) bool { return false }

// Up implements Rules.
func (StatefulSet) Up(set *appsv1.StatefulSet) bool {
	return set.Status.ObservedGeneration == set.Generation && set.Status.ReadyReplicas == ptr.Deref(set.Spec.Replicas, 1)
}

// SetStatus implements Rules.
func (StatefulSet) SetStatus(set *appsv1.StatefulSet, p Progress) {
	s, want := &set.Status, ptr.Deref(set.Spec.Replicas, 1)
	s.UpdateRevision = revision(set.Name, &set.Spec.Template)
	s.CurrentRevision = cmp.Or(s.CurrentRevision, s.UpdateRevision)
	if p.Stage == Done {
		s.CurrentRevision, s.ReadyReplicas = s.UpdateRevision, want
		if p.Fails {
			s.ReadyReplicas = 0
		}
	}
	// Ordered Pods are created one at a time, each once the last is ready.
	created := min(want, s.ReadyReplicas+1)
	if set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		created = want
	}
	if s.CurrentRevision == s.UpdateRevision {
		s.Replicas = max(created, s.ReadyReplicas)
		s.CurrentReplicas, s.UpdatedReplicas = s.Replicas, s.Replicas
	} else {
		// One Pod has been replaced, and is not ready yet.
		s.Replicas, s.UpdatedReplicas = max(created, min(s.Replicas, want)), min(want, 1)
		s.CurrentReplicas = s.Replicas - s.UpdatedReplicas
		s.ReadyReplicas = min(s.ReadyReplicas, s.CurrentReplicas)
	}
	s.ObservedGeneration, s.AvailableReplicas = set.Generation, s.ReadyReplicas
	s.CollisionCount = cmp.Or(s.CollisionCount, ptr.To[int32](0))
}
