package crashtest

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// Invariant is something that must always be true. It is checked after every write and side effect, since a Ready
// that is wrongly True can be corrected before the run ends. It is also checked whenever the system has settled.
type Invariant interface {
	// Check returns an error that says what is wrong, or nil.
	Check(context.Context, *State) error
}

// InvariantFunc is a function that is an [Invariant].
type InvariantFunc func(context.Context, *State) error

// Check calls f.
func (f InvariantFunc) Check(ctx context.Context, s *State) error { return f(ctx, s) }

// State is the cluster at one moment. It is a client.Reader that makes live reads, and is valid only during the
// check that it was given to.
type State struct{ view *run.View }

var _ client.Reader = (*State)(nil)

// Get implements client.Reader.
func (s *State) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return s.view.Get(ctx, key, obj, opts...)
}

// List implements client.Reader.
func (s *State) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return s.view.List(ctx, list, opts...)
}

// Written returns the object that was just written, as it was and as it is. before is nil if the write
// created it, and after if the write removed it. Both are nil if the check follows no write.
func (s *State) Written() (before, after *unstructured.Unstructured) {
	w := s.view.Written
	if w != nil && w.Before != nil {
		before = w.Before.DeepCopy()
	}
	if w != nil && w.After != nil {
		after = w.After.DeepCopy()
	}
	return before, after
}

// Settled reports whether the controllers have nothing left to do. Use it for a rule that they cannot keep at every
// moment, but must restore after an event.
func (s *State) Settled() bool { return s.view.Settled }
