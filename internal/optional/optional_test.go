package optional_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/internal/optional"
)

type pair struct{ A, B string }

type options struct {
	Flag  bool
	Count *int
	Pair  pair
	Names []string
}

func TestMerge(t *testing.T) {
	full := options{Flag: true, Count: ptr.To(3), Pair: pair{"a", "b"}, Names: []string{"x"}}
	for name, c := range map[string]struct {
		given []options
		want  options
	}{
		"none":                       {nil, options{}},
		"one":                        {[]options{full}, full},
		"unset fields erase nothing": {[]options{full, {}}, full},
		"different fields add up":    {[]options{{Flag: true}, {Count: ptr.To(3)}}, options{Flag: true, Count: ptr.To(3)}},
		"a pointer to zero is set":   {[]options{{Count: ptr.To(3)}, {Count: ptr.To(0)}}, options{Count: ptr.To(0)}},
		"a struct is one value":      {[]options{{Pair: pair{A: "a"}}, {Pair: pair{B: "b"}}}, options{Pair: pair{B: "b"}}},
		"lists are joined":           {[]options{{Names: []string{"x"}}, {Names: []string{"y"}}}, options{Names: []string{"x", "y"}}},
	} {
		if diff := cmp.Diff(c.want, optional.Merge(c.given)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMergeLeavesTheCallersListAlone(t *testing.T) {
	shared := []string{"x", "kept"}
	optional.Merge([]options{{Names: shared[:1]}, {Names: []string{"y"}}})
	if shared[1] != "kept" {
		t.Errorf("the caller's list became %v", shared)
	}
}
