package workload

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Deployment is the Rules of the Deployment controller.
type Deployment struct{}

// Goal implements Rules.
func (Deployment) Goal(d *appsv1.Deployment) string {
	return fmt.Sprint(revision(d.Name, &d.Spec.Template), ptr.Deref(d.Spec.Replicas, 1), d.Spec.Paused)
}

// Idle implements Rules.
func (Deployment) Idle(d *appsv1.Deployment) bool { return d.Spec.Paused }

// Up implements Rules.
func (Deployment) Up(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && d.Status.AvailableReplicas == ptr.Deref(d.Spec.Replicas, 1)
}

// SetStatus implements Rules.
func (Deployment) SetStatus(d *appsv1.Deployment, p Progress) {
	s, want := &d.Status, ptr.Deref(d.Spec.Replicas, 1)
	replicaSet := fmt.Sprintf("ReplicaSet %q", revision(d.Name, &d.Spec.Template))
	progressing := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue,
		Reason: "NewReplicaSetAvailable", Message: replicaSet + " has successfully progressed.",
	}
	rolledOut := slices.ContainsFunc(s.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Message == progressing.Message })

	switch {
	case p.Stage == Done && p.Fails && want > 0:
		s.Replicas, s.UpdatedReplicas, s.AvailableReplicas = want, want, 0
		progressing.Status, progressing.Reason, progressing.Message = corev1.ConditionFalse, "ProgressDeadlineExceeded", replicaSet+" has timed out progressing."
	case p.Stage == Done:
		s.Replicas, s.UpdatedReplicas, s.AvailableReplicas = want, want, want
	case rolledOut:
		// As in a cluster, scaling leaves Progressing at NewReplicaSetAvailable.
		s.Replicas = max(want, s.AvailableReplicas)
		s.UpdatedReplicas = s.Replicas
	default:
		// The old Pods serve while the first new ones start.
		s.AvailableReplicas = min(s.AvailableReplicas, want)
		if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			s.AvailableReplicas = 0
		}
		s.UpdatedReplicas = max(want-s.AvailableReplicas, min(want, 1))
		s.Replicas = s.AvailableReplicas + s.UpdatedReplicas
		progressing.Reason, progressing.Message = "ReplicaSetUpdated", replicaSet+" is progressing."
	}
	if d.Spec.Paused {
		progressing.Status, progressing.Reason, progressing.Message = corev1.ConditionUnknown, "DeploymentPaused", "Deployment is paused"
	}
	s.ObservedGeneration, s.ReadyReplicas, s.UnavailableReplicas = d.Generation, s.AvailableReplicas, s.Replicas-s.AvailableReplicas

	available := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue,
		Reason: "MinimumReplicasAvailable", Message: "Deployment has minimum availability.",
	}
	if s.AvailableReplicas < want-maxUnavailable(d.Spec.Strategy, want) {
		available.Status, available.Reason, available.Message = corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
	}
	setDeploymentCondition(s, available, p.Now)
	setDeploymentCondition(s, progressing, p.Now)
}

func maxUnavailable(strategy appsv1.DeploymentStrategy, replicas int32) int32 {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0
	}
	limit := intstr.FromString("25%")
	if strategy.RollingUpdate != nil {
		limit = ptr.Deref(strategy.RollingUpdate.MaxUnavailable, limit)
	}
	// A malformed limit, which only the in-memory server lets through, counts as zero.
	n, _ := intstr.GetScaledValueFromIntOrPercent(&limit, int(replicas), false)
	return int32(n)
}

func setDeploymentCondition(s *appsv1.DeploymentStatus, c appsv1.DeploymentCondition, now metav1.Time) {
	c.LastUpdateTime, c.LastTransitionTime = now, now
	i := slices.IndexFunc(s.Conditions, func(old appsv1.DeploymentCondition) bool { return old.Type == c.Type })
	if i < 0 {
		s.Conditions = append(s.Conditions, c)
		return
	}
	if old := s.Conditions[i]; old.Status == c.Status && !old.LastTransitionTime.IsZero() {
		if old.Reason == c.Reason && old.Message == c.Message {
			return
		}
		c.LastTransitionTime = old.LastTransitionTime
	}
	s.Conditions[i] = c
}
