package fields

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/value"
)

// manyConditions is the longest list that accessors must keep. It is the limit
// in Cluster API's schemas.
const manyConditions = 32

// Storable returns why conditions set on the type would not reach its status
// on the server, or nil if they would. Accessors must keep conditions of any
// type, since other writers add theirs, and are tried with the given ones too.
//
// The answer is kept, since finding it takes milliseconds, and a crash test makes
// a guard at every restart.
func (l *Layout) Storable(conditionTypes ...string) error {
	key := strings.Join(conditionTypes, "\n")
	answer, known := l.storable.Load(key)
	if !known {
		answer, _ = l.storable.LoadOrStore(key, l.probe(conditionTypes))
	}
	err, _ := answer.(error)
	return err
}

func (l *Layout) probe(conditionTypes []string) (err error) {
	if err := l.Writable(); err != nil {
		return err
	}
	if !l.HasStatus() {
		return fmt.Errorf("%s has no field with the JSON name \"status\": keep its conditions in one", l.typ)
	}
	defer l.reportPanic(&err)
	if len(l.Conditions(l.New())) > 0 {
		return fmt.Errorf("an empty %s has conditions: GetConditions must return the stored ones", l.typ)
	}
	obj, err := l.firstStored([]string{probeType, commonType})
	if err != nil {
		return err
	}
	if l.sharesConditions(obj, obj.(runtime.Object).DeepCopyObject().(metav1.Object)) {
		return fmt.Errorf("the deep copy of %s shares its conditions with the original: run controller-gen object again", l.typ)
	}
	many := make([]string, manyConditions)
	for i := range many {
		many[i] = fmt.Sprint(probeType, i+1)
	}
	if err := l.keeps(many); err != nil {
		return err
	}
	return l.keeps(conditionTypes)
}

func (l *Layout) reportPanic(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("setting or copying the conditions of an empty %s panics (%v): make its methods handle a nil status", l.typ, r)
	}
}

// firstStored returns an object with the first of the types that can be stored.
func (l *Layout) firstStored(conditionTypes []string) (_ metav1.Object, err error) {
	for _, conditionType := range conditionTypes {
		obj := l.New()
		var stored []metav1.Condition
		if stored, err = l.store(obj, probes(metav1.ConditionTrue, conditionType)); value.Find(stored, conditionType) != nil {
			return obj, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("conditions set on %s are not stored under \"status\": give SetConditions a pointer receiver, the field a JSON name, and regenerate the deep copy; the accessors must keep conditions of every type", l.typ)
}

// store sets list on obj, and returns what a reader of the server would see.
func (l *Layout) store(obj metav1.Object, list []metav1.Condition) ([]metav1.Condition, error) {
	l.SetConditions(obj, list)
	decoded, err := l.roundTrip(obj)
	if err != nil {
		return nil, err
	}
	return l.Conditions(decoded), nil
}

// sharesConditions reports whether an edit to a's condition would show in b. One
// made through converting accessors never does.
func (l *Layout) sharesConditions(a, b metav1.Object) bool {
	if l.foreign == nil || l.accessors {
		return !l.unstructured && &l.Conditions(a)[0] == &l.Conditions(b)[0]
	}
	status := l.foreign.status
	return status.read(l.entries(a)[0]).Addr().Equal(status.read(l.entries(b)[0]).Addr())
}

// keeps returns why the accessors cannot hold conditions of exactly these types
// together, with any status, and remove one again.
func (l *Layout) keeps(conditionTypes []string) error {
	if !l.getter || len(conditionTypes) == 0 {
		return nil
	}
	conditionTypes = slices.Compact(slices.Sorted(slices.Values(conditionTypes)))
	obj := l.New()
	for _, status := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown} {
		stored, err := l.store(obj, probes(status, conditionTypes...))
		if err != nil {
			return err
		}
		var dropped []string
		for _, name := range conditionTypes {
			if c := value.Find(stored, name); c == nil {
				dropped = append(dropped, name)
			} else if c.Status != status {
				return fmt.Errorf("the accessors of %s return the status %q for a condition that was set to %s: make SetConditions replace the list, and keep each status as it is given", l.typ, c.Status, status)
			}
		}
		if dropped != nil {
			return l.explainDropped(dropped, len(conditionTypes), status)
		}
	}
	if len(conditionTypes) > 1 {
		if l.SetConditions(obj, probes(metav1.ConditionUnknown, conditionTypes[1:]...)); value.Find(l.Conditions(obj), conditionTypes[0]) != nil {
			return fmt.Errorf("the accessors of %s cannot remove a condition: make SetConditions replace the list rather than merge into it", l.typ)
		}
	}
	return nil
}

func (l *Layout) explainDropped(dropped []string, total int, status metav1.ConditionStatus) error {
	if status != metav1.ConditionTrue {
		return fmt.Errorf("the accessors of %s drop %s when the status is %s: make them keep a condition whatever its status", l.typ, nameTypes(dropped), status)
	}
	unknown := slices.DeleteFunc(slices.Clone(dropped), func(name string) bool {
		_, err := l.firstStored([]string{name})
		return err == nil
	})
	if len(unknown) > 0 {
		return fmt.Errorf("the accessors of %s drop %s: make them keep conditions of every type", l.typ, nameTypes(unknown))
	}
	return fmt.Errorf("the accessors of %s keep only %d of %d conditions: make them keep the whole list", l.typ, total-len(dropped), total)
}

// nameTypes spares the reader the names that Storable made up.
func nameTypes(conditionTypes []string) string {
	if strings.HasPrefix(conditionTypes[0], probeType+"1") {
		return "conditions"
	}
	return strings.Join(conditionTypes, ", ")
}
