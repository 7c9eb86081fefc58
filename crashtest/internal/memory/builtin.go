package memory

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/crdserverscheme"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// serveBuiltIn gives a built-in kind the rules that all kinds share, and those of package native.
func (k *kind) serveBuiltIn(t reflect.Type) {
	k.goType, k.rules = t, native.Of(k.gvk.GroupKind())
	base := customresource.NewStrategy(crdserverscheme.NewUnstructuredObjectTyper(), k.namespaced, k.gvk, nil, nil, nil, nil, nil, nil)
	k.create = builtInCreate{RESTCreateStrategy: base, kind: k}
	k.update = map[string]rest.RESTUpdateStrategy{"": builtInUpdate{RESTUpdateStrategy: base, prepare: k.prepareBuiltInUpdate}}
	if hasField(t, "Status") {
		k.update["status"] = builtInUpdate{RESTUpdateStrategy: base, prepare: k.prepareBuiltInStatus}
	}
	if k.rules.Scale {
		k.scale = &scalePaths{spec: ".spec.replicas", status: ".status.replicas"}
	}
	k.fill = func(map[string]any) {}
	k.decode = k.decodeBuiltIn
	k.newTypeConverter = func() (managedfields.TypeConverter, error) {
		return applyconfigurations.NewTypeConverter(clientgoscheme.Scheme), nil
	}
}

func (k *kind) decodeBuiltIn(content map[string]any, _ *store.Object) (map[string]any, []string, error) {
	typed, _ := reflect.New(k.goType).Interface().(runtime.Object)
	var unknown []string
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, typed, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, e := range strict.Errors() {
			unknown = append(unknown, e.Error())
		}
	} else if err != nil {
		return nil, nil, err
	}
	k.rules.Default(typed)
	content, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return content, unknown, err
}

// admitBuiltIn does nothing for a custom kind. old is nil for a create.
func (k *kind) admitBuiltIn(r store.Request, next *unstructured.Unstructured, old *store.Object) (err error) {
	if k.goType == nil {
		return nil
	}
	var errs field.ErrorList
	if r.Subresource == "" {
		errs, err = k.rules.Admit(k.goType, next, old)
	}
	if errs = append(errs, native.CheckFinalizers(next)...); len(errs) > 0 {
		return apierrors.NewInvalid(k.gvk.GroupKind(), next.GetName(), errs)
	}
	return err
}

func (k *kind) prepareBuiltInUpdate(_ context.Context, obj, old runtime.Object) {
	next, _ := obj.(*unstructured.Unstructured)
	prev, _ := old.(*unstructured.Unstructured)
	if status, ok := prev.Object["status"]; ok {
		next.Object["status"] = status
	}
	if !k.rules.Generation {
		return
	}
	changed := k.rules.AnnotationsCount && !maps.Equal(next.GetAnnotations(), prev.GetAnnotations())
	a, b := maps.Clone(next.Object), maps.Clone(prev.Object)
	delete(a, "metadata")
	delete(b, "metadata")
	if changed || !reflect.DeepEqual(a, b) {
		next.SetGeneration(prev.GetGeneration() + 1)
	}
}

// prepareBuiltInStatus lets metadata through, which the status of a custom resource does not.
func (k *kind) prepareBuiltInStatus(_ context.Context, obj, old runtime.Object) {
	next, _ := obj.(*unstructured.Unstructured)
	prev, _ := old.(*unstructured.Unstructured)
	if spec, ok := prev.Object["spec"]; ok {
		next.Object["spec"] = spec
	}
	if path := k.rules.StatusKeeps; path != nil {
		unstructured.RemoveNestedField(next.Object, path...)
		if kept, found, _ := unstructured.NestedFieldNoCopy(prev.Object, path...); found {
			_ = unstructured.SetNestedField(next.Object, kept, path...) // Decoding has made sure that the path leads through maps.
		}
	}
}

type builtInCreate struct {
	rest.RESTCreateStrategy
	kind *kind
}

func (s builtInCreate) PrepareForCreate(_ context.Context, obj runtime.Object) {
	u, _ := obj.(*unstructured.Unstructured)
	if status, ok := s.kind.goType.FieldByName("Status"); ok {
		if empty, err := runtime.DefaultUnstructuredConverter.ToUnstructured(reflect.New(status.Type).Interface()); err == nil {
			u.Object["status"] = empty
		}
	}
	if s.kind.rules.Generation {
		u.SetGeneration(1)
	}
}

func (builtInCreate) Validate(context.Context, runtime.Object) field.ErrorList { return nil }

type builtInUpdate struct {
	rest.RESTUpdateStrategy
	prepare func(ctx context.Context, obj, old runtime.Object)
}

func (s builtInUpdate) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	s.prepare(ctx, obj, old)
}

func (builtInUpdate) ValidateUpdate(context.Context, runtime.Object, runtime.Object) field.ErrorList {
	return nil
}

// allow answers an access review. There is no RBAC here.
func (k *kind) allow(r store.Request) (store.Result, error) {
	review, err := k.proposed(r, nil)
	if err != nil {
		return store.Result{}, err
	}
	review.Object["status"] = map[string]any{"allowed": true}
	return store.Result{Reply: store.NewObject(review.Object)}, nil
}
