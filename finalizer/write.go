package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
)

// Ensure stores the finalizer on obj, unless obj has it already. Create what
// the finalizer cleans up only once Ensure has returned nil. The error is a
// conflict if obj is deleting without the finalizer, and NotFound only if it is
// gone. It is an error too if the server takes the write and drops the finalizer.
//
// It takes a finalizer in memory for a stored one, so do not add it yourself first.
func Ensure(ctx context.Context, c client.Client, obj client.Object, name string) error {
	if err := errors.Join(checkClient(c), writer.Check(obj), checkNewName(name)); err != nil {
		return fmt.Errorf("finalizer.Ensure: %w", err)
	}
	return edit{add: []string{name}}.store(ctx, writer.API{Client: c}, nil, obj)
}

// Remove removes the finalizer, if obj has it. An object that is gone is no error.
func Remove(ctx context.Context, c client.Client, obj client.Object, name string) error {
	if err := errors.Join(checkClient(c), writer.Check(obj), checkName(name)); err != nil {
		return fmt.Errorf("finalizer.Remove: %w", err)
	}
	return client.IgnoreNotFound(edit{remove: []string{name}}.store(ctx, writer.API{Client: c}, nil, obj))
}

// edit is one write of finalizers.
type edit struct {
	add, remove []string
	// decidedOn, if set, is the copy that cleanup saw. A newer one may name more
	// to clean up, so the write is not retried on one that differs from it.
	decidedOn client.Object
	// once is set if a failed write is not retried.
	once bool
}

// store makes the edit on the server and then in memory.
func (e edit) store(ctx context.Context, api writer.API, memory *writer.Memory, obj client.Object) error {
	if e.settled(obj.GetFinalizers()) {
		return nil
	}
	return e.storeIn(ctx, running.SessionFor(ctx, api, memory, obj), api, obj)
}

func (e edit) storeIn(ctx context.Context, session *writer.Session, api writer.API, obj client.Object) error {
	if e.settled(obj.GetFinalizers()) {
		return nil
	}
	err := session.EditMetadata(ctx, api, func(current client.Object, failed error) (*writer.Edit, error) {
		switch {
		case e.once && failed != nil:
			return nil, failed
		case len(e.add) > 0 && current.GetDeletionTimestamp() != nil:
			return nil, writer.Conflict(obj, "it is being deleted, and can gain no finalizer")
		case e.settled(current.GetFinalizers()):
			return nil, nil
		case e.decidedOn != nil && current.GetResourceVersion() != obj.GetResourceVersion() && !e.stillHolds(current, session.StartedLive()):
			session.StartNextLive()
			return nil, writer.Conflict(obj, "it has changed since cleanup read it")
		}
		return e.patch(current, len(e.add) == 0 && apierrors.IsConflict(failed)), nil
	})
	switch {
	case err == nil:
		obj.SetFinalizers(e.apply(obj.GetFinalizers()))
		return nil
	case len(e.add) > 0:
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

// patch tests the old list, so that an edit made only in memory cannot drop or
// revive another party's finalizer.
func (e edit) patch(current client.Object, unlocked bool) *writer.Edit {
	const path = "/metadata/finalizers"
	change := diff.Remove(path)
	if next := e.apply(current.GetFinalizers()); next != nil {
		change = diff.Add(path, next)
	}
	ops := []diff.Operation{writer.TestMetadata("finalizers", current.GetFinalizers()), change}
	return &writer.Edit{Operations: ops, Unlocked: unlocked, Check: e.check}
}

func (e edit) check(reply client.Object) error {
	for _, name := range e.add {
		if !slices.Contains(reply.GetFinalizers(), name) {
			return writer.NotKept("the finalizer " + name)
		}
	}
	for _, name := range e.remove {
		if slices.Contains(reply.GetFinalizers(), name) {
			return writer.NotKept("the release of the finalizer " + name)
		}
	}
	return nil
}

// stillHolds reports whether cleanup would have done the same on current. A copy
// from a cache may lack what an earlier pass put in status for cleanup to find.
// A live one cannot, so a later change of its status is another writer's.
func (e edit) stillHolds(current client.Object, decidedLive bool) bool {
	layout := fields.Of(current)
	bare := func(obj client.Object) client.Object {
		obj = obj.DeepCopyObject().(client.Object)
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		obj.SetFinalizers(nil)
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		if decidedLive && layout.HasStatus() {
			layout.Restore(obj, layout.New())
		}
		return obj
	}
	return equality.Semantic.DeepEqual(bare(current), bare(e.decidedOn))
}
