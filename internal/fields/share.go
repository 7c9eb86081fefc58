package fields

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ShareStatus gives dst the very status of src, so that pointers into it stay good.
func (l *Layout) ShareStatus(dst, src metav1.Object) {
	if l.unstructured {
		setUnstructuredStatus(dst, unstructuredStatus(src))
		return
	}
	l.status.reach(reflect.ValueOf(dst)).Set(l.status.reach(reflect.ValueOf(src)))
}
