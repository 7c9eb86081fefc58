package value

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Differences remembers, by path, where a server stored something other than it was
// sent, so that the same value is not sent in vain again. It is never edited.
type Differences map[string][]difference

type difference struct {
	stored, sent uint64
	dropped      bool
	expires      time.Time
}

// OfferInterval is how long a difference is remembered. After that the value is
// sent again, in case the CRD has caught up.
const OfferInterval = 3 * time.Minute

// maxPerPath leaves room for a reconcile that sends a few values in turn, and bounds
// the cost of one that sends a new value every time.
const maxPerPath = 4

const separator = "\x00"

func joined(path []string) string { return strings.Join(path, separator) }

// Current returns the differences that have not expired, or nil.
func (d Differences) Current(now time.Time) (current Differences) {
	for path, known := range d {
		// The newest come first.
		if expired := slices.IndexFunc(known, func(k difference) bool { return !now.Before(k.expires) }); expired >= 0 {
			known = known[:expired]
		}
		if len(known) > 0 {
			if current == nil {
				current = make(Differences, len(d))
			}
			current[path] = known
		}
	}
	return current
}

// Without returns the differences that are not under a top-level key.
func (d Differences) Without(key string) Differences {
	rest := maps.Clone(d)
	maps.DeleteFunc(rest, func(path string, _ []difference) bool { return strings.HasPrefix(path+separator, key+separator) })
	return rest
}

// After returns what is known once a write of the changes in sent has been
// answered. Those in unkept lead from the reply to what was sent.
func (d Differences) After(sent, unkept []Change, now time.Time) Differences {
	next := Differences{}
	maps.Copy(next, d)
	for _, c := range sent {
		delete(next, joined(c.Path))
	}
	for _, c := range unkept {
		known := []difference{{Hash(c.From), Hash(c.To), IsZero(c.From) && !IsZero(c.To), now.Add(OfferInterval)}}
		for _, old := range d[joined(c.Path)] {
			if old.sent != known[0].sent && len(known) < maxPerPath {
				known = append(known, old)
			}
		}
		next[joined(c.Path)] = known
	}
	return next.Current(now)
}

// Futile reports whether the server is known to undo this very change.
func (d Differences) Futile(c Change) bool {
	return slices.ContainsFunc(d[joined(c.Path)], func(known difference) bool { return known.stored == Hash(c.From) && known.sent == Hash(c.To) })
}

// Drops reports whether the server is known to drop the value at a path.
func (d Differences) Drops(path ...string) bool { return len(d) > 0 && dropped(d[joined(path)]) }

// DropsBelow reports whether it is known to drop a key anywhere under a top-level one.
func (d Differences) DropsBelow(top, key string) bool {
	for path, known := range d {
		if strings.HasPrefix(path, top+separator) && strings.HasSuffix(path, separator+key) && dropped(known) {
			return true
		}
	}
	return false
}

func dropped(known []difference) bool {
	return slices.ContainsFunc(known, func(k difference) bool { return k.dropped })
}
