package memory

import (
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/json"
)

// schemaPart is a node of a schema. A plain object or array is checked member by member. Anything else is
// a leaf, which the real validator judges once for each value.
type schemaPart struct {
	props      *apiextensions.JSONSchemaProps
	plain      bool
	properties map[string]*schemaPart
	// others is for the items of an array, or for the additional properties of an object.
	others *schemaPart

	leaf   validation.SchemaValidator
	passed *passedValues
}

func splitSchema(props *apiextensions.JSONSchemaProps, passed *passedValues) *schemaPart {
	p := &schemaPart{props: props, plain: isPlain(*props), passed: passed}
	switch {
	case !p.plain:
	case props.Type == "array":
		p.others = splitSchema(props.Items.Schema, passed)
	default:
		p.properties = map[string]*schemaPart{}
		for name, property := range props.Properties {
			p.properties[name] = splitSchema(&property, passed)
		}
		if props.AdditionalProperties != nil {
			p.others = splitSchema(props.AdditionalProperties.Schema, passed)
		}
	}
	return p
}

// isPlain reports whether a schema has only keywords that accepts checks, or that the real validator leaves
// to others. A keyword that it does not know makes a leaf.
func isPlain(props apiextensions.JSONSchemaProps) bool {
	switch additional := props.AdditionalProperties; {
	case props.Type == "object" && (additional == nil || additional.Allows && additional.Schema != nil):
		props.Properties, props.AdditionalProperties, props.Required = nil, nil, nil
	case props.Type == "array" && props.Items != nil && props.Items.Schema != nil:
		props.Items, props.MinItems, props.MaxItems = nil, nil, nil
	default:
		return false
	}
	props.Type, props.Title, props.Description, props.Default, props.Nullable = "", "", "", nil, false
	props.XPreserveUnknownFields, props.XEmbeddedResource, props.XValidations = nil, false, nil
	props.XListType, props.XListMapKeys, props.XMapType = nil, nil, nil
	return reflect.ValueOf(props).IsZero()
}

// accepts is true only for a value that the real validator would pass.
func (p *schemaPart) accepts(value any) bool {
	if object, ok := value.(map[string]any); ok && p.plain && p.props.Type == "object" {
		return p.acceptsObject(object)
	}
	if array, ok := value.([]any); ok && p.plain && p.props.Type == "array" {
		return p.acceptsArray(array)
	}
	return p.acceptsWhole(value)
}

func (p *schemaPart) acceptsObject(object map[string]any) bool {
	for _, name := range p.props.Required {
		if _, ok := object[name]; !ok {
			return false
		}
	}
	for name, value := range object {
		part, declared := p.properties[name]
		if !declared {
			part = p.others
		}
		if part != nil && !part.accepts(value) {
			return false
		}
	}
	return true
}

func (p *schemaPart) acceptsArray(array []any) bool {
	if n := int64(len(array)); p.props.MinItems != nil && n < *p.props.MinItems || p.props.MaxItems != nil && n > *p.props.MaxItems {
		return false
	}
	for _, item := range array {
		if !p.others.accepts(item) {
			return false
		}
	}
	return true
}

func (p *schemaPart) acceptsWhole(value any) bool {
	key, size := passedValue{part: p}, 0
	switch scalar := value.(type) {
	case string:
		key.scalar, size = value, len(scalar)
	case nil, bool, int64, float64:
		key.scalar = value
	default:
		data, err := json.Marshal(value)
		if err != nil {
			return false
		}
		key.json, size = string(data), len(data)
	}
	if p.passed.values[key] {
		return true
	}
	if p.leaf == nil {
		leaf, _, err := validation.NewSchemaValidator(p.props)
		if err != nil {
			return false
		}
		p.leaf = leaf
	}
	if !p.leaf.Validate(value).IsValid() {
		return false
	}
	p.passed.add(key, size)
	return true
}

// maxPassedBytes bounds the estimated size of passedValues. One that is full starts again.
const maxPassedBytes = 4 << 20

// passedValues holds the values that the leaves of a server's schemas have passed.
type passedValues struct {
	values map[passedValue]bool
	size   int
}

type passedValue struct {
	part   *schemaPart
	scalar any
	json   string
}

func (v *passedValues) add(value passedValue, size int) {
	const entry = 128
	if v.size += entry + size; v.size > maxPassedBytes || v.values == nil {
		v.values, v.size = map[passedValue]bool{}, entry+size
	}
	v.values[value] = true
}
