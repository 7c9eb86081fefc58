package crdcheck

import (
	"cmp"

	"k8s.io/utils/ptr"
)

const (
	setGeneration = "The operator must set status.observedGeneration as it reconciles, as a statusguard guard does."
	notConverted  = "Stored values of the old type are not converted, and one of them keeps the new Go type from listing the kind: " +
		"remove them first, or make the change in a new version. "
)

func (r *reviewer) checkGeneration() {
	status := statusOf(r.original)
	field, declared := status.Properties[generationField]
	if field.Type == "integer" {
		return
	}
	const (
		loose  = "The API server accepts values that are not integers there, and kstatus, which Flux uses, fails on them."
		strict = "The API server rejects the integer that an operator writes there, and kstatus, which Flux uses, " +
			"fails on any other value."
	)
	f := Finding{
		Rule:    ObservedGeneration,
		Problem: "status has no observedGeneration",
		Consequence: "The API server drops the field when an operator writes it. After a change to the spec, kstatus, " +
			"which Flux uses, takes the old status for the new one and calls the object Current.",
		Fix: Fix{Caveat: setGeneration, Kubebuilder: []Edit{{Where: inStatusType, Add: []string{
			"// +optional",
			"ObservedGeneration int64 `json:\"observedGeneration,omitempty\"`",
		}}}},
	}
	// Fields can be declared only in an object that is not a map. One that was open stays open.
	scalar := status.Type != "" && status.Type != "object" || status.XIntOrString
	open := !scalar && (status.Type == "" || status.AdditionalProperties != nil && status.AdditionalProperties.Allows)
	switch {
	case scalar:
		f.Problem = "status is of type " + typeName(status) + ", so it has no observedGeneration"
		f.Consequence = "kstatus, which Flux uses, fails on every object that has such a status."
	case declared:
		f.Problem = "status.observedGeneration is of type " + typeName(field) + ", not integer"
		f.Consequence = strict
		if field.Type == "number" || field.Type == "" {
			f.Consequence = loose
		}
		f.Fix.Kubebuilder[0].Where += ", in place of the present field and its markers"
	case open || keepsUnknown(status):
		f.Problem = "status does not declare observedGeneration"
		f.Consequence = loose
		if values := status.AdditionalProperties; values != nil && values.Schema != nil {
			f.Consequence = "Status is a map, so the schema cannot give that one key its own type or default."
		}
	}
	if scalar || declared {
		f.Fix.Caveat = notConverted + f.Fix.Caveat
	} else {
		f.Fix.Caveat = "Stored objects stay as they are. " + f.Fix.Caveat
	}
	if scalar || open {
		f.Fix.Kubebuilder[0].Where = "in a struct that becomes the type of the Status field of " + r.kind
	}
	if open {
		f.Fix.Kubebuilder = append(f.Fix.Kubebuilder,
			Edit{Where: onStatusType, Add: []string{"// +kubebuilder:pruning:PreserveUnknownFields"}})
	}
	r.repaired = r.report(f, inStatus(func(status *schema) {
		if scalar {
			*status = schema{Description: status.Description}
		}
		if open {
			status.XPreserveUnknownFields = ptr.To(true)
		}
		status.Type, status.AdditionalProperties = "object", nil
		editProperty(status, generationField, func(field *schema) {
			*field = schema{Type: "integer", Format: "int64", Description: field.Description}
		})
		if declared {
			status.Required = without(status.Required, generationField)
		}
	}))
}

func typeName(s schema) string {
	if s.XIntOrString {
		return "int-or-string"
	}
	return cmp.Or(s.Type, "any")
}
