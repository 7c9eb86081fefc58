// Package running carries the guard's current pass in a context, so that
// finalizers and markers can work with it without importing the guard.
package running

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/writer"
)

// Pass is what other packages may ask of, and tell, a running pass.
type Pass interface {
	// Session returns the pass's way to read and write its object.
	Session() *writer.Session
	// Flush stores pending status.
	Flush(ctx context.Context) error
	// StoreOperation is Flush for a change in an operation's state, which is never
	// postponed. If the operation is about to act, the object is no longer paused.
	StoreOperation(ctx context.Context, acting bool) error
	// ShowsPaused reports whether the guard has stored that the object is paused.
	ShowsPaused() bool
	// Owns reports whether a condition is the guard's, or claimed by its pass.
	Owns(conditionType string) bool
	// Computes reports whether the guard sets a condition, whatever the body does.
	Computes(conditionType string) bool
	// IsInput reports whether a condition counts towards the summary.
	IsInput(conditionType string) bool
	// Retires reports whether the guard removes a condition from every write.
	Retires(conditionType string) bool
	// PatchObject stores the spec and metadata of edited, a copy of the object.
	PatchObject(ctx context.Context, edited client.Object) error
	// Reserve gives a condition to the first operation that asks for it in this
	// pass, and returns that operation's key.
	Reserve(conditionType, key string) string
	// Claim makes a condition the pass's own, declared or not.
	Claim(conditionType string)
	// RequeueWithin asks for another pass no later than d from now, or by
	// backoff if the pass fails, even terminally.
	RequeueWithin(d time.Duration)
	// HeldBy names the finalizer whose cleanup has not finished.
	HeldBy(finalizer string)
}

// InProgressReason is the reason of an operation's condition while all is well.
const InProgressReason = "Running"

// Context is the context of one pass. A pass embeds it to save an allocation,
// and sets Pass to nil when it ends.
type Context struct {
	context.Context
	Object client.Object
	Pass   Pass
}

type key struct{}

// Value implements context.Context.
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return c
	}
	return c.Context.Value(k)
}

// Innermost returns the pass that ctx most directly belongs to, or nil.
func Innermost(ctx context.Context) Pass {
	if c, ok := ctx.Value(key{}).(*Context); ok {
		return c.Pass
	}
	return nil
}

// For returns the pass over this very object in memory, or nil.
func For(ctx context.Context, obj client.Object) Pass {
	for {
		c, ok := ctx.Value(key{}).(*Context)
		if !ok {
			return nil
		}
		if c.Object == obj && c.Pass != nil {
			return c.Pass
		}
		ctx = c.Context
	}
}

// SessionFor returns the session of the pass over obj or, without a guard, a
// new one.
func SessionFor(ctx context.Context, api writer.API, memory *writer.Memory, obj client.Object) *writer.Session {
	if pass := For(ctx, obj); pass != nil {
		return pass.Session()
	}
	session := &writer.Session{}
	session.Open(api, memory, obj)
	return session
}
