package value

import (
	"slices"
	"strconv"
)

// Fields are edits of decoded JSON. The zero value has none.
type Fields struct {
	// Before is what the editor started from. There are several while it is unknown
	// whether a write has landed, and what differs from any of them is an edit.
	Before []any
	After  any
	// Twin, if set, is what the server made of Before when the editor last wrote. A
	// list that is stored so has had no other writer, whatever defaults it has gained.
	Twin any
}

// Changed reports whether there are any edits.
func (f Fields) Changed() bool {
	return slices.ContainsFunc(f.Before, func(before any) bool { return !Equal(before, f.After) })
}

// Onto applies the edits to stored, key by key at any depth, and item by item in a keyed list.
//
// An edit wins a plain value that another writer has changed too. It loses any other list,
// since the items have no known identity, and the paths of such lists are returned.
func (f Fields) Onto(stored Object, keys *ListKeys) (_ Object, contested []string) {
	merged, contested := f.merge("status", stored, keys)
	return merged.(Object), contested
}

func (f Fields) merge(path string, theirs any, keys *ListKeys) (merged any, contested []string) {
	untouched := func(before any) bool { return Equal(before, theirs) }
	switch ours := f.After; {
	case !f.Changed():
		return theirs, nil
	case Equal(ours, theirs), slices.ContainsFunc(f.Before, untouched):
		return ours, nil
	case f.Twin != nil && untouched(f.Twin) && !isObject(ours):
		return ours, nil
	case isList(ours) || isList(theirs):
		if items, ok := f.mergeItems(path, theirs, keys); ok {
			return items, nil
		}
		return theirs, []string{path}
	case !objectOrAbsent(ours) || !objectOrAbsent(theirs):
		return ours, nil
	}
	object := Object{}
	for _, key := range Keys(f.After, theirs) {
		value, lists := f.at(key).merge(path+"."+key, At(theirs, key), keys.At(key))
		if contested = append(contested, lists...); value != (Absent{}) {
			object[key] = value
		}
	}
	if len(object) == 0 && (f.After == Absent{} || theirs == Absent{}) {
		return Absent{}, contested
	}
	return object, contested
}

func (f Fields) at(key string) Fields { return f.apply(func(v any) any { return At(v, key) }) }

func (f Fields) apply(step func(any) any) Fields {
	inner := Fields{After: step(f.After)}
	for _, before := range f.Before {
		inner.Before = append(inner.Before, step(before))
	}
	if f.Twin != nil {
		inner.Twin = step(f.Twin)
	}
	return inner
}

// mergeItems keeps the order of theirs. It reports false if the list has no usable keys, or
// if one side has removed an item that the other has changed.
func (f Fields) mergeItems(path string, theirs any, keys *ListKeys) (merged []any, ok bool) {
	if !keys.keyed() {
		return nil, false
	}
	ok = true
	name := func(item any) string { return strconv.FormatUint(keys.of(item), 36) }
	byKey := func(list any) any {
		items, object := itemsOf(list), Object{}
		for _, item := range items {
			object[name(item)] = item
		}
		ok = ok && len(object) == len(items)
		return object
	}
	edits, stored, seen := f.apply(byKey), byKey(theirs), map[string]bool{}
	for _, item := range slices.Concat(itemsOf(theirs), itemsOf(f.After)) {
		key := name(item)
		if seen[key] {
			continue
		}
		seen[key] = true
		edit, other := edits.at(key), At(stored, key)
		value, contested := edit.merge(path, other, keys)
		if contested != nil || value != (Absent{}) && name(value) != key {
			return nil, false
		}
		if value != (Absent{}) {
			merged = append(merged, value)
		}
	}
	return append([]any{}, merged...), ok
}

func itemsOf(list any) []any {
	items, _ := list.([]any)
	return items
}

// objectOrAbsent takes a missing key for an empty object, because Go omits an
// empty map: removing its last key must spare the other side's keys.
func objectOrAbsent(v any) bool { return isObject(v) || v == Absent{} }

func isList(v any) bool {
	_, ok := v.([]any)
	return ok
}
