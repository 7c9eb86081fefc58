package refusal

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

var (
	namedInText = regexp.MustCompile(`\bstatus\.([\w-]+(?:\.[\w-]+|\[\d+\])*)`)
	subscript   = strings.NewReplacer("[", ".", "]", "")
)

// Fields returns the paths below status that a refusal names, as in "ports.0.name", other
// than those of conditions. A webhook or a CEL rule may only mention them in its text, beside
// others that are not at fault.
func Fields(answer metav1.Status) (named, mentioned []string) {
	add := func(paths []string, field string) []string {
		path := subscript.Replace(field)
		if first, _, _ := strings.Cut(path, "."); first == "conditions" || first == "observedGeneration" {
			return paths
		}
		return append(paths, path)
	}
	fromText := func(text string) {
		for _, match := range namedInText.FindAllStringSubmatch(text, -1) {
			mentioned = add(mentioned, match[1])
		}
	}
	causes := Causes(answer)
	for _, cause := range causes {
		if _, _, isCondition := ConditionAt(cause.Field); isCondition {
			continue
		}
		if slices.Contains([]string{"", "<nil>", "status"}, cause.Field) {
			fromText(strings.ReplaceAll(cause.Message, "self.", "status."))
		} else {
			named = add(named, strings.TrimPrefix(cause.Field, "status."))
		}
	}
	if len(causes) == 0 {
		fromText(answer.Message)
	}
	return named, mentioned
}

// FirstEdited returns the first of the paths at which sent differs from stored, if any.
func FirstEdited(sent, stored value.Object, paths []string) []string {
	for i := range paths {
		if first := paths[i : i+1]; !value.Equal(Omit(sent, stored, first), sent) {
			return first
		}
	}
	return nil
}

// Suspects are for a refusal that names no path. They are the edited top-level keys that its
// text mentions or, if it is for size, the largest.
func Suspects(sent, stored value.Object, answer metav1.Status, tooLarge bool) (keys []string) {
	words := strings.FieldsFunc(strings.ToLower(answer.Message), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	largest := 0
	for _, key := range value.Keys(sent) {
		if key == "conditions" || key == "observedGeneration" || value.Equal(sent[key], value.At(stored, key)) {
			continue
		}
		if encoded, _ := json.Marshal(sent[key]); tooLarge && len(encoded) > largest {
			keys, largest = []string{key}, len(encoded)
		} else if !tooLarge && slices.Contains(words, strings.ToLower(key)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Omit returns sent with the values at the paths as they are stored. It changes neither.
func Omit(sent, stored value.Object, paths []string) value.Object {
	kept := maps.Clone(sent)
	for key, below := range byKey(value.Keys(sent, stored), paths) {
		if kept[key] = omit(value.At(sent, key), value.At(stored, key), below); kept[key] == (value.Absent{}) {
			delete(kept, key)
		}
	}
	return kept
}

func omit(sent, stored any, paths []string) any {
	if slices.Contains(paths, "") {
		return stored
	}
	switch sent := sent.(type) {
	case value.Object:
		before, _ := stored.(value.Object)
		if kept := Omit(sent, before, paths); !value.Equal(kept, sent) {
			return kept
		}
	case []any:
		before, _ := stored.([]any)
		if kept := omitItems(sent, before, paths); len(kept) >= min(len(sent), len(before)) {
			return kept // or an item that was dropped may have been a stored one
		}
	}
	return stored // a key that was never sent is required, so what should hold it goes
}

// omitItems has no list keys to go by. So a refused key gets its stored value only if nothing
// else differs, and an item that has to go leaves the stored ones that are most like it.
func omitItems(sent, stored []any, paths []string) (kept []any) {
	refused := map[int][]string{}
	for _, path := range paths {
		first, below, _ := strings.Cut(path, ".")
		if i, err := strconv.Atoi(first); err == nil {
			refused[i] = append(refused[i], below)
		}
	}
	kept = []any{}
	predecessors := predecessorsOf(sent, stored)
	for i, item := range sent {
		if below := refused[i]; below != nil {
			item = omit(item, value.Absent{}, below)
			if i < len(stored) && item != (value.Absent{}) && value.Equal(omit(sent[i], stored[i], below), stored[i]) {
				item = stored[i]
			}
		}
		if item == (value.Absent{}) {
			kept = append(kept, predecessors[i]...)
		} else {
			kept = append(kept, item)
		}
	}
	return kept
}

// predecessorsOf gives each stored item to the sent one that has the most of its values. A
// value counts if only one sent item has it, as with an ID.
func predecessorsOf(sent, stored []any) map[int][]any {
	holders := map[string][]int{}
	for i, item := range sent {
		for _, entry := range entriesOf(item) {
			holders[entry] = append(holders[entry], i)
		}
	}
	predecessors := map[int][]any{}
	for _, item := range stored {
		votes, best := map[int]int{}, -1
		for _, entry := range entriesOf(item) {
			if len(holders[entry]) != 1 {
				continue
			}
			i := holders[entry][0]
			if votes[i]++; votes[i] > votes[best] {
				best = i
			}
		}
		predecessors[best] = append(predecessors[best], item)
	}
	return predecessors
}

// entriesOf returns an item's keys with their values. Texts come first and so win a tie,
// since numbers are often alike by chance.
func entriesOf(item any) (entries []string) {
	object, _ := item.(value.Object)
	var others []string
	for _, key := range value.Keys(object) {
		if text, ok := object[key].(string); ok {
			entries = append(entries, key+"="+text)
		} else {
			others = append(others, fmt.Sprint(key, "=", object[key]))
		}
	}
	return append(entries, others...)
}

// byKey groups paths by their first key, which may have dots of its own. The keys are sorted.
func byKey(keys, paths []string) map[string][]string {
	below := map[string][]string{}
	for _, path := range paths {
		for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
			if _, found := slices.BinarySearch(keys, path[:end]); found {
				below[path[:end]] = append(below[path[:end]], strings.TrimPrefix(path[end:], "."))
				break
			}
		}
	}
	return below
}
