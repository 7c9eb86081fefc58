package builtin

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// asTyped converts an unstructured object of a kind that this package knows, and
// returns any other as it is.
func asTyped(obj metav1.Object) (metav1.Object, error) {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return obj, nil
	}
	var typed metav1.Object
	switch u.GetObjectKind().GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		typed = &appsv1.Deployment{}
	case "StatefulSet.apps":
		typed = &appsv1.StatefulSet{}
	case "DaemonSet.apps":
		typed = &appsv1.DaemonSet{}
	case "Job.batch":
		typed = &batchv1.Job{}
	case "PersistentVolumeClaim":
		typed = &corev1.PersistentVolumeClaim{}
	case "Service":
		typed = &corev1.Service{}
	case "Pod":
		typed = &corev1.Pod{}
	default:
		return obj, nil
	}
	// The template and the managed fields are most of an object, and no rule reads them.
	content := maps.Clone(u.UnstructuredContent())
	content["spec"], content["metadata"] = without(content["spec"], "template"), without(content["metadata"], "managedFields")
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
}

func without(value any, key string) any {
	object, ok := value.(map[string]any)
	if !ok {
		return value
	}
	object = maps.Clone(object)
	delete(object, key)
	return object
}
