package relay

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/running"
)

// A stray is a copy that lost its origin annotation as it was created. Nothing on it
// would ever show whose it is, so it cannot stay.

const strayTopic = "stray copy"

// discard deletes a stray, and returns why the relay failed.
func (l Link[O, D]) discard(ctx context.Context, origin O, stray D) error {
	lost := answer.NotKept("the annotation " + OriginAnnotation)
	if r := running.For(ctx, origin); r != nil {
		r.Session.Note(strayTopic, string(stray.GetUID()))
	}
	ctx, cancel := l.bound(context.WithoutCancel(ctx))
	defer cancel()
	if err := l.api().delete(ctx, stray, client.Preconditions{UID: ptr.To(stray.GetUID())}); client.IgnoreNotFound(err) != nil {
		// Only its text: the reconcile has failed even if this is an outage.
		return errors.Join(lost, fmt.Errorf("the copy could not be deleted again, so delete it by hand if it stays: %s", explain(err).Error()))
	}
	return lost
}

// isStray recognises one that an earlier reconcile could not delete.
func isStray(ctx context.Context, origin, stored client.Object) bool {
	r := running.For(ctx, origin)
	return r != nil && r.Session.Noted(strayTopic, string(stored.GetUID()))
}
