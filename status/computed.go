package status

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
)

// computedEdits watches for a body that reports trouble in a condition which
// only the guard sets. Such an edit is never stored.
type computedEdits struct {
	// left has the conditions as the guard last left them in memory. They are no
	// edits, even if the server did not store them so.
	left      []metav1.Condition
	unhealthy *metav1.Condition
}

// noteComputedEdits must look before each write, which undoes such edits.
func (p *pass) noteComputedEdits() {
	if p.session.HoldsOlderCopy() {
		return // its conditions are the cache's, not the body's
	}
	given := func() []metav1.Condition { return slices.Concat(p.session.Stored().Conditions, p.computed.left) }
	if found := p.UnhealthyEdit(p.layout.Conditions(p.obj), given); found != nil {
		p.computed.unhealthy = found
	}
}

func (p *pass) noteLeftInMemory() { p.computed.left = slices.Clone(p.layout.Conditions(p.obj)) }

// checkComputedEdits returns an error for a body that returned nil, if dropping
// its edit in silence would make the object look better than the body said.
func (p *pass) checkComputedEdits() error {
	p.noteComputedEdits()
	found := p.computed.unhealthy
	if found == nil || p.session.Latest().GetDeletionTimestamp() != nil {
		return nil
	}
	fix := "mark a declared input, or return status.Waiting"
	switch found.Type {
	case ConditionStalled:
		fix = "return reconcile.TerminalError"
	case ConditionPaused:
		fix = "return status.Paused"
	case p.Failure:
		fix = "return the error, or use another reason"
	default:
		if !p.decider.Decide(p.input(decide.Outcome{Ending: decide.Succeeded})).Healthy {
			return nil
		}
	}
	return fmt.Errorf("the reconcile function marked %s as %s (%s), but the guard computes that condition: %s", found.Type, found.Status, found.Reason, fix)
}
