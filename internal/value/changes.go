package value

import "slices"

// Change is one differing value. Objects are compared key by key, and a list
// is one value.
type Change struct {
	Path     []string
	From, To any
}

// Changes returns how next differs from base.
func Changes(base, next any) []Change { return appendChanges(nil, nil, base, next) }

func appendChanges(changes []Change, path []string, base, next any) []Change {
	if Equal(base, next) {
		return changes
	}
	keys := Keys(base, next)
	if len(keys) == 0 || !isObject(base) && base != (Absent{}) || !isObject(next) && next != (Absent{}) {
		return append(changes, Change{slices.Clone(path), base, next})
	}
	for _, key := range keys {
		changes = appendChanges(changes, append(path, key), At(base, key), At(next, key))
	}
	return changes
}
