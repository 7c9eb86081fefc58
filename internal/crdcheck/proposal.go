package crdcheck

import (
	"maps"
	"slices"
)

// unobserved is below every generation, and survives the omitempty that would drop a zero.
const unobserved = int64(-1)

// proposal is a default for status under which a new object reads as in progress. It keeps what it can of
// the present default.
type proposal struct {
	value map[string]any
	// invalid are the fields of the present default that the schema refuses.
	invalid []string
	// missing are the required fields that the present default leaves out. Each has a value or is in optional.
	missing []string
	// optional are the required fields for which no value would be both valid and true of a new object.
	optional []string
}

func propose(status schema) proposal {
	present, _ := defaultOf(status).(map[string]any)
	p := proposal{value: map[string]any{}}
	fields := schema{Type: "object", Properties: status.Properties, XPreserveUnknownFields: status.XPreserveUnknownFields}
	for _, name := range slices.Sorted(maps.Keys(present)) {
		value := present[name]
		_, integer := value.(int64)
		// A bound on the generation is a finding of its own.
		if name == generationField && integer || accepts(fields, map[string]any{name: value}) {
			p.value[name] = value
		} else {
			p.invalid = append(p.invalid, name)
		}
	}
	// A default that works stays as it is, if it only needs the schema to make room for it.
	if newObjectHealth(withDefault(status, p.value)) != inProgress || len(p.invalid) > 0 ||
		slices.ContainsFunc(status.Required, func(name string) bool { _, ok := p.value[name]; return !ok }) {
		p.value[generationField] = unobserved
	}
	for _, name := range status.Required {
		if _, ok := p.value[name]; ok {
			continue
		}
		p.missing = append(p.missing, name)
		if value, ok := neutralValue(status.Properties[name]); ok && accepts(fields, map[string]any{name: value}) {
			p.value[name] = value
		} else {
			p.optional = append(p.optional, name)
		}
	}
	return p
}

// neutralValue returns a value that claims nothing about an object that no operator has seen. The first
// value of an enum would not do: it may well be "Ready". The last resorts are tried if nothing else fits.
func neutralValue(s schema, lastResorts ...any) (any, bool) {
	candidates := []any{defaultOf(s)}
	switch s.Type {
	case "boolean":
		candidates = append(candidates, false)
	case "integer", "number":
		candidates = append(candidates, int64(0))
	case "array":
		candidates = append(candidates, []any{})
	case "string":
		candidates = append(candidates, "")
		if len(s.Enum) > 0 {
			candidates = append(candidates, "Pending", "pending", "Unknown", "unknown")
		}
	}
	for i, value := range append(candidates, lastResorts...) {
		// Whether a value passes a CEL rule is not known, but an absent field is never put to one. The server has
		// checked the field's own default.
		if value != nil && (i == 0 || len(s.XValidations) == 0) && accepts(s, value) {
			return value, true
		}
	}
	return nil, false
}
