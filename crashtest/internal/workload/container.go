package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

type containerState int

const (
	initializing containerState = iota
	creating
	running
	crashLooping
	completed
	failed
)

// setContainerStatuses puts a Pod's containers in a state, and its init containers in the one that its phase implies.
func setContainerStatuses(pod *corev1.Pod, state containerState, now metav1.Time) {
	s := &pod.Status
	var inits, mains []corev1.ContainerStatus
	for _, c := range pod.Spec.InitContainers {
		sidecar := ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		initState := completed
		if s.Phase == corev1.PodPending {
			initState, state = initializing, initializing
		} else if sidecar && !finished(pod) {
			initState = running
		}
		status := containerStatus(c, initState, s.InitContainerStatuses, now)
		// The kubelet calls an init container ready once it has completed.
		status.Ready = status.Ready || !sidecar && initState == completed
		inits = append(inits, status)
	}
	for _, c := range pod.Spec.Containers {
		mains = append(mains, containerStatus(c, state, s.ContainerStatuses, now))
	}
	s.InitContainerStatuses, s.ContainerStatuses = inits, mains
}

func containerStatus(c corev1.Container, state containerState, previous []corev1.ContainerStatus, now metav1.Time) corev1.ContainerStatus {
	var old corev1.ContainerStatus
	if i := slices.IndexFunc(previous, func(s corev1.ContainerStatus) bool { return s.Name == c.Name && s.Image == c.Image }); i >= 0 {
		old = previous[i]
	}
	startedAt := now
	if old.State.Running != nil {
		startedAt = old.State.Running.StartedAt
		if state == creating {
			// Only containers with a new image restart.
			state = running
		}
	}
	exit := func(earlier *corev1.ContainerStateTerminated, code int32, reason string) *corev1.ContainerStateTerminated {
		if earlier != nil && earlier.ExitCode == code {
			return earlier
		}
		return &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: startedAt, FinishedAt: now}
	}

	s := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: state == running, Started: ptr.To(state == running)}
	switch state {
	case initializing:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	case creating:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case running:
		s.State.Running = &corev1.ContainerStateRunning{StartedAt: startedAt}
	case crashLooping:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 10s restarting failed container=" + c.Name}
		s.LastTerminationState.Terminated, s.RestartCount = exit(old.LastTerminationState.Terminated, 1, "Error"), 1
	case completed:
		s.State.Terminated = exit(old.State.Terminated, 0, "Completed")
	case failed:
		s.State.Terminated = exit(old.State.Terminated, 1, "Error")
	}
	return s
}

func unready(statuses []corev1.ContainerStatus) (names []string) {
	for _, s := range statuses {
		if !s.Ready {
			names = append(names, s.Name)
		}
	}
	return names
}
