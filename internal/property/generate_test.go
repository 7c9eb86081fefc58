package property_test

import (
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/statusguard/statusguard/internal/property"
)

func distinct[V any](t *testing.T, g property.Generator[V]) int {
	seen := map[string]bool{}
	property.Check(t, func(t *property.T) { seen[fmt.Sprint(g.Draw(t, "value"))] = true })
	return len(seen)
}

func TestGeneratorsReachEveryValueAndNoOther(t *testing.T) {
	for name, c := range map[string]struct{ got, want int }{
		"IntRange":    {distinct(t, property.IntRange(-2, 7)), 10},
		"OneOf":       {distinct(t, property.OneOf(property.Bool().AsAny(), property.IntRange(0, 2).AsAny())), 2 + 3},
		"SliceOfN":    {distinct(t, property.SliceOfN(property.Bool(), 1, 3)), 2 + 4 + 8},
		"MapOf":       {distinct(t, property.MapOf(property.IntRange(0, 2), property.Bool(), 3)), 3 * 3 * 3},
		"Permutation": {distinct(t, property.Permutation([]int{1, 2, 3, 4})), 4 * 3 * 2},
		"StringOf":    {distinct(t, property.StringOf("aé", 0, 2)), 1 + 2 + 4},
		"String": {distinct(t, property.Map(property.String(), func(s string) int {
			_, width := utf8.DecodeRuneInString(s)
			return width
		})), 5},
		"Bytes": {distinct(t, property.Map(property.Bytes(), utf8.ValidString)), 2},
	} {
		if c.got != c.want {
			t.Errorf("%s gave %d values, want %d", name, c.got, c.want)
		}
	}
}
