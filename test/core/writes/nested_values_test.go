package writes_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestServersDefaultCostsNoEditAndReachesNoMapOfTheFunctions(t *testing.T) {
	o, shared := newFleet(t), map[string]ship{"a": {ID: "a"}}
	o.Must(o.Reconcile(thenMark(func(ctx context.Context, f *fleet) {
		f.Status.ByName, f.Status.Plain = shared, []ship{{ID: "a"}}
		first := &f.Status.Plain[0]
		for _, state := range []string{"Loading", "Sailing"} {
			o.Must(status.Flush(ctx))
			o.Must(status.Flush(ctx))
			first.State = state
		}
	})))
	o.Equal("the map, the list and the function's own map", []any{o.StoredJSON(o.Raw, "byName"), o.StoredJSON(o.Raw, "plain"), shared},
		[]any{`{"a":{"flag":"none","id":"a"}}`, `[{"flag":"none","id":"a","state":"Sailing"}]`, map[string]ship{"a": {ID: "a"}}})
}

func TestPointerIntoStatusSurvivesAFlushThatMerges(t *testing.T) {
	o := newFleet(t)
	o.Must(o.Reconcile(thenMark(func(ctx context.Context, f *fleet) {
		f.Status.Keyed = []ship{{ID: "ours"}}
		ours := &f.Status.Keyed[0]
		o.PatchStatus(o.Raw, `{"keyed":[{"id":"theirs"}]}`)
		o.Must(status.Flush(ctx))
		ours.State = "Sailing"
	})))
	o.Equal("the list", o.StoredJSON(o.Raw, "keyed"), `[{"flag":"none","id":"theirs"},{"flag":"none","id":"ours","state":"Sailing"}]`)
}

func TestAnotherWritersItemIsNotTakenForADefaultAfterAFlush(t *testing.T) {
	o := newFleet(t)
	o.PatchStatus(o.Raw, `{"plain":[{"id":"old"}]}`)
	o.WantConflict(o.Reconcile(thenMark(func(ctx context.Context, f *fleet) {
		o.PatchStatus(o.Raw, `{"plain":[{"id":"theirs"}]}`)
		f.Status.ByName = map[string]ship{"a": {ID: "a"}}
		o.Must(status.Flush(ctx))
		f.Status.Plain = append(f.Status.Plain, ship{ID: "ours"})
	})))
	o.Equal("the list", o.StoredJSON(o.Raw, "plain"), `[{"flag":"none","id":"theirs"}]`)
}

func TestKeyThatTheGoTypeLacksStaysWithItsItem(t *testing.T) {
	const items = `[{"id":"a","pilot":"x"},{"id":"b","pilot":"y"}]`
	o := newFleet(t)
	o.PatchStatus(o.Raw, `{"keyed":`+items+`,"plain":`+items+`}`)
	o.Must(o.Reconcile(thenMark(func(_ context.Context, f *fleet) {
		for _, list := range [][]ship{f.Status.Keyed, f.Status.Plain} {
			slices.Reverse(list)
			list[0].State = "Sailing"
		}
	})))
	const moved = `{"flag":"none","id":"a","pilot":"x"}]`
	o.Equal("with keys", o.StoredJSON(o.Raw, "keyed"), `[{"flag":"none","id":"b","pilot":"y","state":"Sailing"},`+moved)
	o.Equal("without, where a changed item may be another", o.StoredJSON(o.Raw, "plain"), `[{"flag":"none","id":"b","state":"Sailing"},`+moved)
}

func TestSmallestWriteTakesNoItemOfABusyWriters(t *testing.T) {
	o := newFleet(t, func(o *status.Options[*fleet]) {
		o.Derive = func(f *fleet, _ status.Outcome) {
			if f.Status.Plain = slices.DeleteFunc(f.Status.Plain, func(s ship) bool { return s.ID == "ready" }); conditions.IsTrue(f, "Ready") {
				f.Status.Plain = append(f.Status.Plain, ship{ID: "ready"})
			}
		}
	})
	o.Must(o.Reconcile(rig.Mark))
	added := 0
	o.On("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
		added++
		patch := fmt.Appendf(nil, `[{"op":"add","path":"/status/plain/0","value":{"id":"theirs-%d"}}]`, added)
		o.Must(rig.Admin.Status().Patch(o.Context(), o.Raw.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)))
		return send()
	})
	o.WantError(o.Reconcile(func(context.Context, *fleet) error { return rig.ErrBoom }), "boom")
	o.WantNotReady(o.Raw)
	o.Equal("their items", strings.Count(o.StoredJSON(o.Raw, "plain"), "theirs"), added)
}
