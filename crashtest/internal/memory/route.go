package memory

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// do serves a request. generated is the name for a create that has none.
func (s *slot) do(k *kind, r store.Request, generated string) (store.Result, error) {
	if r.Verb == store.Create && r.Subresource == "" {
		next, err := k.proposed(r, nil)
		if err != nil {
			return store.Result{}, err
		}
		if generated != "" {
			r.Name = generated
			next.SetName(generated)
		}
		return s.create(k, r, next)
	}

	old := s.get(k)
	applying := r.Verb == store.Patch && r.PatchType == types.ApplyPatchType
	switch _, served := k.update[r.Subresource]; {
	case r.PatchType == types.StrategicMergePatchType && k.goType == nil && (served || r.Subresource == "scale"):
		return store.Result{}, unsupportedPatch(r)
	case old == nil && r.Verb == store.Update && r.Subresource == "" && k.rules.UpdateCreates:
		next, err := k.proposed(r, nil)
		if err != nil {
			return store.Result{}, err
		}
		return s.createInstead(k, r, next)
	case old == nil && applying && r.Subresource == "":
		return s.apply(k, r, nil)
	case old == nil:
		return store.Result{}, apierrors.NewNotFound(k.resource, r.Name)
	case r.Subresource == "scale" && k.scale != nil:
		return s.scale(k, r, old)
	case r.Subresource == "eviction" && k.gvk.Kind == "Pod" && r.Verb == store.Create:
		return s.delete(k, r, old)
	case !served && k.goType != nil && r.Subresource != "status":
		return store.Result{}, fmt.Errorf("%w: the %s subresource of %s needs a real API server: set Scenario.Config",
			store.ErrEnvironment, r.Subresource, k.gvk.Kind)
	case !served:
		return store.Result{}, apierrors.NewNotFound(k.resource, r.Name)
	case applying:
		return s.apply(k, r, old)
	}

	switch r.Verb {
	case store.Get:
		return store.Result{Reply: old}, nil
	case store.Delete:
		return s.delete(k, r, old)
	case store.Create:
		return store.Result{}, apierrors.NewMethodNotSupported(k.resource, "create")
	case store.Update, store.Patch:
	}
	next, err := k.proposed(r, old)
	if err != nil {
		return store.Result{}, err
	}
	return s.update(k, r, old, next)
}
