// Package builtin knows what the status of Kubernetes' own kinds means, where
// their conditions do not say it: most have no Ready, and a Deployment is
// Available on the strength of its old Pods.
package builtin

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions that this package may have something to say about.
const (
	ready     = "Ready"
	available = string(appsv1.DeploymentAvailable)
	complete  = string(batchv1.JobComplete)
)

// State is what a condition amounts to.
type State int

// The values of [State].
const (
	// Stale means that the status does not describe the current spec.
	Stale State = iota
	Reached
	// Pending is not reached, but may be with time.
	Pending
	// Failed is not reached, and the object's controller has given up.
	Failed
)

// Condition is one that is worked out from an object's spec and status.
type Condition struct {
	State  State
	Reason string
	// Predicate follows the object's name in a sentence, as in "is complete".
	Predicate string
}

func say(state State, reason, format string, args ...any) *Condition {
	return &Condition{state, reason, fmt.Sprintf(format, args...)}
}

// because adds what another controller has reported, if it has.
func (c *Condition) because(cause string) *Condition {
	if cause != "" {
		c.Predicate += ": " + cause
	}
	return c
}

// Read works out a condition of obj, which may be typed or unstructured but not
// nil. It returns nil where the stored condition, or its absence, says it all.
func Read(obj metav1.Object, conditionType string) *Condition {
	if conditionType != ready && conditionType != available && conditionType != complete {
		return nil
	}
	obj, err := asTyped(obj)
	if err != nil {
		return say(Stale, "Malformed", "cannot be read: %v", err)
	}
	if d, ok := obj.(*appsv1.Deployment); ok && conditionType == available {
		return availableOnOldPods(d)
	}
	if j, ok := obj.(*batchv1.Job); ok && conditionType == complete {
		return jobFailure(j)
	}
	if conditionType != ready {
		return nil
	}
	if pod, ok := obj.(*corev1.Pod); ok {
		return podTrouble(pod)
	}
	switch c := readiness(obj); {
	case c == nil, neverStored(obj):
		return nil
	case obj.GetDeletionTimestamp() != nil:
		return say(Pending, "Deleting", "is being deleted")
	default:
		return c
	}
}

// neverStored recognises what a Get leaves that has found nothing. As a Service,
// or as a DaemonSet for no node, it would be ready.
func neverStored(obj metav1.Object) bool {
	return obj.GetUID() == "" && obj.GetResourceVersion() == "" && obj.GetGeneration() == 0 &&
		reflect.ValueOf(obj).Elem().FieldByName("Status").IsZero()
}

func readiness(obj metav1.Object) *Condition {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return ifObserved(obj, obj.Status.ObservedGeneration, deployment)
	case *appsv1.StatefulSet:
		return ifObserved(obj, obj.Status.ObservedGeneration, statefulSet)
	case *appsv1.DaemonSet:
		return ifObserved(obj, obj.Status.ObservedGeneration, daemonSet)
	case *batchv1.Job:
		return job(obj)
	case *corev1.PersistentVolumeClaim:
		return claim(obj)
	case *corev1.Service:
		return service(obj)
	}
	return nil
}
