package check

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Leeway says in what a run may rightly differ from the clean one.
type Leeway struct {
	// Generations is set if objects may have gone through more or fewer versions of their spec.
	Generations bool
	// Work is set if it may have had more or less to do.
	Work bool
	// Fields holds the subjects of those that differ even between clean runs.
	Fields map[string]bool
}

const cleanRun, thisRun = "the clean run", "this run"

// Excess finds what a run has done more often than the clean one. Deletes count only if deletes is set.
func Excess(when string, clean, now *Checkpoint, leeway Leeway, deletes bool) (findings []*Finding) {
	if leeway.Work {
		return nil
	}
	add := func(problem Problem, subject, format string, args ...any) {
		f := Findingf(problem, subject, "%s, %s", when, fmt.Sprintf(format, args...))
		if changes := snapshot.Diff(clean.state, now.state); len(changes) > 0 {
			f.Diff = snapshot.Format(changes, cleanRun, thisRun)
		}
		findings = append(findings, f)
	}
	for _, name := range slices.Sorted(maps.Keys(now.keys)) {
		if have, want := len(now.keys[name]), len(clean.keys[name]); have > want && want > 0 {
			add(Duplicated, "side effect "+name, "the side effect %q has happened %d times, against %d in the clean run", name, have, want)
		}
	}
	for _, kind := range slices.SortedFunc(maps.Keys(now.children), store.CompareKinds) {
		if have, want := now.children[kind], len(clean.children[kind]); len(have) > want && want > 0 {
			add(Duplicated, kind.Kind, "%d of kind %s have been created (%s), against %d in the clean run", len(have), kind.Kind, strings.Join(have, ", "), want)
		}
	}
	if !deletes {
		return findings
	}
	haves, wants := now.maskedDeletes(), clean.maskedDeletes()
	for _, name := range slices.Sorted(maps.Keys(haves)) {
		if have, want := haves[name], wants[name]; have > want {
			add(Destructive, firstWord(name), "the operator has deleted %s %s, against %d in the clean run", name, timeline.Count(have, "time"), want)
		}
	}
	return findings
}

func (c *Checkpoint) maskedDeletes() map[string]int {
	counts := map[string]int{}
	for key, n := range c.deletes {
		counts[c.mask(key.String())] += n
	}
	return counts
}

