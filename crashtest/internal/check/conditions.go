package check

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/native"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// These checks read conditions on their own, rather than through the conditions package, so that they can catch
// its mistakes too.

// True is the state of a condition that is True for the object's generation.
const True = string(metav1.ConditionTrue)

const absent = "absent"

// ConditionState returns a condition's status, or "absent", or says that it is stale. The object may be nil.
func ConditionState(o *store.Object, conditionType string) string {
	for _, c := range cluster.Conditions(o) {
		if c["type"] != conditionType {
			continue
		}
		stamp, _ := c["observedGeneration"].(int64)
		if stamp == 0 {
			stamp, _, _ = unstructured.NestedInt64(o.Object, "status", "observedGeneration")
		}
		if stamp != 0 && o.GetGeneration() != 0 && stamp != o.GetGeneration() {
			return fmt.Sprintf("stale (for generation %d, not %d)", stamp, o.GetGeneration())
		}
		return fmt.Sprint(c["status"])
	}
	return absent
}

// StampsWithinGeneration returns an error if a change sets an observedGeneration above the generation.
func StampsWithinGeneration(change cluster.Change) error {
	o := change.After
	if o == nil || o.GetGeneration() == 0 {
		return nil
	}
	var worst string
	generation := o.GetGeneration()
	for where, stamp := range stamps(o) {
		if stamp > generation && stamp != stamps(change.Before)[where] {
			worst = max(worst, fmt.Sprintf("%s of %s is %d, above its generation %d", where, o.Key, stamp, generation))
		}
	}
	if worst != "" {
		return fmt.Errorf("the stamp %s", worst)
	}
	return nil
}

// stamps holds those that are set.
func stamps(o *store.Object) map[string]int64 {
	if o == nil {
		return nil
	}
	return store.Derived(o, stampsKey{}, func() map[string]int64 { return findStamps(o) })
}

type stampsKey struct{}

func findStamps(o *store.Object) map[string]int64 {
	found := map[string]int64{}
	if top, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration"); top != 0 {
		found["status.observedGeneration"] = top
	}
	for _, c := range cluster.Conditions(o) {
		if stamp, _ := c["observedGeneration"].(int64); stamp != 0 {
			name, _ := c["type"].(string)
			found["status.conditions["+name+"].observedGeneration"] = stamp
		}
	}
	return found
}

// UnstampedChild reports whether an object has an owner, and conditions that name no generation. A Job's never
// do, and what they say holds for good.
func UnstampedChild(o *store.Object) bool {
	return o != nil && o.Key.GroupKind != jobs &&
		len(cluster.Conditions(o)) > 0 && o.GetGeneration() > 0 && len(stamps(o)) == 0 && len(o.GetOwnerReferences()) > 0
}

// ValidConditions returns an error if a change writes bad conditions to a custom resource. They must be valid
// metav1.Conditions if its Go type says so. Any other type needs only a name of its own and a status. A strict
// check takes a kind with no Go type to have the former, and also counts what was wrong before the change.
func ValidConditions(scheme *runtime.Scheme, change cluster.Change, strict bool) error {
	o := change.After
	list, before := cluster.Conditions(o), cluster.Conditions(change.Before)
	if len(list) == 0 || native.Is(o.GroupVersionKind()) {
		return nil
	}
	standard := strict
	if t := conditionType(scheme.AllKnownTypes()[o.GroupVersionKind()]); t != nil {
		standard = t == reflect.TypeFor[metav1.Condition]()
	}
	flaws := store.Derived(o, flawsKey{standard}, func() []flaw { return flawsOf(list, standard) })
	if len(flaws) == 0 || reflect.DeepEqual(list, before) {
		return nil
	}
	if !strict {
		inherited := flawsOf(before, standard)
		flaws = slices.DeleteFunc(slices.Clone(flaws), func(f flaw) bool { return slices.ContainsFunc(inherited, f.same) })
	}
	var errs field.ErrorList
	for _, f := range flaws {
		errs = append(errs, f.err)
	}
	if len(errs) > 0 {
		return fmt.Errorf("%s has invalid conditions: %w", o.Key, errs.ToAggregate())
	}
	return nil
}

type flawsKey struct{ standard bool }

// flaw is what is wrong with the condition of some type.
type flaw struct {
	of  string
	err *field.Error
}

func (f flaw) same(other flaw) bool {
	return f.of == other.of && listIndex.ReplaceAllLiteralString(f.err.Error(), "") == listIndex.ReplaceAllLiteralString(other.err.Error(), "")
}

func flawsOf(list []map[string]any, standard bool) (flaws []flaw) {
	path, conditions := field.NewPath("status", "conditions"), make([]metav1.Condition, len(list))
	var errs field.ErrorList
	for i, content := range list {
		if !standard {
			content = map[string]any{"type": content["type"], "status": content["status"]}
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &conditions[i]); err != nil {
			errs = append(errs, field.Invalid(path.Index(i), content["type"], "malformed condition: "+err.Error()))
		}
	}
	validate := validateOwnType
	if standard {
		validate = validation.ValidateConditions
	}
	errs = append(errs, validate(conditions, path)...)
	for i, c := range conditions {
		for _, err := range errs {
			if strings.HasPrefix(err.Field, path.Index(i).String()) {
				flaws = append(flaws, flaw{c.Type, err})
			}
		}
	}
	return flaws
}

func validateOwnType(conditions []metav1.Condition, path *field.Path) (errs field.ErrorList) {
	statuses := []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown}
	for i, c := range conditions {
		switch {
		case c.Type == "":
			errs = append(errs, field.Required(path.Index(i).Child("type"), ""))
		case slices.ContainsFunc(conditions[:i], func(other metav1.Condition) bool { return other.Type == c.Type }):
			errs = append(errs, field.Duplicate(path.Index(i).Child("type"), c.Type))
		case !slices.Contains(statuses, c.Status):
			errs = append(errs, field.NotSupported(path.Index(i).Child("status"), c.Status, statuses))
		}
	}
	return errs
}

// conditionType returns the Go type of the entries in a kind's Status.Conditions, or nil.
func conditionType(t reflect.Type) reflect.Type {
	for _, name := range []string{"Status", "Conditions"} {
		if t == nil || t.Kind() != reflect.Struct {
			return nil
		}
		f, found := t.FieldByName(name)
		for t = f.Type; found && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice); {
			t = t.Elem()
		}
	}
	return t
}
