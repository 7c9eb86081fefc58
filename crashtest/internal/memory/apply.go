package memory

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// pastWrite is a link in an object's history. Field ownership is costly and only apply reads it, so it is
// worked out from the history at an object's first apply, and kept up from then on.
type pastWrite struct {
	manager, subresource string
	// asked is the object before the server allocated anything for it, which nobody owns.
	asked  map[string]any
	object *store.Object
	before *pastWrite
}

func tracksFields(o *store.Object) bool {
	metadata, _ := o.Object["metadata"].(map[string]any)
	return metadata["managedFields"] != nil
}

// applied returns the whole object that an apply asks for. old may be nil.
func (s *slot) applied(k *kind, r store.Request, old *store.Object) (*unstructured.Unstructured, error) {
	if r.FieldManager == "" {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "",
			field.ErrorList{field.Required(field.NewPath("fieldManager"), "is required for apply patch")})
	}
	intent := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(r.Body, &intent.Object); err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	live, err := s.withOwners(k, old)
	if err != nil {
		return nil, err
	}
	manager, err := k.fieldManager(r.Subresource)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live, intent, r.FieldManager, r.Force)
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return nil, err
	} else if err != nil {
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 500, Message: err.Error()}}
	}
	// A server validates a merged custom resource unpruned, so a null that the merge leaves is refused.
	next, _ := merged.(*unstructured.Unstructured)
	if k.goType != nil {
		return k.coerce(r, next.Object, old)
	}
	k.fill(next.Object)
	return next, nil
}

func (s *slot) apply(k *kind, r store.Request, old *store.Object) (store.Result, error) {
	next, err := s.applied(k, r, old)
	if err != nil {
		return store.Result{}, err
	}
	if old != nil {
		return s.update(k, r, old, next)
	}
	return s.createInstead(k, r, next)
}

// createInstead serves an apply or an update that has found no object.
func (s *slot) createInstead(k *kind, r store.Request, next *unstructured.Unstructured) (store.Result, error) {
	if uid := next.GetUID(); uid != "" {
		return store.Result{}, apierrors.NewConflict(k.resource, r.Name,
			fmt.Errorf("uid mismatch: the provided object specified uid %s, and no existing object was found", uid))
	}
	next.SetResourceVersion("")
	return s.create(k, r, next)
}

// withOwners returns a copy of old that has its managed fields, or an empty object for nil.
func (s *slot) withOwners(k *kind, old *store.Object) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	if k.goType != nil && old != nil {
		// A create does not own a field that is as empty as in the Go type.
		live.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(reflect.New(k.goType).Interface())
	}
	live.SetGroupVersionKind(k.gvk)
	if old == nil {
		return live, nil
	}
	if tracksFields(old) {
		return old.DeepCopy(), nil
	}
	var history []*pastWrite
	for past := s.latest.history; past != nil; past = past.before {
		history = append(history, past)
	}
	for _, past := range slices.Backward(history) {
		next := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(past.asked)}
		next.SetGroupVersionKind(k.gvk)
		tracked, err := k.trackUpdate(past.manager, past.subresource, live, next)
		if err != nil {
			return nil, err
		}
		live = past.object.DeepCopy()
		live.SetGroupVersionKind(k.gvk)
		live.SetManagedFields(tracked.GetManagedFields())
	}
	current := old.DeepCopy()
	current.SetManagedFields(live.GetManagedFields())
	return current, nil
}

// trackUpdate makes a manager the owner of what differs between live and next.
func (k *kind) trackUpdate(owner, subresource string, live, next *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	manager, err := k.fieldManager(subresource)
	if err != nil {
		return nil, err
	}
	tracked, _ := manager.UpdateNoErrors(live, next, owner).(*unstructured.Unstructured)
	return tracked, nil
}
