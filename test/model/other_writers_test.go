package model

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// foreign begins the name of all that other writers store.
const foreign = "Foreign"

// othersAct gives the other parties a turn. Each notes what it must find in
// every later version.
func (w *world) othersAct() {
	if w.does(busyWriter) {
		w.write(true, func(p *v1.Plain) { p.Status.Count++ })
	}
	if w.does(editsSpec) && w.rand.IntN(8) == 0 {
		w.editSpec()
	}
	if !w.does(otherWriters) || w.rand.IntN(3) != 0 {
		return
	}
	name := fmt.Sprint(foreign, len(w.foreign))
	var holds func(*v1.Plain) bool
	switch w.rand.IntN(4) {
	case 0:
		front := w.rand.IntN(2) == 0
		w.write(true, func(p *v1.Plain) {
			conditions.MarkTrue(p, name, "Theirs", "theirs")
			if list := p.Status.Conditions; front {
				p.Status.Conditions = slices.Concat(list[len(list)-1:], list[:len(list)-1])
			}
		})
		theirs := conditions.Get(w.stored(), name).Stored
		holds = func(p *v1.Plain) bool { return conditions.Get(p, name).Stored == theirs }
	case 1:
		w.write(true, func(p *v1.Plain) { p.Status.Members = append(p.Status.Members, name) })
		holds = func(p *v1.Plain) bool { return slices.Contains(p.Status.Members, name) }
	case 2:
		w.write(true, func(p *v1.Plain) { setKey(&p.Status.Details, name, "theirs") })
		holds = func(p *v1.Plain) bool { return p.Status.Details[name] == "theirs" }
	default:
		w.write(false, func(p *v1.Plain) { setKey(&p.Annotations, name, "theirs") })
		holds = func(p *v1.Plain) bool { return p.Annotations[name] == "theirs" }
	}
	w.logf("    another writer adds %s", name)
	w.foreign = append(w.foreign, holds)
}

func (w *world) editSpec() {
	w.write(false, func(p *v1.Plain) { p.Spec.Size++ })
	w.logf("    the user edits the spec")
}

func (w *world) write(status bool, edit func(*v1.Plain)) {
	p := w.stored().DeepCopy()
	patch := client.MergeFrom(w.stored())
	if edit(p); status {
		w.must(admin.Status().Patch(w.Context(), p, patch))
	} else {
		w.must(admin.Patch(w.Context(), p, patch))
	}
	w.observe()
}

func setKey(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}
