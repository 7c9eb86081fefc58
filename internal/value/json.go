// Package value has immutable versions of an object, and the differences, merges and
// patches between them. It touches nothing, and changes none of its arguments.
package value

import (
	"hash/maphash"
	"maps"
	"slices"
)

// Object is a decoded JSON object. Its numbers are int64 or float64.
type Object = map[string]any

// Absent stands for a missing key, which is not the same as null.
type Absent struct{}

// At returns the value of a key, or Absent if v is no object or lacks the key.
func At(v any, key string) any {
	object, _ := v.(Object)
	if value, ok := object[key]; ok {
		return value
	}
	return Absent{}
}

// Keys returns the keys of all the values that are objects, sorted.
func Keys(values ...any) []string {
	var keys []string
	for _, v := range values {
		object, _ := v.(Object)
		keys = slices.AppendSeq(keys, maps.Keys(object))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Equal reports whether two values are the same JSON, in which 1.0 is 1.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Object:
		b, ok := b.(Object)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case int64:
		return b == a || b == float64(a)
	case float64:
		if whole, ok := b.(int64); ok {
			return a == float64(whole)
		}
	}
	return a == b
}

// MapText returns a copy of v with each string value changed.
func MapText(v any, change func(string) string) any {
	switch v := v.(type) {
	case string:
		return change(v)
	case Object:
		copied := make(Object, len(v))
		for key, value := range v {
			copied[key] = MapText(value, change)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = MapText(item, change)
		}
		return copied
	}
	return v
}

// IsZero reports whether Go could have encoded v from a field that nobody set.
func IsZero(v any) bool {
	switch v := v.(type) {
	case Object:
		for _, value := range v {
			if !IsZero(value) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return v == nil || v == Absent{} || v == "" || v == false || Equal(v, int64(0))
}

// Hash identifies a value within this process, without keeping it. Equal values
// have the same hash.
func Hash(v any) (hash uint64) {
	switch v := v.(type) {
	case Object:
		for key, value := range v {
			hash += maphash.String(seed, key) ^ maphash.Comparable(seed, Hash(value)) // in any order
		}
		return maphash.Comparable(seed, [2]uint64{'{', hash})
	case []any:
		for _, item := range v {
			hash = maphash.Comparable(seed, [2]uint64{hash, Hash(item)})
		}
		return maphash.Comparable(seed, [2]uint64{'[', hash})
	case float64:
		if whole := int64(v); float64(whole) == v {
			return Hash(whole)
		}
	}
	return maphash.Comparable(seed, v)
}

var seed = maphash.MakeSeed()

func isObject(v any) bool {
	_, ok := v.(Object)
	return ok
}

// ContentKeys returns the keys of an object's spec, or of what it has in place of one.
func ContentKeys(obj Object) []string {
	return slices.DeleteFunc(Keys(obj), func(key string) bool {
		return key == "apiVersion" || key == "kind" || key == "metadata" || key == "status"
	})
}
