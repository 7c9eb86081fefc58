// Package expiring has the one store in which the library remembers anything.
package expiring

import (
	"sync"
	"time"
)

// Period is how long an entry lasts at least after it was last updated, and half of how long
// at most. A manager's resync comes every ten hours, and a daily one may come a little late.
const Period = 25 * time.Hour

// Store keeps its entries in two maps and drops the older each period. Unlike deleting keys,
// as apimachinery's cache.Expiring does, that gives the space back. No timer runs while it is
// empty. It is safe for concurrent use, and the zero value is empty.
type Store[K comparable, V any] struct {
	mutex         sync.Mutex
	recent, older map[K]V
}

// Get returns an entry, or the zero value.
func (s *Store[K, V]) Get(key K) V {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.get(key)
}

func (s *Store[K, V]) get(key K) V {
	if entry, ok := s.recent[key]; ok {
		return entry
	}
	return s.older[key]
}

// Update replaces an entry with what next makes of it.
func (s *Store[K, V]) Update(key K, next func(V) V) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.recent == nil {
		if s.older == nil {
			time.AfterFunc(Period, s.rotate)
		}
		s.recent = map[K]V{}
	}
	s.recent[key] = next(s.get(key))
	delete(s.older, key)
}

// Delete removes an entry.
func (s *Store[K, V]) Delete(key K) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.recent, key)
	delete(s.older, key)
}

func (s *Store[K, V]) rotate() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.older, s.recent = s.recent, nil; s.older != nil {
		time.AfterFunc(Period, s.rotate)
	}
}
