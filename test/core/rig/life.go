package rig

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/status"
)

// Life takes one object through a series of reconciles.
type Life[T client.Object] struct {
	*Rig
	Object  T
	Options status.Options[T]
	// Show describes the stored object.
	Show func(T) string

	guard *status.Guard[T]
}

// Reconcile runs f once, and returns its error or panic.
func (l *Life[T]) Reconcile(f func(context.Context, T) error) error {
	l.Helper()
	if l.guard == nil {
		var err error
		l.guard, err = status.NewGuard(l.Client, l.Options)
		l.Must(err)
	}
	return Reconcile(l.Rig, l.guard, l.Object, Does(f))
}

// Restart makes the next reconcile that of a new process.
func (l *Life[T]) Restart() { l.guard = nil }

// Want checks the stored object.
func (l *Life[T]) Want(what, want string) {
	l.Helper()
	obj := l.Object.DeepCopyObject().(T)
	l.Must(l.Client.Get(l.Context(), client.ObjectKeyFromObject(obj), obj))
	if got := l.Show(obj); got != want {
		l.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// Step reconciles once and checks what is stored and returned. Then it checks that the same again sends
// nothing, and that a new process only reads.
func (l *Life[T]) Step(what string, f func(context.Context, T) error, wantErr error, want string) {
	l.Helper()
	for i, allowed := range [][]string{nil, {}, {"GET status"}, {}} {
		if i == 2 {
			l.Restart()
		}
		if err := l.Reconcile(f); !errors.Is(err, wantErr) {
			l.Errorf("%s: reconcile %d returned %v, want %v", what, i+1, err, wantErr)
		}
		if sent := l.Sent(); allowed != nil && !slices.Equal(sent, allowed) {
			l.Errorf("%s: reconcile %d sent %q, want %q", what, i+1, sent, allowed)
		}
		l.Want(what, want)
	}
}

// Ends returns a function that only returns err.
func Ends[T client.Object](err error) func(context.Context, T) error {
	return func(context.Context, T) error { return err }
}

// Panics is a function that only panics.
func Panics[T client.Object](context.Context, T) error { panic("boom") }

// ErrWait is a function's wait.
var ErrWait = status.Waiting("Starting", "it takes a while", 0)
