// Package webapp runs a WebApp that is Ready only once its version is migrated,
// rolled out and published in DNS.
package webapp

//go:generate go tool controller-gen object crd rbac:roleName=webapp paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/webapp/api/v1"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
)

// +kubebuilder:rbac:groups=webapp.statusguard.dev,resources=webapps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=webapp.statusguard.dev,resources=webapps/status,verbs=get;patch
// +kubebuilder:rbac:groups=webapp.statusguard.dev,resources=webapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// DNS is the outside system. Both calls are safe to repeat.
type DNS interface {
	Publish(ctx context.Context, name string, service client.ObjectKey) error
	Remove(ctx context.Context, name string) error
}

type reconciler struct {
	client, live client.Client
	dns          DNS
}

// liveReads is for the children. After a rollback, a cached one could still be the
// version from before, which would look rolled out.
type liveReads struct {
	client.Client
	server client.Reader
}

func (c liveReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	return c.server.Get(ctx, key, obj, options...)
}

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager, dns DNS) error {
	r := &reconciler{client: mgr.GetClient(), live: liveReads{mgr.GetClient(), mgr.GetAPIReader()}, dns: dns}
	guard, err := status.NewGuard(r.client, status.Options[*v1.WebApp]{
		Conditions: conditions.NewSet("Ready",
			conditions.Positive("Configured"), conditions.Positive("Migrated"), conditions.Positive("RolledOut"), conditions.Positive("Exposed")),
		ObservedGeneration: status.GenerationOnEveryPass, // so Flux and Helm show what it waits for
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.WebApp{}).
		Owns(&batchv1.Job{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).
		Watches(&corev1.Secret{}, &handler.EnqueueRequestForObject{}). // it has the WebApp's name
		Complete(guard.Wrap(finalizer.Wrap(r.client, "webapp.statusguard.dev/dns", r.reconcile, r.cleanup)))
}

func (r *reconciler) reconcile(ctx context.Context, app *v1.WebApp) (ctrl.Result, error) {
	key := client.ObjectKeyFromObject(app)
	if err := r.client.Get(ctx, key, &corev1.Secret{}); apierrors.IsNotFound(err) {
		missing := conditions.Verdict{Status: metav1.ConditionFalse, Reason: "SecretMissing", Message: fmt.Sprintf("Secret %s does not exist", key)}
		return ctrl.Result{}, status.Require(app, "Configured", missing)
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("reading the Secret: %w", err)
	}
	conditions.MarkTrue(app, "Configured", "SecretFound", "")

	// The old version goes on serving until the new one's migration is complete.
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-migrate-" + app.Spec.Version}}
	if err := r.ensure(ctx, app, "Migrated", job, func() { shapeJob(job, app) }); err != nil {
		return ctrl.Result{}, err
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}
	if err := r.ensure(ctx, app, "RolledOut", deployment, func() { shapeDeployment(deployment, app) }); err != nil {
		return ctrl.Result{}, err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}
	if err := r.ensure(ctx, app, "Exposed", service, func() { shapeService(service, app) }); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.dns.Publish(ctx, dnsName(app), key); err != nil {
		return ctrl.Result{}, fmt.Errorf("publishing %s: %w", dnsName(app), err)
	}
	return ctrl.Result{}, nil
}

// ensure creates or updates a child, and sets an input from it. It returns nil once the child is ready.
func (r *reconciler) ensure(ctx context.Context, app *v1.WebApp, input string, child client.Object, shape func()) error {
	_, err := ctrl.CreateOrUpdate(ctx, r.live, child, func() error {
		shape()
		return ctrl.SetControllerReference(app, child, r.client.Scheme())
	})
	if err != nil {
		return fmt.Errorf("writing the child for %s: %w", input, err)
	}
	return status.Require(app, input, conditions.One(child, "Ready"))
}

// cleanup leaves the children to the garbage collector.
func (r *reconciler) cleanup(ctx context.Context, app *v1.WebApp) (ctrl.Result, error) {
	return ctrl.Result{}, r.dns.Remove(ctx, dnsName(app))
}

// dnsName follows from what cannot change, so cleanup needs no record of it.
func dnsName(app *v1.WebApp) string { return app.Name + "." + app.Namespace + ".apps.example.com" }
