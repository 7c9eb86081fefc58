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
	// These hold what was looked up, with the answers.
	uids, addresses map[string]string
}

func (m *Memo) get(names Names, mask func(Names) any) any {
	if last := m.last.Load(); last != nil && last.holdsFor(names) {
		return last.masked
	}
	next := &masking{generated: names.Generated}
	next.masked = mask(Names{Generated: names.Generated, UID: recording(&next.uids, names.UID), Allocated: recording(&next.addresses, names.Allocated)})
	m.last.Store(next)
	return next.masked
}

func recording(answers *map[string]string, lookUp func(string) string) func(string) string {
	if lookUp == nil {
		return nil
	}
	*answers = map[string]string{}
	return func(name string) string {
		(*answers)[name] = lookUp(name)
		return (*answers)[name]
	}
}

func (m *masking) holdsFor(names Names) bool {
	return answersAlike(m.uids, names.UID) && answersAlike(m.addresses, names.Allocated) && maps.Equal(m.generated, names.Generated)
}

func answersAlike(answers map[string]string, lookUp func(string) string) bool {
	for name, answer := range answers {
		if lookUp(name) != answer {
			return false
		}
	}
	return true
}
