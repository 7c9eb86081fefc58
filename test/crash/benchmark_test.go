package crash

import (
	"runtime"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/crashtest"
)

// BenchmarkSchedules explores the same scenarios in memory and on the API server, in turns. Each figure
// includes setting up and, on the server, removing the objects between runs.
func BenchmarkSchedules(b *testing.B) {
	const target = 20
	for _, name := range []string{"child", "finalizer", "marker"} {
		b.Run(name, func(b *testing.B) {
			var runs, seconds [2]float64
			for b.Loop() {
				// Memory goes both before and after, so that a change in the machine's load touches both sides.
				for _, i := range []int{0, 0, 1, 0, 0} {
					s := libraryScenarios()[name]
					s.Config = [...]*rest.Config{nil, server.Config}[i]
					start := time.Now()
					report, err := crashtest.Explore(b.Context(), s)
					if err != nil {
						b.Fatal(err)
					}
					seconds[i] += time.Since(start).Seconds()
					runs[i] += float64(report.Runs)
				}
			}
			memory, remote := runs[0]/seconds[0], runs[1]/seconds[1]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(memory, "memory-schedules/s")
			b.ReportMetric(remote, "server-schedules/s")
			b.ReportMetric(memory/remote, "ratio")
			if memory < target*remote {
				b.Errorf("memory is %.1f times as fast as the server (%.0f against %.1f schedules a second), want %d", memory/remote, memory, remote, target)
			}
		})
	}
}

// BenchmarkMemory compares what a thorough search holds in its first thousand runs and in the four thousand after them.
func BenchmarkMemory(b *testing.B) {
	const early, target = 1000, 1.1
	var peaks [2]float64
	for b.Loop() {
		s, runs := libraryScenarios()["marker"], 0
		s.Steps[0].NotEarly = true // The operator makes a part for each size that it sees.
		s.Thorough, s.Limits.Pairs, s.Reset = true, 5*early, func() {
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
