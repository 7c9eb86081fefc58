package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// The server refuses a JSON patch with more operations.
const maxOperations = 10000

// statusRequest is one locked write from the session's base to next. It sends
// only what differs. If the server refuses it for how it was put, rather than for
// what the pass changed, it is put another way.
type statusRequest struct {
	*Session
	next    metav1.Object
	options []client.SubResourcePatchOption

	zeros diff.Zeros
	// raw is the status with the keys that the server has, once it has been read.
	raw any
	// repaired are the types of inherited conditions that are sent again.
	repaired []string
}

func (r *statusRequest) send(ctx context.Context) (client.Object, error) {
	r.zeros = r.memory.learnZeros(nil)
	for attempt := 1; ; attempt++ {
		patch, err := r.patch()
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error()) // as if the server had been sent it
		}
		reply := Stub(r.obj)
		err = r.api.Client.Status().Patch(ctx, reply, patch, r.options...)
		switch {
		case err == nil || attempt == Attempts:
			return reply, err
		case patch.Type() == types.JSONPatchType && patchFailed(err):
			if err := r.readRaw(ctx, err); err != nil {
				return nil, err
			}
		case !r.relaxValidation(err) && !r.followCauses(err):
			return nil, err
		}
	}
}

// patch prefers a merge patch, which need not know which keys exist.
func (r *statusRequest) patch() (client.Patch, error) {
	from := r.base
	if r.repaired != nil {
		from = r.layout.Snapshot(from)
		r.editConditions(from, r.repaired, func(c *metav1.Condition) { c.Reason = "!" }) // no repaired entry has this
	}
	stored, errBase := r.layout.Encode(from)
	wanted, errNext := r.layout.Encode(r.next)
	if err := errors.Join(errBase, errNext); err != nil {
		return nil, err
	}
	base, next := r.zeros.Apply(stored, wanted)
	merge, exact := diff.MergePatch(base, next)
	if !exact {
		raw := r.raw
		if raw == nil {
			raw = stored
		}
		if ops := diff.JSONPatch("/status", base, next, raw); len(ops) < maxOperations {
			return jsonPatch(append(ops, lockAt(r.lock))), nil
		}
	}
	return lockedMergePatch(diff.Object{"status": merge}, r.lock)
}

func lockedMergePatch(patch diff.Object, lock string) (client.Patch, error) {
	if patch["metadata"] == nil {
		patch["metadata"] = diff.Object{}
	}
	patch["metadata"].(diff.Object)["resourceVersion"] = lock
	data, err := json.Marshal(patch)
	return client.RawPatch(types.MergePatchType, data), err
}

// readRaw finds out why a JSON patch could not be applied. It returns nil if
// the patch had only guessed wrongly which keys exist.
func (r *statusRequest) readRaw(ctx context.Context, failed error) error {
	stub, err := r.api.rawStub(r.obj)
	if err != nil {
		return err
	}
	fresh, err := r.api.Read(ctx, stub)
	switch {
	case err != nil:
		return err
	case fresh.GetResourceVersion() != r.lock:
		return outdated(r.obj)
	case r.raw != nil:
		return failed
	}
	r.raw = diff.At(rawContent(fresh), "status")
	return nil
}

func (s *Session) editConditions(obj metav1.Object, conditionTypes []string, edit func(*metav1.Condition)) {
	list := slices.Clone(s.layout.Conditions(obj))
	for _, conditionType := range conditionTypes {
		edit(fields.Find(list, conditionType))
	}
	s.layout.SetConditions(obj, list)
}

func jsonPatch(ops []diff.Operation) client.Patch {
	data, err := json.Marshal(ops)
	if err != nil {
		panic(fmt.Sprintf("encoding values that were decoded from JSON: %v", err))
	}
	return client.RawPatch(types.JSONPatchType, data)
}

// lockAt makes the server answer a JSON patch with a conflict if the object has
// another resourceVersion.
func lockAt(version string) diff.Operation { return diff.Replace("/metadata/resourceVersion", version) }
