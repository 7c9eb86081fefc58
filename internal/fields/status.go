package fields

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// HasStatus reports whether the type has a status at all.
func (l *Layout) HasStatus() bool { return l.unstructured || l.status != nil }

// New returns an empty object of the type.
func (l *Layout) New() metav1.Object { return reflect.New(l.typ.Elem()).Interface().(metav1.Object) }

// Snapshot returns an object that holds a deep copy of obj's status and
// nothing else.
func (l *Layout) Snapshot(obj metav1.Object) metav1.Object {
	if l.unstructured {
		shell := l.New()
		setUnstructuredStatus(shell, cloneJSON(unstructuredStatus(obj)).(map[string]any))
		return shell
	}
	return l.copyStatus(obj, false)
}

// copyStatus returns an object with a deep copy of obj's status or, with swap,
// with the original, leaving the copy in obj.
func (l *Layout) copyStatus(obj metav1.Object, swap bool) metav1.Object {
	shell, ok := l.shells.Get().(metav1.Object)
	if !ok {
		shell = l.New()
	}
	slot, status := l.status.reach(reflect.ValueOf(shell)), l.status.read(reflect.ValueOf(obj))
	if !status.IsValid() {
		slot.SetZero()
		return shell
	}
	if slot.Set(status); !swap {
		obj, status = shell, slot
	}
	if !l.cloneIfFlat(obj) {
		// Only the object is sure to have a deep copy, so the empty one lends it to the status.
		status.Set(l.status.reach(reflect.ValueOf(shell.(runtime.Object).DeepCopyObject())))
	}
	return shell
}

// Recycle takes back a snapshot that nothing refers to any more.
func (l *Layout) Recycle(snapshot metav1.Object) {
	if !l.unstructured {
		l.shells.Put(snapshot)
	}
}

// Restore gives dst a copy of src's status. A status behind a pointer keeps
// its address, which the caller may hold.
func (l *Layout) Restore(dst, src metav1.Object) {
	src = l.Snapshot(src)
	if l.unstructured {
		status := ensureUnstructuredStatus(dst)
		clear(status)
		maps.Copy(status, unstructuredStatus(src))
		return
	}
	allocate(l.status.reach(reflect.ValueOf(dst))).Set(allocate(l.status.reach(reflect.ValueOf(src))))
}

// Unshare is Snapshot for an object that may be a shallow copy of a cache's.
// It gives obj the deep copy, and returns the shared status, which must not be
// edited.
func (l *Layout) Unshare(obj metav1.Object) metav1.Object {
	if !l.unstructured {
		return l.copyStatus(obj, true)
	}
	snapshot, shared, u := l.New(), unstructuredStatus(obj), obj.(runtime.Unstructured)
	setUnstructuredStatus(snapshot, shared)
	content := maps.Clone(u.UnstructuredContent())
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata) // which takes the new resourceVersion
	}
	u.SetUnstructuredContent(content)
	setUnstructuredStatus(obj, cloneJSON(shared).(map[string]any))
	return snapshot
}

func (l *Layout) statusPointer(obj metav1.Object) any {
	return allocate(l.status.reach(reflect.ValueOf(obj))).Addr().Interface()
}
