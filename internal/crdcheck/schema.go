package crdcheck

import (
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

type (
	version = apiextensionsv1.CustomResourceDefinitionVersion
	schema  = apiextensionsv1.JSONSchemaProps
)

func statusOf(v *version) schema { return v.Schema.OpenAPIV3Schema.Properties["status"] }

// editProperty changes a property of parent, and declares it if need be.
func editProperty(parent *schema, name string, edit func(*schema)) {
	if parent.Properties == nil {
		parent.Properties = map[string]schema{}
	}
	property := parent.Properties[name]
	edit(&property)
	parent.Properties[name] = property
}

func keepsUnknown(s schema) bool {
	return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
}

// keepsField reports whether the server stores a field of an object, rather than pruning it.
func keepsField(s schema, name string) bool {
	_, declared := s.Properties[name]
	return declared || keepsUnknown(s) || s.AdditionalProperties != nil && s.AdditionalProperties.Allows
}

func itemsOf(s schema) schema {
	if s.Items == nil || s.Items.Schema == nil {
		return schema{}
	}
	return *s.Items.Schema
}

func structural(s schema) (*structuralschema.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&s, &internal, nil); err != nil {
		return nil, err
	}
	return structuralschema.NewStructural(&internal)
}

func accepts(s schema, value any) bool { return len(refusals(s, value, "")) == 0 }

// refusals says why value, which is at path, is no valid default under s: it fails validation, or some of it
// is pruned. CEL rules are left out, because their evaluator brings most of the API server with it.
func refusals(s schema, value any, path string) (causes []string) {
	converted, err := structural(s)
	if err != nil {
		return []string{err.Error()}
	}
	for _, field := range pruning.PruneWithOptions(runtime.DeepCopyJSONValue(value), converted, s.XEmbeddedResource,
		structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true, ParentPath: []string{path}}) {
		causes = append(causes, field+" is not in the schema")
	}
	for _, err := range validate.NewSchemaValidator(converted.ToKubeOpenAPI(), nil, path, strfmt.Default).Validate(value).Errors {
		causes = append(causes, strings.Replace(err.Error(), " in body ", " ", 1))
	}
	slices.Sort(causes)
	return causes
}

// defaultOf returns a fresh copy of the default of s, or nil.
func defaultOf(s schema) any {
	var value any
	if s.Default == nil || utiljson.Unmarshal(s.Default.Raw, &value) != nil {
		return nil
	}
	return value
}

// withDefaults fills in the fields of value that have defaults of their own, as the server does on a read.
func withDefaults(s schema, value any) any {
	if value == nil {
		value = defaultOf(s)
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range s.Properties {
			if field := withDefaults(property, value[name]); field != nil {
				value[name] = field
			}
		}
	case []any:
		for i := range value {
			value[i] = withDefaults(itemsOf(s), value[i])
		}
	}
	return value
}

// hasCELRules reports whether any rule applies to value or to a part of it.
func hasCELRules(s schema, value any) bool {
	found := len(s.XValidations) > 0
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			found = found || hasCELRules(s.Properties[name], field)
		}
	case []any:
		for _, item := range value {
			found = found || hasCELRules(itemsOf(s), item)
		}
	}
	return found
}
