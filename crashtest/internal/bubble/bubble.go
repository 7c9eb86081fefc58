// Package bubble runs a function in virtual time, and watches from real time for what would keep it from ending.
package bubble

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Options say how to run one bubble.
type Options struct {
	// Host opens the bubble. It may be nil.
	Host *testing.T
	// Start is the virtual time at which the function begins.
	Start time.Time
	// Timeout is how much real time may pass without a [Bubble.Beat].
	Timeout time.Duration
	// OutsideTimeout replaces it while the code only waits for something outside the bubble.
	OutsideTimeout time.Duration
}

// Bubble is one stretch of virtual time, and the goroutines in it.
type Bubble struct {
	// id is the number by which stack dumps name the bubble.
	id atomic.Pointer[string]
	// ticks come in real time, which a goroutine inside cannot otherwise wait for.
	ticks    <-chan time.Time
	beats    atomic.Int64
	atServer atomic.Int32
}

// Run calls fn in a new bubble. It returns a *[Stuck] error if it had to leave fn behind: Go cannot stop a goroutine.
func Run(o Options, fn func(*Bubble)) error {
	if o.Host == nil {
		// Only a *testing.T opens a bubble, and Ginkgo and benchmarks have none. Nothing is reported to it.
		o.Host = new(testing.T)
	}
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	b := &Bubble{ticks: ticker.C}
	done := make(chan error, 1)
	go func() { done <- b.enter(o, fn) }()
	return b.watch(o, done)
}

func (b *Bubble) enter(o Options, fn func(*Bubble)) (err error) {
	var returned atomic.Bool
	defer func() {
		switch value := recover(); {
		case value == nil:
		case !strings.Contains(fmt.Sprint(value), "deadlock"):
			err = fmt.Errorf("starting virtual time: %v", value)
		case !returned.Load():
			err = &Stuck{Cause: Deadlock}
		default:
			// The code under test left goroutines blocked, as a process that dies may.
		}
	}()
	synctest.Test(o.Host, func(*testing.T) {
		id := Current()
		b.id.Store(&id)
		time.Sleep(time.Until(o.Start))
		// A goroutine of its own may exit early without failing the host.
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			fn(b)
		}()
		<-ended
		returned.Store(true)
	})
	return nil
}

// Beat tells the watchdog that the run makes progress.
func (b *Bubble) Beat() { b.beats.Add(1) }

// AtServer keeps the watchdog from counting the time that fn takes.
func (b *Bubble) AtServer(fn func()) {
	b.atServer.Add(1)
	defer b.atServer.Add(-1)
	fn()
}

// Pause waits until cut is ready, or for about as long as [Bubble.AwaitIdle] would take. Virtual time stands still.
// It reports whether the run has made progress meanwhile.
func (b *Bubble) Pause(cut <-chan struct{}) (progress bool) {
	beats := b.beats.Load()
	// The first tick may be an old one.
	for range 2 + lastDump.Load()/largeDump {
		select {
		case <-b.ticks:
		case <-cut:
			return false
		}
	}
	return b.beats.Load() != beats || b.atServer.Load() > 0
}
