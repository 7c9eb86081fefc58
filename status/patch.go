package status

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
)

// PatchObject writes what edit changes in the spec and metadata of obj, the object
// that the guard is reconciling. Status edits that are not yet written stay in
// memory. It sends nothing if edit changes nothing, and returns a conflict if
// someone else has changed the spec or metadata first.
//
// Make every such change inside edit, which gets a copy. One made to obj before
// the call is not stored, and after a patch obj has the server's spec and
// metadata. If the generation changes, this reconcile still reports on the one
// that it began with, and another follows.
func PatchObject[T client.Object](ctx context.Context, obj T, edit func(T) error) error {
	r := running.For(ctx, obj)
	switch {
	case r == nil:
		return errors.New("status.PatchObject: no reconcile is running on this object: use the context and the object that the guard gave your function")
	case edit == nil:
		return errors.New("status.PatchObject: the edit is nil: give the function that changes the spec or metadata")
	}
	layout := fields.Of(obj)
	before, edited := layout.DeepCopy(obj), layout.DeepCopy(obj).(T)
	switch err := edit(edited); {
	case err != nil:
		return err
	case !reflect.DeepEqual(before, layout.DeepCopy(obj)):
		return fmt.Errorf("status.PatchObject: the edit changes %s itself, which would not be stored: change the function's argument", fields.Describe(obj))
	case !layout.SameStatus(obj, edited):
		return fmt.Errorf("status.PatchObject: the edit changes the status of %s: do that outside it, and the guard stores it", fields.Describe(obj))
	}
	err := r.Session.PatchObject(ctx, edited)
	if obj.GetGeneration() != r.Session.Generation {
		r.RequeueWithin(time.Second)
	}
	if err != nil {
		return fmt.Errorf("patching %s: %w", fields.Describe(obj), err)
	}
	return nil
}
