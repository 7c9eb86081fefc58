package edge

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// This file has all that it takes to learn which conditions the function has set. A
// difference from what it was handed shows most of them. It does not show these:
//
//   - A condition that is set again to the value that it has. conditions.Mark leaves a
//     status string at an address of its own. Other setters change the generation of a
//     stale input, so each is handed out with one. In a type that has none, the message
//     ends in a space instead, which any setter overwrites.
//   - A condition that is set before the function's own Update, Patch or Get, which
//     replace the list. So the list that was handed out is held, with room to grow.
//   - That the object was replaced at all, if the version is the same. So the
//     resourceVersion is handed out at an address of its own too.
//
// None of it is in a status that the library sends, which is built from the stored one.

// evidence is the part of a [Handout] that watches conditions.
type evidence struct {
	// state is what the function was last handed, and last is what it was last seen to have.
	state, last value.State
	// lists are those that it has been handed, the newest last.
	lists []heldList
	// planted is set if state is not simply the stored one.
	planted bool
	// kept are edits that count until the reconcile ends, though they may be stored already.
	kept value.Edits

	// version is the resourceVersion that was handed out, and found the one that is there.
	version, found string
	reread         bool
	// Rescue is the caller's to carry from one reconcile of the object to the next.
	Rescue Rescue
}

type heldList struct {
	fields.Held
	// was is what it held when it was handed out, or when a flush last took its edits.
	was value.State
}

const (
	flag = " "
	// room is for the conditions that the function appends.
	room = 4
)

// marks are the statuses in strings that nothing else has.
var marks = [...]metav1.ConditionStatus{
	metav1.ConditionStatus(strings.Clone("True")), metav1.ConditionStatus(strings.Clone("False")), metav1.ConditionStatus(strings.Clone("Unknown")),
}

// Marked returns a valid status in a string that shows that it was set on purpose.
func Marked(status metav1.ConditionStatus) metav1.ConditionStatus { return *markFor(status) }

func markFor(status metav1.ConditionStatus) *metav1.ConditionStatus {
	switch status {
	case metav1.ConditionTrue:
		return &marks[0]
	case metav1.ConditionFalse:
		return &marks[1]
	default:
		return &marks[2]
	}
}

func isMarked(c *metav1.Condition) bool { return identical(&c.Status, markFor(c.Status)) }

func newlyMarked(was, now *metav1.Condition) bool { return isMarked(now) && !isMarked(was) }

// identical reports whether two strings are one in memory.
func identical[S ~string](a, b *S) bool {
	return *a == *b && reflect.ValueOf(a).Elem().Pointer() == reflect.ValueOf(b).Elem().Pointer()
}

func (h *Handout) setVersion(version string) {
	h.version = strings.Clone(version)
	h.obj.SetResourceVersion(h.version)
}

// Reread reports whether the function has replaced its object, by reading or writing it.
func (h *Handout) Reread() bool {
	h.found = h.obj.GetResourceVersion()
	return h.reread || !identical(&h.found, &h.version)
}

// Give hands the function its conditions. Those with an observedGeneration before the given
// one are stale. Without flags, which the function's own status write would store, an input
// that it sets again may be missed. That is stored as Unknown, and the next setting is a change.
func (h *Handout) Give(state value.State, generation int64, flags bool) {
	list := state.Conditions
	if !h.layout.HasConditionGenerations() {
		list = slices.Clone(list)
		for i := range list {
			if c := &list[i]; flags && c.ObservedGeneration != 0 && c.ObservedGeneration != generation && !strings.HasSuffix(c.Message, flag) {
				c.Message += flag
			}
		}
		h.layout.Fit(list)
	}
	next := value.State{Conditions: list, Observed: state.Observed}
	if h.planted = !next.Equal(h.state); h.planted {
		h.layout.SetState(h.obj, next)
		h.state = value.NewState(slices.Clone(h.layout.Conditions(h.obj)), h.layout.Observed(h.obj))
	}
	for i := range h.lists {
		h.lists[i].was = h.lists[i].State()
	}
	h.lists = append(h.lists, heldList{h.layout.Hold(h.obj, room), h.state})
}

// Leaked reports whether the function's own status write has stored a flag.
func (h *Handout) Leaked(stored *value.Version) bool {
	return h.planted && slices.ContainsFunc(h.state.Conditions, func(c metav1.Condition) bool {
		return strings.HasSuffix(c.Message, flag) && value.Alike(&c, stored.Find(c.Type)) && !value.Alike(&c, h.origin.Find(c.Type))
	})
}

