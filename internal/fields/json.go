package fields

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/statusguard/statusguard/internal/value"
)

// Encode returns obj's status as the server would receive it.
func (l *Layout) Encode(obj metav1.Object) (encoded value.Encoded, err error) {
	if encoded.Whole, err = l.encode(obj); err != nil {
		return encoded, err
	}
	encoded.Fields, encoded.Extras = maps.Clone(encoded.Whole), l.extrasIn(encoded.Whole)
	if l.unstructured || l.inField {
		delete(encoded.Fields, conditionsKey)
	} else if l.accessors { // only they know where the list is
		obj = l.Snapshot(obj)
		l.SetConditions(obj, nil)
		encoded.Fields, err = l.encode(obj)
	}
	if l.HasObserved() {
		delete(encoded.Fields, observedKey)
	}
	return encoded, err
}

func (l *Layout) encode(obj metav1.Object) (encoded value.Object, err error) {
	var status any
	if l.unstructured {
		status = unstructuredStatus(obj)
	} else if l.status != nil {
		status = l.statusPointer(l.Snapshot(obj))
		fillRequired(reflect.ValueOf(status))
	}
	if err := Convert(status, &encoded); err != nil {
		return nil, fmt.Errorf("encoding the status of %s: %w", l.typ, err)
	}
	if encoded == nil {
		encoded = value.Object{}
	}
	return encoded, nil
}

// Decode gives obj an encoded status, in place of its own.
func (l *Layout) Decode(obj metav1.Object, status value.Object) error {
	decoded := l.New()
	if l.unstructured {
		setUnstructuredStatus(decoded, cloneJSON(status).(value.Object))
	} else if err := Convert(status, l.statusPointer(decoded)); err != nil {
		return fmt.Errorf("decoding the status of %s: %w", l.typ, err)
	}
	l.ShareStatus(obj, decoded)
	return nil
}

// Convert decodes into to what from encodes as, with whole numbers as int64.
func Convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, to)
}

func (l *Layout) statusPointer(obj metav1.Object) any {
	return allocate(l.status.reach(reflect.ValueOf(obj))).Addr().Interface()
}
