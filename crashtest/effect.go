package crashtest

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// Effect describes a call that changes something outside the cluster.
type Effect struct {
	// Name says what the call does, such as "create volume". Runs are compared by how often each name happens.
	Name string
	// Key is the idempotency key or unique name that the outside system goes by, if there is one. Calls
	// with the same Name and Key count once. Without a key, every call counts.
	Key string
	// Repeatable declares that doing it again is harmless. It must still happen at least once.
	Repeatable bool
}

// String names the effect as timelines do.
func (e Effect) String() string { return run.Effect(e).String() }

// SideEffect calls do and returns its error, and tells crashtest that do changes an outside system. Call it in your
// fake of that system, with the context that the reconciler passed in.
//
// crashtest then injects faults as it does for a write. It crashes the process before and after the call, returns
// an error without calling do, and returns an error although do has run. If do itself returns an error, the effect
// counts as not having happened. A crash ends the calling goroutine, so release locks with defer.
//
// With a context that does not come from crashtest, SideEffect only calls do. If the operator does that in a
// run, the test fails as [Unobserved].
func SideEffect(ctx context.Context, effect Effect, do func() error) error {
	return run.SideEffect(ctx, run.Effect(effect), do)
}

// Context returns a context for [SideEffect], for a fake whose methods take none. c is the client of the manager
// that Setup was given, or the client that [Controller.New] was given. The context ends when the process crashes,
// so get a new one at each start. For any other client, it returns context.Background().
func Context(c client.Client) context.Context { return apiclient.ContextOf(c) }
