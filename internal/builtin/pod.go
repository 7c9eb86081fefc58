package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// podTrouble says why a Pod is not ready, if anything does. The kubelet's own
// reason is ContainersNotReady whatever the cause, and a Pod with no node has none.
func podTrouble(pod *corev1.Pod) *Condition {
	s := &pod.Status
	for _, c := range s.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return nil
		}
	}
	if s.Phase == corev1.PodFailed && s.Reason != "" { // as after an eviction
		return say(Pending, s.Reason, "has stopped").because(s.Message)
	}
	if s.Phase == corev1.PodFailed || s.Phase == corev1.PodSucceeded {
		return nil
	}
	for _, c := range s.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != "" {
			return say(Pending, c.Reason, "has no node").because(c.Message)
		}
	}
	var found *Condition
	for _, container := range slices.Concat(s.InitContainerStatuses, s.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting != nil && waiting.Reason != "" && (found == nil || routine(found.Reason) && !routine(waiting.Reason)) {
			found = say(Pending, waiting.Reason, "waits for its container %s", container.Name).because(waiting.Reason).because(waiting.Message)
		}
	}
	return found
}

// routine reports whether every container passes through a reason, which must then not hide another's trouble.
func routine(reason string) bool { return reason == "ContainerCreating" || reason == "PodInitializing" }