// Differences finds how a settled state departs from the clean run's.
func Differences(when string, clean, now *Checkpoint, leeway Leeway) (findings []*Finding) {
	if !now.SameState(clean) {
		if changes := slices.DeleteFunc(snapshot.Diff(clean.state, now.state), leeway.allows); len(changes) > 0 {
			f := withDiff(Diverged, when+", it differs in", changes, cleanRun, thisRun)
			f.Detail += ": " + explain(telling(changes), changes[0], clean, now)
			for _, c := range changes {
				f.Unsteady = append(f.Unsteady, subjectOf(c))
			}
			findings = append(findings, f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(clean.repeatable)) {
		if !now.repeatable[name] && !leeway.Work {
			findings = append(findings, Findingf(Diverged, "side effect "+name, "%s, the side effect %q has not happened", when, name))
		}
	}
	return findings
}

func (l Leeway) allows(c snapshot.Change) bool {
	return l.Fields[subjectOf(c)] || l.Generations && onlyGenerations(c) || l.Work && strings.HasPrefix(c.Thing, effectPrefix)
}

// generation matches a field, a key in JSON text or a word, with the number after it.
var generation = regexp.MustCompile(`(?i)generation\W{1,6}\d+`)

func onlyGenerations(c snapshot.Change) bool {
	return generation.ReplaceAllLiteralString(c.Path+":"+c.Before, "") == generation.ReplaceAllLiteralString(c.Path+":"+c.After, "")
}

// OneMorePass finds what reconciling everything again did to a state that had settled.
func OneMorePass(when string, settled, after *Checkpoint) (findings []*Finding) {
	changes := snapshot.Diff(settled.state, after.state)
	for _, name := range slices.Sorted(maps.Keys(settled.keys)) {
		if keys := after.keys[name]; len(keys) > len(settled.keys[name]) && keys[len(keys)-1] == "" {
			f := Findingf(Duplicated, "side effect "+name, "%s, one more reconcile repeated the side effect %q: give it a Key, or declare it Repeatable", when, name)
			f.Unsteady = []string{f.Subject}
			findings = append(findings, f)
			changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool { return c.Thing == fmt.Sprintf("%s%q", effectPrefix, name) })
		}
	}
	if len(changes) > 0 {
		f := withDiff(LostWakeUp, when+", no event or requeue was pending for it, yet one more reconcile changed", changes, "as it had settled", "after one more reconcile")
		f.Detail += ": " + went(telling(changes), changes[0])
		findings = append(findings, f)
	}
	return findings
}

// NeverSettles is the finding for timers that have changed the state too often.
func NeverSettles(times int, before, after *Checkpoint) *Finding {
	return withDiff(Unsettled, fmt.Sprintf("timers have changed the state %d times (see Limits.Passes and Limits.Quiet), lately in", times),
		snapshot.Diff(before.state, after.state), "before the last timer", "after it")
}

// Looping is the finding for a request that has run so many passes without a pause.
func Looping(controller, request string, passes int, log []cluster.Change) *Finding {
	f := Findingf(HotLoop, controller, "%s ran %d times without a pause (see Limits.Passes)", request, passes)
	// Where a loop is stopped is chance, so what its last laps wrote is too.
	const lastLaps = 8
	for _, change := range log[max(len(log)-lastLaps, 0):] {
		if change.Before == nil || change.After == nil {
			f.Unsteady = append(f.Unsteady, change.Key.Kind)
			continue
		}
		for _, field := range snapshot.Fields(change.Before.Object, change.After.Object) {
			field.Thing = change.Key.String()
			f.Unsteady = append(f.Unsteady, subjectOf(field))
		}
	}
	if len(log) > 0 {
		last := log[len(log)-1]
		f.Detail += fmt.Sprintf("; the last write was to %s: %s", last.Key, last.Summary())
	}
	return f
}

// withDiff ends lead with the name of the first field that differs.
func withDiff(problem Problem, lead string, changes []snapshot.Change, before, after string) *Finding {
	f := &Finding{Problem: problem, Detail: lead, Diff: snapshot.Format(changes, before, after)}
	if len(changes) > 0 {
		f.Subject = subjectOf(telling(changes))
		f.Detail += " " + changes[0].Field()
	}
	if len(changes) > 1 {
		f.Detail += fmt.Sprintf(" and %d more", len(changes)-1)
	}
	return f
}

// telling picks the change that says most: a generation only counts the others.
func telling(changes []snapshot.Change) snapshot.Change {
	return changes[max(slices.IndexFunc(changes, func(c snapshot.Change) bool { return !onlyGenerations(c) }), 0)]
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func subjectOf(c snapshot.Change) string {
	switch {
	case strings.HasPrefix(c.Thing, effectPrefix):
		return strings.TrimPrefix(strings.ReplaceAll(c.Thing, `"`, ""), "the ")
	case strings.HasPrefix(c.Thing, "the "):
		return strings.TrimSpace(c.Thing + " " + Gist(c.Path))
	}
	return strings.TrimSpace(firstWord(c.Thing) + " " + listIndex.ReplaceAllLiteralString(c.Path, "[]"))
}

func firstWord(s string) string {
	word, _, _ := strings.Cut(s, " ")
	return word
}

// nameOf calls a field "it" if the sentence has just named it.
func nameOf(c, named snapshot.Change) string {
	if c == named {
		return "it"
	}
	return c.Field()
}

func value(json string) string { return cmp.Or(snapshot.Cut(json, 60), "absent") }

func went(c, named snapshot.Change) string {
	switch {
	case c.Path == "" && c.Before == "":
		return nameOf(c, named) + " appeared"
	case c.Path == "" && c.After == "":
		return nameOf(c, named) + " went away"
	}
	return fmt.Sprintf("%s went from %s to %s", nameOf(c, named), value(c.Before), value(c.After))
}

func explain(c, named snapshot.Change, clean, now *Checkpoint) string {
	if onlyGenerations(c) {
		if detour, found := firstDetour(clean, now); found {
			return went(detour, named) + " on the way, which it does not in the clean run"
		}
	}
	switch {
	case c.Path == "" && c.Before == "":
		return nameOf(c, named) + " exists, and does not in the clean run"
	case c.Path == "" && c.After == "":
		return nameOf(c, named) + " is missing"
	}
	return fmt.Sprintf("%s is %s, against %s in the clean run", nameOf(c, named), value(c.After), value(c.Before))
}

// firstDetour returns the first edit of a spec that the clean run does not make as often.
func firstDetour(clean, now *Checkpoint) (snapshot.Change, bool) {
	expected := map[snapshot.Change]int{}
	for _, c := range specEdits(clean.log) {
		expected[c]++
	}
	for _, c := range specEdits(now.log) {
		if expected[c]--; expected[c] < 0 {
			return c, true
		}
	}
	return snapshot.Change{}, false
}

func specEdits(log []cluster.Change) (edits []snapshot.Change) {
	for _, change := range log {
		if change.Before == nil || change.After == nil || change.Before.GetGeneration() == change.After.GetGeneration() {
			continue
		}
		for _, field := range change.Fields() {
			if field.Thing = change.Key.String(); !strings.HasPrefix(field.Path, "metadata.") && !strings.HasPrefix(field.Path, "status.") {
				edits = append(edits, field)
			}
		}
	}
	return edits
}
