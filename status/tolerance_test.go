package status

import (
	"testing"
	"time"
)

func TestToleranceCountsFromTheFirstErrorSinceASuccess(t *testing.T) {
	start := time.Now()
	at := func(minutes int) time.Time { return start.Add(time.Duration(minutes) * time.Minute) }
	limit := newTolerance(5 * time.Minute)
	want := func(why string, minutes int, generation int64, allowed bool) {
		t.Helper()
		if limit.allows("a", generation, at(minutes)) != allowed {
			t.Errorf("%s: allowed is not %t", why, allowed)
		}
	}
	want("an object that was never seen healthy", 0, 1, false)
	limit.record("a", 1, true, at(0))
	want("another generation", 1, 2, false)
	want("the first error, after hours at rest", 600, 1, true)
	want("within the limit", 604, 1, true)
	want("at the limit", 605, 1, false)
	limit.record("a", 1, true, at(606))
	want("after a success", 607, 1, true)
	limit.record("a", 1, false, at(608))
	want("after bad news", 608, 1, false)
}

func TestToleranceForgetsObjectsThatHaveNoPasses(t *testing.T) {
	start, limit := time.Now(), newTolerance(time.Minute)
	limit.record("gone", 1, true, start)
	limit.record("resynced", 1, true, start.Add(20*time.Hour))
	limit.record("new", 1, true, start.Add(forgetAfter))
	if _, kept := limit.healthy["gone"]; kept || len(limit.healthy) != 2 {
		t.Errorf("remembers %v", limit.healthy)
	}
}
