package memory

import (
	"maps"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// maxRemembered bounds the memory that a validator holds, in bytes.
const maxRemembered = 16 << 20

// validator remembers what has passed. Validation is the costliest part of a write, and runs repeat one
// another's values.
type validator struct {
	validation.SchemaValidator
	// root is set for the schema of a whole object.
	root   bool
	passed map[string]bool
	size   int
}

func newValidator(props *apiextensions.JSONSchemaProps, root bool) (validation.SchemaValidator, error) {
	inner, _, err := validation.NewSchemaValidator(props)
	return &validator{SchemaValidator: inner, root: root, passed: map[string]bool{}}, err
}

func (v *validator) Validate(value any, options ...validation.ValidationOption) *validate.Result {
	if v.passes(value) {
		return &validate.Result{}
	}
	return v.SchemaValidator.Validate(value, options...)
}

// ValidateUpdate asks the real validator only about a changed value that is invalid on its own, since all
// that the old value can do is excuse errors.
func (v *validator) ValidateUpdate(value, old any, options ...validation.ValidationOption) *validate.Result {
	if reflect.DeepEqual(v.relevant(value), v.relevant(old)) || v.passes(value) {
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
	object = maps.Clone(object)
	object["metadata"] = []any{metadata["name"], metadata["generateName"]}
	return object
}

func (v *validator) passes(value any) bool {
	key, err := json.Marshal(v.relevant(value))
	if err != nil || v.passed[string(key)] {
		return err == nil
	}
	if !v.SchemaValidator.Validate(value).IsValid() {
		return false
	}
	if v.size += len(key); v.size > maxRemembered {
		v.passed, v.size = map[string]bool{}, len(key)
	}
	v.passed[string(key)] = true
	return true
}
