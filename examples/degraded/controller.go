// Package degraded adds a guard to an existing controller, so that every failed
// reconcile shows as Degraded. The types and the Reconcile method keep their shape.
package degraded

//go:generate go tool controller-gen object crd rbac:roleName=degraded paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/degraded/api/v1"
	"github.com/statusguard/statusguard/status"
)

// Issuer keeps a Database's certificate current. Ensure is safe to repeat.
type Issuer interface {
	Ensure(ctx context.Context, database client.ObjectKey, lifetime time.Duration) error
}

// Reconciler runs each Database as one MemberSet.
type Reconciler struct {
	client client.Client
	issuer Issuer
	guard  *status.Guard[*v1.Database]
}

// NewReconciler returns a Reconciler that reads and writes through c.
func NewReconciler(c client.Client, issuer Issuer) (*Reconciler, error) {
	guard, err := status.NewGuard(c, status.Options[*v1.Database]{
		// No summary condition: the operator goes on setting all three.
		Conditions: conditions.NewSet("",
			conditions.Positive("Available"), conditions.Negative("Progressing"), conditions.Negative("Degraded")),
		FailureCondition: "Degraded",
	})
	if err != nil {
		return nil, err
	}
	return &Reconciler{client: c, issuer: issuer, guard: guard}, nil
}

// +kubebuilder:rbac:groups=degraded.statusguard.dev,resources=databases,verbs=get;list;watch
// +kubebuilder:rbac:groups=degraded.statusguard.dev,resources=databases/status,verbs=get;patch
// +kubebuilder:rbac:groups=degraded.statusguard.dev,resources=databases/finalizers,verbs=update
// +kubebuilder:rbac:groups=degraded.statusguard.dev,resources=membersets,verbs=get;list;watch;create;update

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error { return watch(mgr, r) }

func watch(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Database{}).Owns(&v1.MemberSet{}).Complete(r)
}

// Reconcile keeps its own Get, and hands the rest to the guard.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	db := &v1.Database{}
	if err := r.client.Get(ctx, req.NamespacedName, db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return r.guard.Run(ctx, db, r.reconcile)
}

// reconcile returns early wherever it likes, and never writes status.
func (r *Reconciler) reconcile(ctx context.Context, db *v1.Database) (ctrl.Result, error) {
	members, err := r.getOrCreateMembers(ctx, db)
	if err != nil {
		return ctrl.Result{}, err
	}
	if !metav1.IsControlledBy(members, db) {
		db.Status.Members, db.Status.ReadyMembers = 0, 0
		conditions.MarkUnknown(db, "Available", "NoMembers", "the Database has no MemberSet of its own")
		return ctrl.Result{}, fmt.Errorf("MemberSet %s exists and does not belong to this Database", members.Name)
	}
	markHealth(db, members)

	if from, to := members.Spec.Version, db.Spec.Version; to != from && to != from+1 {
		return ctrl.Result{}, reconcile.TerminalError(fmt.Errorf("an upgrade from version %d to %d is not supported", from, to))
	}
	if spec := memberSpec(db); members.Spec != spec {
		members.Spec = spec
		if err := r.client.Update(ctx, members); err != nil {
			return ctrl.Result{}, fmt.Errorf("updating the MemberSet: %w", err)
		}
	}
	markProgress(db, members)

	lifetime, err := time.ParseDuration(db.Spec.CertificateLifetime)
	if err != nil {
		return ctrl.Result{}, reconcile.TerminalError(fmt.Errorf("spec.certificateLifetime: %w", err))
	}
	if err := r.issuer.Ensure(ctx, client.ObjectKeyFromObject(db), lifetime); err != nil {
		return ctrl.Result{}, fmt.Errorf("issuing the certificate: %w", err)
	}
	return ctrl.Result{}, nil
}

func (r *Reconciler) getOrCreateMembers(ctx context.Context, db *v1.Database) (*v1.MemberSet, error) {
	members := &v1.MemberSet{}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(db), members); !apierrors.IsNotFound(err) {
		return members, err
	}
	members.Namespace, members.Name, members.Spec = db.Namespace, db.Name, memberSpec(db)
	if err := ctrl.SetControllerReference(db, members, r.client.Scheme()); err != nil {
		return nil, err
	}
	err := r.client.Create(ctx, members)
	if apierrors.IsAlreadyExists(err) {
		// That is no failure yet: the next reconcile will see whose it is.
		err = status.Waiting("CacheBehind", "the MemberSet is not in the operator's cache yet", time.Second)
	}
	return members, err
}

func memberSpec(db *v1.Database) v1.MemberSetSpec {
	return v1.MemberSetSpec{Version: db.Spec.Version, Replicas: db.Spec.Members}
}
