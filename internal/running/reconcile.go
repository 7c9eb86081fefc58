// Package running carries the guard's current reconcile in a context, so that
// finalizers and markers can work with it without importing the guard.
package running

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/wire"
)

// Reconcile is what other packages may ask of, and tell, a guarded reconcile.
type Reconcile struct {
	// Session is nil once the reconcile has ended.
	Session *session.Session
	// Owner says whose each condition is. Operations add theirs.
	Owner decide.Owner
	// HeldBy names the finalizer whose cleanup has not finished.
	HeldBy string
	// Requeue is when the library needs the next reconcile at the latest, or zero. If this
	// one fails, even terminally, the next comes by backoff.
	Requeue time.Duration
	Guard   Flusher

	outer *Reconcile
}

// Flusher stores the pending status.
type Flusher interface {
	Flush(context.Context, Occasion) error
}

// Occasion says why a status is flushed.
type Occasion int

// The values of [Occasion]. An operation's write is never postponed.
const (
	ByFunction Occasion = iota
	// ByOperation is for a change in an operation's state.
	ByOperation
	// BeforeActing is ByOperation just before it acts, so the object is no longer paused.
	BeforeActing
)

// InProgressReason is the reason of an operation's condition while all is well.
const InProgressReason = "Running"

// RequeueWithin asks for another reconcile no later than d from now.
func (r *Reconcile) RequeueWithin(d time.Duration) {
	if d > 0 && (r.Requeue == 0 || d < r.Requeue) {
		r.Requeue = d
	}
}

type key struct{}

// With returns the context of a reconcile.
func With(ctx context.Context, r *Reconcile) context.Context {
	r.outer, _ = ctx.Value(key{}).(*Reconcile)
	return context.WithValue(ctx, key{}, r)
}

// Innermost returns the reconcile that ctx most directly belongs to, or nil.
func Innermost(ctx context.Context) *Reconcile {
	if r, ok := ctx.Value(key{}).(*Reconcile); ok && r.Session != nil {
		return r
	}
	return nil
}

// For returns the reconcile of this very object in memory, or nil.
func For(ctx context.Context, obj client.Object) *Reconcile {
	r, _ := ctx.Value(key{}).(*Reconcile)
	for r != nil && (r.Session == nil || r.Session.Object != obj) {
		r = r.outer
	}
	return r
}

// SessionFor returns the session of the reconcile of obj or, without a guard, a new one.
func SessionFor(ctx context.Context, api wire.API, memory *session.Memory, obj client.Object) *session.Session {
	if r := For(ctx, obj); r != nil {
		return r.Session
	}
	return session.Unguarded(api, memory, obj)
}
