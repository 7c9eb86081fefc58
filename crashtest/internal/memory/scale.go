package memory

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// scalePaths says where a kind keeps what its scale subresource shows, as dotted paths.
type scalePaths struct {
	spec, status string
	selector     *string
}

func fields(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (p *scalePaths) of(o *store.Object) (*store.Object, error) {
	want, _, _ := unstructured.NestedInt64(o.Object, fields(p.spec)...)
	have, _, _ := unstructured.NestedInt64(o.Object, fields(p.status)...)
	scale := &autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
			ResourceVersion: o.GetResourceVersion(), CreationTimestamp: o.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(want)}, // Validation keeps replicas in range.
		Status: autoscalingv1.ScaleStatus{Replicas: int32(have)},
	}
	if p.selector != nil {
		scale.Status.Selector, _, _ = unstructured.NestedString(o.Object, fields(*p.selector)...)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(scale)
	return store.NewObject(content), err
}

// owned reports whether some manager owns a field.
func owned(o *store.Object, path []string) bool {
	keys := []string{"fieldsV1"}
	for _, name := range path {
		keys = append(keys, "f:"+name)
	}
	entries, _, _ := unstructured.NestedSlice(o.Object, "metadata", "managedFields")
	return slices.ContainsFunc(entries, func(entry any) bool {
		content, _ := entry.(map[string]any)
		_, found, _ := unstructured.NestedFieldNoCopy(content, keys...)
		return found
	})
}

// scale serves the scale subresource as an update of the one field behind it.
func (s *slot) scale(k *kind, r store.Request, old *store.Object) (store.Result, error) {
	current, err := k.scale.of(old)
	if err != nil || r.Verb == store.Get {
		return store.Result{Reply: current}, err
	}
	if r.PatchType == types.ApplyPatchType {
		r.PatchType = types.MergePatchType
	}
	content, err := propose(r, current, reflect.TypeFor[autoscalingv1.Scale]())
	if err != nil {
		return store.Result{}, err
	}
	var scale autoscalingv1.Scale
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &scale); err != nil {
		return store.Result{}, apierrors.NewBadRequest(fmt.Sprintf("the body is not a Scale: %v", err))
	}
	next := old.DeepCopy()
	if err := unstructured.SetNestedField(next.Object, int64(scale.Spec.Replicas), fields(k.scale.spec)...); err != nil {
		return store.Result{}, apierrors.NewBadRequest(err.Error())
	}
	if scale.ResourceVersion != "" {
		next.SetResourceVersion(scale.ResourceVersion)
	}
	if r.Subresource = ""; tracksFields(old) && !owned(old, fields(k.scale.spec)) {
		// A server gives the field an owner here only if it had one. An update tracks none for an apply.
		r.PatchType = types.ApplyPatchType
	}
	result, err := s.update(k, r, old, next)
	if err != nil {
		return store.Result{}, err
	}
	result.Reply, err = k.scale.of(result.Reply)
	return result, err
}
