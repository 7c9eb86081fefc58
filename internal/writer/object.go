package writer

import (
	"context"
	"errors"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// PatchObject stores what edited, a copy of the object in memory, changes in its
// spec and metadata. The object then takes all of the reply but its status.
// Writers of status alone are no conflict.
func (s *Session) PatchObject(ctx context.Context, edited client.Object) error {
	before, errBefore := withoutStatus(s.obj)
	after, errAfter := withoutStatus(edited)
	if err := errors.Join(errBefore, errAfter); err != nil || diff.Equal(before, after) {
		return err
	}
	if err := s.stillOurs(); err != nil {
		return err
	}
	patch, _ := diff.MergePatch(before, after)
	lock := s.obj.GetResourceVersion()
	for attempt := 1; ; attempt++ {
		reply := Stub(s.obj)
		data, err := lockedMergePatch(patch, lock)
		if err == nil {
			err = s.api.Client.Patch(ctx, reply, data)
		}
		if err == nil {
			s.takeAllButStatus(reply, lock)
			return errors.Join(checkKept(before, after, reply), s.checkFilter(reply))
		}
		if mayHaveLanded(err) {
			s.markUnsure()
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return withPermission(err, "patch on "+fields.Kind(s.obj)+" objects")
		}
		current, readErr := s.Read(ctx, s.api)
		switch {
		case readErr != nil:
			return readErr
		case !apierrors.IsConflict(err) || attempt == Attempts || !OnlyStatusChanged(s.obj, current) || !sameOwners(s.obj, current):
			return NotAbsence(err)
		}
		lock = current.GetResourceVersion()
	}
}

// sameOwners covers the one list in the metadata that a merge patch would
// replace and [OnlyStatusChanged] does not compare.
func sameOwners(a, b client.Object) bool {
	return equality.Semantic.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

func withoutStatus(obj client.Object) (diff.Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	content = maps.Clone(content)
	delete(content, "status")
	// Removing a last key must not remove the map, which may have keys that a cache strips.
	metadata := diff.Object{"labels": diff.Object{}, "annotations": diff.Object{}}
	own, _ := content["metadata"].(diff.Object)
	if maps.Copy(metadata, own); err == nil {
		content["metadata"] = metadata
	}
	return content, err
}

func checkKept(before, after diff.Object, reply client.Object) error {
	stored, err := withoutStatus(reply)
	var dropped []string
	for _, loss := range diff.Lost("", before, after, stored) {
		if loss.How == diff.Dropped {
			dropped = append(dropped, strings.TrimPrefix(loss.Path, "."))
		}
	}
	if err == nil && dropped != nil {
		err = NotKept(strings.Join(dropped, ", "))
	}
	return err
}

// takeAllButStatus follows a patch that went on top of resourceVersion lock.
func (s *Session) takeAllButStatus(reply client.Object, lock string) {
	next := reply.DeepCopyObject().(client.Object)
	if version := s.obj.GetResourceVersion(); version != lock {
		next.SetResourceVersion(version) // the status in memory is not the reply's, and must not pass for it
	} else if s.seen == lock {
		s.seen = reply.GetResourceVersion()
	}
	s.followLock(reply, lock)
	next.GetObjectKind().SetGroupVersionKind(s.obj.GetObjectKind().GroupVersionKind())
	s.layout.ShareStatus(next, s.obj)
	fields.Replace(s.obj, next)
	s.saw(reply)
}
