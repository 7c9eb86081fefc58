package value

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
	From  string `json:"from,omitempty"`
}

// Test fails the patch unless path holds value. Nil also matches a missing key.
func Test(path string, value any) Operation { return Operation{Op: "test", Path: path, Value: value} }

// Add sets a key, or inserts an item in a list.
func Add(path string, value any) Operation { return Operation{Op: "add", Path: path, Value: value} }

// Replace sets a key or an item that exists.
func Replace(path string, value any) Operation {
	return Operation{Op: "replace", Path: path, Value: value}
}

// Remove deletes a key or an item that exists.
func Remove(path string) Operation { return Operation{Op: "remove", Path: path} }

// Join returns the path of a key under parent.
func Join(parent, key string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// MergePatch returns the merge patch from base to next. It is not exact if it
// has to store a null, which a merge patch cannot, or if it sends again an item
// of a list that next keeps, whose stored form may differ from Go's.
func MergePatch(base, next Object, keys *ListKeys) (patch Object, exact bool) {
	patch, exact = Object{}, true
	for _, key := range Keys(base, next) {
		before, after := At(base, key), At(next, key)
		switch {
		case Equal(before, after):
		case after == Absent{}:
			patch[key] = nil
		case isObject(before) && isObject(after):
			inner, innerExact := MergePatch(before.(Object), after.(Object), keys.At(key))
			patch[key], exact = inner, exact && innerExact
		default:
			patch[key], exact = after, exact && !holdsNull(after) && keys.At(key).match(before, after) == nil
		}
	}
	return patch, exact
}

func holdsNull(v any) bool {
	if list, ok := v.([]any); ok {
		return slices.ContainsFunc(list, holdsNull)
	}
	return v == nil || slices.ContainsFunc(Keys(v), func(key string) bool { return holdsNull(At(v, key)) })
}

// JSONPatch returns the operations that make the changes from base to next in
// the value at path, and touch nothing else.
//
// A JSON patch must know which keys exist, and a Go type does not say. So stored
// is the value as the server has it, or base as a guess. A wrong guess fails
// the patch.
func JSONPatch(path string, base, next, stored any, keys *ListKeys) []Operation {
	switch {
	case Equal(base, next), next == Absent{} && stored == Absent{}:
		return nil
	case next == Absent{}:
		return []Operation{Remove(path)}
	case isObject(next) && isObject(stored):
		var ops []Operation
		for _, key := range Keys(base, next) {
			ops = append(ops, JSONPatch(Join(path, key), At(base, key), At(next, key), At(stored, key), keys.At(key))...)
		}
		return ops
	case isObject(next) && stored == Absent{}:
		// If the object does exist, it holds only keys that the Go type hides.
		return []Operation{Test(path, nil), Add(path, changedKeys(base, next))}
	}
	if places := keys.match(base, next); places != nil && aligned(base.([]any), stored) {
		return editList(path, base.([]any), next.([]any), stored.([]any), places, keys)
	}
	return []Operation{Add(path, next)}
}

// changedKeys returns next without the keys that base has unchanged.
func changedKeys(base, next any) any {
	if !isObject(next) {
		return next
	}
	changed := Object{}
	for key, value := range next.(Object) {
		if !Equal(At(base, key), value) {
			changed[key] = changedKeys(At(base, key), value)
		}
	}
	return changed
}

// aligned reports whether an index into base means the same item in stored.
func aligned(base []any, stored any) bool {
	list, _ := stored.([]any)
	return slices.EqualFunc(base, list, func(a, b any) bool { return IsZero(At(a, "type")) || Equal(At(a, "type"), At(b, "type")) })
}

// editList removes the items that go, and then brings each of the others to its place.
// An item that stays is edited key by key, so that it keeps what the Go type does not know.
func editList(path string, base, next, stored []any, places []int, keys *ListKeys) (ops []Operation) {
	at := func(i int) string { return Join(path, strconv.Itoa(i)) }
	// An object that was edited before the reconcile must not cost another writer its entry.
	check := func(i int, item any) {
		if name := At(item, "type"); !IsZero(name) {
			ops = append(ops, Test(Join(at(i), "type"), name))
		}
	}
	waiting := slices.DeleteFunc(slices.Sorted(slices.Values(places)), func(from int) bool { return from < 0 })
	for i, item := range slices.Backward(base) {
		if _, stays := slices.BinarySearch(waiting, i); !stays {
			check(i, item)
			ops = append(ops, Remove(at(i)))
		}
	}
	for i, from := range places {
		if from < 0 {
			ops = append(ops, Add(at(i), next[i]))
			continue
		}
		if ahead, _ := slices.BinarySearch(waiting, from); ahead == 0 {
			waiting = waiting[1:]
		} else {
			waiting = slices.Delete(waiting, ahead, ahead+1)
			ops = append(ops, Operation{Op: "move", From: at(i + ahead), Path: at(i)})
		}
		if !Equal(base[from], next[i]) {
			check(i, base[from])
			ops = append(ops, JSONPatch(at(i), withoutZeros(base[from], next[i]), next[i], stored[from], keys)...)
		}
	}
	return ops
}

// withoutZeros makes a changed item send its zero values again. The server may lack
// them, and overlooks a missing key that is required only while its item is unchanged.
func withoutZeros(before, after any) any {
	kept := maps.Clone(before.(Object))
	maps.DeleteFunc(kept, func(key string, v any) bool { return v != nil && !isObject(v) && IsZero(v) && Equal(v, At(after, key)) })
	return kept
}

// TestedPatch is [JSONPatch] for a write with no lock. It first tests whatever it could
// take from another writer: a condition that it changes, and any other list or object
// that it replaces or removes.
func TestedPatch(path string, base, next, stored any, keys *ListKeys) (ops []Operation) {
	list, isList := base.([]any)
	items, _ := next.([]any)
	switch {
	case Equal(base, next):
		return nil
	case isObject(next) && isObject(stored):
		for _, key := range Keys(base, next) {
			ops = append(ops, TestedPatch(Join(path, key), At(base, key), At(next, key), At(stored, key), keys.At(key))...)
		}
		return ops
	case len(list) > 0 && len(list) <= len(items) && !IsZero(At(list[0], "type")) && aligned(list, items[:len(list)]):
		return testedEntries(path, list, items)
	case stored == Absent{} && items != nil:
		ops = append(ops, Test(path, nil))
	case stored != Absent{} && (isList || isObject(stored)):
		ops = append(ops, Test(path, stored))
	}
	return append(ops, JSONPatch(path, base, next, stored, keys)...)
}

// testedEntries changes conditions in place and appends new ones, whatever becomes of the others.
func testedEntries(path string, base, next []any) (ops []Operation) {
	for i, before := range base {
		item := Join(path, strconv.Itoa(i))
		if Equal(before, next[i]) {
			continue
		}
		for _, key := range Keys(before) {
			// Go may have made up a zero value, and rewritten a time.
			if value := At(before, key); !IsZero(value) && !IsTime(value) {
				ops = append(ops, Test(Join(item, key), value))
			}
		}
		ops = append(ops, JSONPatch(item, before, next[i], before, nil)...)
	}
	for _, added := range next[len(base):] {
		ops = append(ops, Add(Join(path, "-"), added))
	}
	return ops
}
