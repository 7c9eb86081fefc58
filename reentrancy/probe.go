package reentrancy

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/optional"
	"github.com/statusguard/statusguard/internal/running"
)

// Probe looks for evidence that a run is done. When in doubt it should say no: a
// wrong no only repeats Do, but a wrong yes loses the work. With
// [Options.AtMostOnce], a wrong no leaves the run [Unconfirmed].
type Probe[T client.Object, P any] func(ctx context.Context, obj T, marker Marker[P]) (done bool, err error)

// StampedOptions are the optional last argument of [ChildStamped].
type StampedOptions struct {
	// List says where to look, if not in all of the owner's namespace. Its
	// options combine as in a client's List, and a limit is ignored.
	List []client.ListOption
}

// ChildStamped returns a probe that says yes when an object of the list's kind
// has the label that [Marker.Stamp] sets for the run. It uses no clock.
//
// The reader may have a cache. Before the probe says no, it asks the API server.
func ChildStamped[T client.Object, P any](reader client.Reader, list client.ObjectList, options ...StampedOptions) Probe[T, P] {
	scope := slices.Clone(optional.Merge(options).List)
	return func(ctx context.Context, obj T, marker Marker[P]) (bool, error) {
		stamp := client.MatchingLabels{marker.Key: marker.ID}
		return anyChild(ctx, reader, list, obj, append(slices.Clone(scope), stamp), func(child client.Object) bool {
			return child.GetLabels()[marker.Key] == marker.ID
		})
	}
}

// CreatedAfterOptions are the optional last argument of [ChildCreatedAfter].
type CreatedAfterOptions struct {
	// Skew is how far the operator's clock may run ahead of the API server's.
	// Children created up to this long before the start count too, so a run does
	// not begin while the owner has one that is younger than this.
	Skew time.Duration
	// Belongs says whether a child is the owner's. The default is that it has
	// an owner reference to it.
	Belongs func(owner, child client.Object) bool
	// List says where to look, if not in all of the owner's namespace. Its
	// options combine as in a client's List, and a limit is ignored.
	List []client.ListOption
}

// ChildCreatedAfter returns a probe that says yes when the owner has a child that
// was created no earlier than the run began. It is for children that you cannot
// label; otherwise prefer [ChildStamped]. Before it says no, it asks the API server.
//
// Make it [Options.Done] itself, and do not call it from a function of your own. The
// operation then holds a run back until no child from before it would count. It never
// says yes for an [Inherited] run, since a restore makes every child new, and an adopted
// run starts afresh. If the operator's clock is ahead of the server's by more than
// Skew, it misses the child, and Do is repeated.
//
//go:noinline
func ChildCreatedAfter[T client.Object, P any](reader client.Reader, list client.ObjectList, options ...CreatedAfterOptions) Probe[T, P] {
	settings := optional.Merge(options)
	settings.List = slices.Clone(settings.List)
	if settings.Belongs == nil {
		settings.Belongs = func(owner, child client.Object) bool {
			return slices.ContainsFunc(child.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
		}
	}
	return func(ctx context.Context, obj T, marker Marker[P]) (bool, error) {
		if marker.inheritedBy(obj) {
			return false, nil
		}
		earliest := marker.Start.Add(-settings.Skew).Truncate(time.Second)
		return anyChild(ctx, reader, list, obj, settings.List, func(child client.Object) bool {
			return !child.GetCreationTimestamp().Time.Before(earliest) && settings.Belongs(obj, child)
		})
	}
}

func goesByTime[T client.Object, P any](probe Probe[T, P]) bool {
	return running.SameCode(probe, ChildCreatedAfter[T, P](nil, nil))
}
