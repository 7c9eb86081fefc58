package workloads

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A story is an object, in a namespace of the story's name, and the edits that follow its creation.
type story struct {
	name   string
	object client.Object
	edits  []edit
}

type edit struct {
	name   string
	change func(client.Object)
	// unblocks is set where a StatefulSet goes on only once its broken Pod is deleted by hand, and the stand-in
	// goes on by itself. That is the one difference that is intended.
	unblocks bool
}

func broken(spec *corev1.PodSpec) bool { return strings.HasPrefix(spec.Containers[0].Image, "broken") }

func templateOf(obj client.Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *appsv1.DaemonSet:
		return &obj.Spec.Template
	}
	return &obj.(*batchv1.Job).Spec.Template
}

func image(name string) edit {
	return edit{name: "image " + name, change: func(obj client.Object) { templateOf(obj).Spec.Containers[0].Image = name }}
}

func replicas(n int32) edit {
	return edit{name: "scale", change: func(obj client.Object) {
		if d, ok := obj.(*appsv1.Deployment); ok {
			d.Spec.Replicas = &n
		} else {
			obj.(*appsv1.StatefulSet).Spec.Replicas = &n
		}
	}}
}

func both(a, b edit) edit {
	return edit{name: a.name + " and " + b.name, change: func(obj client.Object) { a.change(obj); b.change(obj) }}
}

func unblocking(e edit) edit {
	e.unblocks = true
	return e
}

func paused(to bool) edit {
	return edit{name: "pause or resume", change: func(obj client.Object) { obj.(*appsv1.Deployment).Spec.Paused = to }}
}

func suspended(to bool) edit {
	return edit{name: "suspend or resume", change: func(obj client.Object) { obj.(*batchv1.Job).Spec.Suspend = &to }}
}

func partition(at int32) edit {
	return edit{name: "partition", change: func(obj client.Object) {
		obj.(*appsv1.StatefulSet).Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &at}
	}}
}

func retention(policy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy) edit {
	return edit{name: "retention", change: func(obj client.Object) { obj.(*appsv1.StatefulSet).Spec.PersistentVolumeClaimRetentionPolicy = policy }}
}

var selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "w"}}

func template(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
	}
}

func deployment(n int32, image string, strategy appsv1.DeploymentStrategy) *appsv1.Deployment {
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &n, Selector: selector, Template: template(image), Strategy: strategy}}
}

func rolling(surge, unavailable int32) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}}
}

func statefulSet(image string, spec appsv1.StatefulSetSpec) *appsv1.StatefulSet {
	spec.Replicas, spec.Selector, spec.Template = new(int32(3)), selector, template(image)
	return &appsv1.StatefulSet{Spec: spec}
}

func daemonSet(strategy appsv1.DaemonSetUpdateStrategy) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template("v1"), UpdateStrategy: strategy}}
}

func job(image string, spec batchv1.JobSpec) *batchv1.Job {
	spec.Template, spec.BackoffLimit = template(image), new(int32(0))
	spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{Spec: spec}
}

var claimSpec = corev1.PersistentVolumeClaimSpec{
	AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
}

func stories() []story {
	var byDefault appsv1.DeploymentStrategy
	claims := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: map[string]string{"tier": "fast"}}, Spec: claimSpec}}
	deletes := &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete", WhenScaled: "Delete"}
	daemons := func(surge, unavailable int32) appsv1.DaemonSetUpdateStrategy {
		return appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}}
	}
	failAndMend := []edit{image("broken"), image("v2")}
	all := []story{
		{"deployment", deployment(3, "v1", byDefault), []edit{image("v2"), image("broken"), image("v2"), replicas(5), replicas(2), replicas(0)}},
		{"deployment-of-one", deployment(1, "v1", byDefault), []edit{image("broken"), image("v1")}},
		{"deployment-of-eight", deployment(8, "v1", byDefault), []edit{image("broken"), image("broken-too"), image("v2")}},
		{"deployment-with-no-surge", deployment(3, "v1", rolling(0, 1)), failAndMend},
		{"deployment-with-a-large-surge", deployment(3, "v1", rolling(3, 0)), failAndMend},
		{"deployment-scaled-in-a-rollout", deployment(4, "v1", rolling(2, 1)), []edit{image("broken"), replicas(8), replicas(3), both(image("v2"), replicas(4))}},
		{"deployment-scaled-with-an-image", deployment(2, "v1", byDefault), []edit{both(image("v2"), replicas(4)), both(image("broken"), replicas(3))}},
		{"deployment-that-recreates", deployment(2, "v1", appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}), []edit{image("broken"), image("broken-too"), image("v2")}},
		{"deployment-that-never-ran", deployment(2, "broken", byDefault), []edit{image("v1")}},
		{"deployment-paused", deployment(2, "v1", byDefault), []edit{paused(true), image("v2"), replicas(3), paused(false)}},

		{"set", statefulSet("v1", appsv1.StatefulSetSpec{VolumeClaimTemplates: claims}), []edit{image("v2"), image("broken"), unblocking(image("v2")), replicas(4), replicas(1)}},
		{"set-in-parallel", statefulSet("v1", appsv1.StatefulSetSpec{PodManagementPolicy: appsv1.ParallelPodManagement}), failAndMend},
		{"set-with-a-partition", statefulSet("v1", appsv1.StatefulSetSpec{}), []edit{both(partition(2), image("v2")), image("v1"), image("v2"), partition(1), replicas(4), partition(0)}},
		{"set-on-delete", statefulSet("v1", appsv1.StatefulSetSpec{UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: "OnDelete"}}), []edit{image("v2"), replicas(4)}},
		{"set-that-never-ran", statefulSet("broken", appsv1.StatefulSetSpec{VolumeClaimTemplates: claims}), []edit{unblocking(image("v1"))}},
		{"set-that-deletes-claims", statefulSet("v1", appsv1.StatefulSetSpec{
			VolumeClaimTemplates: claims, PersistentVolumeClaimRetentionPolicy: deletes, Ordinals: &appsv1.StatefulSetOrdinals{Start: 5},
		}), []edit{replicas(1), retention(nil), replicas(2), retention(deletes)}},

		{"daemons", daemonSet(appsv1.DaemonSetUpdateStrategy{}), []edit{image("v2"), image("broken"), image("v2")}},
		{"daemons-two-at-a-time", daemonSet(daemons(0, 2)), failAndMend},
		{"daemons-that-surge", daemonSet(daemons(1, 0)), failAndMend},
		{"daemons-on-delete", daemonSet(appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"}), []edit{image("v2")}},

		{"job", job("v1", batchv1.JobSpec{Completions: new(int32(3)), Parallelism: new(int32(2))}), nil},
		{"job-that-fails", job("broken", batchv1.JobSpec{}), nil},
		{"job-suspended", job("v1", batchv1.JobSpec{Suspend: new(true)}), []edit{suspended(false)}},
	}
	for _, s := range all {
		s.object.SetNamespace(s.name)
		s.object.SetName("w")
	}
	return all
}
