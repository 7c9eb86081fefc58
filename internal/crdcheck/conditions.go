package crdcheck

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

func (r *reviewer) checkConditions() {
	list, declared := statusOf(r.repaired).Properties[conditionsField]
	keyed := list.XListType != nil && *list.XListType == "map"
	if !declared || list.Type == "array" && keyed && slices.Equal(list.XListMapKeys, []string{"type"}) {
		return
	}
	markers := []string{"// +listType=map", "// +listMapKey=type"}
	keyByType := func(list *schema) { list.XListType, list.XListMapKeys = ptr.To("map"), []string{"type"} }
	f := Finding{Rule: ConditionsList}

	item := itemsOf(list)
	if list.Type != "array" || item.Type != "object" || item.AdditionalProperties != nil {
		f.Problem = "status.conditions is not a list of conditions"
		f.Consequence = "kstatus, which Flux uses, and kubectl wait read conditions only from a list of objects " +
			"with a type and a status, and the schema allows something else."
		f.Fix.Kubebuilder = []Edit{{
			Where: inStatusType + ", in place of the present field and its markers",
			Add:   append(markers, "// +optional", "Conditions []metav1.Condition `json:\"conditions,omitempty\"`"),
		}}
		f.Fix.Caveat = "Stored conditions of the old shape will not fit the new one. " +
			"If the API is in use, make the change in a new version."
		r.repaired = r.report(f, inStatus(func(status *schema) {
			status.Required = without(status.Required, conditionsField)
			editProperty(status, conditionsField, func(list *schema) {
				*list = schema{Type: "array", Description: list.Description,
					Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: standardCondition()}}
				keyByType(list)
			})
		}))
		return
	}

	f.Problem = "status.conditions is not keyed by type"
	f.Consequence = "The API server accepts two conditions of one type, and readers disagree on which counts."
	if !keyed && (list.XListType == nil || *list.XListType == "atomic") {
		f.Consequence += " A server-side apply takes over the whole list, and drops the conditions of other writers."
	}
	edit := Edit{Where: onFieldOrType(conditionsField), Add: markers}
	if list.XListType != nil {
		edit.Remove = []string{"// +listType=" + *list.XListType}
	}
	for _, key := range list.XListMapKeys {
		edit.Remove = append(edit.Remove, "// +listMapKey="+key)
	}
	f.Fix.Kubebuilder = []Edit{edit}
	f.Fix.Caveat = "Stored lists stay as they are, and one that has a type twice keeps both until the operator rewrites it."

	// The server wants a key to be a scalar that is always there.
	key, hasKey := item.Properties["type"]
	retype := !hasKey || key.Type != "string" || key.Nullable
	require := !slices.Contains(item.Required, "type") && (retype || key.Default == nil)
	switch {
	case retype:
		f.Fix.Kubebuilder = append(f.Fix.Kubebuilder, Edit{
			Where: "in the condition struct, in place of any present field for type",
			Add:   []string{"// +required", "Type string `json:\"type\"`"},
		})
	case require:
		f.Fix.Kubebuilder = append(f.Fix.Kubebuilder, Edit{
			Where: "on the Type field of the condition struct, in place of any marker that makes it optional",
			Add:   []string{"// +required"},
		})
	}
	if retype || require {
		f.Fix.Caveat += " A stored condition with no type has to get one, or go, when its list is next changed."
	}
	if item.Nullable {
		f.Fix.Kubebuilder = append(f.Fix.Kubebuilder, Edit{Where: "on the condition struct", Remove: []string{"// +nullable"}})
	}
	r.repaired = r.report(f, inStatus(func(status *schema) {
		editProperty(status, conditionsField, func(list *schema) {
			keyByType(list)
			item := list.Items.Schema
			item.Nullable = false
			if retype {
				editProperty(item, "type", func(key *schema) { *key = schema{Type: "string", Description: key.Description} })
			}
			if require {
				item.Required = append(item.Required, "type")
				slices.Sort(item.Required)
			}
		})
	}))
}

// conditionSchema returns the schema of one condition, if status can hold a list of them.
func conditionSchema(status schema) (schema, bool) {
	list, declared := status.Properties[conditionsField]
	if !declared || list.Type == "" && keepsUnknown(list) {
		return schema{XPreserveUnknownFields: ptr.To(true)}, keepsField(status, conditionsField)
	}
	item := itemsOf(list)
	if keepsUnknown(list) {
		item.XPreserveUnknownFields = ptr.To(true) // the server prunes the items as it does the list
	}
	return item, list.Type == "array" && (item.Type == "object" || item.Type == "" && keepsUnknown(item))
}

// standardCondition is the schema of metav1.Condition, without its descriptions.
func standardCondition() *schema {
	return &schema{
		Type:     "object",
		Required: []string{"lastTransitionTime", "message", "reason", "status", "type"},
		Properties: map[string]schema{
			"lastTransitionTime": {Type: "string", Format: "date-time"},
			"message":            {Type: "string", MaxLength: ptr.To(int64(32768))},
			generationField:      {Type: "integer", Format: "int64", Minimum: ptr.To(0.0)},
			"reason": {Type: "string", MinLength: ptr.To(int64(1)), MaxLength: ptr.To(int64(1024)),
				Pattern: `^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`},
			"status": {Type: "string", Enum: []apiextensionsv1.JSON{
				{Raw: []byte(`"True"`)}, {Raw: []byte(`"False"`)}, {Raw: []byte(`"Unknown"`)},
			}},
			"type": {Type: "string", MaxLength: ptr.To(int64(316)),
				Pattern: `^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$`},
		},
	}
}
