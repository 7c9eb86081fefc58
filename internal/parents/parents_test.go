package parents

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/value"
)

// entries reads such words as "a/ours=True@1": the parent, the controller, and Accepted with its generation.
func entries(text string) (items []any) {
	for word := range strings.FieldsSeq(text) {
		var name, controller string
		c := metav1.Condition{Type: "Accepted", Reason: "Stored", LastTransitionTime: metav1.Unix(1, 0)}
		if _, err := fmt.Sscan(strings.NewReplacer("/", " ", "=", " ", "@", " ").Replace(word), &name, &controller, &c.Status, &c.ObservedGeneration); err != nil {
			panic(err)
		}
		items = append(items, withConditions(value.Object{"parentRef": value.Object{"name": name}, controllerKey: controller}, []metav1.Condition{c}))
	}
	return items
}

func brief(items []any) string {
	var words []string
	for _, item := range items {
		c := conditionsOf(item).Find("Accepted")
		words = append(words, fmt.Sprintf("%s/%s=%s@%d", value.At(value.At(item, "parentRef"), "name"), value.At(item, controllerKey), c.Status, c.ObservedGeneration))
	}
	return strings.Join(words, " ")
}

func TestWhatBecomesOfTheEntries(t *testing.T) {
	for why, c := range map[string]struct {
		stored, reported string
		ending           decide.Ending
		limit            int
		want             string
	}{
		"a success removes only its own":        {"a/ours=True@1 a/theirs=False@1 b/ours=True@1", "b c", decide.Succeeded, 0, "a/theirs=False@1 b/ours=True@2 c/ours=True@2"},
		"a failure lowers all its own":          {"a/ours=True@1 a/theirs=True@1", "b", decide.Failed, 0, "a/ours=False@2 a/theirs=True@1 b/ours=False@2"},
		"a conflict raises and removes none":    {"a/ours=True@2 b/ours=False@2", "b c", decide.Conflicted, 0, "a/ours=True@2 b/ours=False@2 c/ours=Unknown@2"},
		"a duplicate goes":                      {"a/ours=True@2 a/ours=False@2", "a", decide.Succeeded, 0, "a/ours=True@2"},
		"one that goes makes room":              {"a/ours=True@1 x/theirs=True@1", "b c", decide.Succeeded, 2, "x/theirs=True@1 b/ours=True@2"},
		"a later reconcile's entries stand":     {"a/ours=True@3", "b", decide.Succeeded, 0, "a/ours=True@3"},
		"but not those of another life":         {"a/ours=False@9", "a", decide.Succeeded, 0, "a/ours=True@2"},
		"another controller may be ahead of it": {"a/theirs=True@3", "b", decide.Succeeded, 0, "a/theirs=True@3 b/ours=True@2"},
	} {
		obj := &unstructured.Unstructured{Object: value.Object{"status": value.Object{OfRoutes: entries(c.stored)}}}
		obj.SetGeneration(3)
		in := decide.Input{Outcome: decide.Outcome{Ending: c.ending, Reason: "Cause"}, Generation: 2, Latest: obj, Now: time.Now()}
		in.Limits.Parents = c.limit
		for name := range strings.FieldsSeq(c.reported) {
			ref := value.Object{"name": name}
			in.Edits.Parents = append(in.Edits.Parents, value.Parent{Identity: Identity(ref, ""), Ref: ref})
		}
		stored := edge.Version(obj)
		got := NewList(OfRoutes, "ours", decide.Rules{Set: conditions.NewSet("Accepted")}).Decide(in, stored, stored)
		if brief(got.List) != c.want || (got.Unplaced != nil) != (c.limit > 0) {
			t.Errorf("%s:\n got %s (%v)\nwant %s", why, brief(got.List), got.Unplaced, c.want)
		}
		if after := brief(stored.Status().Fields[OfRoutes].([]any)); after != c.stored {
			t.Errorf("%s: the stored list has become %s", why, after)
		}
	}
}

func TestIdentityIgnoresOnlyDefaults(t *testing.T) {
	for key, c := range map[string]struct{ same, other any }{
		"namespace": {"home", "away"}, "group": {"gateway.networking.k8s.io", ""}, "kind": {"Gateway", "Service"},
		"sectionName": {nil, "https"}, "port": {nil, int64(443)}, "name": {"a", "b"},
	} {
		identity := func(v any) string {
			ref := value.Object{"name": "a"}
			ref[key] = v
			return Identity(ref, "home")
		}
		if plain := Identity(value.Object{"name": "a"}, "home"); identity(c.same) != plain || identity(c.other) == plain {
			t.Errorf("%s: %s, %s and %s", key, plain, identity(c.same), identity(c.other))
		}
	}
}
