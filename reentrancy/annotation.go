package reentrancy

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

const annotationsPath = "/metadata/annotations"

// replace changes the marker on exactly the version of the object in memory.
func (s *step[T, P]) replace(ctx context.Context, text string) error {
	key := s.options.Key
	err := s.edit(ctx, func(current client.Object, failed error) (*plan.Edit, error) {
		switch {
		case failed == nil:
			return &plan.Edit{Operations: []value.Operation{value.Replace(s.path(), text)}, Check: s.wantMarker(text)}, nil
		case !apierrors.IsConflict(failed) && current.GetAnnotations()[key] == text:
			return nil, nil // it landed, and only the reply was lost
		}
		return nil, failed
	})
	if err == nil {
		s.setInMemory(s.obj, &text)
	}
	return err
}

// edit writes metadata. The first attempt is for the object in memory, on which the step has decided.
func (s *step[T, P]) edit(ctx context.Context, editor func(current client.Object, failed error) (*plan.Edit, error)) error {
	return s.session.EditMetadata(ctx, s.api, s.obj, &plan.Metadata{Reserve: s.session.Allow(), Editor: func(current metav1.Object, failed error) (*plan.Edit, error) {
		return editor(current.(client.Object), failed)
	}})
}

func holdIf(unlocked bool) plan.Hold {
	if unlocked {
		return plan.DespiteStatus
	}
	return plan.Locked
}

func (s *step[T, P]) path() string { return value.Join(annotationsPath, s.options.Key) }

func (s *step[T, P]) wantMarker(text string) func(metav1.Object) error {
	return func(reply metav1.Object) error {
		if reply.GetAnnotations()[s.options.Key] != text {
			return answer.NotKept("the annotation " + s.options.Key)
		}
		return nil
	}
}

// confirm makes sure that the marker in memory is still the stored one, and
// returns the live copy.
func (s *step[T, P]) confirm(ctx context.Context) (client.Object, error) {
	fresh, err := s.session.Read(ctx, s.api)
	if err == nil && !s.holdsThisRun(fresh) {
		err = s.overtaken()
	}
	return fresh, err
}

// clear removes this run's marker and no other, with any answer to it. If the
// object has changed, it goes ahead only if mayClear accepts the live copy.
func (s *step[T, P]) clear(ctx context.Context, mayClear func(current client.Object) bool) error {
	key, answerable := s.options.Key, s.atMostOnce()
	err := s.edit(ctx, func(current client.Object, failed error) (*plan.Edit, error) {
		text, marked := current.GetAnnotations()[key]
		switch {
		case !marked:
			return nil, nil
		case !s.holdsThisRun(current):
			return nil, s.overtaken()
		case current.GetResourceVersion() != s.obj.GetResourceVersion() && !mayClear(current):
			return nil, answer.Conflict(s.obj, "it has changed since the run's result was decided")
		}
		ops := []value.Operation{value.Test(s.path(), text), value.Remove(s.path())}
		if _, answered := current.GetAnnotations()[s.answerKey()]; answerable && answered {
			ops = append(ops, value.Remove(value.Join(annotationsPath, s.answerKey())))
		}
		return &plan.Edit{
			Operations: ops,
			Hold:       holdIf(apierrors.IsConflict(failed)),
			Check: func(reply metav1.Object) error {
				if s.holdsThisRun(reply) {
					return answer.NotKept("the removal of the annotation " + key)
				}
				return nil
			},
		}, nil
	})
	if err = client.IgnoreNotFound(err); err == nil {
		s.setInMemory(s.obj, nil)
		if answerable {
			setAnnotation(s.obj, s.answerKey(), nil)
		}
	}
	return err
}

func (s *step[T, P]) holdsThisRun(obj metav1.Object) bool { return s.holds(obj, s.outcome.Marker.ID) }

func (s *step[T, P]) holds(obj metav1.Object, id string) bool {
	marker, err := s.format.parse(obj.GetAnnotations()[s.options.Key], obj.GetUID())
	return err == nil && marker.ID == id
}

func (s *step[T, P]) overtaken() error {
	return answer.Conflict(s.obj, "the marker of run "+s.outcome.Marker.ID+" has been cleared or replaced")
}

// setInMemory sets obj's marker, or removes it if value is nil.
func (s *step[T, P]) setInMemory(obj client.Object, text *string) {
	setAnnotation(obj, s.options.Key, text)
}

// copyFrom puts the live marker and its answer in memory, where a cache may
// have stripped them.
func (s *step[T, P]) copyFrom(live client.Object) {
	for _, key := range []string{s.options.Key, s.answerKey()} {
		if text, found := live.GetAnnotations()[key]; found {
			setAnnotation(s.obj, key, &text)
		}
	}
}

// setAnnotation makes a new map, since obj may share its own with a cache.
func setAnnotation(obj client.Object, key string, text *string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	if delete(annotations, key); text != nil {
		annotations[key] = *text
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}

// unmarked returns a copy of obj that Needed can be asked about.
func (s *step[T, P]) unmarked(obj client.Object) T {
	obj = fields.Of(obj).DeepCopy(obj).(client.Object)
	s.setInMemory(obj, nil)
	return obj.(T)
}
