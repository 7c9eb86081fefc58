package relay

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/status"
)

// Delete removes the copy, since no garbage collector works across clusters. Pass
// it to finalizer.Wrap as the cleanup. It returns [status.Waiting] until the copy
// is gone, and while downstream is unreachable. It is done if downstream no longer
// has the kind. It leaves an object alone unless its origin annotation has the
// origin's UID.
func (l Link[O, D]) Delete(ctx context.Context, origin O) (reconcile.Result, error) {
	target, err := l.target(origin)
	if err != nil {
		return reconcile.Result{}, err
	}
	bounded, cancel := l.bound(ctx)
	defer cancel()
	switch gone, err := l.remove(bounded, origin, target); {
	case gone, apierrors.IsNotFound(err), l.api().lacksKind(target, err):
		l.unknown(origin, ReasonMissing, describe(target)+" does not exist")
		return reconcile.Result{}, nil
	case err == nil:
		message := describe(target) + " is being deleted"
		l.unknown(origin, ReasonMissing, message)
		return reconcile.Result{}, status.Waiting(status.ReasonDeleting, message, l.interval())
	case unreachable(err) && ctx.Err() == nil:
		message := reportOutage(ctx, target, err)
		l.unknown(origin, ReasonUnreachable, message)
		return reconcile.Result{}, status.Waiting(ReasonUnreachable, message, l.interval())
	default:
		return reconcile.Result{}, fmt.Errorf("deleting %s: %w", describe(target), explain(err))
	}
}

func (l Link[O, D]) remove(ctx context.Context, origin O, target D) (gone bool, err error) {
	stored, err := l.read(ctx, target)
	if err != nil {
		return false, err
	}
	if stamp, ok := OriginOf(stored); (!ok || stamp.UID != origin.GetUID()) && !isStray(ctx, origin, stored) {
		return true, nil
	}
	if stored.GetDeletionTimestamp() != nil {
		return false, nil
	}
	// The lock spares a copy that another origin has taken over since the read.
	if err := l.api().delete(ctx, stored, client.Preconditions{ResourceVersion: ptr.To(stored.GetResourceVersion())}); err != nil {
		return false, err
	}
	_, err = l.read(ctx, target)
	return false, err
}
