package memory

import (
	"cmp"
	"context"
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

func (s *slot) create(k *kind, r store.Request, next *unstructured.Unstructured) (store.Result, error) {
	rest.WipeObjectMetaSystemFields(next)
	next.SetCreationTimestamp(metav1.Now())
	next.SetUID(s.drawUID(r.Key()))
	if err := rest.BeforeCreate(k.create, request.WithNamespace(context.Background(), r.Namespace), next); err != nil {
		return store.Result{}, err
	}
	asked, hadLabels := next.Object, next.GetLabels() != nil
	if err := cmp.Or(k.admitBuiltIn(r, next, nil), checkSize(next)); err != nil {
		return store.Result{}, err
	}
	if next.GetResourceVersion() != "" {
		return store.Result{}, apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created"))
	}
	hadStatus := next.Object["status"] != nil
	if err := k.readBack(r, next); err != nil {
		return store.Result{}, err
	}
	if s.latest != nil {
		return store.Result{}, apierrors.NewAlreadyExists(k.resource, r.Name)
	}
	if r.DryRun {
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
	stored := s.write(r, asked, next, !hadStatus && next.Object["status"] != nil || !hadLabels && next.GetLabels() != nil)
	return store.Result{Reply: stored, Stored: stored}, nil
}

func (s *slot) update(k *kind, r store.Request, old *store.Object, next *unstructured.Unstructured) (store.Result, error) {
	if err := k.checkLock(r, old, next); err != nil {
		return store.Result{}, err
	}
	next.SetResourceVersion(old.GetResourceVersion())
	var err error
	if r.PatchType != types.ApplyPatchType && tracksFields(old) {
		if next, err = k.trackUpdate(r.FieldManager, r.Subresource, old.DeepCopy(), next); err != nil {
			return store.Result{}, err
		}
	}
	ctx := request.WithNamespace(context.Background(), r.Namespace)
	if err := rest.BeforeUpdate(k.update[r.Subresource], ctx, next, old.DeepCopy()); err != nil {
		return store.Result{}, err
	}
	asked := next.Object
	if err := cmp.Or(k.admitBuiltIn(r, next, old), checkSize(next), k.readBack(r, next)); err != nil {
		return store.Result{}, err
	}
	if tracksFields(old) {
		// This resets the times in place, where nothing else changed.
		if _, err := fieldmanager.IgnoreManagedFieldsTimestampsTransformer(ctx, next, old.DeepCopy()); err != nil {
			return store.Result{}, err
		}
	}

	if reflect.DeepEqual(next.Object, old.Object) && !s.latest.unsaved {
		return store.Result{Reply: old, Stored: old}, nil
	}
	if r.DryRun {
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
	stored := s.write(r, asked, next, false)
	if stored == nil {
		return store.Result{Reply: store.NewObject(next.Object)}, nil
	}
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
