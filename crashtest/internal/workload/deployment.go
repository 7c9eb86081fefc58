package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Deployment is the Rules of the Deployment controller.
type Deployment struct {
	sets replicaSets
	// scaledTo are the limits that the sets were last sized for, or nil until the object is first seen.
	scaledTo *limits
}

// Goal implements Rules.
func (*Deployment) Goal(d *appsv1.Deployment) string {
	return goal(d.Spec.Template, ptr.Deref(d.Spec.Replicas, 1), d.Spec.Paused, d.Spec.Strategy)
}

// Idle implements Rules.
func (*Deployment) Idle(*appsv1.Deployment) bool { return false }

// Up implements Rules.
func (*Deployment) Up(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && d.Status.AvailableReplicas == ptr.Deref(d.Spec.Replicas, 1)
}

// SetStatus implements Rules.
func (r *Deployment) SetStatus(d *appsv1.Deployment, p Progress) {
	s, l, name := &d.Status, limitsOf(&d.Spec), revision(d.Name, &d.Spec.Template)
	if r.scaledTo == nil {
		if r.scaledTo = &l; s.AvailableReplicas > 0 {
			r.sets = replicaSets{{revision: name, replicas: max(l.want, s.AvailableReplicas), available: s.AvailableReplicas}}
		}
	}
	if r.sets.find(name) == nil && !d.Spec.Paused {
		r.sets = append(r.sets, &replicaSet{revision: name})
	}
	current := cmp.Or(r.sets.find(name), &replicaSet{})
	current.broken = p.Fails
	if total, _ := r.sets.count(); p.Stage != Starting || total == 0 {
		r.step(&d.Spec, current, l)
	}
	if p.Stage == Done && p.Fails {
		current.available = 0
	}
	for p.Stage == Done && r.sets.start() {
		r.step(&d.Spec, current, l)
	}

	s.Replicas, s.AvailableReplicas = r.sets.count()
	s.ObservedGeneration, s.UpdatedReplicas = d.Generation, current.replicas
	s.ReadyReplicas, s.UnavailableReplicas = s.AvailableReplicas, s.Replicas-s.AvailableReplicas
	setDeploymentCondition(s, availability(s, l), p.Now)
	setDeploymentCondition(s, progressing(d, name, l.want, p), p.Now)
}

func (r *Deployment) step(spec *appsv1.DeploymentSpec, current *replicaSet, l limits) {
	if l.want != r.scaledTo.want {
		r.sets.scale(*r.scaledTo, l)
	}
	switch r.scaledTo = &l; {
	case spec.Paused:
		if total, _ := r.sets.count(); total == 0 && len(r.sets) > 0 {
			cmp.Or(r.sets.find(current.revision), r.sets[len(r.sets)-1]).resize(l.want)
		}
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.sets.shrink(current, math.MaxInt32, func(set *replicaSet) int32 { return set.replicas })
		current.resize(l.want)
	default:
		r.sets.roll(current, l)
	}
}

func limitsOf(spec *appsv1.DeploymentSpec) limits {
	l := limits{want: max(ptr.Deref(spec.Replicas, 1), 0)}
	if spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return l
	}
	rolling, quarter := ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
	l.surge, l.unavailable = share(rolling.MaxSurge, quarter, l.want, true), share(rolling.MaxUnavailable, quarter, l.want, false)
	if l.surge == 0 && l.unavailable == 0 { // or nothing could move
		l.unavailable = 1
	}
	l.unavailable = min(l.unavailable, l.want)
	return l
}

func availability(s *appsv1.DeploymentStatus, l limits) appsv1.DeploymentCondition {
	c := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue,
		Reason: "MinimumReplicasAvailable", Message: "Deployment has minimum availability.",
	}
	if s.AvailableReplicas < l.want-l.unavailable {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
	}
	return c
}

func progressing(d *appsv1.Deployment, name string, want int32, p Progress) appsv1.DeploymentCondition {
	s, replicaSet := &d.Status, fmt.Sprintf("ReplicaSet %q", name)
	c := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue,
		Reason: "NewReplicaSetAvailable", Message: replicaSet + " has successfully progressed.",
	}
	wasComplete := slices.ContainsFunc(s.Conditions, func(old appsv1.DeploymentCondition) bool { return old.Message == c.Message })
	switch onlyNew := s.Replicas == s.UpdatedReplicas; {
	case d.Spec.Paused:
		c.Status, c.Reason, c.Message = corev1.ConditionUnknown, "DeploymentPaused", "Deployment is paused"
	case onlyNew && s.Replicas == want && s.AvailableReplicas == want:
	case p.Stage == Done:
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, "ProgressDeadlineExceeded", replicaSet+" has timed out progressing."
	case onlyNew && wasComplete: // scaling is no rollout
	default:
		c.Reason, c.Message = "ReplicaSetUpdated", replicaSet+" is progressing."
	}
	return c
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
