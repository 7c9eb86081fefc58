// Package freshness says which generation of an object a condition describes.
package freshness

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Generation is the generation that a condition describes, or 0 if nothing says.
type Generation int64

// Of returns c's own observedGeneration, or else observed, the top-level one.
func Of(c *metav1.Condition, observed int64) Generation {
	return Generation(cmp.Or(c.ObservedGeneration, observed))
}

// Names reports whether it is known, and is this generation.
func (g Generation) Names(generation int64) bool { return g != 0 && int64(g) == generation }

// Holds reports whether the condition counts for this generation. One with no
// generation is taken at its word, as kstatus takes it.
func (g Generation) Holds(generation int64) bool { return g == 0 || g.Names(generation) }

// Proves is stricter than Holds: a condition with no generation counts only while
// the object has had a single spec.
func (g Generation) Proves(generation int64) bool {
	return g.Names(generation) || g == 0 && generation <= 1
}

// Ahead reports whether an object at this generation has not had this one
// yet, as happens when a status is restored from a backup.
func (g Generation) Ahead(generation int64) bool { return int64(g) > generation }
