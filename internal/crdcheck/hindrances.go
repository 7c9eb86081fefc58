package crdcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/internal/decide"
)

// usualSet stands for a set that is not known: a summary and a few inputs.
const usualSet = 1 + 3

const nothingIsStored = "a new object may get no status at all, and a healthy one may stop being ready."

// noteHindrances notes what is valid in a schema of conditions, but gets in a guard's way.
func (r *reviewer) noteHindrances() {
	status := statusOf(r.original)
	item, ok := conditionSchema(status)
	if !ok {
		return
	}
	note := func(rule Rule, format string, args ...any) {
		r.found.Notes = append(r.found.Notes, Message{Location: r.at, Rule: rule, Text: fmt.Sprintf(format, args...)})
	}

	if !keepsField(item, generationField) {
		note(ConditionGeneration, "conditions have no observedGeneration, so the API server drops it. After a change to the spec, "+
			"a guard then cannot tell which conditions are current, and stores each that the reconcile did not set as Unknown. "+
			"Add an optional integer observedGeneration to the condition, or use metav1.Condition.")
	}

	// A name of the baseline that the schema refuses is an error, so it needs no note.
	key := item.Properties["type"]
	if refused := refusedStrings(key, guardsTypes); len(refused) > 0 {
		note(ConditionTypes, "a guard writes condition types that the schema refuses: %s. The guard leaves those out, at the cost of a refused "+
			"request every few minutes for each object. Without Stalled, Flux waits on a terminal error instead of failing, and without Paused, "+
			"a pause does not show. Allow them in the schema of type.", strings.Join(refused, ", "))
	}

	if refused := refusedStrings(item.Properties["reason"], decide.DefaultReasons()); len(refused) > 0 {
		note(ConditionReasons, "a guard writes reasons that the schema refuses: %s. The guard stores the nearest that it allows in "+
			"their place, at the cost of a refused request every few minutes for each object. Allow them in the schema, or replace them in Options.Derive.", strings.Join(refused, ", "))
	}

	standard := standardCondition().Properties
	if unset := slices.DeleteFunc(slices.Clone(item.Required), func(name string) bool {
		_, isSet := standard[name]
		return isSet || item.Properties[name].Default != nil
	}); len(unset) > 0 {
		note(ConditionKeys, "conditions require keys that a guard does not set: %s. If the API server refuses the empty value, "+nothingIsStored+
			" Set them in Options.Derive, or make them optional.", strings.Join(unset, ", "))
	}

	set := max(usualSet, len(r.baselineTypes))
	if limit := status.Properties[conditionsField].MaxItems; limit != nil && *limit < int64(set+len(guardsTypes)) {
		note(ConditionsMaxItems, "status.conditions has a maxItems of %d, too few for a summary and %d inputs beside the guard's %s. "+
			"The API server refuses a longer list, so the guard leaves out its own, and a terminal error or a pause may not show as such."+
			" Raise maxItems to at least %d, and by one for each further condition.",
			*limit, set-1, strings.Join(guardsTypes, ", "), set+len(guardsTypes))
	}
}

// refusedStrings returns the values that a string field does not accept. It returns none for a field that is missing
// or of another type.
func refusedStrings(field schema, values []string) []string {
	if field.Type != "string" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return accepts(field, value) })
}
