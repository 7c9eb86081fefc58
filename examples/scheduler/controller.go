// Package scheduler fans a Work out to Placements, and calls it Ready only when
// every one of them has been written.
package scheduler

//go:generate go tool controller-gen object crd rbac:roleName=scheduler paths=./... output:crd:dir=crd output:rbac:dir=rbac

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/scheduler/api/v1"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
)

const (
	workFinalizer = "scheduler.statusguard.dev/placements"
	workLabel     = "scheduler.statusguard.dev/work-uid"
)

// +kubebuilder:rbac:groups=scheduler.statusguard.dev,resources=works,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=scheduler.statusguard.dev,resources=works/status,verbs=get;patch
// +kubebuilder:rbac:groups=scheduler.statusguard.dev,resources=works/finalizers,verbs=update
// +kubebuilder:rbac:groups=scheduler.statusguard.dev,resources=placements,verbs=get;list;watch;create;update;delete

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{client: mgr.GetClient(), apiReader: mgr.GetAPIReader()}
	guard, err := status.NewGuard(r.client, status.Options[*v1.Work]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Placed")),
	})
	if err != nil {
		return err
	}
	guarded := guard.Wrap(finalizer.Wrap(r.client, workFinalizer, r.reconcile, r.cleanup))
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Work{}).Owns(&v1.Placement{}).Complete(guarded)
}

type reconciler struct {
	client    client.Client
	apiReader client.Reader
}

func (r *reconciler) reconcile(ctx context.Context, work *v1.Work) (ctrl.Result, error) {
	var placements []*v1.Placement
	for _, destination := range work.Spec.Destinations {
		placement := &v1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: work.Namespace, Name: work.Name + "." + destination}}
		if _, err := ctrl.CreateOrUpdate(ctx, r.client, placement, func() error {
			metav1.SetMetaDataLabel(&placement.ObjectMeta, workLabel, string(work.UID))
			placement.Spec = v1.PlacementSpec{Manifest: work.Spec.Manifest, Destination: destination}
			return ctrl.SetControllerReference(work, placement, r.client.Scheme())
		}); client.IgnoreAlreadyExists(err) != nil { // the cache may not have it yet
			return ctrl.Result{}, fmt.Errorf("placing on %s: %w", destination, err)
		}
		placements = append(placements, placement)
	}
	// A Placement that has not reported on its current spec counts as Unknown.
	conditions.Mark(work, "Placed", conditions.All(placements, "WriteSucceeded", conditions.Expect(len(work.Spec.Destinations))))

	_, err := r.prune(ctx, r.client, work, work.Spec.Destinations)
	return ctrl.Result{}, err
}

// cleanup reads past the cache, since one that lags also shows no Placements.
func (r *reconciler) cleanup(ctx context.Context, work *v1.Work) (ctrl.Result, error) {
	found, err := r.prune(ctx, r.apiReader, work, nil)
	if err == nil && found > 0 {
		err = status.Waiting("Withdrawing", fmt.Sprintf("Placements left: %d", found), time.Minute)
	}
	return ctrl.Result{}, err
}

// prune deletes the Placements on destinations outside keep, and counts them.
func (r *reconciler) prune(ctx context.Context, reader client.Reader, work *v1.Work, keep []string) (int, error) {
	var list v1.PlacementList
	if err := reader.List(ctx, &list, client.InNamespace(work.Namespace), client.MatchingLabels{workLabel: string(work.UID)}); err != nil {
		return 0, fmt.Errorf("listing Placements: %w", err)
	}
	unwanted := slices.DeleteFunc(list.Items, func(p v1.Placement) bool { return slices.Contains(keep, p.Spec.Destination) })
	for _, placement := range unwanted {
		if err := r.client.Delete(ctx, &placement); client.IgnoreNotFound(err) != nil {
			return 0, fmt.Errorf("withdrawing from %s: %w", placement.Spec.Destination, err)
		}
	}
	return len(unwanted), nil
}
