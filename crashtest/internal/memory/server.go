// Package memory is an API server in memory. Defaults, pruning, validation, generations and field ownership
// come from the packages that the API server itself uses.
package memory

import (
	"cmp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Server is a store.Server in memory.
type Server struct {
	catalog *catalog
	// memo outlives Reset.
	memo memo

	slots map[store.Key]slot
	// versions holds the latest resource version of each kind.
	versions map[schema.GroupKind]uint64
	// names counts the names drawn from each seed.
	names map[string]uint64
}

// New returns an empty server.
func New(kinds Kinds) (*Server, error) {
	return &Server{
		catalog: newCatalog(kinds), memo: memo{limit: maxMemoBytes},
		slots: map[store.Key]slot{}, versions: map[schema.GroupKind]uint64{}, names: map[string]uint64{},
	}, nil
}

// Mapper implements store.Server.
func (s *Server) Mapper() meta.RESTMapper { return s.catalog.mapper }

// Resources implements store.Server.
func (s *Server) Resources() []*metav1.APIResourceList { return s.catalog.resources }

// Reset implements store.Server.
func (s *Server) Reset() error {
	clear(s.slots)
	clear(s.names)
	clear(s.versions)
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
	if errs := metav1validation.ValidateDeleteOptions(&r.Delete); len(errs) > 0 {
		return store.Result{}, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
	}
	if k.rules.Review && r.Verb == store.Create {
		return k.allow(r)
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
	current.version = s.versions[key.GroupKind]
	result, err := s.memo.do(&current, k, r, generated)
	s.slots[key], s.versions[key.GroupKind] = current, current.version
	return result, err
}

// Propose returns the whole object that a create, update or patch asks for, as a mutating webhook gets it: with its
// defaults, and not yet validated. old is nil if there is none. It may come from another server.
func (s *Server) Propose(r store.Request, old *store.Object) (*unstructured.Unstructured, error) {
	k, err := s.catalog.kind(r.GVK)
	if err != nil {
		return nil, err
	}
	current := s.slots[r.Key()]
	if old == nil {
		current.latest = nil
	} else if current.latest == nil {
		current.latest = &revision{object: old}
	}
	if r.PatchType == types.ApplyPatchType {
		return current.applied(k, r, current.get(k))
	}
	return k.proposed(r, current.get(k))
}
