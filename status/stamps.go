package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
)

// Replaced implements writer.Author.
func (p *pass) Replaced(selected func(*metav1.Condition) bool) {
	in := p.input(decide.Outcome{})
	p.stampInputs(&in, selected)
}

func (p *pass) stampInputs(in *decide.Input, selected func(*metav1.Condition) bool) {
	if !p.layout.HasStamps() && in.Stored.Observed <= in.Generation {
		return // marks stand in for stamps, except in a status that came from a backup
	}
	if in.StampInputs(fields.State{Conditions: in.Edits, Observed: p.layout.Observed(p.obj)}, selected) {
		p.layout.SetConditions(p.obj, in.Edits)
		p.stamped = firstOf(p.layout.Conditions(p.obj))
	}
}

// restampIfReread is for a body that has read its object again and got the same
// version, which takes away the stamps that are only in memory. An edit in place
// keeps the list, and a read does not.
func (p *pass) restampIfReread() {
	if p.stamped == nil || p.stamped == firstOf(p.layout.Conditions(p.obj)) {
		return
	}
	stored := p.session.Stored()
	p.Replaced(func(c *metav1.Condition) bool {
		unedited := c.ObservedGeneration == 0 && fields.Same(c, fields.Find(stored.Conditions, c.Type))
		if unedited && p.outcome.Ending == decide.Succeeded && stored.Observed != p.session.Generation() {
			p.RequeueWithin(time.Second) // the body may have set it again, with no stamp
		}
		return unedited
	})
}

func firstOf(list []metav1.Condition) *metav1.Condition {
	if len(list) == 0 {
		return nil
	}
	return &list[0]
}
