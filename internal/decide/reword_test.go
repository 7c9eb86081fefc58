package decide

import (
	"slices"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/internal/value"
)

func TestWhatARewordingMayChange(t *testing.T) {
	const stored = "Ready=False/Old@2 Their=True/Ok@1"
	for why, c := range map[string]struct{ decided, edited, want string }{
		"a reason, but not a stamp":            {"Ready=True/Satisfied@2", "Ready=True/Fine@9", "Ready=True/Fine@2"},
		"an Unknown summary to False":          {"Ready=Unknown/Pending@2", "Ready=False/Creating@2", "Ready=False/Creating@2"},
		"an appended duplicate is the edit":    {"Up=True/Ok@2", "Up=True/Ok@2 Up=True/Fine@2", "Up=True/Fine@2"},
		"not the stored order":                 {"Ready=True/A@2 Up=True/B@2", "Up=True/B@2 Ready=True/A@2", "Ready=True/A@2 Up=True/B@2"},
		"not another writer's condition":       {"Their=True/Ok@1", "Their=True/Fine@1", "Their=True/Ok@1"},
		"an undeclared one that the body set":  {"Their=False/Ok@2", "Their=False/Fine@2", "Their=False/Fine@2"},
		"not an operation's reason":            {"Busy=False/Completed@2", "Busy=False/Fine@2", "Busy=False/Completed@2"},
		"the failure's reason to a listed one": {"Bad=True/ReconcileFailed@2", "Bad=True/Listed@2", "Bad=True/Listed@2"},
		"but to no other":                      {"Bad=True/ReconcileFailed@2", "Bad=True/Other@2", "Bad=True/ReconcileFailed@2"},
		"nor the body's own to a listed one":   {"Bad=True/Own@2", "Bad=True/Listed@2", "Bad=True/Own@2"},
		"nor that of a placeholder":            {"Bad=Unknown/NotReported@2", "Bad=Unknown/Creating@2", "Bad=Unknown/NotReported@2"},

		"raising False":   {"Ready=False/A@2", "Ready=Unknown/A@2", "error: changed Ready from False to Unknown"},
		"raising Unknown": {"Ready=Unknown/A@2", "Ready=True/A@2", "error: changed Ready from Unknown to True"},
		"lowering True":   {"Ready=True/A@2", "Ready=False/A@2", "error: changed Ready from True to False"},
		"an input":        {"Up=Unknown/A@2", "Up=False/A@2", "error: changed Up"},
		"adding":          {"", "Up=True/A@2", "error: added the condition Up"},
		"removing":        {"Up=False/A@2", "", "error: removed the condition Up"},
	} {
		in := input(stored, 2, Succeeded)
		in.Failure, in.FailureReasons, in.AlwaysPresent = "Bad", []string{"Listed"}, []string{"Bad"}
		in.Operations = map[string]string{"Busy": "key"}
		next, err := in.Reword(value.State{Conditions: list(c.decided)}, value.State{Conditions: list(c.edited)})
		if err != nil && !strings.HasPrefix("error: "+err.Error(), c.want) || err == nil && brief(next) != c.want {
			t.Errorf("%s: got %s, %v; want %s", why, brief(next), err, c.want)
		}
	}
}

func TestRewordingChoosesTheOrderOfTheFirstConditions(t *testing.T) {
	in := input("", 0, Starting)
	const sorted = "Bad=False/A@2 Ready=False/A@2 Up=False/A@2"
	if next, err := in.Reword(value.State{Conditions: list("Ready=False/A@2 Up=False/A@2 Bad=False/A@2")}, value.State{Conditions: list(sorted)}); brief(next) != sorted {
		t.Errorf("got %s, %v", brief(next), err)
	}
}

func TestLoweredSummaryKeepsItsTime(t *testing.T) {
	in := input("Ready=False/Creating@2", 2, Succeeded)
	decided := decide(in).Conditions
	edited := slices.Clone(decided)
	value.Find(edited, "Ready").Status = "False"
	next, err := in.Reword(value.State{Conditions: decided}, value.State{Conditions: edited})
	if err != nil || !value.Find(next, "Ready").LastTransitionTime.Time.Equal(then) {
		t.Errorf("got %v, %v", next, err)
	}
}
