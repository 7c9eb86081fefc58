package crash

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// brokerBug is a mistake that can be planted in the broker operator.
type brokerBug int

const (
	// generatedCookie names a Secret by chance, and finds it again only through status.
	generatedCookie brokerBug = iota
	// ignoredError drops the error of its last write.
	ignoredError
	// reloadOnChange tells the servers to reload only in the reconcile that has changed the configuration.
	reloadOnChange
	// earlyReady does not wait for the console's rollout.
	earlyReady
	// bucketFromStatus deletes the bucket only if status names it.
	bucketFromStatus
)

// broker is an operator of real size. It runs a message broker with a console: 20 children of ten kinds, and a bucket
// outside the cluster.
type broker struct {
	client  client.Client
	bugs    []brokerBug
	buckets map[string]bool
}

// brokerScenario installs a broker, then upgrades, scales, configures and deletes it.
func brokerScenario(bugs ...brokerBug) crashtest.Scenario {
	buckets := map[string]bool{}
	w := &v1.Widget{ObjectMeta: named("broker"), Spec: v1.Spec{Size: 3, Data: map[string]string{"version": "1.0", "logLevel": "info"}}}
	return crashtest.Scenario{
		Scheme: v1.NewScheme(), CRDs: v1.CRDs(), Objects: []client.Object{w},
		Setup: func(mgr manager.Manager) error { return (&broker{mgr.GetClient(), bugs, buckets}).setup(mgr) },
		StandIns: []crashtest.Controller{
			crashtest.StatefulSets(crashtest.Workload[*appsv1.StatefulSet]{Delay: time.Minute}),
			crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: 90 * time.Second}),
		},
		Steps: []crashtest.Step{
			crashtest.Edit(w, func(w *v1.Widget) { w.Spec.Data["version"] = "1.1" }),
			crashtest.Edit(w, func(w *v1.Widget) { w.Spec.Size = 5 }),
			crashtest.Edit(w, func(w *v1.Widget) { w.Spec.Data["logLevel"] = "debug" }),
			crashtest.Delete(w),
		},
		Reset: func() { clear(buckets) }, Outside: func() any { return buckets },
	}
}

func (b *broker) has(bug brokerBug) bool { return slices.Contains(b.bugs, bug) }

func (b *broker) setup(mgr manager.Manager) error {
	guard, err := status.NewGuard(b.client, status.Options[*v1.Widget]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("ServersReady"), conditions.Positive("ConsoleReady")),
		Hooks:      []status.Hook{status.Events(mgr.GetEventRecorder("broker"))},
	})
	if err != nil {
		return err
	}
	controller := builder.ControllerManagedBy(mgr).For(&v1.Widget{})
	for _, kind := range []client.Object{
		&corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{},
		&policyv1.PodDisruptionBudget{}, &networkingv1.NetworkPolicy{}, &appsv1.StatefulSet{}, &appsv1.Deployment{},
	} {
		controller = controller.Owns(kind)
	}
	return controller.Complete(guard.Wrap(finalizer.Wrap(b.client, "example.com/bucket", b.reconcile, b.cleanUp)))
}

// ensure writes a child unless it was made for this spec. shape sets all that the operator cares about.
func ensure[T client.Object](ctx context.Context, b *broker, w *v1.Widget, name string, child T, shape func(T)) error {
	child.SetNamespace(w.Namespace)
	child.SetName(w.Name + "-" + name)
	_, err := controllerutil.CreateOrUpdate(ctx, b.client, child, func() error {
		if spec := fmt.Sprint(w.Spec); child.GetAnnotations()["example.com/spec"] != spec {
			child.SetAnnotations(map[string]string{"example.com/spec": spec})
			child.SetLabels(map[string]string{"app.kubernetes.io/name": w.Name, "app.kubernetes.io/version": w.Spec.Data["version"]})
			shape(child)
		}
		return controllerutil.SetControllerReference(w, child, b.client.Scheme())
	})
	return err
}

