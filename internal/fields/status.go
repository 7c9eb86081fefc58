package fields

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// HasStatus reports whether the type has a status at all.
func (l *Layout) HasStatus() bool { return l.unstructured || l.status != nil }

// New returns an empty object of the type.
func (l *Layout) New() metav1.Object { return reflect.New(l.typ.Elem()).Interface().(metav1.Object) }

// Snapshot returns an object that holds a deep copy of obj's status and nothing else.
func (l *Layout) Snapshot(obj metav1.Object) metav1.Object {
	shell := l.New()
	l.ShareStatus(shell, obj)
	return l.DeepCopy(shell) // only the whole object is sure to have a deep copy
}

// DeepCopy returns a copy that shares nothing with obj.
func (l *Layout) DeepCopy(obj metav1.Object) metav1.Object {
	if !l.unstructured {
		return obj.(runtime.Object).DeepCopyObject().(metav1.Object)
	}
	copied := l.New()
	copied.(runtime.Unstructured).SetUnstructuredContent(cloneJSON(obj.(runtime.Unstructured).UnstructuredContent()).(map[string]any))
	return copied
}

// WithStatus returns a copy of obj that has the very status of another. It shares the spec
// with obj, but not the finalizers, labels or annotations.
func (l *Layout) WithStatus(obj, other metav1.Object) metav1.Object {
	copied := l.New()
	l.assemble(copied, obj, other)
	return copied
}

// Split returns a shallow copy of obj, and one like that of WithStatus with a deep copy of the status.
func (l *Layout) Split(obj metav1.Object) (shallow, copied metav1.Object) {
	shallow = l.New()
	l.ShareStatus(shallow, obj)
	copied = l.DeepCopy(shallow)
	l.ShareStatus(shallow, copied)
	l.assemble(copied, obj, shallow)
	Replace(shallow, obj)
	return shallow, copied
}

func (l *Layout) assemble(into, obj, status metav1.Object) {
	if u, ok := into.(runtime.Unstructured); ok {
		content := maps.Clone(obj.(runtime.Unstructured).UnstructuredContent())
		if shared, ok := content["metadata"].(map[string]any); ok {
			metadata := maps.Clone(shared)
			for _, key := range []string{"finalizers", "labels", "annotations"} {
				if held, found := shared[key]; found {
					metadata[key] = cloneJSON(held)
				}
			}
			content["metadata"] = metadata
		}
		u.SetUnstructuredContent(content)
	} else {
		Replace(into, obj)
		into.SetFinalizers(slices.Clone(obj.GetFinalizers()))
		into.SetLabels(maps.Clone(obj.GetLabels()))
		into.SetAnnotations(maps.Clone(obj.GetAnnotations()))
	}
	l.ShareStatus(into, status)
}

// ShareStatus gives dst the very status of src. It does not write into the one that dst had.
func (l *Layout) ShareStatus(dst, src metav1.Object) {
	switch status := l.status.read(reflect.ValueOf(src)); {
	case l.unstructured:
		setUnstructuredStatus(dst, unstructuredStatus(src))
	case status.IsValid():
		l.status.detach(reflect.ValueOf(dst).Elem()).Set(status)
	case l.status != nil:
		l.status.detach(reflect.ValueOf(dst).Elem()).SetZero()
	}
}

// ShareConditions gives dst the very list of src.
func (l *Layout) ShareConditions(dst, src metav1.Object) {
	if list := l.list(src); list.IsValid() && list.Len() > 0 {
		l.setList(dst, list)
	} else if l.HoldsConditions() {
		l.SetConditions(dst, nil)
	}
}

// Adopt gives dst as many of the values in src's status as it can without touching a map,
// a list or a pointer that dst holds. What src lacks stays too.
func (l *Layout) Adopt(dst, src metav1.Object) {
	if l.unstructured {
		for key, held := range unstructuredStatus(src) {
			status := ensureUnstructuredStatus(dst)
			if isScalar(reflect.ValueOf(status[key]).Kind()) {
				status[key] = held
			}
		}
	} else if status := reflect.Indirect(l.status.read(reflect.ValueOf(src))); status.IsValid() {
		adopt(allocate(l.status.reach(reflect.ValueOf(dst))), status)
	}
}

func adopt(dst, src reflect.Value) {
	switch kind := src.Kind(); {
	case src.IsZero():
	case kind == reflect.Struct && !EncodesItself(src.Type()):
		for i := range src.NumField() {
			adopt(dst.Field(i), src.Field(i))
		}
	case dst.CanSet() && (isScalar(kind) || kind == reflect.Struct || dst.IsZero()):
		dst.Set(src)
	}
}
