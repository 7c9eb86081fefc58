package model

import (
	"math/rand/v2"
	"slices"

	"github.com/statusguard/statusguard/status"
)

type goType string

const (
	standardType  goType = "metav1.Condition"
	stampedType   goType = "own conditions"
	unstampedType goType = "own conditions with no observedGeneration"
	noType        goType = "unstructured"
)

// A setup is what stays the same through a run. Its fields are exported for printing.
type setup struct {
	Type   goType
	Style  style
	Age    age
	Shapes []shape // where the function reports
	Deeds  []deed  // of which each period has one

	Operation bool
	Result    shape // where the operation records

	Derive, FailureCondition, FailureReasons, KeepSummary bool
	AlwaysPresent, WrittenByOthers, Informational         bool
	OwnPaused                                             bool
	Policy                                                status.GenerationPolicy

	// HookPrunesStamps is what prunesGeneration does: it is that or the top-level field.
	HookPrunesStamps bool
}

func drawSetup(r *rand.Rand, seed uint64) setup {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	s := setup{
		Type:      pick(r, standardType, standardType, stampedType, unstampedType, noType),
		Shapes:    slices.DeleteFunc(slices.Clone(shapes), func(shape) bool { return oneIn(3) }),
		Deeds:     []deed{onlyEdits, pick(r, deeds...), pick(r, deeds...)},
		Operation: oneIn(2), Result: pick(r, stringMap, structMap, structMap, rawValue),
		Derive: oneIn(3), FailureCondition: oneIn(2), AlwaysPresent: oneIn(3), WrittenByOthers: oneIn(5), Informational: oneIn(2),
		Policy: pick(r, status.GenerationWhenFinished, status.GenerationWhenFinished, status.GenerationOnEveryPass, status.GenerationSetByBody),
	}
	s.FailureReasons, s.KeepSummary = s.FailureCondition && oneIn(2), s.FailureCondition && oneIn(3)
	// The smallest write can show a failure only in a condition that is stored already.
	s.AlwaysPresent = s.AlwaysPresent || s.KeepSummary
	for _, a := range []age{lacksZone, defaultClass, addsOwner} {
		if oneIn(3) {
			s.Age |= a
		}
	}
	if s.Type == unstampedType || oneIn(5) {
		s.Age |= lacksStamps
	}
	if s.Type == unstampedType && s.Policy == status.GenerationSetByBody {
		s.WrittenByOthers = false // NewGuard refuses that
	}
	// With neither stamps nor the top-level field, nothing tells generations apart.
	s.HookPrunesStamps = s.Age.has(lacksStamps) || oneIn(2)
	s.OwnPaused = seed%3 == 0
	s.take(styles[seed%uint64(len(styles))])
	return s
}

func pick[E any](r *rand.Rand, from ...E) E { return from[r.IntN(len(from))] }
