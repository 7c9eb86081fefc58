package search

import (
	"cmp"
	"maps"
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
)

// sample chooses among more schedules than it keeps. It takes one for each key at the first level of their likeness,
// then at the next, and at last any. Of those with one key it takes the first, so the seed decides only where the
// limit ends a level.
type sample struct {
	limit, offered int
	seed           uint64
	levels         [len(fault.Likeness{}) + 1]level
}

// level keeps the keys that draw the lowest lots.
type level struct {
	byLot map[uint64]offer
	// No lot from cutOff on can be among those, once it is set.
	cutOff uint64
}

type offer struct {
	number   int
	schedule fault.Schedule
}

// offer adds the schedule that has one more fault than base.
func (s *sample) offer(base fault.Schedule, f fault.Fault, likeness fault.Likeness) {
	s.offered++
	for i := range s.levels {
		key := uint64(s.offered)
		if i < len(likeness) {
			key = likeness[i]
		}
		l, lot := &s.levels[i], snapshot.Mix(s.seed, key)
		if key == 0 || s.limit == 0 || l.cutOff != 0 && lot >= l.cutOff || l.byLot[lot].number > 0 {
			continue
		}
		if l.byLot == nil {
			l.byLot = map[uint64]offer{}
		}
		if l.byLot[lot] = (offer{s.offered, base.With(f)}); len(l.byLot)/2 > s.limit {
			l.cutOff = l.lots()[s.limit]
			maps.DeleteFunc(l.byLot, func(lot uint64, _ offer) bool { return lot >= l.cutOff })
		}
	}
}

func (l *level) lots() []uint64 { return slices.Sorted(maps.Keys(l.byLot)) }

// chosen returns the sample, in the order of the offers.
func (s *sample) chosen() (schedules []fault.Schedule) {
	taken := map[int]offer{}
	for _, l := range s.levels {
		for _, lot := range l.lots() {
			if o := l.byLot[lot]; len(taken) < s.limit {
				taken[o.number] = o
			}
		}
	}
	for _, o := range slices.SortedFunc(maps.Values(taken), func(a, b offer) int { return cmp.Compare(a.number, b.number) }) {
		schedules = append(schedules, o.schedule)
	}
	return schedules
}
