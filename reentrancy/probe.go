package reentrancy

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/optional"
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
// The reader may be a cache if children are named with [Marker.Name].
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
	// Children created up to this long before the start count too.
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
// label; otherwise prefer [ChildStamped]. Give it a reader with no cache.
//
// It compares the operator's clock with the server's, in whole seconds, and so
// can be wrong:
//
//   - An older child from the same second counts.
//   - If the operator's clock is ahead by more than Skew, the probe misses the
//     child and Do is repeated.
//   - If the operator's clock is behind, older children count.
//   - A restore gives every child a new creation time, so all of them count.
func ChildCreatedAfter[T client.Object, P any](reader client.Reader, list client.ObjectList, options ...CreatedAfterOptions) Probe[T, P] {
	settings := optional.Merge(options)
	settings.List = slices.Clone(settings.List)
	if settings.Belongs == nil {
		settings.Belongs = func(owner, child client.Object) bool {
			return slices.ContainsFunc(child.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
		}
	}
	return func(ctx context.Context, obj T, marker Marker[P]) (bool, error) {
		earliest := marker.Start.Add(-settings.Skew).Truncate(time.Second)
		return anyChild(ctx, reader, list, obj, settings.List, func(child client.Object) bool {
			return !child.GetCreationTimestamp().Time.Before(earliest) && settings.Belongs(obj, child)
		})
	}
}

func anyChild(ctx context.Context, reader client.Reader, list client.ObjectList, owner client.Object, options []client.ListOption, match func(client.Object) bool) (found bool, err error) {
	if fields.IsNil(reader) || fields.IsNil(list) {
		return false, errors.New("the probe has a nil reader or list: give it a client and an empty list of the children's kind")
	}
	query := (&client.ListOptions{Namespace: owner.GetNamespace()}).ApplyOptions(options)
	if query.LabelSelector != nil {
		// A cache would return no object for it, and a server every one.
		if _, selectable := query.LabelSelector.Requirements(); !selectable {
			return false, errors.New("the probe's label selector can match no child: leave a nil or unset selector out of its List option")
		}
	}
	query.Limit, query.Continue = 0, "" // the child may be on any page
	// The client writes to both, and passes run concurrently.
	list, query.Raw = list.DeepCopyObject().(client.ObjectList), query.Raw.DeepCopy()
	if err := reader.List(ctx, list, query); err != nil {
		return false, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		child, ok := item.(client.Object)
		found = found || ok && match(child)
		return nil
	})
	return found, err
}
