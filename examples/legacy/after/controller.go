// Package after is the Bucket operator with a guard.
package after

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/legacy/api/v1"
	"github.com/statusguard/statusguard/examples/legacy/objectstore"
	"github.com/statusguard/statusguard/status"
)

const (
	finalizer = "legacy.statusguard.dev/bucket"
	// The object store sends no events, so it is polled.
	pollBusy, pollIdle = time.Second, 10 * time.Minute
)

// Reconciler keeps a bucket in the object store for each Bucket.
type Reconciler struct {
	client client.Client
	store  objectstore.Client
	region string
	guard  *status.Guard[*v1.Bucket]
}

// NewReconciler returns a Reconciler that puts Buckets in region, unless they name their own.
func NewReconciler(c client.Client, store objectstore.Client, region string) (*Reconciler, error) {
	if region == "" {
		return nil, errors.New("the default region is empty: name one of the object store's")
	}
	guard, err := status.NewGuard(c, status.Options[*v1.Bucket]{
		Conditions:         conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded")),
		FailureCondition:   "Degraded",
		FailureReasons:     []string{string(v1.ReasonSyncFailed)},
		AlwaysPresent:      []string{"Degraded"},
		ObservedGeneration: status.GenerationOnEveryPass,
		DisableKstatus:     true,
		Derive:             summarize,
	})
	return &Reconciler{client: c, store: store, region: region, guard: guard}, err
}

// +kubebuilder:rbac:groups=legacy.statusguard.dev,resources=buckets,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=legacy.statusguard.dev,resources=buckets/status,verbs=get;update;patch

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Bucket{}).Complete(r)
}

// Reconcile works on a Bucket, and stores its status however that ends.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (result ctrl.Result, err error) {
	bucket := &v1.Bucket{}
	if err := r.client.Get(ctx, req.NamespacedName, bucket); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return r.guard.Run(ctx, bucket, r.reconcile)
}

func (r *Reconciler) reconcile(ctx context.Context, bucket *v1.Bucket) (ctrl.Result, error) {
	if !bucket.DeletionTimestamp.IsZero() {
		return r.finalize(ctx, bucket)
	}
	if err := status.PatchObject(ctx, bucket, func(b *v1.Bucket) error { r.initialize(b); return nil }); err != nil {
		return ctrl.Result{}, fmt.Errorf("storing the finalizer and the region: %w", err)
	}
	return r.sync(ctx, bucket)
}

// initialize adds the finalizer and the default region, and reports whether either was missing.
func (r *Reconciler) initialize(bucket *v1.Bucket) (changed bool) {
	if changed = bucket.Spec.Region == ""; changed {
		bucket.Spec.Region = r.region
	}
	return controllerutil.AddFinalizer(bucket, finalizer) || changed
}

func (r *Reconciler) sync(ctx context.Context, bucket *v1.Bucket) (ctrl.Result, error) {
	remote, err := r.store.Get(ctx, string(bucket.UID))
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("looking up the bucket: %w", err)
	}
	if remote == nil || remote.QuotaGiB != bucket.Spec.QuotaGiB {
		if remote, err = r.store.Put(ctx, string(bucket.UID), bucket.Spec.Region, bucket.Spec.QuotaGiB); err != nil {
			return ctrl.Result{}, err
		}
	}
	setDegraded(bucket, corev1.ConditionFalse, "")
	if remote.Busy {
		bucket.Status.SetCondition(v1.Provisioned, corev1.ConditionFalse, v1.SeverityInfo, v1.ReasonProvisioning, "the object store is at work")
		return ctrl.Result{RequeueAfter: pollBusy}, nil
	}
	bucket.Status.Endpoint = remote.Endpoint.Host
	bucket.Status.SetCondition(v1.Provisioned, corev1.ConditionTrue, v1.SeverityNone, v1.ReasonAvailable, fmt.Sprintf("%d GiB in %s", remote.QuotaGiB, remote.Region))
	return ctrl.Result{RequeueAfter: pollIdle}, nil
}

func (r *Reconciler) finalize(ctx context.Context, bucket *v1.Bucket) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(bucket, finalizer) {
		return ctrl.Result{}, nil
	}
	gone, err := r.store.Delete(ctx, string(bucket.UID))
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("deleting the bucket: %w", err)
	}
	if !gone {
		setDegraded(bucket, corev1.ConditionFalse, "")
		bucket.Status.SetCondition(v1.Provisioned, corev1.ConditionFalse, v1.SeverityInfo, v1.ReasonDeleting, "the object store is emptying the bucket")
		return ctrl.Result{RequeueAfter: pollBusy}, nil
	}
	controllerutil.RemoveFinalizer(bucket, finalizer)
	return ctrl.Result{}, client.IgnoreNotFound(r.client.Update(ctx, bucket))
}

func setDegraded(bucket *v1.Bucket, value corev1.ConditionStatus, message string) {
	severity, reason := v1.SeverityNone, v1.ReasonSynced
	if value == corev1.ConditionTrue {
		severity, reason = v1.SeverityError, v1.ReasonSyncFailed
	}
	bucket.Status.SetCondition(v1.Degraded, value, severity, reason, message)
}

// summarize sets the phase and Ready together, so that they always agree.
func summarize(bucket *v1.Bucket, outcome status.Outcome) {
	degraded := bucket.Status.Condition(v1.Degraded)
	setDegraded(bucket, degraded.Status, degraded.Message)
	if p := bucket.Status.Condition(v1.Provisioned); p.Status == corev1.ConditionUnknown {
		bucket.Status.SetCondition(p.Type, p.Status, v1.SeverityInfo, p.Reason, p.Message) // the guard knows no severities
	}
	switch s := &bucket.Status; {
	case !bucket.DeletionTimestamp.IsZero():
		s.Phase = v1.PhaseDeleting
		s.SetCondition(v1.Ready, corev1.ConditionFalse, v1.SeverityInfo, v1.ReasonDeleting, "the bucket is being deleted")
	case s.IsTrue(v1.Degraded), outcome.Kind == status.OutcomeFailed:
		s.Phase = v1.PhaseFailed
		s.SetCondition(v1.Ready, corev1.ConditionFalse, v1.SeverityError, v1.ReasonSyncFailed, s.Condition(v1.Ready).Message)
	case !s.IsTrue(v1.Provisioned):
		s.Phase = v1.PhasePending
		s.SetCondition(v1.Ready, corev1.ConditionFalse, v1.SeverityInfo, v1.ReasonProvisioning, "the bucket is not ready for use")
	default:
		s.Phase = v1.PhaseReady
		s.SetCondition(v1.Ready, corev1.ConditionTrue, v1.SeverityNone, v1.ReasonAvailable, "")
	}
}
