package bubble

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Cause is why a bubble cannot go on.
type Cause int

// The causes.
const (
	Spinning Cause = iota
	Lock
	Outside
	Deadlock
)

// Stuck is the error for a bubble that was left behind.
type Stuck struct {
	Cause Cause
	// Place is where a goroutine waits, for a Lock and for something Outside.
	Place   string
	Timeout time.Duration
}

// Subject is the same on every machine.
func (s *Stuck) Subject() string {
	function, _, _ := strings.Cut(s.Place, " (")
	return [...]string{Spinning: "the code spins", Lock: "a lock in ", Outside: "a wait in ", Deadlock: "a deadlock"}[s.Cause] +
		function[strings.LastIndex(function, "/")+1:]
}

func (s *Stuck) Error() string {
	switch s.Cause {
	case Lock:
		return s.Place + " waits for a sync.Mutex that nothing will release. Virtual time stands still during that wait, so " +
			"the holder must not sleep or wait for a timer. A crash ends a goroutine in its client call, so unlock with defer, " +
			"and make the lock anew in Setup, New or Reset"
	case Outside:
		return s.Place + " waits for a channel, a goroutine or the network outside the run, which stops virtual time. " +
			"Make channels (also that of a source.Channel) and start goroutines in Setup or Reset, and use in-memory fakes"
	case Deadlock:
		return "a function of the scenario blocks for ever"
	case Spinning:
	}
	return fmt.Sprintf("nothing happened for %v of real time (Limits.Timeout) after the last line of the timeline: "+
		"the code spins, or waits for a lock or for something outside the run", s.Timeout)
}

const (
	watchPeriod = 100 * time.Millisecond
	// A lock is hopeless almost at once if nothing in the process runs. Otherwise its holder may be in another test.
	idlePatience, busyPatience = 300 * time.Millisecond, 10 * time.Second
)

func (b *Bubble) watch(o Options, done <-chan error) error {
	period := max(min(watchPeriod, o.Timeout/4), time.Millisecond)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	// These count ticks rather than the clock, so that a machine which stalls blames nobody.
	var still, waiting, idle time.Duration
	for last := b.beats.Load(); ; {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		id := b.id.Load()
		if beats := b.beats.Load(); beats != last || b.atServer.Load() > 0 || id == nil {
			last, still, waiting, idle = beats, 0, 0, 0
			continue
		}
		still += period
		stuck, processRuns := diagnose(*id)
		if waiting, idle = waiting+period, idle+period; stuck == nil {
			waiting, idle = 0, 0
		} else if processRuns {
			idle = 0
		}
		switch {
		case stuck == nil && still >= o.Timeout:
			return &Stuck{Cause: Spinning, Timeout: o.Timeout}
		case stuck == nil:
		case still >= o.Timeout,
			stuck.Cause == Lock && (idle >= idlePatience || waiting >= busyPatience),
			stuck.Cause == Outside && waiting >= o.OutsideTimeout:
			return stuck
		}
	}
}

// diagnose returns what the bubble waits for, or nil if something in it runs.
func diagnose(id string) (stuck *Stuck, processRuns bool) {
	var places [outside + 1][]string
	inspect(func(g goroutine) {
		switch {
		case g.bubble != id:
			processRuns = processRuns || g.activity == running && bytes.Contains(g.stack, []byte(" [runn"))
		case g.activity != blocked && !bytes.Contains(g.stack, []byte("bubble.(*Bubble).AwaitIdle")):
			places[g.activity] = append(places[g.activity], g.place())
		}
	})
	switch {
	case len(places[running]) > 0:
	case len(places[outside]) > 0:
		stuck = &Stuck{Cause: Outside, Place: slices.Min(places[outside])}
	case len(places[locked]) > 0:
		stuck = &Stuck{Cause: Lock, Place: slices.Min(places[locked])}
	}
	return stuck, processRuns
}
