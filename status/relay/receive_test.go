package relay

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusguard/statusguard/internal/fields/shapes"
)

func TestCopyingAWholeStatusLeavesTheOriginsConditionsAsTheyWere(t *testing.T) {
	type kind = shapes.Kind[[]shapes.Classic]
	origin, downstream := &kind{}, &kind{}
	origin.Status.Conditions = []shapes.Classic{{Type: "Ready", Status: "False", Severity: "Info"}, {Type: "Own", Status: "False", Severity: "Warning"}}
	downstream.Status.Phase, downstream.Status.Conditions = "Down", []shapes.Classic{{Type: "Ready", Status: "False", Severity: "Error"}}
	want := origin.Status
	want.Phase = "Down"

	link := Link[*kind, *kind]{Status: func(origin, downstream *kind) error { origin.Status = downstream.Status; return nil }}
	if err := link.copyFields(origin, downstream); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, origin.Status); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
