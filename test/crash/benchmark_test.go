package crash

import (
	"runtime"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/crashtest"
)

// rate counts runs and their time, which includes setting up and, on the server, removing the objects between runs.
type rate struct{ runs, seconds float64 }

func (r *rate) explore(b *testing.B, s crashtest.Scenario) {
	b.Helper()
	start := time.Now()
	report, err := crashtest.Explore(b.Context(), s)
	if err != nil {
		b.Fatal(err)
	}
	r.seconds += time.Since(start).Seconds()
	r.runs += float64(report.Runs)
}

func (r *rate) compare(b *testing.B, onServer rate) {
	b.Helper()
	const target = 20
	memory, remote := r.runs/r.seconds, onServer.runs/onServer.seconds
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(memory, "memory-runs/s")
	b.ReportMetric(remote, "server-runs/s")
	b.ReportMetric(memory/remote, "ratio")
	if memory < target*remote {
		b.Errorf("memory is %.1f times as fast as the server (%.0f against %.1f runs a second), want %d", memory/remote, memory, remote, target)
	}
}

// BenchmarkSchedules explores the same small scenarios in memory and on the API server, in turns.
func BenchmarkSchedules(b *testing.B) {
	for _, name := range []string{"child", "finalizer", "marker"} {
		b.Run(name, func(b *testing.B) {
			var rates [2]rate
			for b.Loop() {
				// Memory goes both before and after, so that a change in the machine's load touches both sides.
				for _, i := range []int{0, 0, 1, 0, 0} {
					s := libraryScenarios()[name]
					s.Config = [...]*rest.Config{nil, server.Config}[i]
					rates[i].explore(b, s)
				}
			}
			rates[0].compare(b, rates[1])
		})
	}
}

// BenchmarkBroker explores an operator of real size in memory. The server would take hours for that, so there it gets
// a budget, which takes some runs of each kind.
func BenchmarkBroker(b *testing.B) {
	var memory, remote rate
	for b.Loop() {
		memory.explore(b, brokerScenario())
		s := brokerScenario()
		s.Config, s.Limits.Budget = server.Config, time.Minute
		remote.explore(b, s)
	}
	memory.compare(b, remote)
}

// BenchmarkMemory compares what a search holds in its first thousand runs and in the four thousand after them.
func BenchmarkMemory(b *testing.B) {
	const early, target = 1000, 1.1
	var peaks [2]float64
	for b.Loop() {
		s, runs := brokerScenario(), 0
		reset := s.Reset
		s.Limits.Pairs, s.Reset = 3*early, func() {
			reset()
			if runs++; runs%50 == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				phase := min(runs/early, 1)
				peaks[phase] = max(peaks[phase], float64(stats.HeapAlloc+stats.StackInuse))
			}
		}
		if report, err := crashtest.Explore(b.Context(), s); err != nil || report.Runs < 5*early {
			b.Fatalf("%v\n%v", err, report)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peaks[0]/(1<<20), "early-MiB")
	b.ReportMetric(peaks[1]/(1<<20), "late-MiB")
	if peaks[1] > target*peaks[0] {
		b.Errorf("the search holds %.2f times as much memory late as early, want at most %.1f", peaks[1]/peaks[0], target)
	}
}
