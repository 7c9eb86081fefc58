package search

import (
	"cmp"
	"maps"
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// Failure is one run with some finding. All that is said of it comes from that run.
type Failure struct {
	run.Found
	Token fault.Token
	Known bool

	// runs holds the best run with its finding for each aspect, best first.
	runs []*Failure
	// number is its place among those that were found, which breaks ties.
	number int
}

// effort ranks failures by how much it takes to bring them about.
func (f *Failure) effort() int {
	switch cause := f.Cause(); {
	case f.Problem == check.NothingExplored || f.Problem == check.NoLongerHappens:
		return 5
	case len(f.Token.Schedule) == 0 && f.Problem == check.Nondeterministic:
		return 1
	case len(f.Token.Schedule) == 0:
		return 0
	case cause == fault.Orders || cause == fault.Interleavings:
		return 3
	case cause == fault.Pairs:
		return 4
	}
	return 2
}

func (f *Failure) compare(other *Failure) int {
	return cmp.Or(cmp.Compare(f.effort(), other.effort()), cmp.Compare(len(f.Token.Schedule), len(other.Token.Schedule)),
		cmp.Compare(f.Lines.Length(), other.Lines.Length()), cmp.Compare(f.number, other.number))
}

// before orders the runs with one finding. The commonest cause comes first, since the ID has to name that.
func (f *Failure) before(other *Failure) int {
	return cmp.Or(cmp.Compare(f.rarity(), other.rarity()), f.compare(other))
}

// aspect is something that a run can show about a finding: a symptom, or else its cause.
type aspect struct {
	check.Symptom
	cause fault.Class
}

func (f *Failure) aspects() []aspect {
	all := []aspect{{cause: f.Cause()}}
	for _, symptom := range f.Symptoms {
		all = append(all, aspect{Symptom: symptom})
	}
	return all
}

// failures holds, for each finding's ID, the best run for each aspect.
type failures map[string]map[aspect]*Failure

func (all failures) best(id string) *Failure {
	if all[id] == nil {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Values(all[id])), (*Failure).before)
}

// wants reports whether a run would be the one that is shown.
func (e *explorer) wants(s fault.Schedule, found run.Found) bool {
	old := e.failures.best(found.ID())
	return old == nil || (&Failure{Found: found, Token: e.token(s), number: e.found + 1}).before(old) < 0
}

func (e *explorer) keep(s fault.Schedule, findings ...run.Found) {
	for _, found := range findings {
		e.found++
		f := &Failure{Found: found, Token: e.token(s), number: e.found}
		if e.failures[f.ID()] == nil {
			e.failures[f.ID()] = map[aspect]*Failure{}
		}
		for _, aspect := range f.aspects() {
			if old := e.failures[f.ID()][aspect]; old == nil || f.before(old) < 0 {
				e.failures[f.ID()][aspect] = f
			}
		}
	}
}

// sorted returns the run to show for each finding, simplest first.
func (e *explorer) sorted() (list []*Failure) {
	for _, byAspect := range e.failures {
		runs := slices.SortedFunc(maps.Values(byAspect), (*Failure).before)
		f := *runs[0]
		f.runs, f.Known = slices.Compact(runs), slices.ContainsFunc(e.Known, f.acceptedBy)
		list = append(list, &f)
	}
	slices.SortFunc(list, (*Failure).compare)
	return list
}

func (e *explorer) hasNewFailure() bool {
	return slices.ContainsFunc(e.sorted(), func(f *Failure) bool { return !f.Known })
}

// Others returns the runs that the failure's ID accepts too, and that show what it does not: a rarer cause, or
// another thing that is wrong.
func (f *Failure) Others() (rarer, wider []*Failure) {
	shown := f.aspects()
	isNew := func(a aspect) bool { return !slices.Contains(shown, a) }
	for _, other := range f.runs {
		if aspects := other.aspects(); slices.ContainsFunc(aspects[1:], isNew) {
			wider = append(wider, other)
		} else if isNew(aspects[0]) {
			rarer = append(rarer, other)
		}
		shown = append(shown, other.aspects()...)
	}
	return rarer, wider
}

// Group puts together the failures that seem to have one cause, and keeps their order.
func Group(failures []*Failure) (groups [][]*Failure) {
	for _, f := range failures {
		i := slices.IndexFunc(groups, func(group []*Failure) bool { return slices.ContainsFunc(group, f.related) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

// related goes by what is wrong, and by the write that the fault struck.
func (f *Failure) related(other *Failure) bool {
	if f.Known != other.Known {
		return false
	}
	a, b := f.Token.Schedule, other.Token.Schedule
	if len(a) == 1 && len(b) == 1 && (a[0] == b[0] || a[0].At == b[0].At && a[0].Kind.AtPoint() && b[0].Kind.AtPoint()) {
		return true
	}
	return slices.ContainsFunc(f.Symptoms, func(symptom check.Symptom) bool { return slices.ContainsFunc(other.Symptoms, symptom.Overlaps) })
}
