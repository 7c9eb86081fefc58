package status

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// store records an outcome with the pending edits. The writer asks for a draft,
// and again after each merge.
func (p *pass) store(ctx context.Context, o outcome) error {
	p.outcome, p.settled = o, false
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
	if p.derive != nil && err == nil && kindOf[p.outcome.Ending] != OutcomeUndecided {
		p.session.SetStoredOutcome(p.outcome.hash())
	}
	if result == writer.Postponed && o.EndsPass() {
		p.session.Revert(p)
		if !p.outcome.Failure() { // a failure comes back by backoff, or is not meant to
			p.RequeueWithin(writer.RewordInterval)
		}
	}
	return err
}

// Draft implements writer.Author.
func (p *pass) Draft() writer.Draft {
	if p.faults.fieldsOnly {
		return writer.Draft{State: p.session.Stored()}
	}
	if p.outcome.Ending == decide.Succeeded && p.session.Standing() == writer.Retry {
		p.outcome = ended(decide.Conflicted)
	}
	draft := p.draft()
	if p.faults.first != nil && p.outcome.EndsPass() && !p.outcome.Failure() {
		p.outcome = p.faultOutcome()
		draft = p.draft()
	}
	return draft
}

func (p *pass) draft() writer.Draft {
	in := p.input(p.outcome.Outcome)
	if !p.Primary {
		p.logForeignEdits(in)
	}
	if tolerated := p.outcome.Ending == decide.Tolerated; tolerated || !p.Primary {
		// Where the stored entry stands, so do its keys that the decider does not see.
		p.session.RevertExtras(func(conditionType string) bool {
			return p.Role(conditionType) == decide.Foreign || tolerated && !slices.Contains(p.Claims, conditionType)
		})
	}
	decision := p.decider.Decide(in)
	p.layout.Fit(decision.Conditions)
	p.noteFault("Options.Summarize", decision.Panic)
	if p.healthy = decision.Healthy; decision.Expired && p.marks != nil && p.outcome.Ending == decide.Succeeded {
		p.RequeueWithin(time.Second) // the body may have set the input in a way that did not show
	}
	limited := p.outcome.limit == always || p.outcome.limit == whileUnhealthy && !decision.Healthy
	draft := writer.Draft{State: decision.State, DryRunFirst: decision.DryRunFirst, Limited: limited}
	if p.derive != nil && !p.faults.underived {
		p.deriveDraft(&draft)
		// What follows from another outcome is news, even if the conditions differ only in wording.
		draft.Limited = draft.Limited && (kindOf[p.outcome.Ending] == OutcomeUndecided || p.outcome.hash() == p.session.StoredOutcome())
	}
	draft.Conditions = in.Fit(draft.Conditions) // last, since Options.Derive may have replaced the reasons
	return draft
}

// input is built field by field, which spares every pass two copies of it.
func (p *pass) input(o decide.Outcome) (in decide.Input) {
	in.Owner, in.Outcome, in.HeldBy, in.Now = p.Owner, o, p.asks.heldBy, time.Now
	in.Stored, in.Edits = p.session.Stored(), p.layout.Conditions(p.obj)
	in.Generation, in.Latest = p.session.Generation(), p.session.Latest()
	in.NoObserved, in.NoStamps = !p.layout.HasObserved(), !p.layout.HasStamps()
	if p.session.KnowsDifferences() {
		in.NoObserved, in.NoStamps = in.NoObserved || p.session.DropsObserved(), in.NoStamps || p.session.DropsStamps()
		in.Limits = p.session.Limits()
	}
	if p.Observed == decide.SetByBody {
		in.EditedObserved = p.layout.Observed(p.obj)
	}
	if p.marks != nil {
		in.Unproven = p.unproven(in.Edits, in.Stored.Conditions)
	}
	return in
}

func (p *pass) logForeignEdits(in decide.Input) {
	for i := range in.Edits {
		if edit := &in.Edits[i]; p.Role(edit.Type) == decide.Foreign && !fields.Same(edit, fields.Find(in.Stored.Conditions, edit.Type)) {
			log.FromContext(&p.ctx).Info("A secondary guard stores only its own conditions; declare this one in its set", "condition", edit.Type)
		}
	}
}
