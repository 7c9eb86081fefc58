package status

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// store records an outcome with the pending edits. The writer asks for a draft,
// and again after each merge.
func (p *pass) store(ctx context.Context, o outcome) error {
	p.outcome = o
	p.restampIfReread()
	droppedStamps := p.session.DropsStamps()
	result, err := p.session.StoreStatus(ctx, p, writer.Attempts)
	if err == nil && !droppedStamps && p.session.DropsStamps() {
		// The draft counted on stamps, and may have left a stale input looking fresh.
		result, err = p.session.StoreStatus(ctx, p, writer.Attempts)
	}
	if err == nil && result == writer.Unsent {
		p.reportFound(ctx)
	}
	if result == writer.Postponed && o.endsPass() {
		p.session.Revert(p)
		if !o.Failure() { // a failure comes back by backoff, or is not meant to
			p.RequeueWithin(writer.RewordInterval)
		}
	}
	return err
}

// Draft implements writer.Author.
func (p *pass) Draft() writer.Draft {
	if p.outcome.Ending == decide.Succeeded && p.session.Standing() == writer.Retry {
		p.outcome = ended(decide.Interrupted)
	}
	in := p.input(p.outcome.Outcome)
	if !p.Primary {
		p.logForeignEdits(in)
	}
	decision := p.decider.Decide(in)
	limited := p.outcome.limit == always || p.outcome.limit == whileUnhealthy && !decision.Healthy
	return writer.Draft{State: decision.State, DryRunFirst: decision.DryRunFirst, Limited: limited}
}

// Replaced implements writer.Author.
func (p *pass) Replaced(selected func(*metav1.Condition) bool) {
	in := p.input(decide.Outcome{})
	p.stampInputs(&in, selected)
}

func (p *pass) stampInputs(in *decide.Input, selected func(*metav1.Condition) bool) {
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

func (p *pass) input(o decide.Outcome) decide.Input {
	return decide.Input{
		Owner: p.Owner, Stored: p.session.Stored(), Edits: p.layout.Conditions(p.obj), Outcome: o,
		Generation: p.session.Generation(), Latest: p.session.Latest(), HeldBy: p.asks.heldBy,
		NoObserved: !p.layout.HasObserved() || p.session.DropsObserved(), NoStamps: p.session.DropsStamps(),
		Now: time.Now,
	}
}

func (p *pass) logForeignEdits(in decide.Input) {
	for i := range in.Edits {
		if edit := &in.Edits[i]; p.Role(edit.Type) == decide.Foreign && !fields.Same(edit, fields.Find(in.Stored.Conditions, edit.Type)) {
			log.FromContext(&p.ctx).Info("A secondary guard stores only its own conditions; declare this one in its set", "condition", edit.Type)
		}
	}
}
