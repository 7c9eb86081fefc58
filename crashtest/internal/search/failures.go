package search

import (
	"cmp"
	"maps"
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// stage ranks failures by how much it takes to bring them about.
type stage int

const (
	stageClean stage = iota
	stageRepeats
	stageSingles
	stageOrders
	stagePairs
	stageLast
)

func stageOf(class fault.Class) stage {
	switch class {
	case fault.Orders, fault.Interleavings:
		return stageOrders
	case fault.Pairs:
		return stagePairs
	default:
		return stageSingles
	}
}

// Failure is the simplest run with some finding.
type Failure struct {
	run.Found
	Token fault.Token
	Known bool

	stage  stage
	rarity int
	// number is its place among those that were kept, which breaks ties.
	number int
}

func (f *Failure) compare(other *Failure) int {
	return cmp.Or(cmp.Compare(f.stage, other.stage), cmp.Compare(len(f.Token.Schedule), len(other.Token.Schedule)),
		cmp.Compare(f.Lines.Length(), other.Lines.Length()))
}

// failures is indexed by ID.
type failures map[string]*Failure

func (all failures) wants(f *Failure) bool {
	old := all[f.ID()]
	return old == nil || f.compare(old) < 0
}

func (e *explorer) sorted() []*Failure {
	list := slices.SortedFunc(maps.Values(e.failures), func(a, b *Failure) int { return cmp.Or(a.compare(b), cmp.Compare(a.number, b.number)) })
	for _, f := range list {
		f.rarity = e.commonest[f.ID()]
		f.Known = slices.ContainsFunc(e.Known, f.acceptedBy)
	}
	return list
}

func (e *explorer) hasNewFailure() bool {
	return slices.ContainsFunc(e.sorted(), func(f *Failure) bool { return !f.Known })
}

// saw notes what brought findings about. Chance has no cause.
func (e *explorer) saw(s fault.Schedule, findings []run.Found) {
	for _, found := range findings {
		if old, seen := e.commonest[found.ID()]; found.Problem != check.Nondeterministic && (!seen || rarity(s) < old) {
			e.commonest[found.ID()] = rarity(s)
		}
	}
}

func (e *explorer) failure(at stage, s fault.Schedule, found run.Found) *Failure {
	return &Failure{Found: found, Token: e.token(s), stage: at}
}

func (e *explorer) keep(at stage, s fault.Schedule, findings ...run.Found) {
	e.saw(s, findings)
	for _, found := range findings {
		if f := e.failure(at, s, found); e.failures.wants(f) {
			e.kept++
			f.number, e.failures[f.ID()] = e.kept, f
		}
	}
}
