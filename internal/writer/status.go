package writer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/merge"
)

// Author is the party whose status a session stores.
type Author interface {
	merge.Owner
	// Draft returns the state to store with the other fields in memory. It is
	// asked again whenever the session learns something from the server.
	Draft() Draft
	// Replaced says that the selected conditions in memory have been replaced
	// with the server's.
	Replaced(selected func(*metav1.Condition) bool)
	// Wrote says how a request ended.
	Wrote(context.Context, Write)
}

// Draft is a state that an author wants stored.
type Draft struct {
	fields.State
	// DryRunFirst is for a state that would be false if only part of it were kept.
	DryRunFirst bool
	// Limited lets the write be postponed if it only changes wording.
	Limited bool
}

// Write is one request to store a status.
type Write struct {
	Err error
	// The rest is set if Err is nil. Before is the state that Reply replaced, and
	// Dropped has the paths of fields that were sent and are not in it.
	Reply   client.Object
	Before  fields.State
	Dropped []string
}

// Result says what became of a draft.
type Result int

// The values of [Result].
const (
	// Unsent is a draft that would change nothing, or that failed.
	Unsent Result = iota
	// Postponed is a change of wording beyond the limit. The edits stay pending.
	Postponed
	Stored
)

// StoreStatus stores the author's draft with the pending edits, merging them
// with other writers' after each conflict but the last of so many attempts. An
// object that is gone is no error.
func (s *Session) StoreStatus(ctx context.Context, author Author, attempts int) (result Result, err error) {
	stale := s.needsRebase()
	for attempt := 1; ; attempt++ {
		result, err = Unsent, nil
		if stale && s.standing < Superseded {
			err = s.rebase(ctx, author)
		}
		if err == nil && s.standing < Superseded {
			result, err = s.TryStatus(ctx, author)
			// IsConflict(nil) allocates.
			if stale = err != nil && apierrors.IsConflict(err); stale && attempt < attempts {
				continue
			}
		}
		switch {
		case s.standing == Deleted:
			return result, nil
		case err == nil && s.standing >= Retry:
			return result, Conflict(s.obj, s.why)
		}
		return result, err
	}
}

// TryStatus is one attempt of [Session.StoreStatus], on the base as it is.
func (s *Session) TryStatus(ctx context.Context, author Author) (Result, error) {
	draft := author.Draft()
	if draft.Equal(s.Stored()) && s.layout.SameFields(s.obj, s.base) {
		s.layout.SetState(s.obj, draft.State)
		return Unsent, nil
	}
	next := s.withState(s.obj, draft.State)
	change := s.changeKind(author, next, draft.Limited)
	if draft.DryRunFirst || change == lostBefore {
		if err := s.dryRun(ctx, author, next); err != nil {
			return Unsent, err
		}
		draft = author.Draft()
		next = s.withState(s.obj, draft.State)
		change = s.changeKind(author, next, draft.Limited)
	}
	switch {
	case change == nothing:
		s.layout.SetState(s.obj, draft.State)
		return Unsent, nil
	case change == wording && draft.Limited && !s.memory.mayReword(s.obj):
		return Postponed, nil
	}
	request := statusRequest{Session: s, next: next}
	reply, err := request.send(ctx)
	if err != nil {
		return Unsent, s.statusFailed(ctx, author, next, err)
	}
	return Stored, s.accept(ctx, author, next, reply)
}

// dryRun learns from a dry run what the server would make of next.
func (s *Session) dryRun(ctx context.Context, author Author, next metav1.Object) error {
	request := statusRequest{Session: s, next: next, options: []client.SubResourcePatchOption{client.DryRunAll}}
	reply, err := request.send(ctx)
	if err != nil {
		return s.statusFailed(ctx, author, nil, err)
	}
	if reply.GetResourceVersion() == "" {
		return nil // a fake client does not answer a dry run
	}
	s.learn(next, reply)
	return s.checkConditions(author, next, reply)
}

// statusFailed explains the error of a status write. If the write may have
// landed, sent is what it would have stored.
func (s *Session) statusFailed(ctx context.Context, author Author, sent metav1.Object, err error) error {
	if sent != nil && mayHaveLanded(err) {
		s.unanswered = sent
		s.markUnsure()
	}
	if apierrors.IsNotFound(err) {
		switch _, readErr := s.Read(ctx, s.api); {
		case s.standing == Deleted:
			return readErr
		case readErr == nil && Absent(err, s.obj.GetName()):
			err = fmt.Errorf("%w, as the kind has no status subresource: add +kubebuilder:subresource:status to %s and apply its CRD again (on a fake client, use WithStatusSubresource)", errUnfitCRD, fields.Kind(s.obj))
		default:
			err = errors.Join(NotAbsence(err), readErr)
		}
	}
	err = withPermission(err, "get and patch on the status subresource of "+fields.Kind(s.obj))
	author.Wrote(ctx, Write{Err: err})
	return err
}

// withState returns a copy of obj's status with another state.
func (s *Session) withState(obj metav1.Object, state fields.State) metav1.Object {
	status := s.layout.Snapshot(obj)
	s.layout.SetState(status, state)
	return status
}
