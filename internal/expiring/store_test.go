package expiring

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestEntriesLastWhileTheyAreUpdatedDailyAndThenFreeTheirSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Store[string, int]
		for range 2 { // the timer must start again after it has stopped
			for day := range 30 {
				s.Update("a", func(days int) int { return days + 1 })
				if time.Sleep(24*time.Hour + time.Minute); s.Get("a") != day+1 || s.Get("b") != 0 {
					t.Fatalf("on day %d the entry is %d", day, s.Get("a"))
				}
			}
			time.Sleep(2*Period + time.Second)
			s.mutex.Lock()
			if s.recent != nil || s.older != nil {
				t.Error("maps are left after two periods")
			}
			s.mutex.Unlock()
		}
	})
}
