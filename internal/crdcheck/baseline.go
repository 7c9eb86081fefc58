package crdcheck

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/valid"
)

const (
	timeField = "lastTransitionTime"
	// placeholderTime is how a guard knows a condition for the default's. A metav1.MicroTime needs the fraction.
	placeholderTime = "1970-01-01T00:00:00.000000Z"
)

// guardsTypes are the conditions that a guard computes, whatever its set.
var guardsTypes = []string{decide.ConditionReconciling, decide.ConditionStalled, decide.ConditionPaused}

func checkBaselineTypes(types []string) error {
	if len(types) == 0 {
		return errors.New("no condition is named")
	}
	for i, name := range types {
		switch {
		case name == "":
			return errors.New("a name is empty: write the list as Ready,Provisioned")
		case slices.Contains(types[:i], name):
			return fmt.Errorf("%s is named twice", name)
		case slices.Contains(guardsTypes, name):
			return fmt.Errorf("the guard sets %s itself, and only while it applies: name the summary", name)
		}
		if err := valid.Type(name); err != nil {
			return err
		}
	}
	return nil
}

// checkBaseline records the default that holds the baseline, or why there can be none. The default has to fit the
// schema as it stands, so that it can be applied without the other fixes.
func (r *reviewer) checkBaseline() (fits bool) {
	status := statusOf(r.original)
	value, err := baselineDefault(status, r.baselineTypes)
	if err != nil {
		r.found.Errors = append(r.found.Errors, Message{Location: r.at, Text: "no baseline: " + err.Error()})
		return false
	}
	r.noteUnnamed(status, value)
	// From no default at all, so that the YAML shows the whole of it.
	bare := r.original.DeepCopy()
	inStatus(func(status *schema) { status.Default = nil })(bare)
	changed := bare.DeepCopy()
	inStatus(func(status *schema) { *status = withDefault(*status, withoutNulls(value)) })(changed)
	patch, err := mergePatch(bare, changed)
	r.err = errors.Join(r.err, err)
	r.found.Baselines = append(r.found.Baselines, Baseline{
		Location:   r.at,
		Conditions: r.baselineTypes,
		Present:    reflect.DeepEqual(value, defaultOf(status)),
		Default:    value,
		Fix:        Fix{Kubebuilder: []Edit{defaultEdit(r.kind, status, value)}, YAML: string(patch), Caveat: baselineCaveat(status, value)},
	})
	return true
}

// noteUnnamed finds what an earlier baseline left, such as a condition that has since been renamed.
func (r *reviewer) noteUnnamed(status schema, value map[string]any) {
	item, _ := conditionSchema(status)
	for _, entry := range value[conditionsField].([]any) {
		condition, _ := entry.(map[string]any)
		if name, _ := condition["type"].(string); isBaseline(condition, item) && !slices.Contains(r.baselineTypes, name) {
			r.found.Notes = append(r.found.Notes, Message{Location: r.at, Rule: BaselineUnnamed, Text: "the default also holds " + name +
				", which was not named. Unless some controller sets it, every object keeps it as Unknown: remove it from the default."})
		}
	}
}

// withoutNulls leaves out of a merge patch the nulls that would remove what they stand for.
func withoutNulls(value map[string]any) map[string]any {
	kept := map[string]any{}
	for name, field := range value {
		if object, ok := field.(map[string]any); ok {
			kept[name] = withoutNulls(object)
		} else if field != nil {
			kept[name] = field
		}
	}
	return kept
}

func baselineCaveat(status schema, value map[string]any) string {
	caveats := []string{defaultReach}
	if _, ok := value[generationField]; !ok {
		caveats = append(caveats, "The default leaves out observedGeneration, which status lacks. Add that field, then run crdcheck --baseline again.")
	}
	if hasCELRules(status, value) {
		caveats = append(caveats, celCaveat)
	}
	return strings.Join(caveats, " ")
}

// baselineDefault returns the present default on status with the baseline in it.
func baselineDefault(status schema, types []string) (map[string]any, error) {
	item, ok := conditionSchema(status)
	if !ok {
		return nil, errors.New("status has no list of conditions: give the status struct a field Conditions of type []metav1.Condition")
	}
	value := map[string]any{}
	if present, ok := defaultOf(status).(map[string]any); ok {
		value = present
	}
	if keepsField(status, generationField) {
		value[generationField] = unobserved
	}
	list, _ := value[conditionsField].([]any)
	for _, name := range types {
		isNamed := func(entry any) bool { fields, _ := entry.(map[string]any); return fields["type"] == name }
		at := slices.IndexFunc(list, isNamed)
		if at < 0 {
			at, list = len(list), append(list, map[string]any{"type": name})
		}
		// A second entry of the type would contradict the first.
		list = append(list[:at+1], slices.DeleteFunc(list[at+1:], isNamed)...)
		if err := makeBaseline(list[at].(map[string]any), item); err != nil {
			return nil, err
		}
	}
	value[conditionsField] = list
	if err := fillRequired(value, status, "status"); err != nil {
		return nil, err
	}
	if causes := refusals(status, value, "status"); len(causes) > 0 {
		return nil, fmt.Errorf("the API server would refuse the default: %s: change the schema to allow it", strings.Join(causes, "; "))
	}
	return value, nil
}

// makeBaseline sets the keys that a guard reads, as far as the schema has them, and keeps any others.
func makeBaseline(condition map[string]any, item schema) error {
	// One that is a baseline already keeps its wording, which may be that of the guard's set.
	if !isBaseline(condition, item) {
		standard := new(decide.Rules).Set.Baseline()
		condition["status"] = string(standard.Status)
		if keepsField(item, timeField) {
			condition[timeField] = placeholderTime
		}
		for name, text := range map[string]string{"reason": standard.Reason, "message": standard.Message} {
			delete(condition, name)
			if keepsField(item, name) && accepts(item.Properties[name], text) {
				condition[name] = text
			}
		}
	}
	delete(condition, generationField)
	return fillRequired(condition, item, "a condition", "Pending", "pending", placeholderTime)
}

func isBaseline(condition map[string]any, item schema) bool {
	text, _ := condition[timeField].(string)
	at, err := time.Parse(time.RFC3339, text)
	return condition["status"] == "Unknown" && (!keepsField(item, timeField) || err == nil && at.Equal(time.Unix(0, 0)))
}

// fillRequired gives each missing required field of object a value that claims nothing, or else one of the texts.
func fillRequired(object map[string]any, s schema, owner string, texts ...any) error {
	for _, name := range s.Required {
		if _, ok := object[name]; ok {
			continue
		}
		value, ok := neutralValue(s.Properties[name], slices.Concat(texts, []any{[]any{}, map[string]any{}})...)
		if !ok {
			return fmt.Errorf("%s requires %s, and its schema allows no value that is known to be true of a new object: "+
				"make the field optional, give it a default, or let it be Pending", owner, name)
		}
		object[name] = value
	}
	return nil
}
