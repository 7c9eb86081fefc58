package reentrancy

import (
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Marker describes one run of an operation, as stored in its annotation.
type Marker[P any] struct {
	// Key is the annotation's key.
	Key string
	// ID is the same in every reconcile of one run, and differs between runs. It is
	// valid in a name, as a label value and as an idempotency key.
	ID string
	// Start is when the run began, to the second, by the operator's clock.
	Start time.Time
	// OwnerUID and Generation are the object's when the run began. They are zero if
	// the marker was read through a [Codec], or the annotation is only a time.
	OwnerUID   types.UID
	Generation int64
	// Payload is what Needed returned, as read back from the annotation. It is zero
	// if the annotation is only a time.
	Payload P
}

// Name returns prefix and the ID as a name of at most 63 characters, shortening
// prefix if it must. Creating a child under this name twice fails with
// AlreadyExists, which is what makes a resumed operation happen exactly once.
func (m Marker[P]) Name(prefix string) string {
	room := max(validation.DNS1123LabelMaxLength-len(m.ID)-1, 0)
	if prefix = strings.TrimRight(prefix[:min(len(prefix), room)], "-."); prefix == "" {
		return m.ID
	}
	return prefix + "-" + m.ID
}

// Stamp labels child with the operation's key and this run's ID, in memory, for
// [ChildStamped] to find. Call it before creating child.
func (m Marker[P]) Stamp(child metav1.Object) {
	// A copy, since a child's labels are often its owner's or its selector's map.
	labels := map[string]string{}
	maps.Copy(labels, child.GetLabels())
	labels[m.Key] = m.ID
	child.SetLabels(labels)
}
