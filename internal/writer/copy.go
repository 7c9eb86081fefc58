package writer

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// These methods keep a whole object that the caller knows only by name, such as
// the relay's copy. A Conflict from any of them asks the caller to fetch again.

// Fetch returns the object that has target's kind and name.
func (a API) Fetch(ctx context.Context, target client.Object) (client.Object, error) {
	reader := a.Reader
	if fields.IsNil(reader) {
		reader = a.Client // which does not cache unstructured objects unless told to
	}
	raw, err := a.rawStub(target)
	if err == nil {
		err = reader.Get(ctx, client.ObjectKeyFromObject(target), raw)
	}
	switch {
	case err == nil:
		return fromRaw(raw, target)
	case Absent(err, target.GetName()):
		return nil, err
	}
	return nil, NotAbsence(err)
}

// LacksKind reports whether err means that the cluster has target's kind in no
// version, and so has no such object either.
func (a API) LacksKind(target client.Object, err error) bool {
	if !meta.IsNoMatchError(err) {
		return false
	}
	_, err = a.Client.RESTMapper().RESTMappings(target.GetObjectKind().GroupVersionKind().GroupKind())
	return meta.IsNoMatchError(err)
}

// Create stores a new object and returns it as stored.
func (a API) Create(ctx context.Context, obj client.Object) (client.Object, error) {
	target := Stub(obj)
	if err := a.Client.Create(ctx, obj); apierrors.IsAlreadyExists(err) {
		return nil, Conflict(target, "it was created during the pass")
	} else if err != nil {
		return nil, NotAbsence(err)
	}
	// The client decodes the reply over obj, which so keeps whatever the server dropped.
	stored, err := a.Fetch(ctx, target)
	if apierrors.IsNotFound(err) {
		return nil, Conflict(target, "it was deleted during the pass")
	}
	return stored, err
}

// Patch sends a locked patch for stored, and returns the reply.
func (a API) Patch(ctx context.Context, stored client.Object, patch client.Patch) (client.Object, error) {
	reply := Stub(stored)
	err := a.confirmAbsence(ctx, stored, a.Client.Patch(ctx, reply, patch))
	if apierrors.IsNotFound(err) {
		err = Conflict(stored, "it was deleted during the pass")
	}
	return reply, err
}

// Delete deletes exactly this version of stored.
func (a API) Delete(ctx context.Context, stored client.Object) error {
	version := stored.GetResourceVersion()
	err := a.Client.Delete(ctx, stored, client.Preconditions{ResourceVersion: &version}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return a.confirmAbsence(ctx, stored, err)
}

// confirmAbsence leaves a write's 404 as NotFound only if a read agrees.
func (a API) confirmAbsence(ctx context.Context, obj client.Object, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	stored, readErr := a.Fetch(ctx, obj)
	switch {
	case apierrors.IsNotFound(readErr):
		return readErr
	case readErr == nil && stored.GetUID() != obj.GetUID():
		return Conflict(obj, "it was replaced during the pass")
	}
	return errors.Join(NotAbsence(err), readErr)
}

// CheckContent fails unless stored holds all that wanted has besides its metadata
// and status.
func CheckContent(wanted, stored client.Object) error {
	next, errWanted := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	got, errStored := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	if err := errors.Join(errWanted, errStored); err != nil {
		return err
	}
	// A built-in kind leaves out most zero values, and only a Go type says which.
	_, untyped := wanted.(runtime.Unstructured)
	for _, key := range contentKeys(next) {
		for _, loss := range diff.Lost(key, diff.Absent{}, next[key], diff.At(got, key)) {
			if loss.How != diff.DroppedZero || !untyped {
				return NotKept(loss.Path)
			}
		}
	}
	return nil
}

func rawContent(obj client.Object) diff.Object {
	return obj.(runtime.Unstructured).UnstructuredContent()
}
