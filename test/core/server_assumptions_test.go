package core_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// If a server stops behaving so, the part of the library that relies on it
// needs another look.
func TestServerBehaviourThatTheLibraryReliesOn(t *testing.T) {
	r := newRig(t)
	send := func(obj client.Object, patch string) error {
		return admin.Status().Patch(r.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	w := finalized(r, ours)
	first := w.ResourceVersion

	r.must(send(w, `{"metadata":{"annotations":{"a":"b"},"finalizers":null},"status":{"phase":"x"}}`))
	r.equal("metadata sent through status", []int{len(w.Annotations), len(w.Finalizers)}, []int{0, 1})

	second := w.ResourceVersion
	r.must(send(w, `{"status":{"phase":"x"}}`))
	r.equal("version after a write that changes nothing", w.ResourceVersion, second)
	r.wantConflict(send(w, `{"metadata":{"resourceVersion":"`+first+`"}}`))

	whole := &v1.Widget{}
	r.must(admin.SubResource("status").Get(r.Context(), w, whole))
	r.equal("the status subresource holds the whole object", whole.ObjectMeta, w.ObjectMeta)

	for _, c := range []struct {
		reason string
		length int
		valid  bool
	}{{"Fine", 32768, true}, {"Fine", 32769, false}, {"", 1, false}, {"two words", 1, false}} {
		err := send(w, `{"status":{"conditions":[{"type":"A","status":"True","lastTransitionTime":"2026-01-02T03:04:05Z","reason":"`+
			c.reason+`","message":"`+strings.Repeat("x", c.length)+`"}]}}`)
		r.equal("refused: "+c.reason, apierrors.IsInvalid(err), !c.valid)
	}

	r.delete(w)
	r.equal("generation after a deletion", stored(r, w).Generation, int64(2))

	r.equal("a required field is left out", apierrors.IsInvalid(send(create(r, &v1.Counted{}), `{"status":{"phase":"x"}}`)), true)
	r.equal("no status subresource", apierrors.IsNotFound(send(create(r, &v1.Flat{}), `{"status":{"phase":"x"}}`)), true)
}
