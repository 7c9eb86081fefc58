package crdcheck

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The places that an Edit can name. Of the Go names, a CRD gives away only that of the kind.
const (
	onStatusType = "on the status struct"
	inStatusType = "in the status struct"
)

func onStatus(kind string) string { return "on the Status field of " + kind }
func onField(name string) string  { return "on the field for status." + name }

// onFieldOrType is for a marker that controller-gen, by its version, refuses on a field of a named type, or adds
// to the type's own marker instead of replacing it.
func onFieldOrType(name string) string {
	return onField(name) + " or, if the field has a named type, on that type (declare your own if it is another package's)"
}

// makeOptional needs no word on omitempty: the marker overrides the JSON tag.
func makeOptional(where string) Edit {
	return Edit{Where: where + ", in place of any marker that requires it", Add: []string{"// +optional"}}
}

func validationMarker(name string) string { return "// +kubebuilder:validation:" + name }

// defaultEdit prefers kubebuilder's marker, which every controller-gen knows, to the one that takes any JSON.
func defaultEdit(kind string, status schema, value map[string]any) Edit {
	edit := Edit{Where: onStatus(kind)}
	if status.Default != nil {
		edit.Where += ", in place of the present default"
	}
	if fitsMarker(value) {
		edit.Add = []string{"// +kubebuilder:default=" + markerValue(value)}
		return edit
	}
	edit.Where += " (controller-gen before v0.16 ignores this marker)"
	edit.Add = []string{"// +default=" + string(withDefault(status, value).Default.Raw)}
	return edit
}

// markerValue writes a JSON value in the syntax of controller-gen, where lists have braces too.
func markerValue(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, strconv.Quote(key)+":"+markerValue(value[key]))
		}
	case []any:
		for _, item := range value {
			parts = append(parts, markerValue(item))
		}
	case string:
		return strconv.Quote(value)
	case float64:
		// Without a point it would be read as an integer, which a large number overflows.
		digits := strconv.FormatFloat(value, 'f', -1, 64)
		if !strings.Contains(digits, ".") {
			digits += ".0"
		}
		return digits
	default:
		return fmt.Sprint(value)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// fitsMarker is false for the values that kubebuilder's marker cannot spell: null, an empty list, which would
// read as an empty object, and a list whose items differ in type, since the first decides how all are read.
func fitsMarker(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(field any) bool { return !fitsMarker(field) })
	case []any:
		return len(value) > 0 && !slices.ContainsFunc(value, func(item any) bool {
			return !fitsMarker(item) || markerType(item) != markerType(value[0])
		})
	}
	return value != nil
}

// markerType takes a value that fits a marker.
func markerType(value any) string {
	if list, ok := value.([]any); ok {
		return "[]" + markerType(list[0])
	}
	return fmt.Sprintf("%T", value)
}
