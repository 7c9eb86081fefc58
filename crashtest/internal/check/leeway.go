package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Leeway says in what a run may rightly differ from the clean one.
type Leeway struct {
	// Generations is set if objects may have gone through more or fewer versions of their spec.
	Generations bool
	// Work is set if it may have had more or less to do.
	Work bool
	// Rollouts is set, to the kinds that stand-ins roll out, if a step may have met them at another point. What a
	// stand-in makes of a spec then depends on the specs before it.
	Rollouts []schema.GroupKind
	// Spare counts, by masked name, the objects that it may lack.
	Spare map[string]int
	// Fields holds the subjects of those that differ even between clean runs.
	Fields map[string]bool
}

// PerSpec counts the objects that appeared between two checkpoints, of the kinds of which the operator makes more
// by the end. Like a Job for each spec, those need not exist if the second state was never reached. from may be nil.
func PerSpec(from, to, end *Checkpoint) map[string]int {
	earlier := snapshot.New(nil, snapshot.Names{})
	if from != nil {
		earlier = from.state
	}
	spare := map[string]int{}
	for _, c := range snapshot.Diff(earlier, to.state) {
		for kind, names := range to.children {
			if c.Path == "" && c.Before == "" && firstWord(c.Thing) == kind.Kind && len(end.children[kind]) > len(names) {
				spare[c.Thing]++
			}
		}
	}
	return spare
}

// diff lists the differences that are not allowed.
func (l Leeway) diff(clean, now *Checkpoint) []snapshot.Change {
	if now.SameState(clean) {
		return nil
	}
	spare := maps.Clone(l.Spare)
	return slices.DeleteFunc(snapshot.Diff(clean.state, now.state), func(c snapshot.Change) bool {
		if c.Path == "" && c.After == "" && spare[c.Thing] > 0 {
			spare[c.Thing]--
			return true
		}
		return l.allows(c) || l.followsFromRollouts(c, clean, now)
	})
}

// followsFromRollouts accepts a workload's status, and a claim that a stand-in has made in only one of the runs.
func (l Leeway) followsFromRollouts(c snapshot.Change, clean, now *Checkpoint) bool {
	if c.Path == "" {
		return l.Rollouts != nil && clean.madeClaim(c.Thing) != now.madeClaim(c.Thing)
	}
	return strings.HasPrefix(c.Path, "status") && slices.ContainsFunc(l.Rollouts, func(kind schema.GroupKind) bool { return kind.Kind == firstWord(c.Thing) })
}

func (c *Checkpoint) madeClaim(thing string) bool {
	return slices.ContainsFunc(c.claims, func(claim store.Key) bool { return c.mask(claim.String()) == thing })
}

func (l Leeway) allows(c snapshot.Change) bool {
	return len(l.Fields) > 0 && l.Fields[subjectOf(c)] || l.Generations && onlyGenerations(c) || l.Work && strings.HasPrefix(c.Thing, effectPrefix)
}

// generation matches a field, a key in JSON text or a word, with the number after it.
var generation = regexp.MustCompile(`(?i)generation\W{1,6}\d+`)

func onlyGenerations(c snapshot.Change) bool {
	return generation.ReplaceAllLiteralString(c.Path+":"+c.Before, "") == generation.ReplaceAllLiteralString(c.Path+":"+c.After, "")
}
