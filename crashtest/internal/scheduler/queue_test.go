package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
)

func request(name string) (r reconcile.Request) {
	r.Name = name
	return r
}

// play follows a script, and returns what the queue handed out. "a" adds a request, "a/2" with a priority, "a+5" after
// so many milliseconds, and "a!" rate limited. "5" waits, "?" lets a worker ask, "-a" ends a pass, and "~a" forgets.
// drive is called after each word and each millisecond.
func play(q priorityqueue.PriorityQueue[reconcile.Request], script string, drive func()) string {
	start, handed := time.Now(), make(chan string, 100)
	for word := range strings.FieldsSeq(script) {
		switch wait, err := strconv.Atoi(word); {
		case err == nil:
			for range wait {
				time.Sleep(time.Millisecond)
				drive()
			}
		case word == "?":
			go func() {
				if r, priority, shutdown := q.GetWithPriority(); !shutdown {
					handed <- fmt.Sprintf("%s/%d@%d", r.Name, priority, time.Since(start).Milliseconds())
				}
			}()
		case word[0] == '-':
			q.Done(request(word[1:]))
		case word[0] == '~':
			q.Forget(request(word[1:]))
		default:
			rest, limited := strings.CutSuffix(word, "!")
			rest, after, _ := strings.Cut(rest, "+")
			name, level, _ := strings.Cut(rest, "/")
			delay, _ := strconv.Atoi(after)
			priority, _ := strconv.Atoi(level)
			q.AddWithOpts(priorityqueue.AddOpts{After: time.Duration(delay) * time.Millisecond, RateLimited: limited, Priority: &priority}, request(name))
		}
		drive()
	}
	var all []string
	for len(handed) > 0 {
		all = append(all, <-handed)
	}
	return strings.Join(all, " ")
}

func TestTheQueueKeepsTheRulesOfControllerRuntime(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"first come, first served, and once":     {"b a b ? ? ?", "b/0@0 a/0@0"},
		"higher priorities first":                {"a/-100 b c/1 ? ? ?", "c/1@0 b/0@0 a/-100@0"},
		"a raised request goes last in its rank": {"a b/1 c a/1 ? ? ?", "b/1@0 a/1@0 c/0@0"},
		"a priority is never lowered":            {"a/1+5 a/-1 ?", "a/1@0"},
		"a priority ends with its pass":          {"a/1 ? -a a/-1 ?", "a/1@0 a/-1@0"},
		"the earliest requeue wins":              {"a+7 a+3 a+9 ? 5 -a ? 9", "a/0@3"},
		"an event replaces a requeue":            {"a+5 a ? -a ? 9", "a/0@0"},
		"a ready request takes no requeue":       {"a a+5 ? -a ? 9", "a/0@0"},
		"no request runs twice at once":          {"a ? a b ? ? 3 -a", "a/0@0 b/0@0 a/0@3"},
		"the backoff doubles until forgotten":    {"a! ? 5 -a a! ? 10 -a ~a a! ? 5", "a/0@5 a/0@15 a/0@20"},
		"the shorter of backoff and delay":       {"a+2! b+9! ? 3 ? 9", "a/0@2 b/0@5"},
	} {
		t.Run(name, func(t *testing.T) {
			var ours, theirs string
			synctest.Test(t, func(*testing.T) {
				q := priorityqueue.New[reconcile.Request]("")
				defer q.ShutDown()
				theirs = play(q, c.script, synctest.Wait)
			})
			synctest.Test(t, func(t *testing.T) {
				s := New(new(bubble.Bubble))
				q := &counted{Queue: s.NewProcess(t.Context(), "", false).NewQueue(QueueOptions{Number: 1, Workers: 9})}
				ours = play(q, c.script, func() {
					s.Wait()
					s.Flush(0)
					s.Fire(Window{Limit: time.Now()})
					for ; q.waiting.Load() > 0 && len(s.Ready()) > 0; s.Wait() {
						s.Ready()[0].Start()
					}
				})
			})
			if ours != c.want || theirs != c.want {
				t.Errorf("got %q, and %q from controller-runtime, want %q", ours, theirs, c.want)
			}
		})
	}
}

// counted knows how many workers wait, so that a pass starts only when the script has asked for one.
type counted struct {
	*Queue
	waiting atomic.Int32
}

func (c *counted) GetWithPriority() (reconcile.Request, int, bool) {
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	return c.Queue.GetWithPriority()
}

func TestWhatMayStartBesideAPass(t *testing.T) {
	for _, c := range []struct {
		workers int
		serial  bool
		want    []string
	}{{1, false, []string{"two(a)"}}, {2, false, []string{"one(b)", "two(a)"}}, {2, true, nil}} {
		s := New(new(bubble.Bubble))
		p := s.NewProcess(t.Context(), "", c.serial)
		work := func(*Task) { <-p.Context().Done() }
		// What one change wakes is sorted, in whichever order its handlers ran.
		p.NewQueue(QueueOptions{Number: 2, Name: "two", Workers: 1, Work: work}).Add(request("a"))
		p.NewQueue(QueueOptions{Number: 1, Name: "one", Workers: c.workers, Work: work}).AddWithOpts(priorityqueue.AddOpts{}, request("b"), request("a"))
		s.Flush(0)
		s.Ready()[0].Start()
		var got []string
		for _, it := range s.Ready() {
			got = append(got, it.String())
		}
		if p.Kill(); !slices.Equal(got, c.want) || len(s.Ready()) > 0 {
			t.Errorf("%+v: got %v, and %v after a crash", c, got, s.Ready())
		}
	}
}

func TestIdleResyncsAreSpacedOut(t *testing.T) {
	start := time.Now()
	w := Window{QuietSince: start, Limit: start.Add(time.Hour)}
	for _, c := range []struct {
		resyncs     int
		asked, want time.Duration
	}{
		{PunctualResyncs - 1, 20 * time.Minute, time.Second},
		{PunctualResyncs, 20 * time.Minute, 10 * time.Minute},
		{PunctualResyncs, 58 * time.Minute, time.Minute},
		{PunctualResyncs, time.Hour - time.Second, time.Second},
	} {
		it := &Item{resyncs: c.resyncs, delay: time.Second, due: start.Add(c.asked + time.Second)}
		if got := it.runsAt(w).Sub(start) - c.asked; got != c.want {
			t.Errorf("%+v: it waits %v", c, got)
		}
	}
}
