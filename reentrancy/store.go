package reentrancy

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
)

// store writes pending status. Acting says that Do comes next.
func (s *step[T, P]) store(ctx context.Context, acting bool) (stored bool, err error) {
	if s.guarded != nil {
		occasion := running.ByOperation
		if acting {
			occasion = running.BeforeActing
		}
		return s.tolerate(ctx, s.guarded.Guard.Flush(ctx, occasion))
	}
	if s.before == nil || fields.Of(s.obj).SameStatus(s.before, s.obj) {
		return true, nil
	}
	w := plan.Write{Drafter: unguarded{}, Owner: s.owner()}
	if s.session.Flush(ctx, &w); w.Err != nil {
		return s.tolerate(ctx, fmt.Errorf("storing status: %w", w.Err))
	}
	s.snapshot()
	return true, nil
}

// tolerate keeps a status that can never be stored from trapping a deletion.
func (s *step[T, P]) tolerate(ctx context.Context, err error) (stored bool, _ error) {
	if s.obj.GetDeletionTimestamp() != nil && answer.Permanent(err) {
		log.FromContext(ctx).Error(err, "Could not store the state of an operation on a deleting object")
		return false, nil
	}
	return err == nil, err
}

func (s *step[T, P]) snapshot() {
	if layout := fields.Of(s.obj); s.guarded == nil && layout.HasStatus() {
		s.before = layout.Snapshot(s.obj)
	}
}

// owner says which conditions every write checks.
func (s *step[T, P]) owner() *decide.Owner {
	if s.guarded != nil {
		return &s.guarded.Owner
	}
	return &decide.Owner{Rules: &decide.Rules{}, Claims: []string{s.options.Condition}}
}

// unguarded is the plan.Drafter of an operation that runs without a guard. It
// stores the edits as they are.
type unguarded struct{}

func (unguarded) Draft(s plan.Situation) plan.Draft {
	next, err := edge.Build(s.Stored, s.Edits.Onto(s.Stored.State), s.Edits)
	return plan.Draft{Version: next, Err: err}
}
