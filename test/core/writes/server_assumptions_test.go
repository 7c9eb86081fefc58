package writes_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// If a server stops behaving so, the part of the library that relies on it
// needs another look.
func TestServerBehaviourThatTheLibraryReliesOn(t *testing.T) {
	r := rig.New(t)
	send := func(obj client.Object, patch string) error {
		return rig.Admin.Status().Patch(r.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	w := rig.Finalized(r, rig.Ours)
	first := w.ResourceVersion

	r.Must(send(w, `{"metadata":{"annotations":{"a":"b"},"finalizers":null},"status":{"phase":"x"}}`))
	r.Equal("metadata sent through status", []int{len(w.Annotations), len(w.Finalizers)}, []int{0, 1})

	second := w.ResourceVersion
	r.Must(send(w, `{"status":{"phase":"x"}}`))
	r.Equal("version after a write that changes nothing", w.ResourceVersion, second)
	r.WantConflict(send(w, `{"metadata":{"resourceVersion":"`+first+`"}}`))

	whole := &v1.Widget{}
	r.Must(rig.Admin.SubResource("status").Get(r.Context(), w, whole))
	r.Equal("the status subresource holds the whole object", whole.ObjectMeta, w.ObjectMeta)

	for _, c := range []struct {
		reason string
		length int
		valid  bool
	}{{"Fine", 32768, true}, {"Fine", 32769, false}, {"", 1, false}, {"two words", 1, false}} {
		err := send(w, `{"status":{"conditions":[{"type":"A","status":"True","lastTransitionTime":"2026-01-02T03:04:05Z","reason":"`+
			c.reason+`","message":"`+strings.Repeat("x", c.length)+`"}]}}`)
		r.Equal("refused: "+c.reason, apierrors.IsInvalid(err), !c.valid)
	}

	r.Delete(w)
	r.Equal("generation after a deletion", rig.Stored(r, w).Generation, int64(2))

	r.Equal("a required field is left out", apierrors.IsInvalid(send(rig.Create(r, &v1.Counted{}), `{"status":{"phase":"x"}}`)), true)
	r.Equal("no status subresource", apierrors.IsNotFound(send(rig.Create(r, &v1.Flat{}), `{"status":{"phase":"x"}}`)), true)
}
