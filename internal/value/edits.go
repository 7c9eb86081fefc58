package value

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Edits are what a function has done to a status. The zero value has none.
type Edits struct {
	// Set has the conditions that it has set, if only to the values that they had.
	Set State
	// Touched are those of them in which only a generation or a time shows it. A setter that
	// rewrites the whole list does that to every entry.
	Touched map[string]bool
	// Removed has the types that it has removed. One that is in Set too was set before that.
	Removed map[string]bool
	// Rescued are those of Set that its object has lost, along with any edits of fields, to a read or a write.
	Rescued map[string]bool
	// Rebuilt is set if none of its conditions is a copy of one that it was handed. Restated then
	// has those that are as they were all the same, and Emptied is set if it has taken the last one
	// out of the list, rather than let go of the list.
	Rebuilt, Emptied bool
	Restated         []string
	// Observed is the top-level observedGeneration that it has set, or nil.
	Observed *int64
	// Fields are its edits of [Encoded.Fields], and Extras those of each condition's other keys.
	Fields Fields
	Extras map[string]Fields
	// Parents are those that it has reported on, in a kind with conditions for each.
	Parents []Parent

	// Copy says what the edits were measured against.
	Copy Copy
	// Err says why its status cannot be encoded, if so.
	Err error
}

// Parent is the reference to one, with the edits of its conditions.
type Parent struct {
	// Identity is the same for every way to spell Ref.
	Identity string
	Ref      Object
	Edits    Edits
}

// WithBareParents returns e without the edits of its parents' conditions, and whether there were any.
func (e Edits) WithBareParents() (_ Edits, changed bool) {
	e.Parents = slices.Clone(e.Parents)
	for i, parent := range e.Parents {
		e.Parents[i], changed = Parent{Identity: parent.Identity, Ref: parent.Ref}, changed || len(parent.Edits.Set.Conditions) > 0
	}
	return e, changed
}

// Copy says what has become of the function's object. A function that writes or
// reads it replaces its status with the server's.
type Copy int

// The values of [Copy]. With the last two, what the copy brought along cannot be told
// from an edit.
const (
	// Known descends from a version that the reconcile has seen.
	Known Copy = iota
	// Current was replaced with a newer version, which is still the stored one.
	Current
	// Outdated was replaced with a newer version, which has been replaced in turn.
	Outdated
	// Older was replaced with an earlier version, by a lagging cache.
	Older
)

// ConditionEdits returns what leads from one list of conditions to another. An entry for which
// marked is true counts as set, whatever its value.
func ConditionEdits(before, after State, marked func(was, now *metav1.Condition) bool) (e Edits) {
	var set Builder
	for i := range after.Conditions {
		now := &after.Conditions[i]
		was := before.Find(now.Type)
		isMarked := was != nil && marked != nil && now == after.Find(now.Type) && marked(was, now)
		// A function that appends leaves duplicates, and means the last one that is new.
		same := func(c metav1.Condition) bool { return Same(&c, now) }
		if now.Type == "" || !isMarked && (Same(was, now) || now != after.Find(now.Type) && slices.ContainsFunc(before.Conditions, same)) {
			continue
		}
		if set.Conditions == nil {
			set.Conditions = make([]metav1.Condition, 0, len(after.Conditions)-i)
		}
		set.Put(*now)
		e.Touched = with(e.Touched, now.Type, !isMarked && Alike(was, now))
	}
	for i := range before.Conditions {
		if name := before.Conditions[i].Type; name != "" && after.Find(name) == nil {
			e.Removed = with(e.Removed, name, true)
		}
	}
	e.Set = set.State
	return e
}

// with edits a set that its caller has made.
func with(set map[string]bool, name string, member bool) map[string]bool {
	switch {
	case !member:
		delete(set, name)
	case set == nil:
		set = map[string]bool{name: true}
	default:
		set[name] = true
	}
	return set
}

// Then returns later, on top of the edits of conditions in e.
func (e Edits) Then(later Edits) Edits {
	if len(e.Set.Conditions) == 0 && len(e.Removed) == 0 {
		return later
	}
	var set Builder
	touched, removed, rescued := maps.Clone(e.Touched), maps.Clone(e.Removed), maps.Clone(e.Rescued)
	for _, c := range e.Set.Conditions {
		set.Put(c)
	}
	for _, c := range later.Set.Conditions {
		touched = with(touched, c.Type, later.Touched[c.Type] && (set.Find(c.Type) == nil || touched[c.Type]))
		rescued = with(rescued, c.Type, later.Rescued[c.Type])
		set.Put(c)
		delete(removed, c.Type)
	}
	for name := range later.Removed {
		removed = with(removed, name, true)
	}
	later.Set, later.Touched, later.Removed, later.Rescued = set.State, touched, removed, rescued
	return later
}

// Where returns e with the edits of only the selected conditions.
func (e Edits) Where(selected func(conditionType string) bool) Edits {
	set := slices.DeleteFunc(slices.Clone(e.Set.Conditions), func(c metav1.Condition) bool { return !selected(c.Type) })
	e.Set, e.Touched, e.Removed, e.Extras = NewState(set, 0), only(e.Touched, selected), only(e.Removed, selected), only(e.Extras, selected)
	return e
}

func only[V any](byType map[string]V, selected func(string) bool) map[string]V {
	byType = maps.Clone(byType)
	maps.DeleteFunc(byType, func(name string, _ V) bool { return !selected(name) })
	return byType
}

// Onto returns a state with every edit, as it is.
func (e Edits) Onto(stored State) State {
	next := Builder{NewState(slices.Clone(stored.Conditions), stored.Observed)}
	for _, c := range e.Set.Conditions {
		next.Put(c)
	}
	if next.Drop(func(c metav1.Condition) bool { return e.Removed[c.Type] }); e.Observed != nil {
		next.Observed = *e.Observed
	}
	return next.State
}
