package edge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// Handout is the function's object, with what it held when the function got it. It writes
// the fields of the status, and never into a map, list or pointer that one of them holds.
type Handout struct {
	obj    metav1.Object
	layout *fields.Layout
	// origin is the server's version that the object descends from.
	origin *value.Version
	// handed has the fields that the function was last given, and then its own at each
	// write that has had no answer since.
	handed []*value.Version
	// twin is as in value.Fields. It is nil until there has been a write.
	twin value.Object
	// parents are the entries that it has asked for.
	parents []*Parent

	evidence
}

// Hand begins to watch obj, whose status was taken as origin.
func Hand(obj metav1.Object, origin *value.Version) *Handout {
	h := &Handout{obj: obj, layout: fields.Of(obj), origin: origin, handed: []*value.Version{origin}}
	h.state = origin.State
	h.setVersion(obj.GetResourceVersion())
	return h
}

// Origin returns the server's version that the object descended from before any [Handout.Reread].
func (h *Handout) Origin() *value.Version { return h.origin }

// NeedsRead reports whether the function has replaced its object with a version that
// the reconcile does not know.
func (h *Handout) NeedsRead(stored *value.Version) bool {
	_, copied := h.replacement(stored)
	return copied >= value.Outdated
}

// Edits returns what the function has done since it was handed its object. The rescue is the
// caller's to carry from one reconcile of the object to the next.
func (h *Handout) Edits(stored *value.Version, rescue *Rescue) value.Edits {
	now := h.layout.State(h.obj)
	source, observed := h.source(now), h.state.Observed
	var rest, found value.Edits
	if version, copied := h.replacement(stored); version != nil && source == nil {
		rest, found, observed = Compare(h.obj, version), h.sinceReread(now, version, rescue), version.Observed
		found.Copy = copied
	} else {
		if rest, found = Compare(h.obj, h.handed...), h.sinceHandout(now, source); h.twin != nil {
			rest.Fields.Twin = h.twin
		}
		if copied == value.Current {
			found.Copy = copied
		}
	}
	if found.Fields, found.Extras, found.Err = rest.Fields, rest.Extras, rest.Err; now.Observed != observed {
		found.Observed = ptr.To(now.Observed)
	}
	for _, parent := range h.parents {
		found.Parents = append(found.Parents, value.Parent{Identity: parent.identity, Ref: parent.ref, Edits: parent.edits()})
	}
	return h.unflagged(h.earlier().Then(found))
}

// replacement returns the version that the function has replaced its object with or, if the
// reconcile has not seen that, the one that it had. It returns nil if there is none.
func (h *Handout) replacement(stored *value.Version) (*value.Version, value.Copy) {
	switch version := h.obj.GetResourceVersion(); {
	case !h.Reread():
		return nil, value.Known
	case version == h.origin.GetResourceVersion():
		return h.origin, value.Known
	case version == stored.GetResourceVersion():
		return stored, value.Current
	case value.AtLeast(version, h.origin.GetResourceVersion()):
		return h.origin, value.Outdated
	}
	return h.origin, value.Older
}

// Follow gives the object the resourceVersion of a reply, if the write went on the very
// version that it has. Otherwise its content is older, and must not pass for the reply's.
func (h *Handout) Follow(lock string, reply *value.Version) {
	if h.obj.GetResourceVersion() != lock || h.obj.GetGeneration() != reply.GetGeneration() {
		return
	}
	if h.origin.GetResourceVersion() == lock {
		h.origin = reply
	}
	h.reread = h.Reread()
	h.setVersion(reply.GetResourceVersion())
}

// TakeAllButStatus gives the object the spec and metadata of a reply. It takes the
// resourceVersion too if the write has gone on the one that it has.
func (h *Handout) TakeAllButStatus(lock string, reply *value.Version) {
	version := h.obj.GetResourceVersion()
	h.reread = h.Reread()
	fields.Replace(h.obj, h.layout.WithStatus(h.layout.DeepCopy(reply.Object), h.obj))
	h.setVersion(version)
	h.Follow(lock, reply)
}

// Doubt follows a write that got no answer. Whether or not that has landed, to undo what
// it sent is an edit.
func (h *Handout) Doubt() {
	if sent := snapshot(h.obj); sent != nil {
		h.handed = append(h.handed, sent)
	}
}

// Renew follows a write in the middle of the reconcile, which has taken the edits from
// before to stored. The function goes on with its own maps, lists and pointers.
func (h *Handout) Renew(edits value.Fields, before, stored *value.Version) {
	if h.twin == nil || h.Reread() {
		h.twin = h.handed[0].Status().Fields
	}
	keys := stored.ListKeys()
	sent, _ := edits.Onto(before.Status().Fields, keys)
	h.twin, _ = edits.Onto(h.twin, keys)
	h.twin, _ = value.Fields{Before: []any{sent}, After: stored.Status().Fields}.Onto(h.twin, keys)

	status := h.layout.Snapshot(stored.Object)
	if h.obj.GetResourceVersion() == stored.GetResourceVersion() { // so no value in it is another writer's
		h.origin = stored
		h.layout.Adopt(h.obj, status)
	}
	h.layout.ShareConditions(h.obj, status)
	h.layout.SetObserved(h.obj, stored.Observed)
	if handed := snapshot(h.obj); handed != nil {
		h.handed = []*value.Version{handed}
	}
	h.state, h.reread = stored.State, false
	h.setVersion(h.obj.GetResourceVersion())
}

// Close leaves the stored status in the object, which has the given edits.
func (h *Handout) Close(edits value.Edits, stored *value.Version) {
	differs := func(c metav1.Condition) bool { return !value.Same(&c, stored.Find(c.Type)) }
	edited := edits.Fields.Before != nil || edits.Err != nil || edits.Observed != nil || len(edits.Removed) > 0 || slices.ContainsFunc(edits.Set.Conditions, differs)
	if edited || h.planted || h.handed[0] != stored {
		Show(h.obj, stored)
	}
}
