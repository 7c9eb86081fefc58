package bench

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
)

// report gathers what the run prints at its end. The testing package would cut
// a benchmark's log short.
var report tally

type tally struct {
	figures, targets strings.Builder
	missed           int
}

func TestMain(m *testing.M) {
	code := m.Run()
	if benchmarking() {
		code = max(code, report.print(os.Stdout))
	}
	os.Exit(code)
}

// print returns the exit status.
func (t *tally) print(out io.Writer) int {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "%s\nTargets\n%s\n", &t.figures, &t.targets)
	_ = table.Flush()
	return min(t.missed, 1)
}

func benchmarking() bool { return flag.Lookup("test.bench").Value.String() != "" }

// figure adds a line. Tabs separate its columns.
func figure(format string, args ...any) { fmt.Fprintf(&report.figures, format+"\n", args...) }

func atMost(what string, got, limit float64) { report.judge(what, got, "at most", limit, got <= limit) }
func below(what string, got, limit float64)  { report.judge(what, got, "below", limit, got < limit) }

func (t *tally) judge(what string, got float64, relation string, limit float64, met bool) {
	verdict := "met"
	if !met {
		verdict, t.missed = "MISSED", t.missed+1
	}
	fmt.Fprintf(&t.targets, "  %s\t%.4g\t%s %g\t%s\n", verdict, got, relation, limit, what)
}

func TestMissedTargetFailsTheRun(t *testing.T) {
	var targets tally
	var out strings.Builder
	targets.judge("quick", 1, "at most", 2, true)
	if code := targets.print(&out); code != 0 || strings.Contains(out.String(), "MISSED") {
		t.Errorf("with every target met, the status is %d, after:\n%s", code, &out)
	}
	targets.judge("slow", 3, "at most", 2, false)
	if code := targets.print(&out); code != 1 || !strings.Contains(out.String(), "MISSED") {
		t.Errorf("with a target missed, the status is %d, after:\n%s", code, &out)
	}
}
