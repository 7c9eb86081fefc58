package property

import (
	"fmt"
	"slices"
	"unicode"
)

// Generator makes values of one type.
type Generator[V any] func(*T) V

// Draw returns a value. A failure lists it under label.
func (g Generator[V]) Draw(t *T, label string) V {
	t.depth++
	value := g(t)
	if t.depth--; t.depth == 0 && t.random == nil {
		t.draws = append(t.draws, fmt.Sprintf("%s: %.1000s", label, fmt.Sprintf("%#v", value)))
	}
	return value
}

// AsAny gives the same values as interfaces.
func (g Generator[V]) AsAny() Generator[any] { return func(t *T) any { return g(t) } }

// Custom gives what build makes from other generators.
func Custom[V any](build func(*T) V) Generator[V] { return build }

// Map gives the values of g, converted.
func Map[V, W any](g Generator[V], convert func(V) W) Generator[W] {
	return func(t *T) W { return convert(g(t)) }
}

// IntRange gives the numbers from low to high, and favours both ends.
func IntRange[N ~int | ~int32 | ~int64](low, high N) Generator[N] {
	limit := int(high - low)
	return func(t *T) N {
		return low + N(t.choose(limit, func() int {
			if t.random.IntN(8) == 0 {
				return limit * t.random.IntN(2)
			}
			return t.random.IntN(limit + 1)
		}))
	}
}

// Bool gives false and true.
func Bool() Generator[bool] { return SampledFrom([]bool{false, true}) }

// SampledFrom gives one of values.
func SampledFrom[V any](values []V) Generator[V] {
	return Map(IntRange(0, len(values)-1), func(i int) V { return values[i] })
}

// OneOf gives a value of one of the generators.
func OneOf[V any](generators ...Generator[V]) Generator[V] {
	return func(t *T) V { return SampledFrom(generators)(t)(t) }
}

// SliceOfN gives slices of least to most items.
func SliceOfN[V any](item Generator[V], least, most int) Generator[[]V] {
	return func(t *T) []V {
		items := []V{}
		// A choice before each item, in place of a length, lets the shrinker drop any
		// item. The odds make every length equally likely.
		for len(items) < least || len(items) < most && t.choose(1, func() int { return min(t.random.IntN(most-len(items)+1), 1) }) == 1 {
			items = append(items, item(t))
		}
		return items
	}
}

// MapOf gives maps of up to most entries.
func MapOf[K comparable, V any](key Generator[K], value Generator[V], most int) Generator[map[K]V] {
	return func(t *T) map[K]V {
		entries := map[K]V{}
		for range IntRange(0, most)(t) {
			// Without more tries, a map of few possible keys would seldom be full.
			for range 4 {
				k := key(t)
				if _, taken := entries[k]; !taken {
					entries[k] = value(t)
					break
				}
			}
		}
		return entries
	}
}

// Permutation gives copies of values in any order.
func Permutation[V any](values []V) Generator[[]V] {
	return func(t *T) []V {
		shuffled := slices.Clone(values)
		for i := range shuffled {
			j := IntRange(i, len(shuffled)-1)(t)
			shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
		}
		return shuffled
	}
}

// StringOf gives strings of least to most characters of alphabet.
func StringOf(alphabet string, least, most int) Generator[string] {
	return Map(SliceOfN(SampledFrom([]rune(alphabet)), least, most), func(runes []rune) string { return string(runes) })
}

// String gives valid UTF-8, mostly short, with characters of every width and those that often break code.
func String() Generator[string] {
	character := OneOf(IntRange(' ', '~'), SampledFrom([]rune("\x00\t\n\r\x7f\u00a0\u0301\u202e\ufeff\ufffdßİ٣")),
		IntRange[rune](0, 0x7ff), IntRange[rune](0x800, 0xffff), IntRange(0x10000, unicode.MaxRune))
	return Map(mostlyShort(character), func(runes []rune) string { return string(runes) })
}

// Bytes gives strings of any bytes, mostly short.
func Bytes() Generator[string] {
	return Map(mostlyShort(Map(IntRange(0, 255), func(n int) byte { return byte(n) })), func(b []byte) string { return string(b) })
}

func mostlyShort[V any](item Generator[V]) Generator[[]V] {
	return OneOf(SliceOfN(item, 0, 3), SliceOfN(item, 0, 10), SliceOfN(item, 0, 40))
}
