package operations_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestReplicasThatWouldWriteTheSameMarkerStartOneOperation(t *testing.T) {
	r := rig.New(t)
	w, now := rig.Create(r, &v1.Widget{}), time.Now()
	sameSecond := func(d *rig.Declaration) { d.Condition, d.Now = "", func() time.Time { return now } }
	_, err := rig.Declare(r, legacyCodec, sameSecond, rig.Stuck).Run(r.Context(), w.DeepCopy())
	r.Must(err)
	_, err = rig.Declare(r, legacyCodec, sameSecond, rig.ForbidDo(r)).Run(r.Context(), w)
	r.WantConflict(err)
}

func TestSideEffectWaitsForTheMarkerAndItsCondition(t *testing.T) {
	for request, code := range map[string]int{"PATCH": 500, "PATCH status": 403} {
		rig.BothWays(t, request, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			r.On(request, 1, rig.Answer(code))
			r.WantError(process(rig.Declare(r, rig.ForbidDo(r)))(w), "operation "+rig.MarkerKey)
		})
	}
}

func TestPassingFaultKeepsTheMarkerOfADeletingObject(t *testing.T) {
	for _, code := range []int{409, 429, 500} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := rig.New(t)
			w := rig.Finalized(r, rig.Ours)
			r.Delete(w)
			writes := 0
			r.On("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
				if writes++; writes == 1 {
					return send()
				}
				return rig.Answer(code)(send)
			})
			_, err := rig.Declare(r).Run(r.Context(), rig.Stored(r, w))
			r.WantError(err, "storing status")
			r.Equal("marker kept until the result is stored", r.Marked(w), true)
		})
	}
}

func TestCallbackErrorIsReturnedAndChangesNoMarker(t *testing.T) {
	for name, edit := range map[string]func(*rig.Declaration){
		"Done": func(d *rig.Declaration) {
			d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, rig.ErrBoom }
		},
		"Record": func(d *rig.Declaration) {
			d.Record = func(context.Context, *v1.Widget, reentrancy.Outcome[rig.Job]) error { return rig.ErrBoom }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
			_, err := rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Minute), rig.At(time.Hour), edit).Run(r.Context(), rig.Stored(r, w))
			r.WantError(err, "boom")
			r.Equal("marker kept", r.Marked(w), true)
		})
	}
	t.Run("Needed", func(t *testing.T) {
		r := rig.New(t)
		_, err := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) {
			d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, true, rig.ErrBoom }
		}).Run(r.Context(), rig.Create(r, &v1.Widget{}))
		r.WantError(err, "boom")
		r.WantSent()
	})
	t.Run("Adopt", func(t *testing.T) {
		r := rig.New(t)
		_, err := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) {
			d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, rig.ErrBoom }
		}).Run(r.Context(), rig.Annotated(r, anothersMarker))
		r.WantError(err, "boom")
		r.WantSent()
	})
}

const anothersMarker = `{"v":1,"id":"a","start":"2026-01-02T03:04:05Z","ownerUID":"another","generation":9}`

func TestMarkerOrObjectThatGoesJustBeforeTheClearIsNoError(t *testing.T) {
	for name, race := range map[string]func(*rig.Rig, *v1.Widget){
		"marker": func(r *rig.Rig, w *v1.Widget) { r.Patch(w, `{"metadata":{"annotations":null}}`) },
		"object": func(r *rig.Rig, w *v1.Widget) { r.Delete(w) },
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			r.On("PATCH", 2, rig.After(func() { race(r, w) }))
			r.Must(process(rig.Declare(r))(w))
		})
	}
}

func TestMetadataWritesLeaveOtherEditsInMemoryAndOffTheServer(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours, rig.Theirs)
	w.Annotations = map[string]string{"pending": "edit"}
	held := w.Finalizers
	_, err := rig.Declare(r).Run(r.Context(), w)
	r.Must(err)
	r.Must(finalizer.Remove(r.Context(), r.Client, w, rig.Ours))
	r.Equal("annotations in memory", w.Annotations, map[string]string{"pending": "edit"})
	r.Equal("stored annotations", len(rig.Stored(r, w).Annotations), 0)
	r.Equal("a list that the caller holds", held, []string{rig.Ours, rig.Theirs})
}

// A mutating webhook can edit the spec in any write. Here the patch does it.
func TestCopyKeepsItsVersionWhenAMetadataWriteChangesTheSpec(t *testing.T) {
	r := rig.New(t)
	config := rest.CopyConfig(rig.Server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return rig.RoundTripper(func(req *http.Request) (*http.Response, error) {
			const patch = `[{"op":"add","path":"/metadata/finalizers","value":["` + rig.Ours + `"]},{"op":"add","path":"/spec","value":{"size":5}}]`
			edited, err := http.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), strings.NewReader(patch))
			if err != nil {
				return nil, err
			}
			edited.Header = req.Header
			return next.RoundTrip(edited)
		})
	})
	c, err := client.New(config, client.Options{Scheme: rig.Scheme, Mapper: rig.Admin.RESTMapper()})
	r.Must(err)
	w := rig.Create(r, &v1.Widget{})
	read := w.ResourceVersion
	r.Must(finalizer.Ensure(r.Context(), c, w, rig.Ours))
	r.Equal("stored size and version in memory", []any{rig.Stored(r, w).Spec.Size, w.ResourceVersion}, []any{int32(5), read})
}

func TestClearedMarkerIsNotReportedAsExpiredFromAStaleCopy(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w := rig.SeenWidget(r)
		r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
		old := rig.Stored(r, w)
		r.Patch(w, `{"metadata":{"annotations":null}}`)
		r.WantConflict(process(rig.Declare(r, rig.Lasting(time.Minute), rig.At(time.Hour), func(d *rig.Declaration) {
			d.Record = func(context.Context, *v1.Widget, reentrancy.Outcome[rig.Job]) error {
				r.Error("Record was called")
				return nil
			}
		}))(old))
	})
}
