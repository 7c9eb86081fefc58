package session

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// Current returns the newest copy that the server is known to have. It reads only if the
// function has got hold of one that the session has not seen.
func (s *Session) Current(ctx context.Context, api wire.API) (client.Object, error) {
	if s.handout == nil && s.Object.GetResourceVersion() != s.Began.GetResourceVersion() || s.handout != nil && s.handout.NeedsRead(s.Stored) {
		if err := s.read(ctx, api, plan.AfterFinal+1); err != nil {
			return nil, err
		}
	}
	return s.Latest(), nil
}

// Seen returns the server's copy that the function is working on, as far as the session has it.
func (s *Session) Seen() metav1.Object {
	switch {
	case s.Stored.GetResourceVersion() == s.Object.GetResourceVersion():
		return s.Stored.Object
	case s.handout == nil:
		return s.Began.Object
	case s.handout.NeedsRead(s.Stored):
		return edge.Take(s.Object, false).Object
	}
	return s.handout.Origin().Object
}

// Unstored returns the finalizers that the function's object has, and no known version.
func (s *Session) Unstored() (names []string) {
	for _, name := range s.Object.GetFinalizers() {
		if !slices.Contains(s.Began.GetFinalizers(), name) && !slices.Contains(s.Stored.GetFinalizers(), name) {
			names = append(names, name)
		}
	}
	return names
}

// OnlyStatusChanged reports whether a newer copy has the spec and metadata that the function
// has, or that it had before it set defaults in memory.
func (s *Session) OnlyStatusChanged(newer metav1.Object) bool {
	return plan.OnlyStatusChanged(s.Object, newer) || plan.OnlyStatusChanged(s.Seen(), newer)
}

// EditMetadata carries out a plan through api, starting from first. The caller mirrors the
// change in memory.
func (s *Session) EditMetadata(ctx context.Context, api wire.API, first metav1.Object, m *plan.Metadata) error {
	// The function may have read its object again, and the write may be locked to that.
	switch {
	case s.Standing == plan.FilteredOut:
		return answer.ErrFilteredOut
	case s.Object.GetUID() != s.Stored.GetUID():
		s.Standing = plan.Deleted
		return answer.Gone(s.Object)
	case s.handout != nil && s.handout.Reread() && s.ask(s.Object) != nil:
		return answer.ErrFilteredOut
	}
	m.Facts = &s.Facts
	s.Run(ctx, api, m.Start(first))
	return m.Err
}

// PatchObject stores what edited, a copy of the function's object, changes in its spec and
// metadata. The object then takes all of the reply but its status. Writers of status alone
// are no conflict.
func (s *Session) PatchObject(ctx context.Context, edited client.Object) error {
	before, errBefore := withoutStatus(s.Object)
	after, errAfter := withoutStatus(edited)
	if err := errors.Join(errBefore, errAfter); err != nil || value.Equal(before, after) {
		return err
	}
	patch, _ := value.MergePatch(before, after, nil)
	m := &plan.Metadata{Reserve: s.Allow(), Editor: func(current metav1.Object, failed error) (*plan.Edit, error) {
		// A merge patch would replace the list of owners too.
		sameOwners := equality.Semantic.DeepEqual(s.Object.GetOwnerReferences(), current.GetOwnerReferences())
		if failed != nil && (!apierrors.IsConflict(failed) || !s.OnlyStatusChanged(current) || !sameOwners) {
			return nil, failed
		}
		return &plan.Edit{Merge: patch, Check: func(reply metav1.Object) error { return checkKept(before, after, reply) }}, nil
	}}
	err := s.EditMetadata(ctx, s.API, s.Object, m)
	if m.Reply == nil {
		return err
	}
	// A finalizer that is only in memory stays there, for the guard to find.
	unstored := slices.DeleteFunc(s.Unstored(), func(name string) bool { return !slices.Contains(edited.GetFinalizers(), name) })
	if s.handout.TakeAllButStatus(m.Sent.Lock, m.Reply); len(unstored) > 0 {
		s.Object.SetFinalizers(append(s.Object.GetFinalizers(), unstored...))
	}
	return errors.Join(err, s.ask(s.Latest()))
}

func withoutStatus(obj metav1.Object) (value.Object, error) {
	var content value.Object
	err := fields.Convert(fields.Of(obj).WithStatus(obj, fields.Of(obj).New()), &content)
	delete(content, "status")
	// Removing a last key must not remove the map, which may have keys that a cache strips.
	metadata := value.Object{"labels": value.Object{}, "annotations": value.Object{}}
	own, _ := content["metadata"].(value.Object)
	if maps.Copy(metadata, own); err == nil {
		content["metadata"] = metadata
	}
	return content, err
}

func checkKept(before, after value.Object, reply metav1.Object) error {
	stored, err := withoutStatus(reply)
	var dropped []string
	for _, loss := range value.Lost("", before, after, stored) {
		if loss.How == value.Dropped {
			dropped = append(dropped, strings.TrimPrefix(loss.Path, "."))
		}
	}
	if err == nil && dropped != nil {
		err = answer.NotKept(strings.Join(dropped, ", "))
	}
	return err
}
