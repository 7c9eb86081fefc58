package writer

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// Edit is one write of metadata.
type Edit struct {
	// Operations test what they rely on, and make the change.
	Operations []diff.Operation
	// Unlocked tests the UID and the generation in place of the resourceVersion,
	// so that changes to status cannot starve the write.
	Unlocked bool
	// Check fails unless the reply holds the change.
	Check func(reply client.Object) error
}

// A Plan returns the edit that current needs, or nil if it needs none. It is
// asked about the object in memory first, and about a live copy after each
// failed write.
type Plan func(current client.Object, failed error) (*Edit, error)

// EditMetadata carries out a plan through api. The caller mirrors the change in
// memory.
func (s *Session) EditMetadata(ctx context.Context, api API, plan Plan) error {
	current := s.obj
	var last []diff.Operation
	var failed error
	for attempt := 0; ; attempt++ {
		edit, err := plan(current, failed)
		if err != nil || edit == nil {
			return err
		}
		lock := current.GetResourceVersion()
		ops := append(slices.Clone(edit.Operations), lockAt(lock))
		if edit.Unlocked {
			ops = append(testIdentity(current, current.GetGeneration()), edit.Operations...)
		}
		if attempt == Attempts || reflect.DeepEqual(ops, last) {
			return failed
		}
		reply := Stub(s.obj)
		if failed = api.Client.Patch(ctx, reply, jsonPatch(ops)); failed == nil {
			s.sawMetadata(reply, lock, edit.Unlocked)
			return edit.Check(reply)
		}
		if mayHaveLanded(failed) {
			s.doubt()
		}
		failed, last = withPermission(NotAbsence(failed), "patch on "+fields.Kind(s.obj)+" objects"), ops
		if current, err = s.Read(ctx, api); s.standing == Deleted && err != nil {
			return err
		} else if err != nil {
			return errors.Join(err, failed)
		}
		if patchFailed(failed) && current.GetResourceVersion() != lock {
			failed = Conflict(s.obj, "it has changed since it was read")
		}
	}
}

func (s *Session) sawMetadata(reply client.Object, lock string, unlocked bool) {
	if unlocked {
		s.saw(reply)
	} else {
		s.sawReply(reply, lock)
	}
	if reply.GetDeletionTimestamp() != nil && len(reply.GetFinalizers()) == 0 {
		s.sawGone()
	}
}

// TestMetadata returns an operation that fails unless a list or a map in the
// metadata is as given. An empty one is not stored.
func TestMetadata[V []string | map[string]string](key string, value V) diff.Operation {
	if len(value) == 0 {
		return diff.Test("/metadata/"+key, nil)
	}
	return diff.Test("/metadata/"+key, value)
}
