package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
)

// withDiff ends lead with the name of the first field that differs.
func withDiff(problem Problem, lead string, changes []snapshot.Change, before, after string) *Finding {
	f := &Finding{Problem: problem, Detail: lead, Diff: snapshot.Format(changes, before, after), Symptoms: symptoms(changes)}
	if len(changes) > 0 {
		f.Subject = subjectOf(telling(changes))
		f.Detail += " " + changes[0].Field()
	}
	if len(changes) > 1 {
		f.Detail += fmt.Sprintf(" and %d more", len(changes)-1)
	}
	return f
}

// symptoms leaves out what only words or counts the other changes.
func symptoms(changes []snapshot.Change) (all []Symptom) {
	for _, c := range changes {
		symptom := Symptom{c.Thing, listIndex.ReplaceAllLiteralString(c.Path, "[]")}
		if !strings.HasSuffix(c.Path, ".message") && !onlyGenerations(c) && !slices.Contains(all, symptom) {
			all = append(all, symptom)
		}
	}
	return all
}

// telling picks the change that says most. A message only words the others, and a generation counts them.
func telling(changes []snapshot.Change) snapshot.Change {
	rank := func(c snapshot.Change) int {
		return slices.Index([]bool{
			c.Path == "", strings.HasSuffix(c.Path, "].status"), !strings.HasSuffix(c.Path, ".message") && !onlyGenerations(c), !onlyGenerations(c), true,
		}, true)
	}
	return slices.MinFunc(changes, func(a, b snapshot.Change) int { return cmp.Compare(rank(a), rank(b)) })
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

// isWhole reports whether a change is to something too large to quote in a sentence.
func isWhole(c snapshot.Change) bool {
	return c.Path == "" || strings.HasPrefix(c.Before+c.After, "{")
}

func went(c, named snapshot.Change) string {
	switch {
	case isWhole(c) && c.Before == "":
		return nameOf(c, named) + " appeared"
	case isWhole(c) && c.After == "":
		return nameOf(c, named) + " went away"
	}
	return fmt.Sprintf("%s went from %s to %s", nameOf(c, named), value(c.Before), value(c.After))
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
