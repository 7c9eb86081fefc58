package edge

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// This file has all that it takes to learn which conditions the function has set. A
// difference from what it was handed shows most of them. These show the rest:
//
//	To learn                           The handout
//	what package conditions has set    keeps a journal
//	what another setter has assigned   compares the addresses of an entry's strings
//	what one that compares first has   gives each stale input its generation or, in a type with none, a flag
//	what a read or a write replaced    holds the list that it handed out, with room to grow
//	where the present list came from   hands out the types at an address of their own
//	whether the object was replaced    does the same with the resourceVersion
//
// An address is in no request. The flag is a hair space at the end of the message, which the library
// takes off wherever in status the function has copied it. The function's own status write would
// send it, so it gets none until a reconcile has shown that it makes no such write.

// evidence is the part of a [Handout] that watches conditions.
type evidence struct {
	// state is what the function was last handed, and planted is set unless that is simply what is stored.
	state   value.State
	planted bool
	// flagged has each message that has had a flag: with it, and then without.
	flagged []string
	// lists are the first and the latest that it has been handed, the newest last.
	lists []handedList
	// set and removed are the journal since then.
	set     value.Builder
	removed map[string]bool
	// kept are edits that count until the reconcile ends, though they may be stored already.
	kept value.Edits

	version string
	reread  bool
}

type handedList struct {
	fields.Held
	// types is the memory that the types of its entries are in.
	types string
	// given is what it held at first, and seen is what it held when a flush last took its edits.
	given, seen value.State
}

const (
	flag = "\u200a"
	// room is for the conditions that the function appends.
	room = 8
	// maxLists keeps the cost of a flush from growing with the number before it.
	maxLists = 8
)

// journals has the handout of each object that a function is working on. Package conditions
// is given only the object, so there is no other way to it.
var journals sync.Map

// Note tells the handout of obj, if there is one, that a condition has been set.
func Note(obj metav1.Object, c *metav1.Condition) {
	if h, ok := journals.Load(obj); ok {
		h.(*Handout).set.Put(*c)
		delete(h.(*Handout).removed, c.Type)
	}
}

// NoteRemoval is Note for a condition that has been removed.
func NoteRemoval(obj metav1.Object, conditionType string) {
	if found, ok := journals.Load(obj); ok {
		h := found.(*Handout)
		if h.set.Remove(conditionType); h.removed == nil {
			h.removed = map[string]bool{}
		}
		h.removed[conditionType] = true
	}
}

// Release ends the journal.
func (h *Handout) Release() {
	journals.CompareAndDelete(h.obj, h)
	for _, parent := range h.parents {
		parent.handout.Release()
	}
}

func address[S ~string](s *S) uintptr { return reflect.ValueOf(s).Elem().Pointer() }

func (h *Handout) setVersion(version string) {
	h.version = strings.Clone(version)
	h.obj.SetResourceVersion(h.version)
}

// Reread reports whether the function has replaced its object, by reading or writing it.
func (h *Handout) Reread() bool {
	version := h.obj.GetResourceVersion()
	return h.reread || address(&version) != address(&h.version)
}

// MayHaveWrittenStatus reports whether it has replaced it with one that differs in nothing else.
func (h *Handout) MayHaveWrittenStatus() bool { return h.Reread() && sameMetadata(h.obj, h.origin) }

// Give hands the function its conditions. Those with an observedGeneration other than the given
// one are stale. Without flags, an input that is set again may be missed. That is stored as
// Unknown, and the next setting is a change.
func (h *Handout) Give(state value.State, generation int64, flags bool) {
	if !h.layout.HasConditionGenerations() {
		state.Conditions = slices.Clone(state.Conditions)
		for i := range state.Conditions {
			if c := &state.Conditions[i]; flags && c.ObservedGeneration != 0 && c.ObservedGeneration != generation && !strings.HasSuffix(c.Message, flag) {
				h.flagged = append(h.flagged, c.Message+flag, c.Message)
				c.Message += flag
			}
		}
		h.layout.Fit(state.Conditions)
	}
	if h.planted = !state.Equal(h.state); h.planted {
		h.layout.SetState(h.obj, state)
	}
	h.state = value.NewState(slices.Clone(h.layout.Conditions(h.obj)), h.layout.Observed(h.obj)) // with the object's own strings
	if len(h.lists) == maxLists {
		h.lists = slices.Delete(h.lists, 1, 2)
	}
	for i := range h.lists {
		h.lists[i].seen = h.lists[i].State()
	}
	held, types := h.layout.Hold(h.obj, room)
	h.lists, h.set, h.removed = append(h.lists, handedList{held, types, h.state, h.state}), value.Builder{}, nil
	h.set.Conditions = make([]metav1.Condition, 0, len(h.state.Conditions))
	journals.Store(h.obj, h)
}

// Keep makes the conditions in edits count as set until the reconcile ends, unless later edits replace them.
func (h *Handout) Keep(edits value.Edits) {
	all := h.kept.Then(value.Edits{Set: edits.Set, Touched: edits.Touched, Removed: edits.Removed, Rescued: edits.Rescued})
	h.kept = all.Where(func(name string) bool { return !all.Removed[name] })
}

// source returns the list that some entry of now was copied from, or nil.
func (h *Handout) source(now value.State) *handedList {
	for i := len(h.lists) - 1; i >= 0; i-- {
		list := &h.lists[i]
		for j := range now.Conditions {
			if address(&now.Conditions[j].Type)-address(&list.types) < uintptr(len(list.types)) {
				return list
			}
		}
	}
	return nil
}

