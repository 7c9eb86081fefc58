package builtin

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	reasonRollingOut = "RollingOut"
	// reasonTimedOut is the Deployment controller's.
	reasonTimedOut = "ProgressDeadlineExceeded"
)

// ifObserved applies a rule unless the counts are those of another spec. A missing
// observedGeneration is no exception, as these kinds' controllers always write one.
func ifObserved[T metav1.Object](obj T, observed int64, rule func(T) *Condition) *Condition {
	if observed != obj.GetGeneration() {
		return unobserved()
	}
	return rule(obj)
}

func unobserved() *Condition {
	return say(Stale, reasonRollingOut, "waits for its controller to see the current spec")
}

// pods are a workload's counts.
type pods struct {
	desired, total, available int32
	// toUpdate is how many the strategy replaces by itself.
	toUpdate, updated int32
}

func (p pods) progress() (c *Condition, counts string) {
	switch {
	case p.updated < p.toUpdate:
		return say(Pending, reasonRollingOut, "is rolling out"), fraction(p.updated, p.toUpdate, "updated")
	case p.total > p.desired:
		return say(Pending, reasonRollingOut, "is rolling out"), fraction(p.total-p.desired, p.total, "yet to be replaced or removed")
	case p.available < p.desired, p.total < p.desired:
		return say(Pending, "PodsUnavailable", "is not ready"), fraction(p.available, p.desired, "available")
	}
	return say(Reached, "RolledOut", "has rolled out"), fraction(p.available, p.desired, "available")
}

func fraction(some, all int32, state string) string {
	return fmt.Sprintf("%d of %d Pods are %s", some, all, state)
}

func deployment(d *appsv1.Deployment) *Condition {
	s, desired := &d.Status, ptr.Deref(d.Spec.Replicas, 1)
	c, counts := pods{desired: desired, total: s.Replicas, available: s.AvailableReplicas, toUpdate: desired, updated: s.UpdatedReplicas}.progress()
	if c.State == Reached {
		return c.because(counts)
	}
	var progressing, refusal appsv1.DeploymentCondition
	for _, stored := range s.Conditions {
		switch {
		case stored.Type == appsv1.DeploymentProgressing:
			progressing = stored
		case stored.Type == appsv1.DeploymentReplicaFailure && stored.Status == corev1.ConditionTrue:
			refusal = stored
		}
	}
	// Recreate waits for the old Pods to stop, and until then keeps the verdict on their template.
	recreating := d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && s.UpdatedReplicas == 0 && refusal.Type == ""
	switch {
	case progressing.Reason == reasonTimedOut && !recreating:
		c = say(Failed, reasonTimedOut, "has passed its progress deadline")
	case refusal.Type != "": // such as a quota, which may be raised
		c.Reason = cmp.Or(refusal.Reason, string(refusal.Type))
	case d.Spec.Paused && s.UpdatedReplicas < desired:
		c = say(Pending, "DeploymentPaused", "is paused")
	}
	return c.because(counts).because(refusal.Message)
}

func availableOnOldPods(d *appsv1.Deployment) *Condition {
	old := d.Status.Replicas - d.Status.UpdatedReplicas
	isAvailable := func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue
	}
	if old <= 0 || !slices.ContainsFunc(d.Status.Conditions, isAvailable) {
		return nil
	}
	return say(Stale, reasonRollingOut, "is Available, but %s", fraction(old, d.Status.Replicas, "of an older template"))
}

func statefulSet(set *appsv1.StatefulSet) *Condition {
	s, desired := &set.Status, ptr.Deref(set.Spec.Replicas, 1)
	toUpdate := desired
	if strategy := set.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if undone := s.UpdateRevision != "" && s.UpdateRevision == s.CurrentRevision; strategy.RollingUpdate != nil && !undone {
		// Once an update is undone, the Pods below the partition count as updated, and would hide those above.
		toUpdate -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	c, counts := pods{desired: desired, total: s.Replicas, available: s.AvailableReplicas, toUpdate: toUpdate, updated: s.UpdatedReplicas}.progress()
	return c.because(counts)
}

func daemonSet(set *appsv1.DaemonSet) *Condition {
	s, desired := &set.Status, set.Status.DesiredNumberScheduled
	if desired == 0 && set.Generation == 0 { // a fake client keeps no generations
		return unobserved()
	}
	toUpdate := desired
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		toUpdate = 0
	}
	// Its status counts nodes, so it never shows a Pod too many.
	c, counts := pods{desired: desired, total: desired, available: s.NumberAvailable, toUpdate: toUpdate, updated: s.UpdatedNumberScheduled}.progress()
	return c.because(counts)
}
