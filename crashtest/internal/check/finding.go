// Package check decides what is wrong with a run. It is told what happens, and acts on nothing.
package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
)

// Problem is the kind of a finding, and the first word of its ID.
type Problem string

// The problems, which package crashtest explains.
const (
	Diverged         Problem = "diverged"
	Duplicated       Problem = "duplicated"
	InvariantBroken  Problem = "invariant"
	HotLoop          Problem = "hot-loop"
	Unsettled        Problem = "unsettled"
	LostWakeUp       Problem = "lost-wake-up"
	Panicked         Problem = "panic"
	Hung             Problem = "hung"
	Unexpected       Problem = "unexpected"
	Nondeterministic Problem = "nondeterministic"
	NothingExplored  Problem = "nothing-explored"
	HiddenFailure    Problem = "hidden-failure"
	FalseReady       Problem = "false-ready"
	Unready          Problem = "unready"
	Stuck            Problem = "stuck"
	Unobserved       Problem = "unobserved"
	Destructive      Problem = "destructive-delete"
	NoLongerHappens  Problem = "no-longer-happens"
)

// Finding is one thing that is wrong.
type Finding struct {
	Problem Problem
	// Subject is the same wherever the same thing is wrong: in any run, and for any object of a kind.
	Subject      string
	Detail, Diff string
	// Unsteady holds the subjects of the fields that are not worth comparing if this happens with no fault.
	Unsteady []string
	// Symptoms names each object and field that differs, where two states were compared.
	Symptoms []Symptom
}

// Symptom is a field of a thing, or has no Path and is the whole of it.
type Symptom struct{ Thing, Path string }

// Overlaps reports whether two symptoms point to one bug. Those in a status do not, since any bug may end up there.
func (s Symptom) Overlaps(other Symptom) bool {
	return s.Thing == other.Thing && (s.Path == other.Path || s.Path == "" || other.Path == "") && !strings.HasPrefix(s.Path+other.Path, "status")
}

// Findingf returns a finding with no diff.
func Findingf(problem Problem, subject, format string, args ...any) *Finding {
	return &Finding{Problem: problem, Subject: subject, Detail: fmt.Sprintf(format, args...)}
}

// Broken returns the finding for an invariant's error, or nil for none.
func Broken(err error) *Finding {
	if err == nil {
		return nil
	}
	return Findingf(InvariantBroken, Gist(err.Error()), "%v", err)
}

// ephemeral matches what differs between two stacks of one panic: goroutine numbers, arguments and offsets.
var ephemeral = regexp.MustCompile(`(?m)^goroutine .*\n|\([^()]*0x[^()]*\)$| \+0x[0-9a-f]+$| in goroutine \d+$`)

// ownFrames matches the frames between a panic and the place where crashtest called the code.
var ownFrames = regexp.MustCompile(`(?s)\npanic\(.*?\n.*?\n(.+?\n)[^\n\t]*/crashtest/internal/run\.`)

// Panic returns the finding for a panic in the named call, which is one of owner's.
func Panic(owner, name string, value any, stack []byte) *Finding {
	if m := ownFrames.FindSubmatch(stack); m != nil {
		stack = m[1]
	}
	return Findingf(Panicked, owner+": "+Gist(fmt.Sprint(value)), "%s panicked: %v\n\n%s", name, value, ephemeral.ReplaceAll(stack, nil))
}

// ID tells findings apart.
func (f *Finding) ID() string { return string(f.Problem) + ": " + f.Subject }

// particular matches what differs between two cases of one error: quoted text, lists, names of objects, numbers,
// and names that end in five consonants, as a generated one without a digit does.
var particular = regexp.MustCompile(`"[^"]*"|\[[^\]]*\d[^\]]*\]|\{.*\}|[\w.<>-]+/[\w.<>/-]+|[\w-]*(\d[\w.:+-]*|[b-df-hj-np-tv-xz]{5}\b[\w.:+-]*)`)

// Gist makes a subject of a message.
func Gist(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return snapshot.Cut(particular.ReplaceAllLiteralString(snapshot.MaskIDs(line, "0"), "*"), 120)
}
