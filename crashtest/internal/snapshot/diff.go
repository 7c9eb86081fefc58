package snapshot

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Change is one field that differs. Before and After are JSON, or empty where the field is absent.
type Change struct {
	Thing, Path   string
	Before, After string
	// Alike counts the other things of this name that are the same on both sides.
	Alike int
}

// Field names the thing and the field in it.
func (c Change) Field() string {
	if c.Path == "" {
		return c.Thing
	}
	return c.Path + " of " + c.Thing
}

// Diff lists what differs from before to after.
func Diff(before, after *Snapshot) []Change { return slices.Collect(Changes(before, after)) }

// Changes is Diff for a caller that may not need it all.
func Changes(before, after *Snapshot) iter.Seq[Change] {
	return func(yield func(Change) bool) { eachChange(before, after, yield) }
}

func eachChange(before, after *Snapshot, yield func(Change) bool) {
	for _, name := range sortedKeys(before.things, after.things) {
		a, b := slices.Clone(before.things[name]), slices.Clone(after.things[name])
		for i := len(a) - 1; i >= 0; i-- {
			if j := slices.IndexFunc(b, func(v any) bool { return equal(v, a[i]) }); j >= 0 {
				a, b = slices.Delete(a, i, i+1), slices.Delete(b, j, j+1)
			}
		}
		for i := range max(len(a), len(b)) {
			for _, c := range Fields(at(a, i), at(b, i)) {
				if c.Thing, c.Alike = name, len(before.things[name])-len(a); !yield(c) {
					return
				}
			}
		}
	}
}

// Fields lists what differs between two JSON values.
func Fields(before, after any) []Change { return walk(nil, "", before, after) }

func walk(changes []Change, path string, before, after any) []Change {
	if equal(before, after) {
		return changes
	}
	mapBefore, isMapBefore := before.(map[string]any)
	mapAfter, isMapAfter := after.(map[string]any)
	// A map that is new or gone is opened too, so that the diff names its keys. A whole thing is not.
	opens := isMapBefore && isMapAfter || path != "" && (len(mapBefore) > 0 && after == nil || before == nil && len(mapAfter) > 0)
	if opens {
		for _, key := range sortedKeys(mapBefore, mapAfter) {
			changes = walk(changes, join(path, key), mapBefore[key], mapAfter[key])
		}
		return changes
	}
	typesBefore, okBefore := byType(before)
	typesAfter, okAfter := byType(after)
	if okBefore && okAfter && !equal(typesBefore, typesAfter) {
		for _, key := range sortedKeys(typesBefore, typesAfter) {
			a, b := typesBefore[key], typesAfter[key]
			if item := path + "[" + key + "]"; a == nil || b == nil {
				changes = append(changes, Change{Path: item, Before: show(a), After: show(b)})
			} else {
				changes = walk(changes, item, a, b)
			}
		}
		return changes
	}
	listBefore, _ := before.([]any)
	listAfter, _ := after.([]any)
	if len(listBefore) > 0 && len(listBefore) == len(listAfter) {
		for i := range listBefore {
			changes = walk(changes, fmt.Sprintf("%s[%d]", path, i), listBefore[i], listAfter[i])
		}
		return changes
	}
	return append(changes, Change{Path: path, Before: show(before), After: show(after)})
}

// byType indexes a list of conditions, or the absence of one.
func byType(v any) (map[string]any, bool) {
	list, ok := v.([]any)
	indexed := map[string]any{}
	for _, item := range list {
		name := conditionType(item)
		if name == "" || indexed[name] != nil {
			return nil, false
		}
		indexed[name] = item
	}
	return indexed, ok || v == nil
}

func join(path, key string) string {
	switch {
	case strings.ContainsAny(key, "./ "):
		return path + "[" + key + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

func show(v any) string {
	if v == nil {
		return ""
	}
	return encode(v)
}

func at(values []any, i int) any {
	if i < len(values) {
		return values[i]
	}
	return nil
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Format prints changes with a line for each side, under a legend that names the sides.
func Format(changes []Change, before, after string) string {
	const maxChanges = 30
	var b strings.Builder
	fmt.Fprintf(&b, "- %s\n+ %s\n", before, after)
	for i, c := range changes {
		if i == maxChanges {
			fmt.Fprintf(&b, "and %d more\n", len(changes)-i)
			break
		}
		if b.WriteString(c.Field()); c.Alike > 0 {
			fmt.Fprintf(&b, " (the same on both sides: %d more)", c.Alike)
		}
		b.WriteByte('\n')
		for _, side := range [][2]string{{"-", c.Before}, {"+", c.After}} {
			if side[1] == "" {
				side[1] = "(absent)"
			}
			fmt.Fprintf(&b, "  %s %s\n", side[0], Cut(side[1], 600))
		}
	}
	return b.String()
}

// Cut shortens a text to about limit bytes. It does not split a time or an ID, which could then not be recognised.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const longestWord = 40
	end := limit
	for end > max(limit-longestWord, 1) && (alphanumeric(s[end]) || strings.IndexByte("-+:.", s[end]) >= 0) {
		end--
	}
	return strings.ToValidUTF8(s[:end], "") + "..."
}
