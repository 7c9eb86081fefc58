// Package edge turns a user's object into values and back, and finds what the reconcile
// function has set. It is the only part of the core that touches the status of the function's object.
package edge

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// Version returns an object that nobody will edit again, such as a reply, as a version.
func Version(obj metav1.Object) *value.Version {
	layout := fields.Of(obj)
	return value.NewVersion(obj, layout.State(obj), layout)
}

// Take returns the version that obj has now, which later edits of its status or metadata
// do not reach. If obj may be a shallow copy of a cache's, it is obj that gets the copies.
func Take(obj metav1.Object, shared bool) *value.Version {
	layout := fields.Of(obj)
	var original, copied metav1.Object
	if obj.GetDeletionTimestamp() == nil {
		original, copied = layout.Split(obj)
	} else { // a finalizer may have to tell whether the spec has changed
		original, copied = layout.New(), layout.DeepCopy(obj)
		fields.Replace(original, obj)
	}
	if !shared {
		return Version(copied)
	}
	fields.Replace(obj, copied)
	return Version(original)
}

// Copy returns a deep copy of obj, with the status of a version.
func Copy(obj metav1.Object, status *value.Version) metav1.Object {
	layout := fields.Of(obj)
	return layout.DeepCopy(layout.WithStatus(obj, status.Object))
}

// Restore makes obj a deep copy of a version.
func Restore(obj metav1.Object, version *value.Version) {
	fields.Replace(obj, fields.Of(obj).DeepCopy(version.Object))
}

// Show gives obj a copy of a version's status, in place of its own.
func Show(obj metav1.Object, version *value.Version) {
	layout := fields.Of(obj)
	layout.ShareStatus(obj, layout.Snapshot(version.Object))
}

// Identical reports whether two versions have the same status, if that shows without encoding.
func Identical(a, b *value.Version) bool {
	return a == b || a.Equal(b.State) && fields.Of(a.Object).IdenticalRest(a.Object, b.Object)
}

// Build returns base with another state, and with the edits of fields and extras. It returns
// base itself if there is nothing to change.
func Build(base *value.Version, state value.State, edits value.Edits) (*value.Version, error) {
	edited := edits.Fields.Changed() || len(edits.Extras) > 0
	if edits.Err != nil || !edited && state.Equal(base.State) {
		return base, edits.Err
	}
	layout := fields.Of(base.Object)
	next := layout.WithStatus(base.Object, layout.Snapshot(base.Object))
	if layout.SetState(next, state); !edited {
		return Version(next), nil
	}
	encoded, err := layout.Encode(next)
	if err != nil {
		return base, err
	}
	status, _ := edits.Fields.Onto(encoded.Whole, base.ListKeys())
	if entries, ok := status[value.ConditionsKey].([]any); ok && len(edits.Extras) > 0 {
		status = maps.Clone(status)
		status[value.ConditionsKey] = withExtras(entries, edits.Extras)
	}
	if err := layout.Decode(next, status); err != nil {
		return base, err
	}
	return Version(next), nil
}

func withExtras(entries []any, extras map[string]value.Fields) []any {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if name, ok := value.At(entry, "type").(string); ok {
			entries[i], _ = extras[name].Onto(entry.(value.Object), nil)
		}
	}
	return entries
}

// Compare returns the edits of fields and extras that lead from any of the versions to obj.
func Compare(obj metav1.Object, before ...*value.Version) (edits value.Edits) {
	layout := fields.Of(obj)
	if len(before) == 1 && layout.IdenticalRest(obj, before[0].Object) {
		return edits
	}
	now, err := encode(obj)
	if err != nil {
		return value.Edits{Err: err}
	}
	edits.Fields.After, edits.Extras = now.Fields, map[string]value.Fields{}
	for _, version := range before {
		edits.Fields.Before = append(edits.Fields.Before, version.Status().Fields)
	}
	for _, c := range layout.State(obj).Conditions {
		extras := value.Fields{After: value.At(now.Extras, c.Type)}
		for _, version := range before {
			extras.Before = append(extras.Before, value.At(version.Status().Extras, c.Type))
		}
		if extras.Changed() {
			edits.Extras[c.Type] = extras
		}
	}
	return edits
}

// encode is for a status that a user's function has had, whose values may do anything.
func encode(obj metav1.Object) (encoded value.Encoded, err error) {
	if panicked := caught.Panic(func() { encoded, err = fields.Of(obj).Encode(obj) }); panicked != nil {
		err = fmt.Errorf("encoding the status: %w", panicked)
	}
	return encoded, err
}

// snapshot returns obj's status as a version, by way of JSON: an unstructured one may
// hold values that nothing else can copy. It returns nil if that fails.
func snapshot(obj metav1.Object) *value.Version {
	layout := fields.Of(obj)
	copied := layout.New()
	if encoded, err := encode(obj); err != nil || layout.Decode(copied, encoded.Whole) != nil {
		return nil
	}
	return value.NewVersion(copied, value.NewState(slices.Clone(layout.State(obj).Conditions), layout.Observed(obj)), layout)
}
