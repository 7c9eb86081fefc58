package reentrancy

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
)

// store writes pending status. Acting says that Do comes next.
func (s *step[T, P]) store(ctx context.Context, acting bool) (stored bool, err error) {
	if s.pass != nil {
		return s.tolerate(ctx, s.pass.StoreOperation(ctx, acting))
	}
	if s.before == nil || fields.Of(s.obj).SameStatus(s.before, s.obj) {
		return true, nil
	}
	if _, err = s.session.StoreStatus(ctx, unguarded{s.obj, s.options.Condition}, 1); err == nil && s.session.Standing() == writer.Deleted {
		err = writer.Gone(s.obj)
	}
	if err != nil {
		return s.tolerate(ctx, fmt.Errorf("storing status: %w", err))
	}
	s.snapshot()
	return true, nil
}

// tolerate keeps a status that can never be stored from trapping a deletion.
func (s *step[T, P]) tolerate(ctx context.Context, err error) (stored bool, _ error) {
	if s.obj.GetDeletionTimestamp() != nil && writer.Permanent(err) {
		log.FromContext(ctx).Error(err, "Could not store the state of an operation on a deleting object")
		return false, nil
	}
	return err == nil, err
}

func (s *step[T, P]) snapshot() {
	if layout := fields.Of(s.obj); s.pass == nil && layout.HasStatus() {
		s.before = layout.Snapshot(s.obj)
	}
}

// unguarded is the writer.Author of an operation that runs without a guard. It
// stores the status as it is in memory.
type unguarded struct {
	obj       client.Object
	condition string
}

func (u unguarded) Draft() writer.Draft            { return writer.Draft{State: fields.Of(u.obj).State(u.obj)} }
func (u unguarded) Owns(conditionType string) bool { return conditionType == u.condition }

func (unguarded) Computes(string) bool                  { return false }
func (unguarded) IsExtra(string) bool                   { return false }
func (unguarded) OwnsObserved() bool                    { return false }
func (unguarded) Replaced(func(*metav1.Condition) bool) {}
func (unguarded) Wrote(context.Context, writer.Write)   {}
