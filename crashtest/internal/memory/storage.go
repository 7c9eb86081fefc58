package memory

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// slot is all the state that a request can read or change. Keeping it comparable, and apart from the
// server, is what lets an outcome be remembered.
type slot struct {
	// latest is nil while the request's key has no object.
	latest *revision
	// version is one sequence for all objects of a kind, so that a namesake never repeats a resource version.
	version uint64
	// uids counts the UIDs drawn for the key.
	uids uint64
}

// revision is a stored object with the writes that led to it. It is never changed.
type revision struct {
	object *store.Object
	// unsaved is set if the status, or a Job's labels, are only a default that is filled in on reading. The next
	// write stores it, and so is a change even if it sends none.
	unsaved bool
	// history is nil once the object tracks its fields itself.
	history *pastWrite
}

// get returns the stored object in the version of k, or nil.
func (s *slot) get(k *kind) *store.Object {
	if s.latest == nil {
		return nil
	}
	o := s.latest.object
	if o.GetAPIVersion() == k.apiVersion {
		return o
	}
	converted := o.DeepCopy()
	converted.SetGroupVersionKind(k.gvk)
	return store.NewObject(converted.Object)
}

// put takes ownership of u and stores it under a new resource version. It returns nil if that ends the
// object, which was being deleted and has no finalizer left.
func (s *slot) put(u *unstructured.Unstructured) *store.Object {
	next := &revision{}
	if s.latest != nil {
		next.history = s.latest.history
		// An object that tracks its fields goes on doing so, since its history is gone.
		if tracksFields(s.latest.object) && u.GetManagedFields() == nil {
			u.SetManagedFields(s.latest.object.GetManagedFields())
		}
	}
	if u.GetDeletionTimestamp() != nil && len(u.GetFinalizers()) == 0 {
		s.latest = nil
		return nil
	}
	s.version++
	u.SetResourceVersion(strconv.FormatUint(s.version, 10))
	next.object = store.NewObject(u.Object)
	s.latest = next
	return next.object
}

// write is put for a create, update or patch, whose manager comes to own what it changed.
func (s *slot) write(r store.Request, asked map[string]any, u *unstructured.Unstructured, unsaved bool) *store.Object {
	stored := s.put(u)
	if stored == nil {
		return nil
	}
	s.latest.unsaved = unsaved
	if tracksFields(stored) {
		s.latest.history = nil
	} else {
		s.latest.history = &pastWrite{manager: r.FieldManager, subresource: r.Subresource, asked: asked, object: stored, before: s.latest.history}
	}
	return stored
}
