package bench

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

const (
	// turnLength is long enough to hold the garbage collection that a turn causes.
	turnLength = 25 * time.Millisecond
	// turnsEach is high because a shared machine's speed changes from turn to turn.
	turnsEach = 60
)

// cost is that of one call.
type cost struct{ nanoseconds, allocations, bytes float64 }

func (c cost) minus(other cost) cost {
	return cost{c.nanoseconds - other.nanoseconds, c.allocations - other.allocations, c.bytes - other.bytes}
}

// series holds what one call cost in each round.
type series []cost

func (s series) minus(other series) series {
	rest := make(series, len(s))
	for i := range s {
		rest[i] = s[i].minus(other[i])
	}
	return rest
}

func (s series) median() cost {
	return cost{
		median(s, func(c cost) float64 { return c.nanoseconds }),
		median(s, func(c cost) float64 { return c.allocations }),
		median(s, func(c cost) float64 { return c.bytes }),
	}
}

// timeOver divides round by round. Two medians could each come from a round in
// which the machine ran at another speed.
func (s series) timeOver(other series) float64 {
	ratios := make([]float64, len(s))
	for i := range s {
		ratios[i] = s[i].nanoseconds / other[i].nanoseconds
	}
	return median(ratios, itself)
}

func itself(value float64) float64 { return value }

// takeTurns runs the calls in turn, so that a busy machine slows them alike.
func takeTurns(b *testing.B, calls []func(), rounds int) []series {
	counts, turns := make([]int, len(calls)), make([]series, len(calls))
	for i, call := range calls {
		for start := time.Now(); time.Since(start) < turnLength; counts[i]++ {
			call()
		}
	}
	for b.Loop() {
		for range rounds {
			for i, call := range calls {
				turn := costOf(call, counts[i])
				counts[i] = int(float64(turnLength)/turn.nanoseconds) + 1
				turns[i] = append(turns[i], turn)
			}
		}
	}
	b.ReportMetric(0, "ns/op") // a round's time means nothing
	return turns
}

func costOf(call func(), count int) cost {
	var before, after runtime.MemStats
	runtime.GC() // or this turn would pay for the last one's garbage
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range count {
		call()
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	n := uint64(count)
	return cost{float64(elapsed) / float64(n), float64((after.Mallocs - before.Mallocs) / n), float64((after.TotalAlloc - before.TotalAlloc) / n)}
}

func median[T any](samples []T, value func(T) float64) float64 {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = value(sample)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // pools and finalizers take two
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}

func check(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}