// Keep makes edits of conditions count until the reconcile ends, unless others replace them.
func (h *Handout) Keep(edits value.Edits) {
	h.kept = h.kept.Then(value.Edits{Set: edits.Set, Touched: edits.Touched, Removed: edits.Removed})
	gone := h.kept.Removed
	h.kept = h.kept.Where(func(name string) bool { return !gone[name] })
}

// withConditions adds the edits of conditions, given the versions that the rest was compared with.
func (h *Handout) withConditions(edits value.Edits, bases []*value.Version) value.Edits {
	h.last = h.layout.State(h.obj)
	earlier, base, now := h.kept, h.state, h.last
	for i := 0; i < len(h.lists)-1; i++ { // the function may have kept a pointer across a flush
		earlier = earlier.Then(value.ConditionEdits(h.lists[i].was, h.lists[i].State(), newlyMarked))
	}
	if (h.planted || h.Reread()) && len(h.lists) > 0 {
		if held := h.lists[len(h.lists)-1].State(); h.Reread() && !slices.EqualFunc(held.Conditions, now.Conditions, same) {
			base = bases[0].State
			earlier = earlier.Then(h.rescued(held, bases[0], now))
		} else if !h.descends(held, now) {
			base = h.origin.State
		}
	} else if h.Reread() {
		base = bases[0].State
	}
	found := h.unflagged(value.ConditionEdits(base, now, newlyMarked))
	for _, sent := range bases[1:] {
		found = h.unflagged(value.ConditionEdits(sent.State, now, nil)).Then(found)
	}
	edits.Set, edits.Touched, edits.Removed = found.Set, found.Touched, found.Removed
	if now.Observed != base.Observed {
		edits.Observed = &h.last.Observed
	}
	return earlier.Then(edits)
}

func same(a, b metav1.Condition) bool { return value.Same(&a, &b) }

// descends reports whether a list was made from the one that was handed out. If the function
// has put the stored one in its place, the loss of what was planted is no sign of a setter.
func (h *Handout) descends(held, now value.State) bool {
	return !h.planted || slices.EqualFunc(held.Conditions, now.Conditions, same) || slices.ContainsFunc(h.state.Conditions, func(c metav1.Condition) bool {
		return value.Same(&c, now.Find(c.Type)) && !value.Same(&c, h.origin.Find(c.Type))
	})
}

// unflagged takes the flag off the messages of conditions that were edited in other ways.
func (h *Handout) unflagged(edits value.Edits) value.Edits {
	for i := 0; h.planted && i < len(edits.Set.Conditions); i++ {
		c := &edits.Set.Conditions[i]
		if stored := h.origin.Find(c.Type); stored != nil && c.Message == stored.Message+flag {
			c.Message = stored.Message
		}
	}
	return edits
}

// Rescue tells a condition that the function means from one that it sets only until later
// in the reconcile. A setter that finds its value there leaves no sign, so the two look alike
// until the next reconcile puts the old value back.
type Rescue struct{ last, provisional uint64 }

// rescued returns the edits in the list that the function had before it got a version from
// the server, as far as they were lost with it.
func (h *Handout) rescued(held value.State, version *value.Version, now value.State) value.Edits {
	// Its own status write may have stored them, and another undone them.
	mayBeUndone := version != h.origin && sameMetadata(version, h.origin)
	edits, next := h.unflagged(value.ConditionEdits(h.state, held, newlyMarked)), Rescue{provisional: h.Rescue.provisional}
	edits = edits.Where(func(name string) bool {
		edit, stored := held.Find(name), version.Find(name)
		switch {
		case value.Alike(edit, stored):
			return edit != nil
		case mayBeUndone || !value.Same(stored, h.origin.Find(name)) || !value.Same(stored, now.Find(name)):
			return false
		case edit == nil || isMarked(edit):
			return true
		}
		next.last = hash(edit)
		return next.last != next.provisional
	})
	for _, c := range held.Conditions {
		if h.Rescue.last != 0 && hash(&c) == h.Rescue.last && value.Alike(&c, version.Find(c.Type)) && !value.Alike(&c, now.Find(c.Type)) {
			next.provisional = h.Rescue.last
		}
	}
	h.Rescue = next
	return edits
}

func hash(c *metav1.Condition) uint64 { return value.Hash([]any{c.Type, string(c.Status), c.Reason}) }

func sameMetadata(a, b metav1.Object) bool {
	return a.GetGeneration() == b.GetGeneration() && slices.Equal(a.GetFinalizers(), b.GetFinalizers()) &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}
