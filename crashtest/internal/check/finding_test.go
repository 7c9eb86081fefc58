package check

import (
	"errors"
	"testing"
)

func TestAnIDLeavesOutWhatDiffersBetweenCases(t *testing.T) {
	for message, want := range map[string]string{
		"Widget default/a is Ready, but it has 2 children":   "Widget * is Ready, but it has * children",
		`volume "one" of web-0 is older than 1m30.5s`:        "volume * of * is older than *",
		"ports [80 443] in {a b} at 2030-01-01T00:00:00Z":    "ports * in * at *",
		"status.conditions[Ready] is stale\nsince yesterday": "status.conditions[Ready] is stale",
	} {
		if got := Gist(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := Broken(errors.New("3 are left")).ID(); got != "invariant: * are left" {
		t.Error(got)
	}
}

func TestAPanicReadsAlikeInEveryRun(t *testing.T) {
	stack := "goroutine 7 [running]:\nop.(*R).f(0xc01, {0x1, 0x2})\n\t/op/f.go:3 +0x1d\ncreated by op.g in goroutine 6\n"
	f := Panic("widget", "widget(default/a)", "index 3", []byte(stack))
	if f.ID() != "panic: widget: index *" || f.Detail != "widget(default/a) panicked: index 3\n\nop.(*R).f\n\t/op/f.go:3\ncreated by op.g\n" {
		t.Errorf("got %q, with %q", f.ID(), f.Detail)
	}
}
