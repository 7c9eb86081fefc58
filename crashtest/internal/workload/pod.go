package workload

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// All Pods share these addresses, from the range for documentation. Their names and order can differ
// between runs, so neither can pick one.
const (
	hostIP = "192.0.2.1"
	podIP  = "192.0.2.2"
)

// Pod is the Rules of the scheduler and the kubelet.
type Pod struct{}

// Goal implements Rules.
func (Pod) Goal(pod *corev1.Pod) string {
	var images []string
	for _, c := range pod.Spec.Containers {
		images = append(images, c.Image)
	}
	return fmt.Sprint(images, gated(pod), deleted(pod))
}

// Idle implements Rules.
func (Pod) Idle(pod *corev1.Pod) bool { return finished(pod) || gated(pod) }

// Up implements Rules.
func (Pod) Up(pod *corev1.Pod) bool {
	return !runsToCompletion(pod) && !deleted(pod) && hasPodCondition(pod, corev1.PodReady)
}

// SetStatus implements Rules.
func (Pod) SetStatus(pod *corev1.Pod, p Progress) {
	s := &pod.Status
	s.ObservedGeneration = pod.Generation
	switch {
	case finished(pod), deleted(pod) && p.Stage != Done:
		return
	case gated(pod):
		s.Phase = corev1.PodPending
		if deleted(pod) {
			s.Phase = corev1.PodFailed
		}
		setPodCondition(pod, corev1.PodScheduled, false, corev1.PodReasonSchedulingGated, "Scheduling is blocked due to non-empty scheduling gates", p.Now)
		return
	}

	var state containerState
	s.Phase, state = podState(pod, p)
	s.StartTime = cmp.Or(s.StartTime, &p.Now)
	s.HostIP, s.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	if s.Phase != corev1.PodPending && s.PodIP == "" {
		s.PodIP = podIP
		if pod.Spec.HostNetwork {
			s.PodIP = hostIP
		}
		s.PodIPs = []corev1.PodIP{{IP: s.PodIP}}
	}
	setContainerStatuses(pod, state, p.Now)
	setPodConditions(pod, p.Now)
}

func podState(pod *corev1.Pod, p Progress) (corev1.PodPhase, containerState) {
	switch {
	case p.Stage == Running && runsToCompletion(pod):
		return corev1.PodRunning, running
	case p.Stage != Done:
		// A Pod that gets a new image stays Running.
		return cmp.Or(pod.Status.Phase, corev1.PodPending), creating
	case p.Fails && (deleted(pod) || pod.Spec.RestartPolicy == corev1.RestartPolicyNever):
		return corev1.PodFailed, failed
	case p.Fails:
		return corev1.PodRunning, crashLooping
	case deleted(pod) || runsToCompletion(pod):
		return corev1.PodSucceeded, completed
	}
	return corev1.PodRunning, running
}

func setPodConditions(pod *corev1.Pod, now metav1.Time) {
	s := &pod.Status
	setPodCondition(pod, corev1.PodReadyToStartContainers, s.Phase == corev1.PodRunning, "", "", now)
	switch {
	case s.Phase == corev1.PodPending && len(s.InitContainerStatuses) > 0:
		setPodCondition(pod, corev1.PodInitialized, false, "ContainersNotInitialized", fmt.Sprint("containers with incomplete status: ", unready(s.InitContainerStatuses)), now)
	case s.Phase == corev1.PodSucceeded:
		setPodCondition(pod, corev1.PodInitialized, true, "PodCompleted", "", now)
	default:
		setPodCondition(pod, corev1.PodInitialized, true, "", "", now)
	}

	var reason, message string
	switch names := unready(s.ContainerStatuses); {
	case s.Phase == corev1.PodSucceeded:
		reason = "PodCompleted"
	case s.Phase == corev1.PodFailed:
		reason = "PodFailed"
	case s.Phase == corev1.PodPending || len(names) > 0:
		reason, message = "ContainersNotReady", fmt.Sprint("containers with unready status: ", names)
	}
	setPodCondition(pod, corev1.ContainersReady, reason == "", reason, message, now)
	for _, gate := range pod.Spec.ReadinessGates {
		if reason == "" && !hasPodCondition(pod, gate.ConditionType) {
			reason, message = "ReadinessGatesNotReady", fmt.Sprintf("the status of pod readiness gate %q is not \"True\"", gate.ConditionType)
		}
	}
	setPodCondition(pod, corev1.PodReady, reason == "", reason, message, now)
	setPodCondition(pod, corev1.PodScheduled, true, "", "", now)
}

func setPodCondition(pod *corev1.Pod, t corev1.PodConditionType, holds bool, reason, message string, now metav1.Time) {
	c := corev1.PodCondition{Type: t, Status: corev1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: now}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(old corev1.PodCondition) bool { return old.Type == t })
	if i < 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, c)
		return
	}
	if old := pod.Status.Conditions[i]; old.Status == c.Status && !old.LastTransitionTime.IsZero() {
		c.LastTransitionTime = old.LastTransitionTime
	}
	pod.Status.Conditions[i] = c
}

func hasPodCondition(pod *corev1.Pod, t corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == t && c.Status == corev1.ConditionTrue })
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func runsToCompletion(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

func gated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

func deleted(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
