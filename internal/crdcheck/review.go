package crdcheck

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/internal/value"
)

const (
	generationField = "observedGeneration"
	conditionsField = "conditions"
)

// reviewer applies the rules to one version. A rule states its fix as a change to the typed version, and
// the YAML is the difference that the change makes.
type reviewer struct {
	at       Location
	kind     string
	original *version
	storage  *version
	// repaired is original with the shape of status fixed, which is what a default has to fit.
	repaired *version
	// baselineTypes are nil unless a baseline was asked for.
	baselineTypes []string
	found         Report
	err           error
}

func (c checker) review(at Location, kind string, v, storage *version) (Report, error) {
	if _, err := structural(statusOf(v)); err != nil {
		return Report{}, fmt.Errorf("the API server would refuse the schema of status: %w", err)
	}
	r := reviewer{at: at, kind: kind, original: v, storage: storage, repaired: v.DeepCopy(), baselineTypes: c.baselineTypes}
	// A storage version that is not served matters only as the source of the default.
	if v.Served {
		r.checkSubresource()
		r.checkStatusOptional()
	}
	r.checkGeneration()
	if v.Served {
		r.checkConditions()
		r.noteHindrances()
	}
	// A baseline takes the place of the default that would otherwise be advised.
	if r.baselineTypes == nil || !r.checkBaseline() {
		r.checkDefault()
	}

	order := []Rule{StatusSubresource, ObservedGeneration, StatusDefault, DefaultRequired, DefaultMinimum,
		DefaultInvalid, StatusRequired, ConditionsList}
	slices.SortStableFunc(r.found.Findings, func(a, b Finding) int {
		return slices.Index(order, a.Rule) - slices.Index(order, b.Rule)
	})
	return r.found, r.err
}

// report records a finding whose fix is change, and returns the version as that leaves it.
func (r *reviewer) report(f Finding, change func(*version)) *version {
	changed := r.repaired.DeepCopy()
	change(changed)
	patch, err := mergePatch(r.repaired, changed)
	r.err = errors.Join(r.err, err)
	f.Location, f.Fix.YAML = r.at, string(patch)
	r.found.Findings = append(r.found.Findings, f)
	return changed
}

// mergePatch does without json-patch, whose v4 rounds a large integer in a default.
func mergePatch(from, to *version) ([]byte, error) {
	before, errBefore := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	after, errAfter := runtime.DefaultUnstructuredConverter.ToUnstructured(to)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	patch, _ := value.MergePatch(before, after, nil)
	return yaml.Marshal(patch)
}

func inStatus(edit func(*schema)) func(*version) {
	return func(v *version) { editProperty(v.Schema.OpenAPIV3Schema, "status", edit) }
}

func (r *reviewer) checkSubresource() {
	if hasSubresource(r.original) {
		return
	}
	r.repaired = r.report(Finding{
		Rule:    StatusSubresource,
		Problem: "no status subresource",
		Consequence: "Writes to /status fail with NotFound. Status written with the rest of the object raises " +
			"metadata.generation, so it looks like a change to the spec, and whoever applies the object can set it.",
		Fix: Fix{
			Kubebuilder: []Edit{{Where: "on the type " + r.kind, Add: []string{"// +kubebuilder:subresource:status"}}},
			Caveat: "Stored objects keep their status, but a write of the whole object no longer changes it. The operator must then write status through the subresource, " +
				"and needs update or patch on it in its role.",
		},
	}, func(v *version) {
		if v.Subresources == nil {
			v.Subresources = &apiextensionsv1.CustomResourceSubresources{}
		}
		v.Subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
	})
}

func (r *reviewer) checkStatusOptional() {
	if !slices.Contains(r.original.Schema.OpenAPIV3Schema.Required, "status") {
		return
	}
	r.repaired = r.report(Finding{
		Rule:    StatusRequired,
		Problem: "status itself is required",
		Consequence: "With the status subresource, no object can be created: the API server drops the status " +
			"of a new object, default included, and then rejects the object for having none.",
		Fix: Fix{Kubebuilder: []Edit{makeOptional(onStatus(r.kind))}},
	}, func(v *version) {
		root := v.Schema.OpenAPIV3Schema
		root.Required = without(root.Required, "status")
	})
}

func without(list []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(drop, name) })
}
