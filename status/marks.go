package status

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
)

// marks find out which inputs the body has set, where the condition type has no
// stamp and the stored inputs are from an earlier generation.
//
// Setting a condition to the value that it has leaves no trace. So while the
// body runs, the messages of those inputs end in a flag, which any setter
// overwrites. Bodies branch on a status or a reason, so those are left alone. An
// input that is missed is stored as Unknown, and the next pass's mark is then a
// change.
//
// Reading the object again takes the flags off too. To tell that from a setter,
// the summary is flagged as well, and each time is a tick later, which setters keep.
type marks struct {
	// flagged are the conditions as they were before they got the flag.
	flagged []metav1.Condition
	// set are the values that the body has given to inputs in this pass.
	set []metav1.Condition
}

// Neither does any harm if the body's own status write stores it.
const (
	flag = " "
	tick = time.Nanosecond
)

func (m *marks) hasSet(c *metav1.Condition) bool {
	return slices.ContainsFunc(m.set, func(set metav1.Condition) bool { return set.Type == c.Type && set.Status == c.Status })
}

func (p *pass) flagInputs() {
	if p.marks == nil || !p.layout.HasMessages() {
		return
	}
	list := slices.Clone(p.layout.Conditions(p.obj))
	for i := range list {
		c := &list[i]
		if (c.Type == p.Summary || p.Role(c.Type) == decide.Declared && !p.marks.hasSet(c)) && !strings.HasSuffix(c.Message, flag) {
			p.marks.flagged = append(p.marks.flagged, *c)
			if c.Message += flag; !c.LastTransitionTime.IsZero() {
				c.LastTransitionTime.Time = c.LastTransitionTime.Add(tick)
			}
		}
	}
	p.layout.SetConditions(p.obj, list)
}

// collectMarks notes the inputs that the body has set, and takes the flags off.
// It comes before anything else looks at the body's edits.
func (p *pass) collectMarks() {
	if p.marks == nil {
		return
	}
	list, stored := slices.Clone(p.layout.Conditions(p.obj)), p.session.Stored().Conditions
	var overwritten []metav1.Condition
	sameList := false
	for i := range list {
		c := &list[i]
		if before := fields.Find(p.marks.flagged, c.Type); before != nil {
			if c.LastTransitionTime.Sub(before.LastTransitionTime.Time) == tick {
				c.LastTransitionTime, sameList = before.LastTransitionTime, true
			}
			if c.Message == before.Message+flag {
				c.Message, sameList = before.Message, true
			} else {
				overwritten = append(overwritten, *c)
			}
		}
		if !p.session.HoldsOlderCopy() && !slices.ContainsFunc(stored, func(old metav1.Condition) bool { return sameContent(&old, c) }) {
			p.marks.set = append(p.marks.set, *c)
		}
	}
	if sameList {
		p.marks.set = append(p.marks.set, overwritten...)
	}
	p.marks.flagged = nil
	p.layout.SetState(p.obj, fields.State{Conditions: list, Observed: p.layout.Observed(p.obj)})
}

func sameContent(a, b *metav1.Condition) bool {
	return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

// unproven returns the inputs that the body has not set. An operation vouches
// for its own condition.
func (p *pass) unproven(edits, stored []metav1.Condition) (types []string) {
	for _, member := range p.Members {
		c := fields.Edit(edits, stored, member.Type)
		if c != nil && p.Role(c.Type) == decide.Declared && !p.marks.hasSet(c) && p.asks.reserved[c.Type] == "" {
			types = append(types, c.Type)
		}
	}
	return types
}
