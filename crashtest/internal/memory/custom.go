package memory

import (
	"context"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apiextensions-apiserver/pkg/crdserverscheme"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func validateCRD(crd *apiextensionsv1.CustomResourceDefinition) error {
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
		return err
	}
	// A server ignores the status of a new CRD, and generated files often carry an empty one.
	internal.Status = apiextensions.CustomResourceDefinitionStatus{}
	if stored, err := apihelpers.GetCRDStorageVersion(crd); err == nil {
		internal.Status.StoredVersions = []string{stored}
	}
	return crdvalidation.ValidateCustomResourceDefinition(context.Background(), &internal).ToAggregate()
}

// serveCustom takes the kind's rules from the packages that a real server uses for custom resources.
func (k *kind) serveCustom(crd *apiextensionsv1.CustomResourceDefinition, passed *passedValues) error {
	external, err := apihelpers.GetSchemaForVersion(crd, k.gvk.Version)
	if err != nil {
		return err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external.OpenAPIV3Schema, &props, nil); err != nil {
		return err
	}
	structural, err := structuralschema.NewStructural(&props)
	if err != nil {
		return err
	}
	structural = structural.DeepCopy()
	if err := defaulting.PruneDefaults(structural); err != nil {
		return err
	}
	validator, err := newValidator(&props, true, passed)
	if err != nil {
		return err
	}
	var statusValidator validation.SchemaValidator
	if statusProps, ok := props.Properties["status"]; ok {
		if statusValidator, err = newValidator(&statusProps, false, passed); err != nil {
			return err
		}
	}

	var subresources apiextensions.CustomResourceSubresources
	if declared, _ := apihelpers.GetSubresourcesForVersion(crd, k.gvk.Version); declared != nil {
		if err := apiextensionsv1.Convert_v1_CustomResourceSubresources_To_apiextensions_CustomResourceSubresources(declared, &subresources, nil); err != nil {
			return err
		}
	}
	strategy := customresource.NewStrategy(crdserverscheme.NewUnstructuredObjectTyper(), k.namespaced, k.gvk,
		validator, statusValidator, structural, subresources.Status, subresources.Scale, nil)
	k.create = strategy
	k.update = map[string]rest.RESTUpdateStrategy{"": strategy}
	if subresources.Status != nil {
		k.update["status"] = customresource.NewStatusStrategy(strategy)
	}
	if scale := subresources.Scale; scale != nil {
		k.scale = &scalePaths{spec: scale.SpecReplicasPath, status: scale.StatusReplicasPath, selector: scale.LabelSelectorPath}
	}

	defaults, embedded := narrow(structural, hasDefault), narrow(structural, isEmbeddedResource)
	k.fill = func(content map[string]any) { defaulting.Default(content, defaults) }
	k.decode = func(content map[string]any, old *store.Object) (map[string]any, []string, error) {
		unknown, err := coerceMetadata(content, old)
		if err != nil {
			return nil, nil, err
		}
		unknown = append(unknown, pruning.PruneWithOptions(content, structural, true,
			structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
		if hasNull(content) {
			defaulting.PruneNonNullableNullsWithoutDefaults(content, structural)
		}
		if err := objectmeta.Coerce(nil, content, embedded, false, false); err != nil {
			return nil, nil, err
		}
		k.fill(content)
		return content, unknown, nil
	}
	k.newTypeConverter = func() (managedfields.TypeConverter, error) {
		spec, err := builder.BuildOpenAPIV3(crd, k.gvk.Version, builder.Options{})
		if err != nil {
			return nil, err
		}
		return managedfields.NewTypeConverter(spec.Components.Schemas, false)
	}
	return nil
}

// coerceMetadata takes metadata through its Go type, unless it is the stored one, and returns its unknown fields.
func coerceMetadata(content map[string]any, old *store.Object) ([]string, error) {
	if old != nil && reflect.DeepEqual(content["metadata"], old.Object["metadata"]) {
		return nil, nil
	}
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(content, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	return unknown, objectmeta.SetObjectMeta(content, metadata)
}
