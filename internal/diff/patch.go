package diff

import (
	"slices"
	"strconv"
	"strings"
)

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Test fails the patch unless path holds value. Nil also matches a missing key.
func Test(path string, value any) Operation { return Operation{"test", path, value} }

// Add sets a key, or inserts an item in a list.
func Add(path string, value any) Operation { return Operation{"add", path, value} }

// Replace sets a key or an item that exists.
func Replace(path string, value any) Operation { return Operation{"replace", path, value} }

// Remove deletes a key or an item that exists.
func Remove(path string) Operation { return Operation{"remove", path, nil} }

// Join returns the path of a key under parent.
func Join(parent, key string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// MergePatch returns the merge patch from base to next. It is not exact if it
// has to store a null, which a merge patch cannot, or if it sends again an item
// of a list that next keeps, whose stored form may differ from Go's.
func MergePatch(base, next Object) (patch Object, exact bool) {
	patch, exact = Object{}, true
	for _, key := range Keys(base, next) {
		before, after := At(base, key), At(next, key)
		switch {
		case Equal(before, after):
		case after == Absent{}:
			patch[key] = nil
		case isObject(before) && isObject(after):
			inner, innerExact := MergePatch(before.(Object), after.(Object))
			patch[key], exact = inner, exact && innerExact
		default:
			patch[key], exact = after, exact && !holdsNull(after) && keptItems(before, after) == nil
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
func JSONPatch(path string, base, next, stored any) []Operation {
	switch {
	case Equal(base, next), next == Absent{} && stored == Absent{}:
		return nil
	case next == Absent{}:
		return []Operation{Remove(path)}
	case isObject(next) && isObject(stored):
		var ops []Operation
		for _, key := range Keys(base, next) {
			ops = append(ops, JSONPatch(Join(path, key), At(base, key), At(next, key), At(stored, key))...)
		}
		return ops
	case isObject(next) && stored == Absent{}:
		// If the object does exist, it holds only keys that the Go type hides.
		return []Operation{Test(path, nil), Add(path, changedKeys(base, next))}
	}
	if kept := keptItems(base, next); kept != nil && aligned(base.([]any), stored) {
		return editList(path, base.([]any), next.([]any), kept)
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

// kept is the place of one unchanged item in the old list and the new.
type kept struct{ from, to int }

// keptItems finds objects that two lists share, in the same order in both.
func keptItems(base, next any) (found []kept) {
	before, _ := base.([]any)
	after, _ := next.([]any)
	places := map[uint64][]int{}
	for i, item := range before {
		if isObject(item) {
			hash := Hash(item)
			places[hash] = append(places[hash], i)
		}
	}
	from := 0
	for to, item := range after {
		candidates := places[Hash(item)]
		if i, _ := slices.BinarySearch(candidates, from); i < len(candidates) && Equal(before[candidates[i]], item) {
			found, from = append(found, kept{candidates[i], to}), candidates[i]+1
		}
	}
	return found
}

// aligned reports whether an index into base means the same item in stored.
func aligned(base []any, stored any) bool {
	list, _ := stored.([]any)
	return slices.EqualFunc(base, list, func(a, b any) bool { return IsZero(At(a, "type")) || Equal(At(a, "type"), At(b, "type")) })
}

// editList changes the items between the kept ones, from left to right.
func editList(path string, base, next []any, anchors []kept) (ops []Operation) {
	from, to := 0, 0
	for _, anchor := range append(anchors, kept{len(base), len(next)}) {
		for from < anchor.from || to < anchor.to {
			item := Join(path, strconv.Itoa(to))
			if from < anchor.from && !IsZero(At(base[from], "type")) {
				// An object edited before the pass began must not cost another writer its entry.
				ops = append(ops, Test(Join(item, "type"), At(base[from], "type")))
			}
			switch {
			case to == anchor.to:
				ops, from = append(ops, Remove(item)), from+1
			case from == anchor.from:
				ops, to = append(ops, Add(item, next[to])), to+1
			default:
				ops, from, to = append(ops, Replace(item, next[to])), from+1, to+1
			}
		}
		from, to = from+1, to+1
	}
	return ops
}

// TestedPatch returns the operations for a patch with no lock. An item of a
// list that changes in place is first tested to be as in base, and further items
// are appended. Any other value is replaced whole.
func TestedPatch(path string, base, next any) (ops []Operation) {
	list, _ := base.([]any)
	items, _ := next.([]any)
	switch {
	case Equal(base, next):
		return nil
	case next == Absent{}:
		return []Operation{Remove(path)}
	case isObject(base) && isObject(next):
		for _, key := range Keys(base, next) {
			ops = append(ops, TestedPatch(Join(path, key), At(base, key), At(next, key))...)
		}
		return ops
	case len(list) == 0 || len(list) > len(items) || !isObject(list[0]):
		return []Operation{Add(path, next)}
	}
	for i, after := range items {
		if i >= len(list) {
			ops = append(ops, Add(Join(path, "-"), after))
			continue
		}
		before, item := list[i], Join(path, strconv.Itoa(i))
		if Equal(before, after) {
			continue
		}
		for _, key := range Keys(before) {
			// Go may have made up a zero value, and rewritten a time.
			if value := At(before, key); !IsZero(value) && !IsTime(value) {
				ops = append(ops, Test(Join(item, key), value))
			}
		}
		ops = append(ops, JSONPatch(item, before, after, before)...)
	}
	return ops
}
