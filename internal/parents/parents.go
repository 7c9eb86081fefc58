// Package parents decides on a controller's entries in a list that has conditions for each parent.
// To package decide, each entry is an object of its own. It does no I/O, and changes none of its arguments.
package parents

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/value"
)

// List is one controller's part in such a list.
type List struct {
	// Key is [OfRoutes] or [OfPolicies].
	Key        string
	controller string
	rules      *decide.Rules
}

// NewList returns a list whose entries go by rules, and get no condition that the guard adds by itself.
func NewList(key, controller string, rules decide.Rules) *List {
	rules.Primary, rules.Bare = true, true
	return &List{key, controller, decide.NewRules(rules)}
}

// Decision is the next list.
type Decision struct {
	// List is nil if there is none, and none is needed.
	List []any
	// Reworded is the stored list, if the next differs from that only in messages.
	Reworded []any
	// Unhealthy is set unless the summary of each of the controller's entries is True.
	Unhealthy bool
	// Fault is a mistake of the function's. Unplaced names the parents that the list has no room for.
	Fault, Unplaced error
}

// input turns the object's input into that of an entry.
func (l *List) input(in decide.Input, entry any, edits value.Edits) *decide.Input {
	return &decide.Input{
		Owner: decide.Owner{Rules: l.rules}, Stored: conditionsOf(entry), Edits: edits, Outcome: in.Outcome,
		Generation: in.Generation, Latest: in.Latest, HeldBy: in.HeldBy, Now: in.Now, NoStatusGeneration: true,
	}
}

// In returns the list as a version has it.
func (l *List) In(version *value.Version) []any { return l.in(version.Status().Fields) }

// find returns the controller's entry for a parent, or nil.
func (l *List) find(version *value.Version, ref any) any {
	wanted := Identity(ref, version.GetNamespace())
	for _, item := range l.In(version) {
		if l.owns(item) && Identity(l.refOf(item), version.GetNamespace()) == wanted {
			return item
		}
	}
	return nil
}

// Handout returns the conditions of one parent, for the function to work on.
func (l *List) Handout(in decide.Input, stored *value.Version, ref value.Object) value.State {
	return decide.Handout(l.input(in, l.find(stored, ref), value.Edits{}))
}

// Decide starts from the stored list, so that the entries of others stay as and where they are.
// The function has run on the version that the reconcile began with.
func (l *List) Decide(in decide.Input, stored, began *value.Version) Decision {
	items := l.In(stored)
	d := decider{list: l, in: in, Decision: Decision{List: []any{}, Fault: l.checkEdits(in.Edits.Fields)}}
	if slices.ContainsFunc(items, func(item any) bool { return l.owns(item) && describesLater(item, in) }) {
		return Decision{List: items} // another reconcile has overtaken this one
	}
	pending := map[string]*value.Parent{}
	for i, parent := range in.Edits.Parents {
		pending[parent.Identity] = &in.Edits.Parents[i]
	}
	for _, item := range items {
		if !l.owns(item) {
			d.List = append(d.List, item)
			continue
		}
		identity := Identity(l.refOf(item), stored.GetNamespace())
		switch parent := pending[identity]; {
		case parent != nil:
			delete(pending, identity)
			d.add(l.respelt(item.(value.Object), parent.Ref), parent.Edits)
		case in.Outcome.Ending != decide.Succeeded: // the function may not have come as far as this one
			d.add(item.(value.Object), value.Edits{})
		case l.find(began, l.refOf(item)) == nil:
			d.Fault = fmt.Errorf("something else has stored an entry for %s in status.%s: use status.Parent in place of a status update, and give each controller a name of its own", l.controller, l.Key)
		}
	}
	var unplaced []string
	for _, parent := range in.Edits.Parents {
		switch {
		case pending[parent.Identity] == nil:
		case in.Limits.Parents > 0 && len(d.List) >= in.Limits.Parents:
			unplaced = append(unplaced, fmt.Sprint(parent.Ref["name"]))
		default:
			d.add(l.newEntry(parent.Ref), parent.Edits)
		}
	}
	if unplaced != nil {
		d.Unplaced = fmt.Errorf("status.%s is full at %d entries, so it has none for %s", l.Key, in.Limits.Parents, strings.Join(unplaced, ", "))
	}
	if items == nil && len(d.List) == 0 {
		d.List = nil
	}
	if !value.Equal(items, d.List) && slices.EqualFunc(items, d.List, l.sameButMessages) {
		d.Reworded = items
	}
	return d.Decision
}

// Smallest returns the list with a failure in the summary of each of the controller's entries, in one
// of the forms of [decide.Smallest], and with no other change.
func (l *List) Smallest(in decide.Input, stored *value.Version, form int) []any {
	items := slices.Clone(l.In(stored))
	for i, item := range items {
		entry := l.input(in, item, value.Edits{})
		if forms := decide.Smallest(entry); l.owns(item) && forms != nil {
			lowered := value.Edits{Set: forms[min(form, len(forms)-1)]}.Onto(entry.Stored)
			items[i] = withConditions(item.(value.Object), lowered.Conditions)
		}
	}
	return items
}

// decider is one decision in the making.
type decider struct {
	list *List
	in   decide.Input
	Decision
}

func (d *decider) add(entry value.Object, edits value.Edits) {
	in := d.list.input(d.in, entry, edits)
	next := decide.Decide(in)
	if d.Unhealthy = d.Unhealthy || !next.Healthy; d.Fault == nil && in.Outcome.Ending == decide.Succeeded {
		d.Fault = in.CheckComputed(next.Healthy)
	}
	if !next.Equal(in.Stored) {
		entry = withConditions(entry, next.Conditions)
	}
	if len(next.Conditions) > 0 { // the schema asks for one
		d.List = append(d.List, entry)
	}
}

// respelt gives an entry its reference as the spec now has it, which is what readers look for.
func (l *List) respelt(entry, ref value.Object) value.Object {
	if fmt.Sprint(spelling(l.refOf(entry))) == fmt.Sprint(spelling(ref)) {
		return entry
	}
	entry = maps.Clone(entry)
	entry[refKeys[l.Key]] = ref
	return entry
}

func describesLater(entry any, in decide.Input) bool {
	return slices.ContainsFunc(conditionsOf(entry).Conditions, func(c metav1.Condition) bool {
		return in.Generation < c.ObservedGeneration && c.ObservedGeneration <= in.Latest.GetGeneration()
	})
}

func (l *List) sameButMessages(a, b any) bool {
	return value.Equal(l.refOf(a), l.refOf(b)) && slices.EqualFunc(conditionsOf(a).Conditions, conditionsOf(b).Conditions, func(a, b metav1.Condition) bool {
		a.Message = b.Message
		return value.Same(&a, &b)
	})
}

// checkEdits fails if the function has written one of its entries into the list, since that is not stored.
func (l *List) checkEdits(edits value.Fields) error {
	for _, item := range l.in(edits.After) {
		had := func(before any) bool {
			return slices.ContainsFunc(l.in(before), func(old any) bool { return value.Equal(old, item) })
		}
		if l.owns(item) && !slices.ContainsFunc(edits.Before, had) {
			return fmt.Errorf("the reconcile function edited status.%s, but the guard keeps that list: mark conditions on what status.Parent returns", l.Key)
		}
	}
	return nil
}
