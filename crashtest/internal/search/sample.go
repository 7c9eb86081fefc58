package search

import (
	"math/rand/v2"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// sample keeps an even random choice of the schedules that it is offered.
type sample struct {
	limit, offered int
	random         *rand.Rand
	chosen         []fault.Schedule
}

func (s *sample) offer(schedules ...fault.Schedule) {
	for _, schedule := range schedules {
		s.offered++
		if len(s.chosen) < s.limit {
			s.chosen = append(s.chosen, schedule)
		} else if i := s.random.IntN(s.offered); i < s.limit {
			s.chosen[i] = schedule
		}
	}
}
