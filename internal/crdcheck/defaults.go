package crdcheck

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

const (
	baselineAdvice = "With a statusguard guard, prefer a default that holds its summary condition too: run crdcheck --baseline Ready."
	defaultReach   = "Stored objects that have no status get the default too, and the others keep their status."
	celCaveat      = "The default must also pass the CEL rules (x-kubernetes-validations) on status and its fields, " +
		"which crdcheck does not evaluate: try the CRD with kubectl apply --dry-run=server."
)

func (r *reviewer) checkDefault() {
	status := statusOf(r.repaired)
	works := newObjectHealth(status) == inProgress
	if works && accepts(status, defaultOf(status)) {
		return
	}
	p := propose(status)
	setDefault := func(status *schema) { *status = withDefault(*status, p.value) }
	fix := Fix{Kubebuilder: []Edit{defaultEdit(r.kind, status, p.value)}, Caveat: defaultCaveat(status, p.value)}

	if !works {
		problem, consequence := r.missingDefault(status)
		f := Finding{Rule: StatusDefault, Problem: problem, Consequence: consequence, Fix: fix}
		if _, ok := conditionSchema(statusOf(r.original)); ok && r.baselineTypes == nil {
			f.Fix.Caveat += " " + baselineAdvice
		}
		r.report(f, inStatus(setDefault))
		fix.Caveat = "This is the same default as for " + string(StatusDefault) + ": set it once."
	}
	if len(p.missing) > 0 {
		fix := fix
		filled := len(p.optional) < len(p.missing)
		if !filled && !works {
			fix = Fix{} // the default needs nothing beyond what is already advised
		}
		for _, name := range p.optional {
			fix.Kubebuilder = append(slices.Clip(fix.Kubebuilder), makeOptional(onField(name)))
		}
		r.report(Finding{
			Rule:        DefaultRequired,
			Problem:     "status requires " + strings.Join(p.missing, ", "),
			Consequence: "The API server rejects the CRD if the default on status leaves out a required field.",
			Fix:         fix,
		}, inStatus(func(status *schema) {
			if filled || works {
				setDefault(status)
			}
			status.Required = without(status.Required, p.optional...)
		}))
	}
	if len(p.invalid) > 0 {
		r.report(Finding{
			Rule:        DefaultInvalid,
			Problem:     "the default on status does not fit the schema at " + strings.Join(p.invalid, ", "),
			Consequence: "The API server rejects a CRD whose default has an invalid or undeclared field.",
			Fix:         fix,
		}, inStatus(setDefault))
	}
	if observed, ok := p.value[generationField].(int64); ok {
		r.checkMinimum(status.Properties[generationField], observed)
	}
	r.checkConstraints(status, p.value)
}

func withDefault(s schema, value map[string]any) schema {
	raw, _ := json.Marshal(value) // it holds only what was decoded from JSON
	s.Default = &apiextensionsv1.JSON{Raw: raw}
	return s
}

func (r *reviewer) missingDefault(status schema) (problem, consequence string) {
	problem = "status has no default"
	if status.Default != nil {
		problem = "the default on status does not read as in progress"
	} else if status.Properties[generationField].Default != nil {
		problem += ", and the one on observedGeneration applies only once status exists"
	}
	// The server drops the status of a new object and defaults it on each read, with the schema of the
	// version in which it is stored.
	stored := newObjectHealth(statusOf(r.storage))
	switch {
	case stored == inProgress && !r.original.Storage:
		consequence = fmt.Sprintf("New objects read as in progress only through the default of the storage version, %s. "+
			"Once they are stored as %s, they no longer will.", r.storage.Name, r.original.Name)
	case stored == failed:
		consequence = "kstatus calls a new object Failed, so a Flux health check fails before the operator has seen it."
	default:
		consequence = "kstatus calls a new object Current, so a Flux health check passes before the operator has seen it."
	}
	if !r.original.Served {
		consequence += " This version is not served, but as the storage version it supplies the default for all the others."
	}
	return problem, consequence
}

