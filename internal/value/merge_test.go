package value

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/property"
)

// pick is the model: whoever changed a value wins it, and ours wins a tie.
func pick(base, ours, theirs int) int {
	if ours != base {
		return ours
	}
	return theirs
}

// drawSides draws base, ours and theirs, and the merge that the model expects.
// Zero stands for a missing value.
func drawSides(t *property.T, size int) (sides [4][]int) {
	for range size {
		values := property.SliceOfN(property.IntRange(0, 2), 3, 3).Draw(t, "values")
		for i, value := range append(values, pick(values[0], values[1], values[2])) {
			sides[i] = append(sides[i], value)
		}
	}
	return sides
}

func TestFieldsMergeKeyByKeyAndTheirListStands(t *testing.T) {
	paths := [][]string{{"a"}, {"list"}, {"m", "a"}, {"m", "b"}, {"m", "n", "a"}, {"m", "n", "list"}}
	build := func(values []int) map[string]any {
		root := map[string]any{}
		for i, path := range paths {
			if values[i] == 0 {
				continue
			}
			at, key := root, path[len(path)-1]
			for _, step := range path[:len(path)-1] {
				if at[step] == nil {
					at[step] = map[string]any{}
				}
				at = at[step].(map[string]any)
			}
			if at[key] = values[i]; key == "list" {
				at[key] = []any{values[i]}
			}
		}
		return root
	}
	var prune func(map[string]any) map[string]any
	prune = func(m map[string]any) map[string]any {
		for key, value := range m {
			if inner, ok := value.(map[string]any); ok && len(prune(inner)) == 0 {
				delete(m, key)
			}
		}
		return m
	}
	property.Check(t, func(t *property.T) {
		sides := drawSides(t, len(paths))
		theirs := build(sides[2])
		got, contested := Fields{Before: []any{build(sides[0])}, After: build(sides[1])}.Onto(theirs, nil)
		var wantContested []string
		for i, path := range paths {
			if base, ours, theirs := sides[0][i], sides[1][i], sides[2][i]; path[len(path)-1] == "list" && ours != base && theirs != base && ours != theirs {
				sides[3][i], wantContested = theirs, append(wantContested, "status."+strings.Join(path, "."))
			}
		}
		if !slices.Equal(contested, wantContested) {
			t.Fatalf("contested lists: got %v, want %v", contested, wantContested)
		}
		if !reflect.DeepEqual(theirs, build(sides[2])) {
			t.Fatal("the merge edited its input")
		}
		if want := build(sides[3]); !reflect.DeepEqual(prune(got), want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestConditionsMergeByTypeInTheStoredOrder(t *testing.T) {
	property.Check(t, func(t *property.T) {
		var lists [4][]metav1.Condition
		for i, values := range drawSides(t, 4) {
			for _, n := range property.Permutation([]int{0, 1, 2, 3}).Draw(t, "order") {
				if values[n] != 0 {
					lists[i] = append(lists[i], metav1.Condition{Type: string(rune('A' + n)), ObservedGeneration: int64(values[n])})
				}
			}
		}
		edits := ConditionEdits(NewState(lists[0], 0), NewState(lists[1], 0), nil)
		got, theirs := edits.Onto(NewState(lists[2], 0)).Conditions, lists[2]
		if len(got) != len(lists[3]) {
			t.Fatalf("got %v, want %v", got, lists[3])
		}
		for i := range got {
			if !Same(&got[i], Find(lists[3], got[i].Type)) {
				t.Fatalf("got %v, want %v", got, lists[3])
			}
		}
		next := 0
		for _, c := range theirs {
			if Find(got, c.Type) != nil {
				if got[next].Type != c.Type {
					t.Fatalf("got %v, out of the order of %v", got, theirs)
				}
				next++
			}
		}
	})
}

func TestMergeOfLists(t *testing.T) {
	for why, c := range map[string]struct {
		before                    []string
		after, twin, stored, want string
		contested                 bool
	}{
		"different items of a keyed list": {
			before: []string{`{"keyed":[{"k":1},{"k":2}]}`}, after: `{"keyed":[{"k":1,"v":1},{"k":3}]}`, stored: `{"keyed":[{"k":4},{"k":1,"z":1},{"k":2}]}`,
			want: `{"keyed":[{"k":4},{"k":1,"v":1,"z":1},{"k":3}]}`,
		},
		"an item that one side removes and the other changes": {
			before: []string{`{"keyed":[{"k":1}]}`}, after: `{"keyed":[{"k":1,"v":1}]}`, stored: `{"keyed":[]}`, want: `{"keyed":[]}`, contested: true,
		},
		"a list that only has the defaults of our own write": {
			before: []string{`{"l":[{"k":1}]}`}, after: `{"l":[{"k":2}]}`, twin: `{"l":[{"k":1,"d":1}]}`, stored: `{"l":[{"k":1,"d":1}]}`, want: `{"l":[{"k":2}]}`,
		},
		"an edit that undoes a write which may have landed": {before: []string{`{}`, `{"l":[1]}`}, after: `{}`, stored: `{"l":[1]}`, want: `{}`},
	} {
		edits := Fields{After: parse(c.after)}
		for _, before := range c.before {
			edits.Before = append(edits.Before, parse(before))
		}
		if c.twin != "" {
			edits.Twin = parse(c.twin)
		}
		if got, contested := edits.Onto(parse(c.stored).(Object), keyedBy("keyed", "k")); !Equal(got, parse(c.want)) || (contested != nil) != c.contested {
			t.Errorf("%s: got %s, contested %v", why, show(got), contested)
		}
	}
}
