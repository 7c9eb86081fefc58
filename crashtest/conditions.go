package crashtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// ReadyWithChildren is the [Invariant] that a parent is Ready only while its children are. A condition that is
// absent or stale does not count as True. Children that are being deleted are ignored. Those of built-in kinds are
// read as package conditions reads them, so a Deployment is Ready once it has rolled out.
//
// No controller can react at the very instant that a child fails. So this is checked only when the system has
// settled, and at a write that makes a parent Ready, or Ready for a new generation. Such a write is not checked if
// someone else has written a child during the same reconcile.
type ReadyWithChildren struct {
	// Parent and Child are the kinds.
	Parent, Child client.Object
	// ParentCondition and ChildCondition default to "Ready".
	ParentCondition, ChildCondition string
	// Want returns how many children a parent needs at least. The default is one.
	Want func(parent client.Object) int
	// Belongs reports whether a child is a parent's. The default is that the parent is among its owners.
	Belongs func(parent, child client.Object) bool
}

// Check implements [Invariant].
func (i ReadyWithChildren) Check(_ context.Context, s *State) error {
	parentKind, errParent := s.view.Cluster.Of(i.Parent)
	childKind, errChild := s.view.Cluster.Of(i.Child)
	if err := cmp.Or(errParent, errChild); err != nil {
		return fmt.Errorf("ReadyWithChildren needs a Parent and a Child of known kinds: %w", err)
	}
	i.ParentCondition, i.ChildCondition = cmp.Or(i.ParentCondition, "Ready"), cmp.Or(i.ChildCondition, "Ready")

	var parents []*store.Object
	if w := s.view.Written; s.view.Settled {
		parents = s.view.Cluster.List(parentKind.GroupKind())
	} else if w != nil && w.Key.GroupKind == parentKind.GroupKind() && check.ConditionState(w.Before, i.ParentCondition) != check.True &&
		!slices.Contains(s.view.Overtaken, childKind.GroupKind()) {
		parents = []*store.Object{w.After}
	}
	for _, parent := range parents {
		if check.ConditionState(parent, i.ParentCondition) != check.True {
			continue
		}
		if err := i.checkChildren(s, parent, childKind); err != nil {
			return fmt.Errorf("%s is %s, but %w", parent.Key, i.ParentCondition, err)
		}
	}
	return nil
}

func (i ReadyWithChildren) checkChildren(s *State, parent *store.Object, childKind schema.GroupVersionKind) error {
	typedParent := store.EmptyLike(i.Parent)
	if err := parent.Into(typedParent, parent.GroupVersionKind()); err != nil {
		return err
	}
	have, want := 0, 1
	if i.Want != nil {
		want = i.Want(typedParent)
	}
	for _, child := range s.view.Cluster.List(childKind.GroupKind()) {
		belongs := child.OwnedBy(parent.GetUID())
		if i.Belongs != nil {
			typedChild := store.EmptyLike(i.Child)
			if err := child.Into(typedChild, childKind); err != nil {
				return err
			}
			belongs = i.Belongs(typedParent, typedChild)
		}
		if !belongs || child.Deleting() {
			continue
		}
		if state := check.ChildState(child, i.ChildCondition); state != check.True {
			return fmt.Errorf("%s of its child %s is %s", i.ChildCondition, child.Key, state)
		}
		have++
	}
	if have < want {
		return fmt.Errorf("it has %d children of kind %s, and needs %d", have, childKind.Kind, want)
	}
	return nil
}

// StampsWithinGeneration returns the [Invariant] that no write sets an observedGeneration, in status or in a
// condition, above the object's generation. The operator's writes are checked for that without being asked.
func StampsWithinGeneration() Invariant {
	return InvariantFunc(func(_ context.Context, s *State) error {
		if s.view.Written == nil {
			return nil
		}
		return check.StampsWithinGeneration(*s.view.Written)
	})
}

// ValidConditions returns the [Invariant] that conditions written to a custom resource are valid metav1.Conditions:
// one of each type, with a status, a well-formed reason and a transition time. Conditions of another Go type need
// only a distinct type and a status.
//
// The operator's writes are checked for that without being asked. That built-in check applies the
// looser rule to a kind that has no Go type.
func ValidConditions() Invariant {
	return InvariantFunc(func(_ context.Context, s *State) error {
		if s.view.Written == nil {
			return nil
		}
		return check.ValidConditions(s.view.Cluster.Scheme, *s.view.Written, true)
	})
}
