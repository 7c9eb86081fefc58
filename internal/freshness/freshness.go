// Package freshness says which generation of an object a condition describes.
package freshness

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stamp is the generation that a condition describes, or 0 if nothing says.
type Stamp int64

// Of returns c's own observedGeneration, or else observed, the top-level one.
func Of(c *metav1.Condition, observed int64) Stamp {
	return Stamp(cmp.Or(c.ObservedGeneration, observed))
}

// Names reports whether there is a stamp, and it is this generation.
func (s Stamp) Names(generation int64) bool { return s != 0 && int64(s) == generation }

// Holds reports whether the condition counts for this generation. One with no
// stamp is taken at its word, as kstatus takes it.
func (s Stamp) Holds(generation int64) bool { return s == 0 || s.Names(generation) }

// Proves is stricter than Holds: a condition with no stamp counts only while
// the object has had a single spec.
func (s Stamp) Proves(generation int64) bool { return s.Names(generation) || s == 0 && generation <= 1 }

// Ahead reports whether an object at this generation has not had the stamp's
// yet, as happens when a status is restored from a backup.
func (s Stamp) Ahead(generation int64) bool { return int64(s) > generation }
