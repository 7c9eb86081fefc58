package store

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// AsJSON returns a copy of a value that holds only what decoded JSON holds.
func AsJSON[T any](value any) (T, error) {
	var out T
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	return out, err
}

// EmptyLike returns a new object of the same Go type.
func EmptyLike[T any](obj T) T {
	empty, _ := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T)
	return empty
}

// CompareKinds orders kinds by name, then by group.
func CompareKinds(a, b schema.GroupKind) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
}
