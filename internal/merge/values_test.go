package merge

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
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
		merged, contested := mergeValues("status", []any{build(sides[0])}, build(sides[1]), theirs)
		got := merged.(map[string]any)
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
		got, theirs := mergeConditions(lists[0], lists[1], lists[2]), lists[2]
		if len(got) != len(lists[3]) {
			t.Fatalf("got %v, want %v", got, lists[3])
		}
		for i := range got {
			if !fields.Same(&got[i], fields.Find(lists[3], got[i].Type)) {
				t.Fatalf("got %v, want %v", got, lists[3])
			}
		}
		next := 0
		for _, c := range theirs {
			if fields.Find(got, c.Type) != nil {
				if got[next].Type != c.Type {
					t.Fatalf("got %v, out of the order of %v", got, theirs)
				}
				next++
			}
		}
	})
}
