// Package kubelet reports on Pods as a kubelet would, beside the real controllers of a test's own server. It runs nothing.
package kubelet

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// State is what has become of a Pod's first container.
type State string

// The values of [State].
const (
	Creating   State = "ContainerCreating"
	Unpullable State = "ImagePullBackOff"
	Running    State = "Running"
	Succeeded  State = "Completed"
	Failed     State = "Error"
)

// StateOf returns what was last reported of a Pod, or "".
func StateOf(pod *corev1.Pod) State {
	if len(pod.Status.ContainerStatuses) == 0 {
		return ""
	}
	switch state := pod.Status.ContainerStatuses[0].State; {
	case state.Waiting != nil:
		return State(state.Waiting.Reason)
	case state.Terminated != nil:
		return State(state.Terminated.Reason)
	}
	return Running
}

// Sync puts each Pod of a namespace in the state that fate chooses for it, unless it has ended. Call it repeatedly.
func Sync(ctx context.Context, c client.Client, namespace string, fate func(*corev1.Pod) State) error {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		from, to := StateOf(pod), fate(pod)
		if from == to || from == Succeeded || from == Failed || pod.DeletionTimestamp != nil {
			continue
		}
		report(pod, to)
		if err := c.Status().Update(ctx, pod); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func report(pod *corev1.Pod, state State) {
	now := metav1.Now()
	container := corev1.ContainerStatus{Name: pod.Spec.Containers[0].Name, Image: pod.Spec.Containers[0].Image}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", LastTransitionTime: now}
	switch state {
	case Running:
		pod.Status.Phase, container.Ready, ready.Status, ready.Reason = corev1.PodRunning, true, corev1.ConditionTrue, ""
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
	case Succeeded:
		pod.Status.Phase = corev1.PodSucceeded
		container.State.Terminated = &corev1.ContainerStateTerminated{Reason: string(state), FinishedAt: now}
	case Failed:
		pod.Status.Phase = corev1.PodFailed
		container.State.Terminated = &corev1.ContainerStateTerminated{Reason: string(state), ExitCode: 1, FinishedAt: now}
	default:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: string(state)}
	}
	pod.Status.Conditions, pod.Status.ContainerStatuses = []corev1.PodCondition{ready}, []corev1.ContainerStatus{container}
}
