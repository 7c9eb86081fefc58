package webapp

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/statusguard/statusguard/examples/webapp/api/v1"
)

// These set only what the operator decides, so that the server's defaults cause no further update.

func shapeJob(job *batchv1.Job, app *v1.WebApp) {
	if job.ResourceVersion == "" { // a Job's template cannot change
		job.Spec.ActiveDeadlineSeconds = new(int64(600))
		job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: containers(app, "migrate")}
	}
}

func shapeDeployment(d *appsv1.Deployment, app *v1.WebApp) {
	if d.ResourceVersion == "" {
		d.Spec.Selector, d.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: podLabels(app)}, podLabels(app)
		d.Spec.Template.Spec.Containers = containers(app, "server")
	}
	d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image = new(app.Spec.Replicas), image(app, "server")
}

func shapeService(service *corev1.Service, app *v1.WebApp) {
	service.Spec.Selector = podLabels(app)
	service.Spec.Ports = []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}}
}

func podLabels(app *v1.WebApp) map[string]string {
	return map[string]string{"webapp.statusguard.dev/name": app.Name}
}

func containers(app *v1.WebApp, name string) []corev1.Container {
	settings := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}
	return []corev1.Container{{Name: name, Image: image(app, name), EnvFrom: []corev1.EnvFromSource{{SecretRef: settings}}}}
}

func image(app *v1.WebApp, name string) string {
	return app.Spec.Repository + "/" + name + ":" + app.Spec.Version
}
