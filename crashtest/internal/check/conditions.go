package check

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/memory"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// These checks read conditions on their own, rather than through the conditions package, so that they can catch
// its mistakes too.

// True is the state of a condition that is True for the object's generation.
const True = string(metav1.ConditionTrue)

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
	return "absent"
}

// StampsWithinGeneration returns an error if a change sets an observedGeneration above the generation.
func StampsWithinGeneration(change cluster.Change) error {
	o := change.After
	if o == nil || o.GetGeneration() == 0 {
		return nil
	}
	var worst string
	for where, stamp := range stamps(o) {
		if generation := o.GetGeneration(); stamp > generation && stamp != stamps(change.Before)[where] {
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

// UnstampedChild reports whether an object has an owner, and conditions that name no generation.
func UnstampedChild(o *store.Object) bool {
	return o != nil && len(cluster.Conditions(o)) > 0 && o.GetGeneration() > 0 && len(stamps(o)) == 0 && len(o.GetOwnerReferences()) > 0
}

// ValidConditions returns an error if a change writes bad conditions to a custom resource. They must be valid
// metav1.Conditions if its Go type says so, or if it has none and assumeStandard is set. Any other type needs
// only a name of its own and a status.
func ValidConditions(scheme *runtime.Scheme, change cluster.Change, assumeStandard bool) error {
	o := change.After
	list := cluster.Conditions(o)
	if len(list) == 0 || reflect.DeepEqual(list, cluster.Conditions(change.Before)) || memory.BuiltIn(o.GroupVersionKind()) {
		return nil
	}
	standard := assumeStandard
	if t := conditionType(scheme.AllKnownTypes()[o.GroupVersionKind()]); t != nil {
		standard = t == reflect.TypeFor[metav1.Condition]()
	}
	conditions := make([]metav1.Condition, len(list))
	for i, content := range list {
		if !standard {
			content = map[string]any{"type": content["type"], "status": content["status"]}
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &conditions[i]); err != nil {
			return fmt.Errorf("%s has a malformed condition: %w", o.Key, err)
		}
	}
	path := field.NewPath("status", "conditions")
	validate := validateOwnType
	if standard {
		validate = validation.ValidateConditions
	}
	if err := validate(conditions, path).ToAggregate(); err != nil {
		return fmt.Errorf("%s has invalid conditions: %w", o.Key, err)
	}
	return nil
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
