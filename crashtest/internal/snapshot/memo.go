package snapshot

import (
	"maps"
	"sync/atomic"
)

// Memo keeps the masked form of one value for as long as the names that it depends on stay the same.
type Memo struct{ last atomic.Pointer[masking] }

type masking struct {
	masked    any
	generated map[string]string
	uids      map[string]string
}

func (m *Memo) get(names Names, mask func(Names) any) any {
	if last := m.last.Load(); last != nil && last.holdsFor(names) {
		return last.masked
	}
	next := &masking{generated: names.Generated, uids: map[string]string{}}
	next.masked = mask(Names{Generated: names.Generated, UID: func(uid string) string {
		next.uids[uid] = names.UID(uid)
		return next.uids[uid]
	}})
	m.last.Store(next)
	return next.masked
}

func (m *masking) holdsFor(names Names) bool {
	for uid, owner := range m.uids {
		if names.UID(uid) != owner {
			return false
		}
	}
	return maps.Equal(m.generated, names.Generated)
}
