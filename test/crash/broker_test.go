package crash

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/crashtest"
)

// printed keeps what a failing crash test prints.
type printed struct{ text string }

func (*printed) Helper()                             {}
func (*printed) Logf(string, ...any)                 {}
func (p *printed) Fatalf(format string, args ...any) { p.text = fmt.Sprintf(format, args...) }

func TestEachOfFiveBugsHasOneShortEntryAndIsCaught(t *testing.T) {
	s := brokerScenario(generatedCookie, ignoredError, reloadOnChange, earlyReady, bucketFromStatus)
	if *pairs >= 0 {
		// These are over half of the runs, and find nothing more.
		s.Skip, s.Limits.Pairs = crashtest.StaleReads|crashtest.StaleRestarts|crashtest.LongOutages|crashtest.Interleavings|crashtest.Orders, 1
	}
	var out printed
	crashtest.Run(&out, s)
	parts := regexp.MustCompile(`(?m)^failure \d+: `).Split(out.text, -1)
	want := []string{"Deployment default/broker-console", "broker-cookie-", "broker-reload", "broker-binding", "the outside state"}
	lines := strings.Count(out.text, "\n") + 1
	if len(parts) != 1+len(want) || lines > 150 {
		t.Fatalf("got %d entries in %d lines:\n%s", len(parts)-1, lines, out.text)
	}
	for i, subject := range want {
		headline, _, _ := strings.Cut(parts[i+1], "\n")
		if label := fmt.Sprintf("\n  failure %d: ", i+1); !strings.Contains(headline, subject) || !strings.Contains(parts[0], label) {
			t.Errorf("want failure %d in the summary, and about %s:\n%s", i+1, subject, out.text)
		}
	}
	t.Logf("%d lines", lines)
}
