package running

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Inside is a context key for the object whose function a wrapper is running.
type Inside string

// The wrappers that finalizer.Wrap must not be inside.
const (
	InsideFinalizer Inside = "finalizer.Wrap"
	InsideOperation Inside = "Operation.Wrap"
)

// Cleanup lets what runs inside a finalizer's cleanup hold the finalizer.
type Cleanup struct {
	Object client.Object
	// Unfinished is when an operation needs its next reconcile, or zero.
	Unfinished time.Duration
}

type cleanupKey struct{}

// WithCleanup returns the context for a cleanup.
func WithCleanup(ctx context.Context, cleanup *Cleanup) context.Context {
	return context.WithValue(ctx, cleanupKey{}, cleanup)
}

// CleanupOf returns the cleanup that is running on obj, or nil.
func CleanupOf(ctx context.Context, obj client.Object) *Cleanup {
	if cleanup, ok := ctx.Value(cleanupKey{}).(*Cleanup); ok && cleanup.Object == obj {
		return cleanup
	}
	return nil
}
