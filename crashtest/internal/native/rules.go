package native

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

const selector = "spec.selector"

var spec = field.NewPath("spec")

// Both pass over an object of another version than their function's.
type (
	defaulter func(runtime.Object)
	preparer  func(next, old runtime.Object) field.ErrorList
)

func defaultsOf[T runtime.Object](fill func(T)) defaulter {
	return func(obj runtime.Object) {
		if typed, ok := obj.(T); ok {
			fill(typed)
		}
	}
}

// prepareWith takes a function that fills in what the server decides, and says what it refuses. old is nil for a create.
func prepareWith[T runtime.Object](prepare func(next, old T) field.ErrorList) preparer {
	return func(next, old runtime.Object) field.ErrorList {
		typed, ok := next.(T)
		if !ok {
			return nil
		}
		before, _ := old.(T)
		return prepare(typed, before)
	}
}

// Default sets the defaults of a typed object.
func (r Rules) Default(obj runtime.Object) {
	if r.defaults != nil {
		r.defaults(obj)
	}
}

// Admit completes an object of the Go type t that is about to be stored, and says why it may not be. old is nil for
// a create. If it adds anything, the object gets new content, and the old is left as it was.
func (r Rules) Admit(t reflect.Type, next *unstructured.Unstructured, old *store.Object) (errs field.ErrorList, err error) {
	if r.prepare != nil {
		typed, _ := reflect.New(t).Interface().(runtime.Object)
		var before runtime.Object
		if err = runtime.DefaultUnstructuredConverter.FromUnstructured(next.Object, typed); err == nil && old != nil {
			before, err = old.Decoded(reflect.PointerTo(t))
		}
		if err != nil {
			return nil, err
		}
		errs = r.prepare(typed, before)
		if next.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
			return nil, err
		}
	}
	if old == nil {
		return append(errs, r.checkName(next.GetName())...), nil
	}
	for _, name := range r.immutable {
		path := strings.Split(name, ".")
		is, _, _ := unstructured.NestedFieldNoCopy(next.Object, path...)
		was, _, _ := unstructured.NestedFieldNoCopy(old.Object, path...)
		// A real server requires a selector. Here it may be left out, and set later.
		if !reflect.DeepEqual(is, was) && (was != nil || name != selector) {
			errs = append(errs, field.Invalid(field.NewPath(name), is, validation.FieldImmutableErrorMsg))
		}
	}
	return errs, nil
}

func (r Rules) checkName(name string) (errs field.ErrorList) {
	check := r.name
	if check == nil {
		check = validation.NameIsDNSSubdomain
	}
	for _, message := range check(name, false) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), name, message))
	}
	return errs
}

// pathSegment adds nothing to the rule that all kinds have.
func pathSegment(string, bool) []string { return nil }

func subdomainOf(length int) validation.ValidateNameFunc {
	return func(name string, prefix bool) []string {
		if len(name) > length {
			return []string{utilvalidation.MaxLenError(length)}
		}
		return validation.NameIsDNSSubdomain(name, prefix)
	}
}

// CheckFinalizers holds for all built-in kinds, and for a write to their status too.
func CheckFinalizers(obj metav1.Object) (errs field.ErrorList) {
	for i, name := range obj.GetFinalizers() {
		if !strings.Contains(name, "/") && !slices.Contains([]string{"kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}, name) {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "finalizers").Index(i), name, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

// frozen refuses a change to a value.
func frozen[T any](path *field.Path, is, was T, why string) field.ErrorList {
	if equality.Semantic.DeepEqual(is, was) {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, why)}
}

// fill sets a field that is empty.
func fill[T comparable](field *T, value T) {
	var empty T
	if *field == empty {
		*field = value
	}
}

// point sets a pointer that is nil.
func point[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
