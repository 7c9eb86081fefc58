// Package memory is an API server in memory. Defaults, pruning, validation, generations and field ownership
// come from the packages that the API server itself uses.
package memory

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Server is a store.Server in memory.
type Server struct {
	catalog *catalog
	// memo outlives Reset.
	memo memo

	slots map[store.Key]slot
	// version is the latest resource version of any slot.
	version uint64
	// names counts the names drawn from each seed.
	names map[string]uint64
}

// New returns an empty server.
func New(kinds Kinds) (*Server, error) {
	return &Server{
		catalog: newCatalog(kinds), memo: memo{limit: maxMemoBytes},
		slots: map[store.Key]slot{}, names: map[string]uint64{},
	}, nil
}

// Mapper implements store.Server.
func (s *Server) Mapper() meta.RESTMapper { return s.catalog.mapper }

// Reset implements store.Server.
func (s *Server) Reset() error {
	clear(s.slots)
	clear(s.names)
	s.version = 0
	return nil
}

// Close implements store.Server.
func (*Server) Close() error { return nil }

// Do implements store.Server.
func (s *Server) Do(r store.Request) (store.Result, error) {
	k, err := s.catalog.kind(r.GVK)
	if err != nil {
		return store.Result{}, err
	}
	var generated string
	if r.Verb == store.Create && r.Subresource == "" && r.Name == "" {
		if generated, err = s.generateName(k, r); err != nil {
			return store.Result{}, err
		}
	}
	key := r.Key()
	key.Name = cmp.Or(key.Name, generated)
	current := s.slots[key]
	current.version = s.version
	result, err := s.memo.do(&current, k, r, generated)
	s.slots[key], s.version = current, current.version
	return result, err
}
