package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
)

// Sync creates or updates the copy, then relays its status as [Link.Receive]
// does. It writes downstream only if the copy differs, and not at all while the
// origin or the copy is being deleted. It fails if downstream does not keep the
// spec or the origin annotation.
//
// In the copy's labels, Sync replaces the origin's UID with the copy's. It drops
// owner references to the origin and its owners.
//
// Sync takes over a copy that was left by an earlier origin of the same kind and
// name. If any other object has the copy's name, Sync leaves it alone and fails.
func (l Link[O, D]) Sync(ctx context.Context, origin O) (reconcile.Result, error) {
	target, err := l.target(origin)
	if err == nil {
		err = l.checkInputs(ctx, origin)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if l.Spec == nil {
		return reconcile.Result{}, errors.New("relay: Sync needs Link.Spec: set it, or use Receive if something else sends the copy")
	}
	if origin.GetDeletionTimestamp() != nil {
		return l.Receive(ctx, origin)
	}
	bounded, cancel := l.bound(ctx)
	defer cancel()
	// Not retry.RetryOnConflict, which in older versions of client-go returns nil for a timeout.
	var stored D
	for range plan.Attempts {
		if stored, err = l.send(bounded, origin, target); !apierrors.IsConflict(err) {
			break
		}
	}
	if err != nil {
		return l.fail(ctx, origin, target, err)
	}
	return l.relay(origin, stored)
}

// send returns the copy as stored. A Conflict asks for another try.
func (l Link[O, D]) send(ctx context.Context, origin O, target D) (D, error) {
	id := l.identify(ctx, origin)
	stored, err := l.read(ctx, target)
	if apierrors.IsNotFound(err) {
		// The update below adds the labels that need the new copy's UID.
		stored, err = l.create(ctx, origin, id, target)
	}
	if err != nil {
		return stored, err
	}
	if isStray(ctx, origin, stored) {
		return stored, l.discard(ctx, origin, stored)
	}
	stamp, _ := OriginOf(stored)
	if !id.succeeds(stamp) {
		return stored, foreignError(foreignMessage(stored) + ": delete it, or choose another name with Link.Target")
	}
	if stored.GetDeletionTimestamp() != nil {
		return stored, nil
	}
	if stale, err := isStale(ctx, origin, stamp); stale || err != nil {
		return stored, err
	}
	next, err := l.render(origin, id, stored)
	if err != nil || equality.Semantic.DeepEqual(stored, next) {
		return stored, err
	}
	return l.update(ctx, origin, stored, next)
}

// isStale reports whether the copy was made from a later origin than the one in
// memory. Only the origin's own server can tell that from an origin that was
// created again or restored, so it takes a guard to ask.
func isStale(ctx context.Context, origin client.Object, stamp Origin) (bool, error) {
	sameOrigin, r := stamp.UID == origin.GetUID(), running.For(ctx, origin)
	if sameOrigin && stamp.Generation <= origin.GetGeneration() {
		return false, nil
	}
	if r == nil {
		return sameOrigin, nil
	}
	switch live, err := r.Session.Read(ctx, r.Session.API); {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, upstreamError{err}
	default:
		return live.GetGeneration() != origin.GetGeneration(), nil
	}
}

// update takes the copy from stored to next, and checks what downstream kept.
func (l Link[O, D]) update(ctx context.Context, origin O, stored, next D) (D, error) {
	data, err := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}).Data(next)
	if err != nil {
		return stored, err
	}
	// Link.Spec takes downstream's defaults away in every reconcile, and downstream
	// puts them back. The patch is remembered without its lock.
	unlocked, err := client.MergeFrom(stored).Data(next)
	if err != nil {
		return stored, err
	}
	r, topic := running.For(ctx, origin), "copy "+string(stored.GetUID())
	attempt := fmt.Sprintf("%d %s", stored.GetGeneration(), unlocked)
	if stored.GetGeneration() == 0 {
		attempt += stored.GetResourceVersion() // nothing else would show drift
	}
	if r != nil && r.Session.Noted(topic, attempt) {
		return stored, nil
	}
	reply, err := as[D](l.api().patch(ctx, stored, client.RawPatch(client.Merge.Type(), data)))
	if err != nil {
		return reply, err
	}
	if stamp, _ := OriginOf(reply); stamp.UID != origin.GetUID() || stamp.Generation != origin.GetGeneration() || stamp.key() != client.ObjectKeyFromObject(origin) {
		return reply, answer.NotKept("the annotation " + OriginAnnotation)
	}
	if err := checkContent(next, reply); err != nil {
		return reply, err
	}
	if r != nil && plan.OnlyStatusChanged(stored, reply) {
		r.Session.Note(topic, attempt)
	}
	return reply, nil
}

func (l Link[O, D]) create(ctx context.Context, origin O, id Origin, target D) (D, error) {
	next, err := l.render(origin, id, target)
	if err == nil {
		err = l.api().create(ctx, next)
	}
	if err != nil {
		return next, err
	}
	next.GetObjectKind().SetGroupVersionKind(target.GetObjectKind().GroupVersionKind()) // as after a read
	if stamp, _ := OriginOf(next); stamp.UID != id.UID || !id.succeeds(stamp) {
		return next, l.discard(ctx, origin, next)
	}
	return next, nil
}

// render returns what the copy should be. It shares nothing with its arguments.
func (l Link[O, D]) render(origin O, id Origin, stored D) (D, error) {
	next := stored.DeepCopyObject().(D)
	if err := l.Spec(origin.DeepCopyObject().(O), next); err != nil {
		return next, upstreamError{fmt.Errorf("in Link.Spec: %w", err)}
	}
	if client.ObjectKeyFromObject(next) != client.ObjectKeyFromObject(stored) || next.GetUID() != stored.GetUID() || next.GetResourceVersion() != stored.GetResourceVersion() {
		return next, fmt.Errorf("the identity of %s was changed by Link.Spec: copy labels and annotations, not all the metadata, and choose the name with Link.Target", fields.Describe(stored))
	}
	id.stamp(next)
	RewriteUIDLabels(next, origin, stored)
	dropUpstreamOwners(next, origin)
	return next, nil
}

// dropUpstreamOwners keeps downstream's garbage collector from deleting a copy
// whose owner it cannot find.
func dropUpstreamOwners(downstream, origin metav1.Object) {
	upstream := func(ref metav1.OwnerReference) bool {
		return ref.UID == origin.GetUID() ||
			slices.ContainsFunc(origin.GetOwnerReferences(), func(own metav1.OwnerReference) bool { return own.UID == ref.UID })
	}
	owners := downstream.GetOwnerReferences()
	if !slices.ContainsFunc(owners, upstream) {
		return
	}
	if owners = slices.DeleteFunc(owners, upstream); len(owners) == 0 {
		owners = nil
	}
	downstream.SetOwnerReferences(owners)
}