func (b *broker) reconcile(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
	for _, step := range []func(context.Context, *v1.Widget) error{
		b.bucket, b.cookie, b.configuration, b.surroundings("server"), b.surroundings("console"), b.workloads, b.announce,
	} {
		if err := step(ctx, w); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, nil
}

func (b *broker) bucket(ctx context.Context, w *v1.Widget) error {
	if w.Status.Phase != "" {
		return nil
	}
	err := crashtest.SideEffect(ctx, crashtest.Effect{Name: "create bucket", Key: w.Name}, func() error { b.buckets[w.Name] = true; return nil })
	if err == nil {
		w.Status.Phase = "HasBucket"
	}
	return err
}

func (b *broker) cleanUp(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
	if b.has(bucketFromStatus) && w.Status.Phase == "" {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, crashtest.SideEffect(ctx, crashtest.Effect{Name: "delete bucket", Key: w.Name}, func() error { delete(b.buckets, w.Name); return nil })
}

func (b *broker) cookie(ctx context.Context, w *v1.Widget) error {
	if w.Status.Details["cookie"] != "" {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: named(w.Name + "-cookie"), StringData: map[string]string{"cookie": "monster"}}
	if b.has(generatedCookie) {
		secret.Name, secret.GenerateName = "", secret.Name+"-"
	}
	if err := controllerutil.SetControllerReference(w, secret, b.client.Scheme()); err != nil {
		return err
	}
	if err := b.client.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	w.Status.Details = map[string]string{"cookie": secret.Name}
	return nil
}

func (b *broker) configuration(ctx context.Context, w *v1.Widget) error {
	level, reload := w.Spec.Data["logLevel"], false
	err := ensure(ctx, b, w, "settings", &corev1.ConfigMap{}, func(m *corev1.ConfigMap) {
		reload = m.Data["log.level"] != level
		m.Data = map[string]string{"log.level": level, "cluster.size": fmt.Sprint(w.Spec.Size)}
	})
	if err != nil || !reload && b.has(reloadOnChange) {
		return err
	}
	signal := &corev1.ConfigMap{ObjectMeta: named(w.Name + "-reload")}
	_, err = controllerutil.CreateOrUpdate(ctx, b.client, signal, func() error {
		signal.Data = map[string]string{"level": level}
		return controllerutil.SetControllerReference(w, signal, b.client.Scheme())
	})
	return err
}

// surroundings makes all that a component needs besides its workload.
func (b *broker) surroundings(component string) func(context.Context, *v1.Widget) error {
	return func(ctx context.Context, w *v1.Widget) (err error) {
		name, pods := w.Name+"-"+component, brokerPods(w, component)
		then := func(failed error) bool { err = failed; return err == nil }
		_ = then(ensure(ctx, b, w, component, &corev1.ServiceAccount{}, func(*corev1.ServiceAccount) {})) &&
			then(ensure(ctx, b, w, component, &rbacv1.Role{}, func(r *rbacv1.Role) {
				r.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"endpoints"}, Verbs: []string{"get"}}}
			})) &&
			then(ensure(ctx, b, w, component, &rbacv1.RoleBinding{}, func(r *rbacv1.RoleBinding) {
				r.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
				r.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name}}
			})) &&
			then(ensure(ctx, b, w, component, &corev1.Secret{}, func(s *corev1.Secret) { s.Data = map[string][]byte{"user": []byte(component)} })) &&
			then(ensure(ctx, b, w, component, &corev1.Service{}, func(s *corev1.Service) {
				s.Spec.Selector, s.Spec.Ports = pods.MatchLabels, []corev1.ServicePort{{Name: "main", Port: 5672}, {Name: "metrics", Port: 9090}}
			})) &&
			then(ensure(ctx, b, w, component, &policyv1.PodDisruptionBudget{}, func(p *policyv1.PodDisruptionBudget) {
				p.Spec.Selector, p.Spec.MaxUnavailable = pods, new(intstr.FromInt32(1))
			})) &&
			then(ensure(ctx, b, w, component, &networkingv1.NetworkPolicy{}, func(p *networkingv1.NetworkPolicy) { p.Spec.PodSelector = *pods }))
		return err
	}
}

func (b *broker) workloads(ctx context.Context, w *v1.Widget) error {
	servers, console := &appsv1.StatefulSet{}, &appsv1.Deployment{}
	if err := ensure(ctx, b, w, "server", servers, func(s *appsv1.StatefulSet) {
		s.Spec.Replicas, s.Spec.Selector, s.Spec.Template = new(w.Spec.Size), brokerPods(w, "server"), brokerTemplate(w, "server")
	}); err != nil {
		return err
	}
	if err := ensure(ctx, b, w, "console", console, func(d *appsv1.Deployment) {
		d.Spec.Replicas, d.Spec.Selector, d.Spec.Template = new(int32(2)), brokerPods(w, "console"), brokerTemplate(w, "console")
	}); err != nil {
		return err
	}
	if err := status.Require(w, "ServersReady", conditions.One(servers, "Ready")); err != nil {
		return err
	}
	if b.has(earlyReady) {
		conditions.MarkTrue(w, "ConsoleReady", "Applied", "")
		return nil
	}
	return status.Require(w, "ConsoleReady", conditions.One(console, "Ready"))
}

// announce tells applications how to connect.
func (b *broker) announce(ctx context.Context, w *v1.Widget) error {
	err := ensure(ctx, b, w, "binding", &corev1.Secret{}, func(s *corev1.Secret) { s.Data = map[string][]byte{"host": []byte(w.Name + "-server")} })
	if b.has(ignoredError) {
		return nil
	}
	return err
}

func brokerPods(w *v1.Widget, component string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": w.Name, "app.kubernetes.io/component": component}}
}

func brokerTemplate(w *v1.Widget, component string) corev1.PodTemplateSpec {
	name := w.Name + "-" + component
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: brokerPods(w, component).MatchLabels},
		Spec: corev1.PodSpec{
			ServiceAccountName: name,
			Containers: []corev1.Container{{
				Name: component, Image: "example.com/" + component + ":" + w.Spec.Data["version"],
				Env:            []corev1.EnvVar{{Name: "LOG_LEVEL", Value: w.Spec.Data["logLevel"]}},
				Ports:          []corev1.ContainerPort{{Name: "main", ContainerPort: 5672}, {Name: "metrics", ContainerPort: 9090}},
				ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("main")}}},
				VolumeMounts:   []corev1.VolumeMount{{Name: "user", MountPath: "/etc/user"}},
			}},
			Volumes: []corev1.Volume{{Name: "user", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}},
		},
	}
}
