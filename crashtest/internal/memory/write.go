package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// proposed decodes the whole object that a request asks for. old is nil for a create.
func (k *kind) proposed(r store.Request, old *store.Object) (*unstructured.Unstructured, error) {
	content, err := propose(r, old, k.goType)
	if err != nil {
		return nil, err
	}
	return k.coerce(r, content, old)
}

func (k *kind) coerce(r store.Request, content map[string]any, old *store.Object) (*unstructured.Unstructured, error) {
	content, unknown, err := k.decode(content, old)
	if err == nil && len(unknown) > 0 && r.FieldValidation == metav1.FieldValidationStrict {
		err = fmt.Errorf("strict decoding error: unknown fields: %s", strings.Join(unknown, ", "))
	}
	if err != nil && r.Verb == store.Patch {
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), string(r.Body), err.Error())})
	} else if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot be handled as a %s: %v", k.gvk.Kind, err))
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(k.gvk)
	if u.GetName() != r.Name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", u.GetName(), r.Name))
	}
	return u, nil
}

// readBack does to a validated object what a trip through storage does. Only the result of an apply has not
// been decoded yet.
func (k *kind) readBack(r store.Request, u *unstructured.Unstructured) (err error) {
	if r.PatchType == types.ApplyPatchType {
		u.Object, _, err = k.decode(u.Object, nil)
	} else {
		k.fill(u.Object)
	}
	return err
}

func (s *Server) create(k *kind, r store.Request, next *unstructured.Unstructured) (store.Result, error) {
	rest.WipeObjectMetaSystemFields(next)
	next.SetCreationTimestamp(metav1.Now())
	if prefix := next.GetGenerateName(); next.GetName() == "" && prefix != "" {
		r.Name = s.generateName(r.Key(), prefix)
		next.SetName(r.Name)
	}
	uid := s.draw(r.Key().Group + r.Key().String())
	next.SetUID(types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", uid[:4], uid[4:6], uid[6:8], uid[8:10], uid[10:16])))
	if err := rest.BeforeCreate(k.create, request.WithNamespace(context.Background(), r.Namespace), next); err != nil {
		return store.Result{}, err
	}
	if next.GetResourceVersion() != "" {
		return store.Result{}, apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created"))
	}
	hadStatus := next.Object["status"] != nil
	if err := k.readBack(r, next); err != nil {
		return store.Result{}, err
	}
	if s.storage.objects[r.Key()] != nil {
		return store.Result{}, apierrors.NewAlreadyExists(k.resource, r.Name)
	}
	if r.DryRun {
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
	stored, err := s.storage.write(k, store.Create, next)
	if err != nil {
		return store.Result{}, err
	}
	s.unsaved[r.Key()] = !hadStatus && stored.Object["status"] != nil
	s.history[r.Key()] = []revision{{request: r, object: stored}}
	return store.Result{Reply: stored, Stored: stored}, nil
}

// draw returns random-looking bytes that depend only on the seed and on how often it was used. So an object
// has the same name and UID in every run, whatever else happened before it.
func (s *Server) draw(seed string) [sha256.Size]byte {
	s.drawn[seed]++
	return sha256.Sum256(fmt.Appendf(nil, "%s %d", seed, s.drawn[seed]))
}

func (s *Server) generateName(key store.Key, prefix string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	prefix = prefix[:min(len(prefix), names.MaxGeneratedNameLength)]
	for {
		random, name := s.draw(key.Kind+key.Namespace+prefix), []byte(prefix)
		for _, b := range random[:5] {
			name = append(name, alphabet[int(b)%len(alphabet)])
		}
		if key.Name = string(name); s.storage.objects[key] == nil {
			return key.Name
		}
	}
}

func (s *Server) update(k *kind, r store.Request, old *store.Object, next *unstructured.Unstructured) (store.Result, error) {
	if err := k.checkLock(r, old, next); err != nil {
		return store.Result{}, err
	}
	next.SetResourceVersion(old.GetResourceVersion())
	var err error
	if r.PatchType != types.ApplyPatchType && tracksFields(old) {
		if next, err = k.trackUpdate(r, old.DeepCopy(), next); err != nil {
			return store.Result{}, err
		}
	}
	ctx := request.WithNamespace(context.Background(), r.Namespace)
	if err := rest.BeforeUpdate(k.update[r.Subresource], ctx, next, old.DeepCopy()); err != nil {
		return store.Result{}, err
	}
	if err := k.readBack(r, next); err != nil {
		return store.Result{}, err
	}
	if tracksFields(old) {
		// This resets the times in place, where nothing else changed.
		if _, err := fieldmanager.IgnoreManagedFieldsTimestampsTransformer(ctx, next, old.DeepCopy()); err != nil {
			return store.Result{}, err
		}
	}

	if reflect.DeepEqual(next.Object, old.Object) && !s.unsaved[r.Key()] {
		return store.Result{Reply: old, Stored: old}, nil
	}
	if r.DryRun {
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
	stored, err := s.storage.write(k, store.Update, next)
	if err != nil {
		return store.Result{}, err
	}
	if stored == nil {
		next.SetResourceVersion(old.GetResourceVersion())
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
	delete(s.unsaved, r.Key())
	s.history[r.Key()] = append(s.history[r.Key()], revision{request: r, object: stored})
	return store.Result{Reply: stored, Stored: stored}, nil
}

// checkLock comes before validation, as on a real server: a stale write is a conflict even if it is invalid too.
func (k *kind) checkLock(r store.Request, old *store.Object, next *unstructured.Unstructured) error {
	if uid := next.GetUID(); r.Verb == store.Update && uid != "" && uid != old.GetUID() {
		return k.preconditionFailed(r.Name, "UID", string(uid), string(old.GetUID()))
	}
	switch version := next.GetResourceVersion(); {
	case version == "" && k.goType == nil:
		return apierrors.NewInvalid(schema.GroupKind{Group: k.resource.Group, Kind: k.resource.Resource}, r.Name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update")})
	case version != "" && version != old.GetResourceVersion():
		return apierrors.NewConflict(k.resource, r.Name, errors.New(registry.OptimisticLockErrorMsg))
	}
	return nil
}

func (k *kind) preconditionFailed(name, what, want, have string) error {
	return apierrors.NewConflict(k.resource, name,
		fmt.Errorf("precondition failed: %s in precondition: %s, %s in object meta: %s", what, want, what, have))
}
