package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/status"
)

// The reasons of a relayed condition that is Unknown because the copy's status
// does not count.
const (
	// ReasonMissing is for a copy that does not exist or is being deleted.
	ReasonMissing = "DownstreamMissing"
	// ReasonUnreachable is for a cluster that does not answer or cannot serve.
	ReasonUnreachable = "DownstreamUnreachable"
	// ReasonPending is for a generation that has not reached downstream, or that
	// downstream has not reported on.
	ReasonPending = "DownstreamPending"
	// ReasonForeign is for an object that has the copy's name, but no origin
	// annotation with the origin's UID.
	ReasonForeign = "DownstreamForeign"
	// ReasonFailed is for any other error, such as missing RBAC or a spec that
	// downstream refuses. The reconcile fails with the cause.
	ReasonFailed = "RelayFailed"
)

// Receive reads the copy and relays its status, without writing downstream. Use
// it if you send the copy yourself, after calling [Stamp] on it.
//
// It is not an error if the copy is missing, out of date or unreachable: the
// relayed conditions become Unknown. The result requeues the origin after
// Interval. If the copy is Stalled for this generation, Receive returns a
// terminal error with the copy's reason and message, so that the origin reads as
// failed too.
func (l Link[O, D]) Receive(ctx context.Context, origin O) (reconcile.Result, error) {
	target, err := l.target(origin)
	if err == nil {
		err = l.checkInputs(ctx, origin)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	bounded, cancel := l.bound(ctx)
	defer cancel()
	switch stored, err := l.read(bounded, target); {
	case apierrors.IsNotFound(err):
		return l.unknown(origin, ReasonMissing, describe(target)+" does not exist"), nil
	case err != nil:
		return l.fail(ctx, origin, target, err)
	default:
		return l.relay(origin, stored)
	}
}

func (l Link[O, D]) relay(origin O, stored D) (reconcile.Result, error) {
	switch stamp, stamped := OriginOf(stored); {
	case !stamped || stamp.UID != origin.GetUID():
		return l.unknown(origin, ReasonForeign, foreignMessage(stored)), nil
	case stored.GetDeletionTimestamp() != nil:
		return l.unknown(origin, ReasonMissing, describe(stored)+" is being deleted"), nil
	case stamp.Generation != origin.GetGeneration():
		return l.unknown(origin, ReasonPending, fmt.Sprintf("%s was made from generation %d, not %d", describe(stored), stamp.Generation, origin.GetGeneration())), nil
	case !l.observed(stored):
		return l.unknown(origin, ReasonPending, describe(stored)+" has no status for its current spec yet"), nil
	}
	if err := l.copyFields(origin, stored); err != nil {
		l.unknown(origin, ReasonFailed, "could not relay the status of "+describe(stored))
		return reconcile.Result{}, fmt.Errorf("relaying %s: in Link.Status: %w", describe(stored), err)
	}
	for _, own := range l.relayed() {
		if theirs := l.Conditions[own]; current(stored, theirs) {
			conditions.Mirror(origin, own, stored, theirs)
		} else {
			conditions.MarkUnknown(origin, own, ReasonPending, fmt.Sprintf("%s has not reported %s for its current spec", describe(stored), theirs))
		}
	}
	if stalled := conditions.Get(stored, status.ConditionStalled).Stored; current(stored, stalled.Type) && conditions.IsTrue(stored, stalled.Type) {
		return reconcile.Result{}, reconcile.TerminalError(status.Failure(stalled.Reason, stalled.Message, nil))
	}
	return reconcile.Result{RequeueAfter: l.interval()}, nil
}

// observed accepts a condition's own stamp as well as the top-level one, which
// a controller holds back while it waits or fails. Those are the times when
// its status is most wanted.
func (l Link[O, D]) observed(stored D) bool {
	if freshness.Generation(fields.Of(stored).Observed(stored)).Names(stored.GetGeneration()) {
		return true
	}
	for _, theirs := range l.Conditions {
		if current(stored, theirs) {
			return true
		}
	}
	return false
}

// current is stricter than conditions.Fresh: a condition with no stamp of
// either sort counts only while the copy has had a single spec.
func current(stored client.Object, conditionType string) bool {
	reading := conditions.Get(stored, conditionType)
	return reading.Freshness != conditions.Absent && freshness.Of(&reading.Stored, fields.Of(stored).Observed(stored)).Proves(stored.GetGeneration())
}

func (l Link[O, D]) copyFields(origin O, stored D) error {
	if l.Status == nil {
		return nil
	}
	layout := fields.Of(origin)
	own := layout.Snapshot(origin)
	err := l.Status(origin, stored.DeepCopyObject().(D))
	layout.ShareConditions(origin, own)
	layout.SetObserved(origin, layout.Observed(own))
	return err
}

// unknown says on every relayed condition why downstream's word does not count.
func (l Link[O, D]) unknown(origin O, reason, message string) reconcile.Result {
	for _, own := range l.relayed() {
		conditions.MarkUnknown(origin, own, reason, message)
	}
	return reconcile.Result{RequeueAfter: l.interval()}
}

// relayed is sorted so that new conditions are always stored in one order.
func (l Link[O, D]) relayed() []string { return slices.Sorted(maps.Keys(l.Conditions)) }

func describe(downstream client.Object) string { return "downstream " + fields.Describe(downstream) }

func foreignMessage(stored client.Object) string {
	stamp, ok := OriginOf(stored)
	if !ok {
		return fmt.Sprintf("%s has no readable %s annotation", describe(stored), OriginAnnotation)
	}
	name := stamp.Name
	if stamp.Namespace != "" {
		name = stamp.key().String()
	}
	return fmt.Sprintf("%s is a copy of another object, %s with UID %s", describe(stored), strings.TrimSpace(stamp.GroupKind+" "+name), stamp.UID)
}
