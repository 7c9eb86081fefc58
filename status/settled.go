package status

import (
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/decide"
)

// This file is the short way through the commonest pass: one that finds a healthy
// status for this generation, and succeeds without changing it.

func (p *pass) beginsSettled() bool {
	return p.derive == nil && p.layout.HasStamps() && p.obj.GetDeletionTimestamp() == nil && !p.session.KnowsDifferences() &&
		p.Settled(p.session.Stored(), p.session.Generation(), p.layout.HasObserved())
}

func (p *pass) stillSettled() bool {
	return p.settled && p.faults.first == nil && p.session.Untouched()
}

// endSettled is end for a success that has left a settled status as it was.
func (p *pass) endSettled(result reconcile.Result) (reconcile.Result, error) {
	p.outcome.Ending, p.healthy = decide.Succeeded, true
	p.recordHistory(p.outcome, nil)
	p.session.SetEchoes(nil)
	p.session.Close()
	return p.outcome.answer(result, nil, nil, p.asks.requeue)
}
