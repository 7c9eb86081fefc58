package value

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Loss is a value that was sent and is not stored.
type Loss struct {
	// Path is as in "status.members[].role".
	Path string
	How  How
}

// How says what became of a lost value.
type How int

// The values of [How].
const (
	Replaced How = iota
	Dropped
	// DroppedZero is a false, a 0 or a "" that is absent.
	DroppedZero
)

// Lost returns what next sets beyond base and stored does not hold. Keys and
// items that the server added are no loss, and nor is a default in place of a
// zero value.
func Lost(path string, base, next, stored any) []Loss {
	seen := map[Loss]bool{}
	return slices.DeleteFunc(lost(path, base, next, stored), func(loss Loss) bool {
		repeated := seen[loss]
		seen[loss] = true
		return repeated
	})
}

func lost(path string, base, next, stored any) (losses []Loss) {
	items, isList := next.([]any)
	switch {
	case Equal(base, next), equivalent(next, stored):
	case IsZero(next) && !isObject(next):
		if stored == (Absent{}) && next != nil && !isList {
			return []Loss{{path, DroppedZero}}
		}
	case !IsZero(next) && IsZero(stored) && !isObject(stored):
		return []Loss{{path, Dropped}}
	case isObject(next):
		for _, key := range Keys(next) {
			losses = append(losses, lost(path+"."+key, At(base, key), At(next, key), At(stored, key))...)
		}
	case isList:
		storedItems, _ := stored.([]any)
		return lostItems(path, items, storedItems)
	default:
		return []Loss{{path, Replaced}}
	}
	return losses
}

// maxCandidates keeps the search for an item that has moved from being quadratic.
const maxCandidates = 32

// lostItems looks beyond an item's own place, since a webhook may add to a list or
// sort it. It looks among the stored items that share the item's rarest part.
func lostItems(path string, items, stored []any) (losses []Loss) {
	holders := map[uint64][]any{}
	for _, item := range stored {
		for _, part := range partsOf(item) {
			holders[part] = append(holders[part], item)
		}
	}
	for i, item := range items {
		against := func(candidate any) []Loss { return lost(path+"[]", Absent{}, item, candidate) }
		found := []Loss{{path, Dropped}}
		if i < len(stored) {
			found = against(stored[i])
		}
		candidates := stored
		for _, part := range partsOf(item) {
			if sharing := holders[part]; len(stored) > maxCandidates && len(sharing) > 0 && len(sharing) < len(candidates) {
				candidates = sharing
			}
		}
		candidates = candidates[:min(len(candidates), maxCandidates)]
		if found != nil && !slices.ContainsFunc(candidates, func(candidate any) bool { return against(candidate) == nil }) {
			losses = append(losses, found...)
		}
	}
	return losses
}

// partsOf hashes the values at any depth of an item, each with its key.
func partsOf(item any) (parts []uint64) {
	if !isObject(item) {
		return []uint64{Hash(item)}
	}
	for key, value := range item.(Object) {
		for _, part := range partsOf(value) {
			parts = append(parts, part^Hash(key))
		}
	}
	return parts
}

// equivalent accepts the normal forms that built-in kinds give to quantities
// and times.
func equivalent(sent, stored any) bool {
	if Equal(sent, stored) {
		return true
	}
	a, _ := sent.(string)
	b, _ := stored.(string)
	if b == "" || isObject(sent) {
		return false
	}
	if IsTime(a) && IsTime(b) {
		return parseTime(a).Unix() == parseTime(b).Unix()
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(sent)) // a manifest may give it as a number
	return err == nil && quantity.String() == b
}

// IsTime reports whether v is a time as JSON has it.
func IsTime(v any) bool {
	text, _ := v.(string)
	return !parseTime(text).IsZero()
}

func parseTime(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text) // zero if it is no time
	return parsed
}
