package memory

import (
	"maps"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// validator asks the real one only about values that it cannot see to be valid. Validation is the costliest
// part of a write, and even a new object is mostly made of values that have passed before.
type validator struct {
	validation.SchemaValidator
	// root is set for the schema of a whole object.
	root  bool
	parts *schemaPart
}

func newValidator(props *apiextensions.JSONSchemaProps, root bool, passed *passedValues) (validation.SchemaValidator, error) {
	inner, _, err := validation.NewSchemaValidator(props)
	return &validator{SchemaValidator: inner, root: root, parts: splitSchema(props, passed)}, err
}

func (v *validator) Validate(value any, options ...validation.ValidationOption) *validate.Result {
	if v.parts.accepts(v.relevant(value)) {
		return &validate.Result{}
	}
	return v.SchemaValidator.Validate(value, options...)
}

// ValidateUpdate asks the real validator only about a changed value that is invalid on its own, since all
// that the old value can do is excuse errors.
func (v *validator) ValidateUpdate(value, old any, options ...validation.ValidationOption) *validate.Result {
	if relevant := v.relevant(value); v.parts.accepts(relevant) || reflect.DeepEqual(relevant, v.relevant(old)) {
		return &validate.Result{}
	}
	return v.SchemaValidator.ValidateUpdate(value, old, options...)
}

// relevant leaves out the metadata that a CRD's schema may not constrain.
func (v *validator) relevant(value any) any {
	object, ok := value.(map[string]any)
	if !ok || !v.root {
		return value
	}
	metadata, _ := object["metadata"].(map[string]any)
	names := map[string]any{}
	for _, key := range [...]string{"name", "generateName"} {
		if name, ok := metadata[key]; ok {
			names[key] = name
		}
	}
	object = maps.Clone(object)
	object["metadata"] = names
	return object
}
