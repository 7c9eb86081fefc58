package model

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
)

// foreign begins the name of all that other writers store.
const foreign = "Foreign"

// A claim is something that another writer must find in every later version.
type claim struct {
	invariant, what string
	holds           func(*version) bool
	undoneBy        []deed // with which the function itself takes it away
}

// othersAct gives the other parties a turn.
func (w *world) othersAct() {
	if w.does(busyWriter) {
		w.write(true, func(v *version) { editFields(v, func(f *Fields) { f.Count++ }) })
	}
	if w.does(editsSpec) && w.rand.IntN(8) == 0 {
		w.editSpec()
	}
	if w.does(otherWriters) && w.rand.IntN(3) == 0 {
		w.anotherWrites()
	}
}

func (w *world) anotherWrites() {
	w.verify()
	if w.Style == perParent && w.rand.IntN(2) == 0 {
		w.addEntry(w.foreignName())
		return
	}
	pick(w.rand, w.addCondition, w.addCondition, w.addMember, w.addItem, w.addItem, w.addOwners, w.addAnnotation)(w.foreignName())
}

func (w *world) foreignName() string { return fmt.Sprint(foreign, len(w.versions)) }

func (w *world) claim(invariant, what string, holds func(*version) bool, undoneBy ...deed) {
	w.logf("    another writer added %s", what)
	w.claims = append(w.claims, claim{invariant, what, holds, undoneBy})
}

func (w *world) addCondition(name string) {
	find := func(v *version) map[string]any {
		if i := indexOf(conditionsOf(v), "type", name); i >= 0 {
			return conditionsOf(v)[i].(map[string]any)
		}
		return nil
	}
	unstamped := func(v *version) map[string]any {
		c := maps.Clone(find(v))
		delete(c, "observedGeneration")
		return c
	}
	w.write(true, func(v *version) {
		if conditions.MarkTrue(v, name, "Theirs", "theirs"); w.Type != standardType {
			find(v)["severity"] = "Info"
		}
		list := conditionsOf(v)
		statusOf(v)["conditions"], _ = place(list, len(list)-1, list[len(list)-1], w.rand.IntN(2) == 0)
	})
	first := w.stored()
	w.claim("foreign-condition-lost", "the condition "+name, func(v *version) bool { return reflect.DeepEqual(unstamped(v), unstamped(first)) })
	w.claim("foreign-condition-lost", "the stamp of "+name, func(v *version) bool { return reflect.DeepEqual(find(v), find(first)) }, dropsStamps)
}

func (w *world) addEntry(name string) {
	theirs := entry{item{Name: name}, name, []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Theirs"}}}
	w.write(true, func(v *version) {
		editFields(v, func(f *Fields) { f.Parents, _ = place(f.Parents, -1, theirs, w.rand.IntN(2) == 0) })
	})
	w.claim("foreign-entry-lost", "the entry "+name, func(v *version) bool {
		return slices.ContainsFunc(fieldsOf(v).Parents, func(e entry) bool { return reflect.DeepEqual(e, theirs) })
	})
}

func (w *world) addMember(name string) {
	w.write(true, func(v *version) { editFields(v, func(f *Fields) { f.Members = append(f.Members, name) }) })
	w.claim("foreign-field-lost", "the member "+name, func(v *version) bool { return slices.Contains(fieldsOf(v).Members, name) }, assigns)
}

func (w *world) addItem(name string) {
	s := pick(w.rand, stringMap, structMap, rawValue, keyedList, plainList)
	w.write(true, func(v *version) { s.put(v, item{Name: name, Value: "theirs"}, w.rand.IntN(2) == 0) })
	w.claim("foreign-field-lost", fmt.Sprint(name, " in ", s), func(v *version) bool { return s.value(v, name) == "theirs" }, assigns)
}

// addOwners fills a key that the Go type does not know, in a new item of each list and in
// the function's item of the keyed one. In a plain list, an item that changes is another item.
func (w *world) addOwners(name string) {
	if !w.Age.has(addsOwner) {
		return
	}
	own := func(s shape, name string) {
		w.write(true, func(v *version) {
			if s.find(v, name) == nil {
				s.put(v, item{Name: name}, false)
			}
			s.find(v, name)["owner"] = name
		})
		w.claim("unknown-key-lost", fmt.Sprint("the owner of ", name, " in ", s), func(v *version) bool { return s.find(v, name)["owner"] == name }, assigns, updatesStatus)
	}
	own(plainList, name)
	own(keyedList, name)
	own(keyedList, ourItem)
}

func (w *world) addAnnotation(name string) {
	w.write(false, func(v *version) {
		annotations := v.GetAnnotations()
		setKey(&annotations, name, "theirs")
		v.SetAnnotations(annotations)
	})
	w.claim("foreign-field-lost", "the annotation "+name, func(v *version) bool { return v.GetAnnotations()[name] == "theirs" })
}

// verify is the party of WrittenByOthers. It answers, with no stamp, unless it finds its answer.
func (w *world) verify() {
	if !w.WrittenByOthers || storedStatus(w.stored(), verified) == metav1.ConditionTrue {
		return
	}
	w.verified = append(w.verified, w.stored().GetGeneration())
	w.logf("    another party verifies the spec")
	w.write(true, func(v *version) {
		conditions.MarkTrue(v, verified, "Checked", "it is fine")
		list := conditionsOf(v)
		delete(list[indexOf(list, "type", verified)].(map[string]any), "observedGeneration")
	})
}

func (w *world) editSpec() {
	w.write(false, func(v *version) { v.Object["spec"] = map[string]any{"size": sizeOf(v) + 1} })
	w.logf("    the user edits the spec")
}

func (w *world) write(status bool, edit func(*version)) {
	v := w.stored().DeepCopy()
	patch := client.MergeFrom(w.stored())
	if edit(v); status {
		w.must(admin.Status().Patch(w.Context(), v, patch))
	} else {
		w.must(admin.Patch(w.Context(), v, patch))
	}
	w.observe()
}
