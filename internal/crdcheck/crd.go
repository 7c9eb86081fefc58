package crdcheck

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// checkCRD checks a CRD as a whole, or refuses it as a whole.
func (c checker) checkCRD(file string, crd *apiextensionsv1.CustomResourceDefinition) (Report, error) {
	if err := complete(crd); err != nil {
		return Report{}, err
	}
	versions := crd.Spec.Versions
	storage := &versions[slices.IndexFunc(versions, func(v version) bool { return v.Storage })]
	served := slices.ContainsFunc(versions, func(v version) bool { return v.Served })
	servesStatus := slices.ContainsFunc(versions, func(v version) bool { return v.Served && hasStatus(&v) })

	found := Report{CRDs: 1}
	if !served {
		found.note(Location{File: file, CRD: crd.Name}, "no version is served")
	}
	for i := range versions {
		v := &versions[i]
		at := Location{File: file, CRD: crd.Name, Version: v.Name}
		switch {
		case hasStatus(v) && (v.Served || v.Storage && servesStatus):
			reviewed, err := c.review(at, crd.Spec.Names.Kind, v, storage)
			if err != nil {
				return Report{}, fmt.Errorf("version %s: %w", v.Name, err)
			}
			found.add(reviewed)
		case c.baselineTypes != nil && v.Storage && servesStatus:
			found.Errors = append(found.Errors, Message{Location: at,
				Text: "no baseline: new objects take their default from this storage version, and it has no status"})
		case v.Served && hasSubresource(v):
			found.note(at, "no status in the schema, so its objects always read as healthy, "+
				"and whatever is written to its status subresource is dropped")
		case v.Served:
			found.note(at, "no status, so its objects always read as healthy")
		}
	}
	return found, nil
}

// complete refuses a CRD that lacks what the rules read, rather than calling it clean.
func complete(crd *apiextensionsv1.CustomResourceDefinition) error {
	switch {
	case crd.Name == "":
		return errors.New("metadata.name is missing")
	case crd.Spec.Names.Kind == "":
		return errors.New("spec.names.kind is missing")
	case len(crd.Spec.Versions) == 0:
		return errors.New("spec.versions is missing or empty")
	}
	for i, v := range crd.Spec.Versions {
		if v.Name == "" {
			return fmt.Errorf("spec.versions[%d].name is missing", i)
		}
		if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
			return fmt.Errorf("version %s has no schema.openAPIV3Schema, which the API server requires", v.Name)
		}
	}
	if !slices.ContainsFunc(crd.Spec.Versions, func(v version) bool { return v.Storage }) {
		return errors.New("no version has storage: true, which the API server requires")
	}
	return nil
}

func hasSubresource(v *version) bool {
	return v.Subresources != nil && v.Subresources.Status != nil
}

// hasStatus also counts a schema that keeps unknown fields, if the subresource shows that status is among them.
func hasStatus(v *version) bool {
	root := v.Schema.OpenAPIV3Schema
	_, declared := root.Properties["status"]
	return declared || hasSubresource(v) && keepsUnknown(*root)
}