// earlier returns what has been kept, with the edits through pointers from before a flush.
func (h *Handout) earlier() value.Edits {
	edits := h.kept
	for i := 0; i < len(h.lists)-1; i++ {
		edits = edits.Then(value.ConditionEdits(h.lists[i].seen, h.lists[i].State(), nil))
	}
	return edits
}

// sinceHandout is for a status that the server has not replaced.
func (h *Handout) sinceHandout(now value.State, source *handedList) value.Edits {
	var edits value.Edits
	switch {
	case source == nil:
		// It has built the list anew. If that has the stored entries, the loss of a plant is no sign of a setter.
		edits = value.ConditionEdits(h.state, now, h.inJournal).Where(func(name string) bool {
			return !h.planted || now.Find(name) == nil || !value.Same(h.origin.Find(name), now.Find(name)) || h.set.Find(name) != nil
		})
		edits.Rebuilt, edits.Emptied = true, len(now.Conditions) == 0 && (h.layout.HasList(h.obj) || h.removed != nil)
		for _, c := range now.Conditions {
			if edits.Set.Find(c.Type) == nil {
				edits.Restated = append(edits.Restated, c.Type)
			}
		}
	case source == &h.lists[len(h.lists)-1]:
		edits = value.ConditionEdits(h.state, now, h.wasAssigned)
	default:
		// It has put back a copy from before a flush. That undoes its own edits, and nobody else's.
		own := value.ConditionEdits(h.state, now, nil).Where(func(name string) bool { return h.kept.Set.Find(name) != nil })
		edits = own.Then(value.ConditionEdits(source.given, now, h.inJournal))
	}
	for _, sent := range h.handed[1:] {
		edits = value.ConditionEdits(sent.State, now, nil).Then(edits)
	}
	return edits
}

func (h *Handout) inJournal(_, now *metav1.Condition) bool {
	noted := h.set.Find(now.Type)
	return noted != nil && noted.Status == now.Status
}

func (h *Handout) wasAssigned(was, now *metav1.Condition) bool {
	return h.inJournal(was, now) || value.Alike(was, now) && (address(&was.Status) != address(&now.Status) ||
		now.Reason != "" && address(&was.Reason) != address(&now.Reason) || now.Message != "" && address(&was.Message) != address(&now.Message))
}

// unflagged takes the flags off the messages and the fields in edits, which it may change.
func (h *Handout) unflagged(edits value.Edits) value.Edits {
	if h.flagged == nil {
		return edits
	}
	unflag := strings.NewReplacer(h.flagged...).Replace
	for i := range edits.Set.Conditions {
		edits.Set.Conditions[i].Message = unflag(edits.Set.Conditions[i].Message)
	}
	edits.Fields.After = value.MapText(edits.Fields.After, unflag)
	return edits
}

// Rescue tells a condition that the function means from one that it sets only until later in the
// reconcile. A setter that finds its value there leaves no sign, so the two look alike until the
// next reconcile puts the old value back. Its maps are never edited.
type Rescue struct{ last, provisional map[uint64]bool }

// sinceReread is for a status that has been replaced with a version from the server. It adds
// the edits that were lost with the old one.
func (h *Handout) sinceReread(now value.State, version *value.Version, rescue *Rescue) value.Edits {
	var held value.Edits
	if len(h.lists) > 0 {
		held = h.rescued(h.lists[len(h.lists)-1].Latest(), now, version, rescue)
	}
	lost := held.Then(value.Edits{Set: h.set.State, Removed: h.removed}).Where(func(name string) bool {
		stored := version.Find(name)
		return value.Same(stored, h.origin.Find(name)) || value.Alike(stored, held.Set.Find(name)) || value.Alike(stored, h.set.Find(name))
	})
	edits := lost.Then(value.ConditionEdits(version.State, now, nil))
	edits.Rescued = map[string]bool{}
	for _, c := range lost.Set.Conditions {
		edits.Rescued[c.Type] = !value.Alike(edits.Set.Find(c.Type), now.Find(c.Type))
	}
	return edits
}

// rescued returns the edits that setters other than this library's have made in the held list.
func (h *Handout) rescued(held, now value.State, version *value.Version, rescue *Rescue) value.Edits {
	next := Rescue{map[uint64]bool{}, map[uint64]bool{}}
	maps.Copy(next.provisional, rescue.provisional)
	for _, c := range held.Conditions {
		if rescue.last[hash(&c)] && value.Alike(&c, version.Find(c.Type)) && !value.Alike(&c, now.Find(c.Type)) {
			next.provisional[hash(&c)] = true
		}
	}
	*rescue = next
	// Its own status write may have stored them, and another undone them.
	mayBeUndone := version != h.origin && sameMetadata(version, h.origin)
	edits := h.unflagged(value.ConditionEdits(h.state, held, h.wasAssigned))
	return edits.Where(func(name string) bool {
		edit := edits.Set.Find(name)
		switch {
		case edit == nil || h.set.Find(name) != nil:
			return false
		case value.Alike(edit, version.Find(name)):
			return true
		}
		next.last[hash(edit)] = !mayBeUndone && !next.provisional[hash(edit)]
		return next.last[hash(edit)]
	})
}

func hash(c *metav1.Condition) uint64 { return value.Hash([]any{c.Type, string(c.Status), c.Reason}) }

func sameMetadata(a, b metav1.Object) bool {
	return a.GetGeneration() == b.GetGeneration() && slices.Equal(a.GetFinalizers(), b.GetFinalizers()) &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}
