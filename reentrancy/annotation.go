package reentrancy

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/writer"
)

const annotationsPath = "/metadata/annotations"

// replace changes the marker on exactly the version of the object in memory.
func (s *step[T, P]) replace(ctx context.Context, value string) error {
	key := s.options.Key
	err := s.session.EditMetadata(ctx, s.api, func(current client.Object, failed error) (*writer.Edit, error) {
		switch {
		case failed == nil:
			return &writer.Edit{Operations: []diff.Operation{diff.Replace(s.path(), value)}, Check: s.wantMarker(value)}, nil
		case !apierrors.IsConflict(failed) && current.GetAnnotations()[key] == value:
			return nil, nil // it landed, and only the reply was lost
		}
		return nil, failed
	})
	if err == nil {
		s.setInMemory(s.obj, &value)
	}
	return err
}

func (s *step[T, P]) path() string { return diff.Join(annotationsPath, s.options.Key) }

func (s *step[T, P]) wantMarker(value string) func(client.Object) error {
	return func(reply client.Object) error {
		if reply.GetAnnotations()[s.options.Key] != value {
			return writer.NotKept("the annotation " + s.options.Key)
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
	err := s.session.EditMetadata(ctx, s.api, func(current client.Object, failed error) (*writer.Edit, error) {
		value, marked := current.GetAnnotations()[key]
		switch {
		case !marked:
			return nil, nil
		case !s.holdsThisRun(current):
			return nil, s.overtaken()
		case current.GetResourceVersion() != s.obj.GetResourceVersion() && !mayClear(current):
			return nil, writer.Conflict(s.obj, "it has changed since the run's result was decided")
		}
		ops := []diff.Operation{diff.Test(s.path(), value), diff.Remove(s.path())}
		if _, answered := current.GetAnnotations()[s.answerKey()]; answerable && answered {
			ops = append(ops, diff.Remove(diff.Join(annotationsPath, s.answerKey())))
		}
		return &writer.Edit{
			Operations: ops,
			Unlocked:   apierrors.IsConflict(failed),
			Check: func(reply client.Object) error {
				if s.holdsThisRun(reply) {
					return writer.NotKept("the removal of the annotation " + key)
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

func (s *step[T, P]) holdsThisRun(obj client.Object) bool { return s.holds(obj, s.outcome.Marker.ID) }

func (s *step[T, P]) holds(obj client.Object, id string) bool {
	marker, err := s.format.parse(obj.GetAnnotations()[s.options.Key], obj.GetUID())
	return err == nil && marker.ID == id
}

func (s *step[T, P]) overtaken() error {
	return writer.Conflict(s.obj, "the marker of run "+s.outcome.Marker.ID+" has been cleared or replaced")
}

// setInMemory sets obj's marker, or removes it if value is nil.
func (s *step[T, P]) setInMemory(obj client.Object, value *string) {
	setAnnotation(obj, s.options.Key, value)
}

// copyFrom puts the live marker and its answer in memory, where a cache may
// have stripped them.
func (s *step[T, P]) copyFrom(live client.Object) {
	for _, key := range []string{s.options.Key, s.answerKey()} {
		if value, found := live.GetAnnotations()[key]; found {
			setAnnotation(s.obj, key, &value)
		}
	}
}

// setAnnotation makes a new map, since obj may share its own with a cache.
func setAnnotation(obj client.Object, key string, value *string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	if delete(annotations, key); value != nil {
		annotations[key] = *value
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
}

// unmarked returns a copy of obj that Needed can be asked about.
func (s *step[T, P]) unmarked(obj client.Object) T {
	obj = obj.DeepCopyObject().(client.Object)
	s.setInMemory(obj, nil)
	return obj.(T)
}
