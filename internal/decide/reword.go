package decide

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// Reword returns the decided conditions with the wording that a user's function has given
// them in edited, or says how that went beyond wording.
func (in *Input) Reword(decided, edited value.State) ([]metav1.Condition, error) {
	edits := value.ConditionEdits(decided, edited, nil)
	for _, c := range edits.Set.Conditions {
		if decided.Find(c.Type) == nil {
			return nil, fmt.Errorf("added the condition %s: mark it in the reconcile function, or list it in Options.AlwaysPresent", c.Type)
		}
	}
	next := slices.Clone(decided.Conditions)
	for i := range next {
		c := &next[i]
		edit := cmp.Or(edits.Set.Find(c.Type), c)
		switch {
		case edits.Removed[c.Type]:
			return nil, fmt.Errorf("removed the condition %s: list it in Options.Retired", c.Type)
		case edit.Status != c.Status && (c.Type != in.Summary || c.Status != metav1.ConditionUnknown || edit.Status != metav1.ConditionFalse):
			return nil, fmt.Errorf("changed %s from %s to %s: change only reasons, messages and other status fields", c.Type, c.Status, edit.Status)
		case verdictOf(edit) == verdictOf(c), in.MayBeAnothers(c), in.IsSettled(c.Type):
			continue
		}
		before := *c
		c.Status, c.Reason, c.Message = edit.Status, edit.Reason, edit.Message
		in.repair(c)
		stored := in.Stored.Find(c.Type)
		result := before.Reason == reasonCompleted && stored != nil && stored.Reason == reasonCompleted && !in.Computes(c.Type)
		// The library reads these reasons back.
		if result || in.Operations[c.Type] != "" || in.IsFailure(c) != in.IsFailure(&before) ||
			in.isPlaceholder(c) != in.isPlaceholder(&before) || in.isOverdue(c) != in.isOverdue(&before) {
			c.Reason = before.Reason
		}
	}
	if !slices.EqualFunc(next, decided.Conditions, func(a, b metav1.Condition) bool { return a.Status == b.Status }) {
		in.setTransitionTimes(value.State{Conditions: next})
	}
	if len(in.Stored.Conditions) == 0 { // after that, moving an entry could take it from another writer
		places := map[string]int{}
		for i, c := range slices.Backward(edited.Conditions) {
			places[c.Type] = i
		}
		slices.SortFunc(next, func(a, b metav1.Condition) int { return places[a.Type] - places[b.Type] })
	}
	return next, nil
}

// MayBeAnothers reports whether a decided condition may be as another writer left it.
func (in *Input) MayBeAnothers(c *metav1.Condition) bool {
	role := in.Role(c.Type)
	return role <= ByOthers || role == Shared && value.Same(c, in.Stored.Find(c.Type))
}

// RewordsStored reports whether any stored wording was decided on again, and has been reworded
// even so. A function that adds to a message would add to that in every write.
func (in *Input) RewordsStored(decided, reworded []metav1.Condition) bool {
	for i := range reworded {
		if !value.Alike(&decided[i], &reworded[i]) && value.Alike(&decided[i], in.Stored.Find(decided[i].Type)) {
			return true
		}
	}
	return false
}
