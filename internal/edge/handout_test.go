package edge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/value"
)

// stored returns an object with Ready and Up, as a client decodes it.
func stored(t *testing.T, obj metav1.Object, resourceVersion string) metav1.Object {
	t.Helper()
	obj.SetGeneration(1)
	obj.SetResourceVersion(resourceVersion)
	conditions.MarkTrue(obj, "Ready", "Ok", "fine")
	conditions.MarkTrue(obj, "Up", "Ok", "fine")
	return decoded(t, obj)
}

func decoded(t *testing.T, obj metav1.Object) metav1.Object {
	t.Helper()
	layout := fields.Of(obj)
	encoded, err := layout.Encode(obj)
	fresh := layout.WithStatus(obj, obj)
	if fresh.SetResourceVersion(strings.Clone(obj.GetResourceVersion())); err != nil || layout.Decode(fresh, encoded.Whole) != nil {
		t.Fatal(err)
	}
	return fresh
}

func hand(obj metav1.Object) (*edge.Handout, *value.Version) {
	origin := edge.Take(obj, false)
	h := edge.Hand(obj, origin)
	h.Give(origin.State, 1, true)
	return h, origin
}

func describe(edits value.Edits) string {
	var words []string
	for _, c := range edits.Set.Conditions {
		words = append(words, c.Type+"="+string(c.Status))
	}
	for name := range edits.Removed {
		words = append(words, "-"+name)
	}
	return strings.Join(words, " ")
}

func TestWhatTheFunctionHasSetIsFoundInEveryShape(t *testing.T) {
	for why, c := range map[string]struct {
		function func(obj metav1.Object, reread func())
		want     string
	}{
		"nothing":           {func(metav1.Object, func()) {}, ""},
		"a read alone":      {func(_ metav1.Object, reread func()) { reread() }, ""},
		"the same value":    {func(obj metav1.Object, _ func()) { conditions.MarkTrue(obj, "Up", "Ok", "fine") }, "Up=True"},
		"after its own one": {func(obj metav1.Object, reread func()) { reread(); conditions.MarkTrue(obj, "Up", "Ok", "fine") }, "Up=True"},
		"before its own update": {func(obj metav1.Object, reread func()) {
			conditions.MarkFalse(obj, "Up", "Lost", "")
			conditions.MarkTrue(obj, "New", "Ok", "")
			reread()
		}, "Up=False New=True"},
		"a removal": {func(obj metav1.Object, _ func()) { conditions.Remove(obj, "Up") }, "-Up"},
		"a value that it takes back afterwards": {func(obj metav1.Object, reread func()) {
			conditions.MarkUnknown(obj, "Up", "Working", "")
			reread()
			conditions.MarkTrue(obj, "Up", "Ok", "fine")
		}, "Up=True"},
		"an edit that it rolls back": {func(obj metav1.Object, _ func()) {
			saved := fields.Of(obj).DeepCopy(obj)
			conditions.MarkFalse(obj, "Up", "Lost", "")
			fields.Replace(obj, saved)
		}, ""},
	} {
		for _, shape := range shapes.All() {
			obj := stored(t, shape.New(), "7")
			h, origin := hand(obj)
			c.function(obj, func() { fields.Replace(obj, decoded(t, origin.Object)) })
			if got := describe(h.Edits(origin, &edge.Rescue{})); got != c.want {
				t.Errorf("%s, in %T: got %q, want %q", why, obj, got, c.want)
			}
		}
	}
}

type plain = shapes.Kind[[]metav1.Condition]

func TestPointerToAConditionStaysGoodAcrossAFlush(t *testing.T) {
	obj := stored(t, &plain{}, "7").(*plain)
	h, origin := hand(obj)
	up := meta.FindStatusCondition(obj.Status.Conditions, "Up")
	h.Renew(value.Fields{}, origin, origin)
	h.Give(origin.State, 1, true)
	if up.Status = metav1.ConditionFalse; describe(h.Edits(origin, &edge.Rescue{})) != "Up=False" {
		t.Errorf("got %q", describe(h.Edits(origin, &edge.Rescue{})))
	}
}

// A setter that finds its value there leaves no sign, so the first reconcile cannot tell.
func TestValueThatIsSetOnlyUntilAnUpdateIsRescuedOnce(t *testing.T) {
	server, rescue, history := edge.Version(stored(t, &plain{}, "7")), edge.Rescue{}, []string{}
	for range 4 {
		obj := decoded(t, server.Object).(*plain)
		h, origin := hand(obj)
		meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Up", Status: "Unknown", Reason: "Working", ObservedGeneration: 1})
		fields.Replace(obj, decoded(t, server.Object))
		meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Up", Status: "True", Reason: "Ok", Message: "fine", ObservedGeneration: 1})
		edits := h.Edits(origin, &rescue)
		server, _ = edge.Build(origin, edits.Onto(origin.State), edits)
		history = append(history, string(server.Find("Up").Status))
	}
	if !slices.Equal(history, []string{"Unknown", "True", "True", "True"}) {
		t.Errorf("Up was %v", history)
	}
}

func TestFlagShowsASetterAndIsInNoEdit(t *testing.T) {
	type classic = shapes.Kind[[]shapes.Classic]
	for want, set := range map[string]func(*shapes.Classic){
		"":         func(*shapes.Classic) {},
		"Up=True":  func(c *shapes.Classic) { c.Message = "fine" },
		"Up=False": func(c *shapes.Classic) { c.Status = "False" },
	} {
		obj := stored(t, &classic{}, "7").(*classic)
		origin := edge.Take(obj, false)
		h, stale := edge.Hand(obj, origin), slices.Clone(origin.Conditions)
		stale[0].ObservedGeneration, stale[1].ObservedGeneration = 1, 1
		h.Give(value.State{Conditions: stale}, 2, true)
		set(&obj.Status.Conditions[1])
		edits := h.Edits(origin, &edge.Rescue{})
		h.Close(edits, origin)
		left, _ := json.Marshal([]any{edits.Set.Conditions, obj.Status})
		if describe(edits) != want || strings.Contains(string(left), "\u200a") {
			t.Errorf("got %q, want %q; the edits and the object are %s", describe(edits), want, left)
		}
	}
}
