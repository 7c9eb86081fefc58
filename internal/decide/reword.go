package decide

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
)

// Reword returns the decided conditions with the wording that a user's function
// has given them in edited, or says how that went beyond wording. The reasons of
// the fixed types are read back by the library, so they stay.
func (in *Input) Reword(decided, edited []metav1.Condition, fixed []string) ([]metav1.Condition, error) {
	for i, c := range edited {
		if fields.FindNear(decided, i, c.Type) == nil {
			return nil, fmt.Errorf("added the condition %s: mark it in the reconcile function, or list it in Options.AlwaysPresent", c.Type)
		}
	}
	next := slices.Clone(decided)
	for i := range next {
		c := &next[i]
		edit := fields.Edit(edited, decided, c.Type)
		switch {
		case edit == nil:
			return nil, fmt.Errorf("removed the condition %s: list it in Options.Retired", c.Type)
		case edit.Status != c.Status && (c.Type != in.Summary || c.Status != metav1.ConditionUnknown || edit.Status != metav1.ConditionFalse):
			return nil, fmt.Errorf("changed %s from %s to %s: change only reasons, messages and other status fields", c.Type, c.Status, edit.Status)
		case verdictOf(edit) == verdictOf(c), in.MayBeAnothers(c):
			continue
		}
		before := *c
		c.Status, c.Reason, c.Message = edit.Status, edit.Reason, edit.Message
		in.repair(c)
		stored := fields.Find(in.Stored.Conditions, c.Type)
		result := before.Reason == reasonCompleted && stored != nil && stored.Reason == reasonCompleted && !in.Computes(c.Type)
		if result || slices.Contains(fixed, c.Type) || in.IsFailure(c) != in.IsFailure(&before) ||
			in.isPlaceholder(c) != in.isPlaceholder(&before) || in.isOverdue(c) != in.isOverdue(&before) {
			c.Reason = before.Reason
		}
	}
	if !slices.EqualFunc(next, decided, func(a, b metav1.Condition) bool { return a.Status == b.Status }) {
		in.setTransitionTimes(next)
	}
	if len(in.Stored.Conditions) == 0 { // after that, moving an entry could take it from another writer
		place := func(c metav1.Condition) int {
			return slices.IndexFunc(edited, func(edit metav1.Condition) bool { return edit.Type == c.Type })
		}
		slices.SortFunc(next, func(a, b metav1.Condition) int { return place(a) - place(b) })
	}
	return next, nil
}

// MayBeAnothers reports whether a decided condition may be as another writer left it.
func (in *Input) MayBeAnothers(c *metav1.Condition) bool {
	role := in.Role(c.Type)
	return role <= Unstamped || role == Shared && fields.Same(c, fields.Find(in.Stored.Conditions, c.Type))
}

// RewordedAgain returns the types whose stored wording was decided on again, and
// has been reworded even so. A function that adds to a message would add to
// those in every write.
func (in *Input) RewordedAgain(decided, reworded []metav1.Condition) (types []string) {
	for i := range reworded {
		if verdictOf(&decided[i]) == verdictOf(&reworded[i]) {
			continue
		}
		if stored := fields.Find(in.Stored.Conditions, decided[i].Type); stored != nil && verdictOf(stored) == verdictOf(&decided[i]) {
			types = append(types, stored.Type)
		}
	}
	return types
}
