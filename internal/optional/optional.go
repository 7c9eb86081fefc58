// Package optional gives every trailing option struct the same meaning.
package optional

import "reflect"

// Merge combines option structs. Lists are joined in order, and any other field
// takes its last non-zero value. The result may share a list with the caller. O
// must be a struct whose fields are all exported.
func Merge[O any](options []O) O {
	switch len(options) { // the usual calls, made in every pass, allocate nothing
	case 0:
		var none O
		return none
	case 1:
		return options[0]
	}
	var merged O
	for _, option := range options {
		into := reflect.ValueOf(&merged).Elem()
		for i := range into.NumField() {
			switch given, target := reflect.ValueOf(option).Field(i), into.Field(i); {
			case given.IsZero():
			case given.Kind() == reflect.Slice:
				target.Set(reflect.AppendSlice(target, given))
			default:
				target.Set(given)
			}
		}
	}
	return merged
}
