package diff

import (
	"slices"
	"time"
)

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

// Set returns the values that next adds to base or changes in it, without those
// that it only removes or makes zero.
func Set(base, next Object) Object {
	set := Object{}
	for key, value := range next {
		switch before := At(base, key); {
		case Equal(before, value), IsZero(value) && before != Absent{}:
		case isObject(before) && isObject(value):
			set[key] = Set(before.(Object), value.(Object))
		default:
			set[key] = value
		}
	}
	return set
}

// Differences remembers where a server stored something other than it was
// sent, so that the same value is not sent in vain again. It is immutable.
type Differences []difference

type difference struct {
	path         []string
	stored, sent uint64
	dropped      bool
	expires      time.Time
}

// OfferInterval is how long a difference is remembered. After that the value is
// sent again, in case the CRD has caught up.
const OfferInterval = 3 * time.Minute

// Current returns the differences that have not expired, or nil.
func (d Differences) Current(now time.Time) (current Differences) {
	for _, known := range d {
		if now.Before(known.expires) {
			current = append(current, known)
		}
	}
	return current
}

// Without returns the differences that are not under a top-level key.
func (d Differences) Without(key string) Differences {
	return slices.DeleteFunc(slices.Clone(d), func(known difference) bool { return known.path[0] == key })
}

// maxPerPath leaves room for a pass that sends a few values in turn, and bounds
// the cost of one that sends a new value every time.
const maxPerPath = 4

// After returns what is known once a write of the changes in sent has been
// answered. Those in unkept lead from the reply to what was sent.
func (d Differences) After(sent, unkept []Change, now time.Time) Differences {
	var next Differences
	for _, c := range unkept {
		next = append(next, difference{c.Path, Hash(c.From), Hash(c.To), IsZero(c.From) && !IsZero(c.To), now.Add(OfferInterval)})
	}
	for _, old := range d.Current(now) {
		count, repeated := 0, false
		for _, known := range next {
			if slices.Equal(known.path, old.path) {
				count, repeated = count+1, repeated || known.sent == old.sent
			}
		}
		nowKept := slices.ContainsFunc(sent, old.at) && !slices.ContainsFunc(unkept, old.at)
		if !nowKept && !repeated && count < maxPerPath {
			next = append(next, old)
		}
	}
	return next
}

func (known difference) at(c Change) bool { return slices.Equal(known.path, c.Path) }

// Futile reports whether the server is known to undo this very change.
func (d Differences) Futile(c Change) bool {
	return slices.ContainsFunc(d, func(known difference) bool {
		return known.at(c) && known.stored == Hash(c.From) && known.sent == Hash(c.To)
	})
}

// Drops reports whether the server is known to drop a value at the path, in
// which "*" is any key.
func (d Differences) Drops(path ...string) bool {
	return slices.ContainsFunc(d, func(known difference) bool {
		return known.dropped && slices.EqualFunc(path, known.path, func(want, key string) bool { return want == "*" || want == key })
	})
}
