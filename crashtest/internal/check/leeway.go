package check

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	// Initial is the state before the operator started. It is set if a deletion may have come before any work, so
	// that all which the run must do is to leave nothing behind that the clean run does not.
	Initial *Checkpoint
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

// diff yields the differences that are not allowed.
func (l Leeway) diff(clean, now *Checkpoint) iter.Seq[snapshot.Change] {
	return func(yield func(snapshot.Change) bool) {
		spare, isLeftOver := maps.Clone(l.Spare), l.leftOvers(clean)
		for c := range snapshot.Changes(clean.state, now.state) {
			if c.Path == "" && c.After == "" && spare[c.Thing] > 0 {
				spare[c.Thing]--
			} else if !l.allows(c) && !l.followsFromRollouts(c, clean, now) && !isLeftOver(c) && !yield(c) {
				return
			}
		}
	}
}

// leftOvers returns a function that reports whether a change is to something that the clean run has made, and has not
// cleaned up.
func (l Leeway) leftOvers(clean *Checkpoint) func(snapshot.Change) bool {
	if l.Initial == nil {
		return func(snapshot.Change) bool { return false }
	}
	made := sync.OnceValue(func() []snapshot.Change { return snapshot.Diff(l.Initial.state, clean.state) })
	return func(c snapshot.Change) bool {
		return slices.ContainsFunc(made(), func(m snapshot.Change) bool {
			return m.Thing == c.Thing && m.After != "" && (strings.HasPrefix(m.Path, c.Path) || strings.HasPrefix(c.Path, m.Path))
		})
	}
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
	return len(l.Fields) > 0 && l.Fields[subjectOf(c)] || l.Generations && onlyGenerations(c) || l.Work && (strings.HasPrefix(c.Thing, effectPrefix) || fromFirstSpec(c))
}

// fromFirstSpec accepts the default that a server takes from a container's first image, and keeps through later ones.
func fromFirstSpec(c snapshot.Change) bool { return strings.HasSuffix(c.Path, "].imagePullPolicy") }

// generation matches a field, a key in JSON text or a word, with the number after it.
var generation = regexp.MustCompile(`(?i)generation\W{1,6}\d+`)

func onlyGenerations(c snapshot.Change) bool {
	return generation.ReplaceAllLiteralString(c.Path+":"+c.Before, "") == generation.ReplaceAllLiteralString(c.Path+":"+c.After, "")
}
