package value

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ListKeys says what identifies the items of a list, and of the lists below it. Nil knows
// of none.
type ListKeys struct {
	names []string
	below map[string]*ListKeys
}

// KeysOfStatus finds the keys of the lists in status. A client has no schema, but
// managedFields spells out the key of every item of a keyed list.
func KeysOfStatus(obj metav1.Object) *ListKeys {
	keys := &ListKeys{}
	for _, entry := range obj.GetManagedFields() {
		var managed Object
		if data, err := json.Marshal(entry.FieldsV1); err == nil && json.Unmarshal(data, &managed) == nil {
			keys.read(At(managed, "f:status"))
		}
	}
	if list := keys.reach(ConditionsKey); list.names == nil {
		list.names = []string{"type"}
	}
	return keys
}

func (k *ListKeys) read(managed any) {
	object, _ := managed.(Object)
	for name, inner := range object {
		if field, ok := strings.CutPrefix(name, "f:"); ok && len(Keys(inner)) > 0 {
			k.reach(field).read(inner)
		} else if key, ok := strings.CutPrefix(name, "k:"); ok {
			var item Object
			if k.names == nil && json.Unmarshal([]byte(key), &item) == nil {
				k.names = Keys(item)
			}
			k.read(inner)
		}
	}
}

func (k *ListKeys) reach(field string) *ListKeys {
	if k.below == nil {
		k.below = map[string]*ListKeys{}
	}
	if k.below[field] == nil {
		k.below[field] = &ListKeys{}
	}
	return k.below[field]
}

// At returns the keys for a field of this object, or of this list's items.
func (k *ListKeys) At(field string) *ListKeys {
	if k == nil {
		return nil
	}
	return k.below[field]
}

func (k *ListKeys) keyed() bool { return k != nil && k.names != nil }

func (k *ListKeys) of(item any) uint64 {
	key := make([]any, len(k.names))
	for i, name := range k.names {
		key[i] = At(item, name)
	}
	return Hash(key)
}

// match returns, for each item of next, its place in base or -1. It pairs equal objects,
// and then those with the same key. It returns nil if it pairs none.
func (k *ListKeys) match(base, next any) []int {
	before, _ := base.([]any)
	after, _ := next.([]any)
	places, taken, found := slices.Repeat([]int{-1}, len(after)), make([]bool, len(before)), false
	pairBy := func(identity func(any) uint64) {
		free := map[uint64][]int{}
		for i, item := range before {
			if id := identity(item); !taken[i] && isObject(item) {
				free[id] = append(free[id], i)
			}
		}
		for i, item := range after {
			if id := identity(item); places[i] < 0 && len(free[id]) > 0 && isObject(item) {
				places[i], free[id] = free[id][0], free[id][1:]
				taken[places[i]], found = true, true
			}
		}
	}
	if pairBy(Hash); k.keyed() {
		pairBy(k.of)
	}
	if !found {
		return nil
	}
	return places
}
