package writer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/merge"
)

// Author is the party whose status a session stores.
type Author interface {
	merge.Owner
	// Draft returns the state to store with the other fields in memory. It is
	// asked again whenever the session learns something from the server.
	Draft() Draft
	// IsExtra reports whether the author adds a condition of its own accord, and
	// leaves it out if [Session.Limits] says so.
	IsExtra(conditionType string) bool
	// Replaced says that the selected conditions in memory have been replaced
	// with the server's.
	Replaced(selected func(*metav1.Condition) bool)
	// Wrote says how a request ended.
	Wrote(context.Context, Write)
}

// Draft is a state that an author wants stored.
type Draft struct {
	fields.State
	// Derived, if set, has the rest of the status, in place of the object in memory.
	Derived metav1.Object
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
// object that is gone, or filtered out, is no error.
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
		case s.standing >= FilteredOut:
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
	if s.ChangesNothing(draft) {
		s.putInMemory(draft)
		return Unsent, nil
	}
	next, change := s.prepare(author, draft)
	if draft.DryRunFirst || change == lostBefore {
		request := statusRequest{Session: s, next: next, options: []client.SubResourcePatchOption{client.DryRunAll}}
		reply, err := request.send(ctx)
		if result, tried, err := s.concede(ctx, author, next, err); tried {
			return result, err
		}
		if err != nil {
			return Unsent, s.statusFailed(ctx, author, nil, err)
		}
		if err := s.checkDryRun(author, next, reply); err != nil {
			return Unsent, err
		}
		draft = author.Draft()
		next, change = s.prepare(author, draft)
	}
	switch {
	case change == nothing:
		s.putInMemory(draft)
		return Unsent, nil
	case change == wording && draft.Limited && !s.memory.mayReword(s.obj):
		return Postponed, nil
	}
	request := statusRequest{Session: s, next: next}
	reply, err := request.send(ctx)
	if result, tried, err := s.concede(ctx, author, next, err); tried {
		return result, err
	}
	if err != nil {
		return Unsent, s.statusFailed(ctx, author, next, err)
	}
	if change == substance && draft.Limited {
		// A new cause gets a new allowance, or a rollout's progress would wait for the Job's before it.
		s.remember(func(r *record) { r.rewords = nil })
	}
	s.putInMemory(draft)
	return Stored, s.accept(ctx, author, next, reply)
}

// ChangesNothing reports whether a draft stands for the stored status.
func (s *Session) ChangesNothing(draft Draft) bool {
	return draft.Equal(s.Stored()) && s.sameRest(s.sourceOf(draft), s.base)
}

// prepare returns the status that a draft stands for, and how much it changes.
func (s *Session) prepare(author Author, draft Draft) (metav1.Object, change) {
	next := s.withState(s.sourceOf(draft), draft.State)
	change := s.changeKind(author, next, draft.Limited)
	if change == substance && draft.Derived != nil && draft.Limited && s.changeKind(author, s.withState(s.obj, draft.State), true) == wording {
		change = wording // a field that is derived from a message changes as often as that does
	}
	return next, change
}

func (s *Session) sourceOf(draft Draft) metav1.Object {
	if draft.Derived != nil {
		return draft.Derived
	}
	return s.obj
}

// sameRest compares all of two statuses that a [fields.State] does not hold.
func (s *Session) sameRest(a, b metav1.Object) bool {
	return s.layout.SameFields(a, b) && (s.layout.SameExtras(a, b) || diff.Equal(s.timelessExtras(a), s.timelessExtras(b)))
}

func (s *Session) putInMemory(draft Draft) {
	if draft.Derived != nil && !s.sameRest(s.obj, draft.Derived) {
		s.layout.Restore(s.obj, draft.Derived)
	}
	s.layout.SetState(s.obj, draft.State)
}

// checkDryRun learns from a dry run what the server would make of next.
func (s *Session) checkDryRun(author Author, next metav1.Object, reply client.Object) error {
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
		case s.standing >= FilteredOut:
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
