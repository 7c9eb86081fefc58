package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

const cleanRun, thisRun = "the clean run", "this run"

// Excess finds what a run has done more often than the clean one.
func Excess(when string, clean, now *Checkpoint, leeway Leeway) (findings []*Finding) {
	if leeway.Work {
		return nil
	}
	add := func(problem Problem, subject, format string, args ...any) {
		findings = append(findings, Findingf(problem, subject, "%s, %s", when, fmt.Sprintf(format, args...)).between(clean, now))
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
	beyond := func(problem Problem, verb string, haves, wants map[string]int) {
		for _, name := range slices.Sorted(maps.Keys(haves)) {
			if have, want := haves[name], wants[name]; have > want {
				add(problem, firstWord(name), "the operator has %s %s %s, against %d in the clean run", verb, name, timeline.Count(have, "time"), want)
			}
		}
	}
	beyond(Destructive, "deleted", now.masked(now.deletes), clean.masked(clean.deletes))
	beyond(Duplicated, "repeated the finished", now.masked(now.reruns), clean.masked(clean.reruns))
	return findings
}

// between adds how the two states differ, if they do.
func (f *Finding) between(clean, now *Checkpoint) *Finding {
	if changes := snapshot.Diff(clean.state, now.state); len(changes) > 0 {
		f.Diff, f.Symptoms = snapshot.Format(changes, cleanRun, thisRun), symptoms(changes)
	}
	return f
}

func (c *Checkpoint) masked(byKey map[store.Key]int) map[string]int {
	counts := map[string]int{}
	for key, n := range byKey {
		counts[c.mask(key.String())] += n
	}
	return counts
}

// Differences finds how a settled state departs from the clean run's.
func Differences(when string, clean, now *Checkpoint, leeway Leeway) (findings []*Finding) {
	if changes := slices.Collect(leeway.diff(clean, now)); len(changes) > 0 {
		findings = append(findings, diverged(when, changes, clean, now))
	}
	for _, name := range slices.Sorted(maps.Keys(clean.repeatable)) {
		if !now.repeatable[name] && !leeway.Work {
			findings = append(findings, Findingf(Diverged, "side effect "+name, "%s, the side effect %q has not happened", when, name))
		}
	}
	return findings
}

func diverged(when string, changes []snapshot.Change, clean, now *Checkpoint) *Finding {
	f := withDiff(Diverged, "it differs in", changes, cleanRun, thisRun)
	for _, c := range changes {
		f.Unsteady = append(f.Unsteady, subjectOf(c))
	}
	c := telling(changes)
	if onlyGenerations(c) {
		if detour, found := firstDetour(clean, now); found {
			f.Subject = subjectOf(detour) + " for a while"
			f.Detail = fmt.Sprintf("%s on the way, which it does not in the clean run. So %s, %s", went(detour, c), when, f.Detail)
			return f
		}
	}
	name := nameOf(c, changes[0])
	explained := fmt.Sprintf("%s is %s, against %s in the clean run", name, value(c.After), value(c.Before))
	switch {
	case isWhole(c) && c.Before == "":
		f.Subject, explained = f.Subject+" extra", name+" exists, and does not in the clean run"
	case isWhole(c) && c.After == "":
		f.Subject, explained = f.Subject+" missing", name+" is missing"
	}
	f.Detail = fmt.Sprintf("%s, %s: %s", when, f.Detail, explained)
	return f
}

// Alike reports whether Differences would find none.
func Alike(clean, now *Checkpoint, leeway Leeway) bool {
	for range leeway.diff(clean, now) {
		return false
	}
	return leeway.Work || maps.Equal(clean.repeatable, now.repeatable)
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

// Looping is the finding for a request that has run so many passes without a pause. mask hides what is
// random in a name.
func Looping(controller, request string, passes int, log []cluster.Change, mask func(string) string) *Finding {
	f := Findingf(HotLoop, controller, "%s ran %d times without a pause (see Limits.Passes)", request, passes)
	// Where a loop is stopped is chance, so what its last laps wrote is too.
	const lastLaps = 8
	for _, change := range log[max(len(log)-lastLaps, 0):] {
		if change.Before == nil || change.After == nil {
			f.Unsteady = append(f.Unsteady, change.Key.Kind)
			f.Symptoms = append(f.Symptoms, Symptom{Thing: mask(change.Key.String())})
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
