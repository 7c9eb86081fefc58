package value

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Version is one version of an object, stored or only drafted. Nothing edits it, or the
// object in it. It is not for concurrent use, since it encodes its status on demand.
type Version struct {
	// Object has the metadata. Only the edge knows what else.
	metav1.Object
	State

	encoder Encoder
	encoded *Encoded
	keys    *ListKeys
}

// Encoded is a status as decoded JSON.
type Encoded struct {
	Whole Object
	// Fields is all but the [State] and the Extras.
	Fields Object
	// Extras has the keys that metav1.Condition lacks, such as severity, by condition type.
	Extras Object
}

// Encoder encodes the status of an object.
type Encoder interface {
	Encode(metav1.Object) (Encoded, error)
}

// NewVersion returns obj as a version. Its status must be one that can be encoded, as any
// that was decoded can.
func NewVersion(obj metav1.Object, state State, encoder Encoder) *Version {
	return &Version{Object: obj, State: state, encoder: encoder}
}

// Status returns the status as JSON has it. Most reconciles never need that.
func (v *Version) Status() *Encoded {
	if v.encoded == nil {
		encoded, _ := v.encoder.Encode(v.Object)
		v.encoded = &encoded
	}
	return v.encoded
}

// ListKeys returns the keys of the lists in the status.
func (v *Version) ListKeys() *ListKeys {
	if v.keys == nil {
		v.keys = KeysOfStatus(v.Object)
	}
	return v.keys
}

// AtLeast reports whether a resourceVersion is no older than floor. It is false when it
// cannot tell, as an aggregated API server need not use numbers.
func AtLeast(version, floor string) bool {
	if floor == "" || version == floor {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(version, floor)
	return err == nil && order > 0
}
