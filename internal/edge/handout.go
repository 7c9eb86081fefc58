package edge

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// Handout is the function's object, with what it held when the function got it. It
// writes only the object's own fields, and never into a map, list or pointer in one.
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
func (h *Handout) NeedsRead(stored *value.Version) bool { return h.Reread() && h.known(stored) == nil }

func (h *Handout) known(stored *value.Version) *value.Version {
	switch h.obj.GetResourceVersion() {
	case h.origin.GetResourceVersion():
		return h.origin
	case stored.GetResourceVersion():
		return stored
	}
	return nil
}

// Edits returns what the function has done since it was handed its object.
func (h *Handout) Edits(stored *value.Version) value.Edits {
	bases, copied := h.handed, value.Known
	if h.Reread() {
		switch base := h.known(stored); {
		case base == h.origin:
			bases = []*value.Version{base}
		case base != nil:
			bases, copied = []*value.Version{base}, value.Current
		case value.AtLeast(h.obj.GetResourceVersion(), h.origin.GetResourceVersion()):
			bases, copied = []*value.Version{h.origin}, value.Outdated
		default:
			bases, copied = []*value.Version{h.origin}, value.Older
		}
	}
	edits := Compare(h.obj, bases...)
	if edits.Copy = copied; h.twin != nil && !h.Reread() {
		edits.Fields.Twin = h.twin
	}
	return h.withConditions(edits, bases)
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
	h.layout.Adopt(h.obj, status)
	h.layout.ShareConditions(h.obj, status)
	h.layout.SetObserved(h.obj, stored.Observed)
	if handed := snapshot(h.obj); handed != nil {
		h.handed = []*value.Version{handed}
	}
	if h.obj.GetResourceVersion() == stored.GetResourceVersion() {
		h.origin = stored
	}
	h.state, h.reread = stored.State, false
	h.setVersion(h.obj.GetResourceVersion())
}

// Close leaves the stored status in the object. The edits are those last returned.
func (h *Handout) Close(edits value.Edits, stored *value.Version) {
	untouched := len(h.handed) == 1 && h.handed[0] == stored && edits.Fields.Before == nil && edits.Err == nil
	if !untouched || !h.last.Equal(stored.State) {
		Show(h.obj, stored)
	}
}