func defaultCaveat(status schema, value map[string]any) string {
	caveat := defaultReach + " An object reads as in progress for as long as its observedGeneration stays -1."
	if hasCELRules(status, value) {
		caveat += " " + celCaveat
	}
	return caveat
}

func (r *reviewer) checkMinimum(field schema, observed int64) {
	if accepts(schema{Minimum: field.Minimum, ExclusiveMinimum: field.ExclusiveMinimum}, observed) {
		return
	}
	minimum := strconv.FormatFloat(*field.Minimum, 'f', -1, 64)
	edit := Edit{
		Where:  onFieldOrType(generationField),
		Remove: []string{validationMarker("Minimum=" + minimum)},
		Add:    []string{validationMarker("Minimum=" + markerValue(observed))},
	}
	bound := "a minimum"
	if field.ExclusiveMinimum {
		bound = "an exclusive minimum"
		edit.Remove = append(edit.Remove, validationMarker("ExclusiveMinimum=true"))
	}
	r.report(Finding{
		Rule:        DefaultMinimum,
		Problem:     fmt.Sprintf("status.observedGeneration has %s of %s", bound, minimum),
		Consequence: fmt.Sprintf("The API server rejects the CRD if the default on status sets observedGeneration to %d.", observed),
		Fix:         Fix{Kubebuilder: []Edit{edit}},
	}, inStatus(func(status *schema) {
		editProperty(status, generationField, func(field *schema) {
			field.Minimum, field.ExclusiveMinimum = ptr.To(float64(observed)), false
		})
	}))
}

// checkConstraints finds the remaining keywords that refuse the default, by trying each alone.
func (r *reviewer) checkConstraints(status schema, value map[string]any) {
	keywords := []struct {
		name, marker string
		copy         func(to *schema, from schema)
	}{
		{"minProperties", "MinProperties", func(to *schema, from schema) { to.MinProperties = from.MinProperties }},
		{"maxProperties", "MaxProperties", func(to *schema, from schema) { to.MaxProperties = from.MaxProperties }},
		{"maximum", "Maximum", func(to *schema, from schema) { to.Maximum, to.ExclusiveMaximum = from.Maximum, from.ExclusiveMaximum }},
		{"multipleOf", "MultipleOf", func(to *schema, from schema) { to.MultipleOf = from.MultipleOf }},
		{"enum", "Enum", func(to *schema, from schema) { to.Enum = from.Enum }},
		{"allOf", "", func(to *schema, from schema) { to.AllOf = from.AllOf }},
		{"anyOf", "", func(to *schema, from schema) { to.AnyOf = from.AnyOf }},
		{"oneOf", "", func(to *schema, from schema) { to.OneOf = from.OneOf }},
		{"not", "", func(to *schema, from schema) { to.Not = from.Not }},
	}
	targets := []struct {
		path, where string
		schema      schema
		value       any
		edit        func(status *schema, edit func(*schema))
	}{
		{"status", onStatusType, status, value, func(status *schema, edit func(*schema)) { edit(status) }},
		{"status." + generationField, onField(generationField), status.Properties[generationField], value[generationField],
			func(status *schema, edit func(*schema)) { editProperty(status, generationField, edit) }},
	}
	for _, target := range targets {
		for _, keyword := range keywords {
			alone := schema{XPreserveUnknownFields: ptr.To(true)}
			keyword.copy(&alone, target.schema)
			if target.value == nil || accepts(alone, target.value) {
				continue
			}
			edit := Edit{Where: target.where, Remove: []string{validationMarker(keyword.marker + "=...")}}
			if keyword.marker == "" {
				edit = Edit{Where: "in the patch that adds it, since no marker does", Remove: []string{keyword.name}}
			}
			r.report(Finding{
				Rule:        DefaultInvalid,
				Problem:     fmt.Sprintf("%s on %s refuses a default that reads as in progress", keyword.name, target.path),
				Consequence: "The API server rejects the CRD if status has the default " + string(withDefault(status, value).Default.Raw) + ".",
				Fix:         Fix{Kubebuilder: []Edit{edit}},
			}, inStatus(func(status *schema) {
				target.edit(status, func(s *schema) { keyword.copy(s, schema{}) })
			}))
		}
	}
}
