package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// Ensure stores the finalizer on obj, unless the server has it already. Create what
// the finalizer cleans up only once Ensure has returned nil. The error is a
// conflict if obj is deleting without the finalizer, and NotFound only if it is
// gone. It is an error too if the server takes the write and drops the finalizer.
//
// For any object but the one that a guard is reconciling, it makes one request even
// if there is nothing to change.
func Ensure(ctx context.Context, c client.Client, obj client.Object, name string) error {
	if err := errors.Join(checkClient(c), wire.Check(obj), checkNewName(name)); err != nil {
		return fmt.Errorf("finalizer.Ensure: %w", err)
	}
	return edit{add: []string{name}}.ensure(ctx, wire.API{Client: c}, obj)
}

// Remove removes the finalizer, if the server has it. An object that is gone is no error.
func Remove(ctx context.Context, c client.Client, obj client.Object, name string) error {
	if err := errors.Join(checkClient(c), wire.Check(obj), checkName(name)); err != nil {
		return fmt.Errorf("finalizer.Remove: %w", err)
	}
	return client.IgnoreNotFound(edit{remove: []string{name}}.ensure(ctx, wire.API{Client: c}, obj))
}

// edit is one write of finalizers.
type edit struct {
	add, remove []string
	// reserve is as in plan.Step.
	reserve int
	// hold, if set, says how the write may go on a copy, or why it must not.
	hold func(current metav1.Object, failed error) (plan.Hold, error)
}

// ensure does not take obj's word that there is nothing to do, as it may be edited or stale.
func (e edit) ensure(ctx context.Context, api wire.API, obj client.Object) error {
	s := running.SessionFor(ctx, api, nil, obj)
	if e.reserve = s.Allow(); running.For(ctx, obj) != nil || !e.settled(obj.GetFinalizers()) {
		return e.store(ctx, s, api)
	}
	stored, err := e.verify(ctx, s, api)
	if err != nil {
		return e.describe(obj, err)
	}
	return e.storeOn(ctx, s, api, stored)
}

// verify takes one request for a finalizer that is to stay, which is asked for in every reconcile.
// One that is to go is asked for once, and so the read must get past any cache.
func (e edit) verify(ctx context.Context, s *session.Session, api wire.API) (client.Object, error) {
	if e.add == nil {
		return s.Read(ctx, api)
	}
	stored, err := api.Fetch(ctx, s.Object)
	if err == nil && stored.GetUID() != s.Object.GetUID() {
		err = answer.Gone(s.Object)
	}
	return stored, err
}

// store makes the edit on the server, going by the list that it has, and then in memory.
func (e edit) store(ctx context.Context, s *session.Session, api wire.API) error {
	current, err := s.Current(ctx, api)
	if err != nil {
		return e.describe(s.Object, err)
	}
	return e.storeOn(ctx, s, api, current)
}

func (e edit) storeOn(ctx context.Context, s *session.Session, api wire.API, first client.Object) error {
	if !e.settled(first.GetFinalizers()) {
		if err := s.EditMetadata(ctx, api, first, &plan.Metadata{Editor: e.plan, Reserve: e.reserve}); err != nil {
			return e.describe(s.Object, err)
		}
	}
	if list := s.Object.GetFinalizers(); !e.settled(list) {
		s.Object.SetFinalizers(e.apply(list))
	}
	return nil
}

// plan tests the old list, so that an edit made only in memory cannot drop or
// revive another party's finalizer.
func (e edit) plan(current metav1.Object, failed error) (_ *plan.Edit, err error) {
	hold := plan.Locked
	switch {
	case len(e.add) > 0 && current.GetDeletionTimestamp() != nil:
		return nil, answer.Conflict(current, "it is being deleted, and can gain no finalizer")
	case e.settled(current.GetFinalizers()):
		return nil, nil
	case e.hold != nil:
		if hold, err = e.hold(current, failed); err != nil {
			return nil, err
		}
	case len(e.add) == 0 && apierrors.IsConflict(failed):
		hold = plan.DespiteMetadata
	}
	const path = "/metadata/finalizers"
	change := value.Remove(path)
	if next := e.apply(current.GetFinalizers()); next != nil {
		change = value.Add(path, next)
	}
	return &plan.Edit{Operations: []value.Operation{plan.TestMetadata("finalizers", current.GetFinalizers()), change}, Hold: hold, Check: e.check}, nil
}

func (e edit) describe(obj client.Object, err error) error {
	if len(e.add) > 0 {
		return fmt.Errorf("adding the finalizer %s to %s: %w", e.add[0], fields.Describe(obj), err)
	}
	return fmt.Errorf("releasing the finalizer %s of %s: %w", e.remove[0], fields.Describe(obj), err)
}

func (e edit) settled(list []string) bool {
	for _, name := range e.add {
		if !slices.Contains(list, name) {
			return false
		}
	}
	return !slices.ContainsFunc(e.remove, func(name string) bool { return slices.Contains(list, name) })
}

func (e edit) apply(list []string) []string {
	list = slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(e.remove, name) })
	for _, name := range e.add {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	if len(list) == 0 {
		return nil // which an unstructured object leaves out, as the server does
	}
	return list
}

func (e edit) check(reply metav1.Object) error {
	for _, name := range e.add {
		if !slices.Contains(reply.GetFinalizers(), name) {
			return answer.NotKept("the finalizer " + name)
		}
	}
	for _, name := range e.remove {
		if slices.Contains(reply.GetFinalizers(), name) {
			return answer.NotKept("the release of the finalizer " + name)
		}
	}
	return nil
}
