package edge

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// Parent shows the entry for one parent as an object with conditions, and is watched like one.
type Parent struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`

	identity string
	ref      value.Object
	handout  *Handout
}

// Parent returns the same entry for an identity until the reconcile ends. A new one has the given state.
// A flush does not renew it: its edits stay, and go on whatever is stored.
func (h *Handout) Parent(identity string, ref value.Object, generation int64, state func() value.State) *Parent {
	if i := slices.IndexFunc(h.parents, func(p *Parent) bool { return p.identity == identity }); i >= 0 {
		return h.parents[i]
	}
	name, _ := ref["name"].(string)
	entry, origin := &Parent{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: generation}, identity: identity, ref: ref}, &Parent{}
	origin.Status.Conditions = state().Conditions
	entry.Status.Conditions = slices.Clone(origin.Status.Conditions)
	entry.handout = Hand(entry, Version(origin))
	entry.handout.Give(entry.handout.state, generation, false)
	h.parents = append(h.parents, entry)
	return entry
}

func (p *Parent) edits() value.Edits {
	now := p.handout.layout.State(p)
	return p.handout.sinceHandout(now, p.handout.source(now))
}
