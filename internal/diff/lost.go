package diff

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
func Lost(path string, base, next, stored any) (losses []Loss) {
	add := func(found []Loss) {
		for _, loss := range found {
			if !slices.Contains(losses, loss) {
				losses = append(losses, loss)
			}
		}
	}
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
			add(Lost(path+"."+key, At(base, key), At(next, key), At(stored, key)))
		}
	case isList:
		storedItems, _ := stored.([]any)
		for i, item := range items {
			add(lostItem(path, item, i, storedItems))
		}
	default:
		return []Loss{{path, Replaced}}
	}
	return losses
}

// lostItem looks beyond the item's own place, since a webhook may add to a
// list or sort it.
func lostItem(path string, item any, place int, stored []any) []Loss {
	against := func(candidate any) []Loss { return Lost(path+"[]", Absent{}, item, candidate) }
	losses := []Loss{{path, Dropped}}
	if place < len(stored) {
		losses = against(stored[place])
	}
	if losses != nil && slices.ContainsFunc(stored, func(candidate any) bool { return against(candidate) == nil }) {
		return nil
	}
	return losses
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
