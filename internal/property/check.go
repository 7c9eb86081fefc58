// Package property checks a claim against random inputs, and shrinks an input
// that refutes it. The library's tests use it because a dependency of a test
// would be in every user's module graph.
//
// An input is the list of numbers that its generators drew. Smaller numbers and
// shorter lists give simpler values, so one shrinker serves every generator.
package property

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
)

var (
	seed   = flag.Uint64("property.seed", 1, "the seed of every property test")
	checks = flag.Int("property.checks", 1000, "how many inputs a property test tries")
)

const maxShrinks = 20000

// Reporter is the part of testing.TB that is told of a failure.
type Reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// T is one trial of a claim.
type T struct {
	random  *rand.Rand // nil in a replay
	replay  []int
	choices []int
	depth   int
	draws   []string // kept only in a replay
	failure string
}

type refuted struct{}

// Helper does nothing. It lets a T be passed to a test's helpers.
func (*T) Helper() {}

// Fatal ends the trial as a failure.
func (t *T) Fatal(args ...any) { t.Fatalf("%s", fmt.Sprint(args...)) }

// Fatalf ends the trial as a failure.
func (t *T) Fatalf(format string, args ...any) {
	t.failure = fmt.Sprintf(format, args...)
	panic(refuted{})
}

// choose returns a number from 0 to limit: the next one of a replay, or what fresh gives.
func (t *T) choose(limit int, fresh func() int) (choice int) {
	if t.random != nil {
		choice = fresh()
	} else if i := len(t.choices); i < len(t.replay) {
		choice = min(t.replay[i], limit)
	}
	t.choices = append(t.choices, choice)
	return choice
}

func (t *T) fails(claim func(*T)) (failed bool) {
	defer func() {
		if p := recover(); failed && p != (refuted{}) {
			t.failure = fmt.Sprintf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	failed = true
	claim(t)
	return false
}

// Check fails the test if claim fails or panics for any input that it tries.
// The seed is fixed, so runs repeat.
func Check(test Reporter, claim func(*T)) {
	test.Helper()
	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range *checks {
		if t := (&T{random: random}); t.fails(claim) {
			t = shrink(t, claim)
			test.Fatalf("input %d of -property.seed=%d fails: %s\n%s", i+1, *seed, t.failure, strings.Join(t.draws, "\n"))
			return
		}
	}
}

// shrink drops and lowers the choices of a failed trial for as long as it still fails.
func shrink(best *T, claim func(*T)) *T {
	if again := (&T{replay: best.choices}); again.fails(claim) {
		best = again
	}
	budget := maxShrinks
	improves := func(choices []int) bool {
		budget--
		t := &T{replay: choices}
		if budget < 0 || !t.fails(claim) || !simpler(t.choices, best.choices) {
			return false
		}
		best = t
		return true
	}
	for previous := (*T)(nil); previous != best; {
		previous = best
		for i := 0; i < len(best.choices); i++ {
			for width := 8; width > 0; width-- {
				for i+width <= len(best.choices) {
					if !improves(slices.Concat(best.choices[:i], best.choices[i+width:])) {
						break
					}
				}
			}
			for low := 0; i < len(best.choices) && low < best.choices[i]; {
				lowered := slices.Clone(best.choices)
				if lowered[i] = (low + lowered[i]) / 2; !improves(lowered) {
					low = lowered[i] + 1
				}
			}
		}
	}
	return best
}

func simpler(a, b []int) bool {
	return len(a) < len(b) || len(a) == len(b) && slices.Compare(a, b) < 0
}
