package memory

import (
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// narrow returns the schema without the properties that lead to no wanted node, or nil if it has no such
// node. A walk that acts only on those nodes then passes over most of an object.
func narrow(s *structuralschema.Structural, wanted func(*structuralschema.Structural) bool) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	narrowed := *s
	narrowed.Items = narrow(s.Items, wanted)
	narrowed.Properties = map[string]structuralschema.Structural{}
	for name, property := range s.Properties {
		if kept := narrow(&property, wanted); kept != nil {
			narrowed.Properties[name] = *kept
		}
	}
	if s.AdditionalProperties != nil && narrow(s.AdditionalProperties.Structural, wanted) != nil {
		// A property that was left out would be taken for an additional one.
		return s
	}
	if !wanted(s) && narrowed.Items == nil && len(narrowed.Properties) == 0 {
		return nil
	}
	return &narrowed
}

func hasDefault(s *structuralschema.Structural) bool { return s.Default.Object != nil }

func isEmbeddedResource(s *structuralschema.Structural) bool { return s.XEmbeddedResource }

// hasNull reports whether decoded JSON holds a null. Without one, the walk that prunes nulls can be left out.
func hasNull(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if hasNull(child) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, hasNull)
	}
	return value == nil
}
