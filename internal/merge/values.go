package merge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// mergeValues applies to theirs what ours changed, key by key at any depth.
// There are two bases while it is unknown whether a write has landed.
//
// Ours wins a plain value that both changed. Theirs wins a list, since its items
// have no known identity, and the paths of such lists are returned.
func mergeValues(path string, bases []any, ours, theirs any) (merged any, contested []string) {
	switch {
	case !slices.ContainsFunc(bases, func(base any) bool { return !diff.Equal(base, ours) }):
		return theirs, nil
	case diff.Equal(ours, theirs), slices.ContainsFunc(bases, func(base any) bool { return diff.Equal(base, theirs) }):
		return ours, nil
	case is[[]any](ours) || is[[]any](theirs):
		return theirs, []string{path}
	case !objectOrAbsent(ours) || !objectOrAbsent(theirs):
		return ours, nil
	}
	object := diff.Object{}
	for _, key := range diff.Keys(ours, theirs) {
		inner := make([]any, len(bases))
		for i, base := range bases {
			inner[i] = diff.At(base, key)
		}
		value, lists := mergeValues(path+"."+key, inner, diff.At(ours, key), diff.At(theirs, key))
		if contested = append(contested, lists...); !is[diff.Absent](value) {
			object[key] = value
		}
	}
	if len(object) == 0 && (is[diff.Absent](ours) || is[diff.Absent](theirs)) {
		return diff.Absent{}, contested
	}
	return object, contested
}

// objectOrAbsent takes a missing key for an empty object, because Go omits an
// empty map: removing its last key must spare the other side's keys.
func objectOrAbsent(v any) bool { return is[diff.Object](v) || is[diff.Absent](v) }

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// mergeConditions applies to theirs what ours changed, type by type, keeping
// the order of theirs.
func mergeConditions(base, ours, theirs []metav1.Condition) []metav1.Condition {
	var merged []metav1.Condition
	for _, c := range slices.Concat(theirs, ours) {
		pick := fields.Find(theirs, c.Type)
		if own := fields.Edit(ours, base, c.Type); !fields.Same(fields.Find(base, c.Type), own) {
			pick = own
		}
		if pick != nil && fields.Find(merged, c.Type) == nil {
			merged = append(merged, *pick)
		}
	}
	return merged
}
