package writer

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRecordsLastWhileTheyAreUsedDailyAndThenFreeTheirSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		obj := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1"}}
		for range 2 { // the timer must start again after it has stopped
			m.update(obj, func(r *record) { r.version = "7" })
			for day := range 30 {
				time.Sleep(24*time.Hour + time.Minute)
				if m.get(obj).version != "7" || m.get(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "2"}}).version != "" {
					t.Fatalf("on day %d the record is gone, or is not keyed by UID", day)
				}
			}
			time.Sleep(2*memoryPeriod + time.Second)
			m.mutex.Lock()
			if m.recent != nil || m.older != nil {
				t.Error("maps are left after two periods")
			}
			m.mutex.Unlock()
		}
	})
}

func TestRewordingIsAllowedThreeTimesAndThenOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		allowed := 0
		for range 20*60 + 1 {
			if m.mayReword(&corev1.Service{}) {
				allowed++
			}
			time.Sleep(time.Second)
		}
		if allowed != 3+20 {
			t.Errorf("allowed %d in twenty minutes", allowed)
		}
	})
}
