package writer

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// Edit is one write of metadata.
type Edit struct {
	// Operations test what they rely on, and make the change.
	Operations []diff.Operation
	// Unlocked tests all that [OnlyStatusChanged] compares, in place of the
	// resourceVersion, so that writers of status cannot starve the write.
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
	if err := s.stillOurs(); err != nil {
		return err
	}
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
			ops = append(testAllButStatus(current), edit.Operations...)
		}
		if attempt == Attempts || reflect.DeepEqual(ops, last) {
			return failed
		}
		reply := Stub(s.obj)
		if failed = api.Client.Patch(ctx, reply, jsonPatch(ops)); failed == nil {
			s.sawMetadata(current, reply, edit.Unlocked)
			return edit.Check(reply)
		}
		if mayHaveLanded(failed) {
			s.markUnsure()
		}
		failed, last = withPermission(NotAbsence(failed), "patch on "+fields.Kind(s.obj)+" objects"), ops
		if current, err = s.Read(ctx, api); s.standing >= FilteredOut && err != nil {
			return err
		} else if err != nil {
			return errors.Join(err, failed)
		}
		if patchFailed(failed) && current.GetResourceVersion() != lock {
			failed = outdated(s.obj)
		}
	}
}

func (s *Session) sawMetadata(before, reply client.Object, unlocked bool) {
	released, lock := len(before.GetFinalizers()) > 0 && len(reply.GetFinalizers()) == 0, before.GetResourceVersion()
	if unlocked {
		s.saw(reply)
	} else {
		s.sawReply(reply, lock)
	}
	// The server deletes an object in the write that releases it, unless it has
	// a grace period to serve. The next pass still asks.
	if grace := reply.GetDeletionGracePeriodSeconds(); released && reply.GetDeletionTimestamp() != nil && (grace == nil || *grace == 0) {
		s.sawGone()
	}
}

// OnlyStatusChanged reports whether two versions of an object have the same
// spec, labels, annotations and finalizers, and are both live or both deleting.
func OnlyStatusChanged(a, b client.Object) bool {
	return reflect.DeepEqual(testAllButStatus(a), testAllButStatus(b))
}

func testAllButStatus(obj client.Object) []diff.Operation {
	ops := append(testIdentity(obj, obj.GetGeneration()),
		TestMetadata("labels", obj.GetLabels()), TestMetadata("annotations", obj.GetAnnotations()), TestMetadata("finalizers", obj.GetFinalizers()))
	if obj.GetGeneration() != 0 {
		return ops
	}
	// A Node or a Service has no generation to stand for the rest.
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return append(ops, lockAt(obj.GetResourceVersion()))
	}
	for _, key := range contentKeys(content) {
		ops = append(ops, diff.Test(diff.Join("", key), content[key]))
	}
	metadata, _ := content["metadata"].(diff.Object)
	return append(ops, diff.Test("/metadata/deletionTimestamp", metadata["deletionTimestamp"]))
}

// contentKeys returns the keys of an object's spec, or of what it has in place of one.
func contentKeys(obj diff.Object) []string {
	return slices.DeleteFunc(diff.Keys(obj), func(key string) bool {
		return key == "apiVersion" || key == "kind" || key == "metadata" || key == "status"
	})
}

// TestMetadata returns an operation that fails unless a list or a map in the
// metadata is as given. An empty one is not stored.
func TestMetadata[V []string | map[string]string](key string, value V) diff.Operation {
	if len(value) == 0 {
		return diff.Test("/metadata/"+key, nil)
	}
	return diff.Test("/metadata/"+key, value)
}
