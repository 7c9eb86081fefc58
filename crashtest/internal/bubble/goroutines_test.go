package bubble

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestStackHeaders(t *testing.T) {
	for header, want := range map[string]goroutine{
		"goroutine 7 [running]:":                                             {activity: running},
		"goroutine 7 [runnable, synctest bubble 12]:":                        {bubble: "12", activity: running},
		"goroutine 7 [runnable (durable), synctest bubble 1]:":               {bubble: "1", activity: running},
		"goroutine 7 [syscall (durable), synctest bubble 1]:":                {bubble: "1", activity: running},
		"goroutine 7 [GC assist wait, synctest bubble 1]:":                   {bubble: "1", activity: running},
		"goroutine 7 [chan receive (durable), synctest bubble 1]:":           {bubble: "1", activity: blocked},
		"goroutine 7 [sync.WaitGroup.Wait (durable), synctest bubble 1]:":    {bubble: "1", activity: blocked},
		"goroutine 7 [sync.Mutex.Lock, 2 minutes, synctest bubble 1]:":       {bubble: "1", activity: locked},
		"goroutine 7 gp=0xc0 m=nil [sync.RWMutex.RLock, synctest bubble 3]:": {bubble: "3", activity: locked},
		"goroutine 7 [select, locked to thread, synctest bubble 1]:":         {bubble: "1", activity: outside},
		"goroutine 7 [sync.WaitGroup.Wait, synctest bubble 1]:":              {bubble: "1", activity: outside},
		`goroutine 7 [IO wait, synctest bubble 4 labels:{"a": "5"}]:`:        {bubble: "4", activity: outside},
	} {
		if got := parse([]byte(header + "\nmain.f(durable)\n\t/synctest bubble 9/f.go:1")); got.bubble != want.bubble || got.activity != want.activity {
			t.Errorf("%s: got bubble %q and activity %d", header, got.bubble, got.activity)
		}
	}
}

func TestThePlaceIsTheFirstFrameThatIsNotGos(t *testing.T) {
	g := parse([]byte("goroutine 7 [sync.Mutex.Lock]:\ninternal/sync.(*Mutex).lockSlow(0xc0)\n\t/go/mutex.go:149 +0x15d\n" +
		"sync.(*Mutex).Lock(...)\n\t/go/mutex.go:46\nexample.com/op.(*Fake).Create(0xc0, {0x1, 0x2})\n\t/op/fake.go:12 +0x2c"))
	if got := g.place(); got != "example.com/op.(*Fake).Create (/op/fake.go:12)" {
		t.Error(got)
	}
}

// The headers are no API, so this asks the Go release at hand.
func TestAwaitIdleReadsRealStacks(t *testing.T) {
	var asleep, behindLock bool
	err := Run(Options{Host: t, Start: time.Now(), Timeout: time.Minute, OutsideTimeout: time.Minute}, func(b *Bubble) {
		var (
			mu sync.Mutex
			wg sync.WaitGroup
		)
		wg.Go(func() { time.Sleep(time.Hour) })
		asleep = b.AwaitIdle()
		mu.Lock()
		wg.Go(mu.Lock)
		behindLock = b.AwaitIdle()
		mu.Unlock()
		wg.Wait()
	})
	if err != nil || asleep || !behindLock {
		t.Errorf("contended is %t for a sleep and %t for a lock, with the error %v", asleep, behindLock, err)
	}
}

func TestAwaitIdleWaitsForAGoroutineThatHasWoken(t *testing.T) {
	const work = 5_000_000
	var (
		counter atomic.Int64
		reached int64
	)
	err := Run(Options{Host: t, Start: time.Now(), Timeout: time.Minute, OutsideTimeout: time.Minute}, func(b *Bubble) {
		var wg sync.WaitGroup
		wake := make(chan struct{})
		wg.Go(func() {
			<-wake
			for range work {
				counter.Add(1)
			}
		})
		b.AwaitIdle()
		close(wake)
		b.AwaitIdle()
		reached = counter.Load()
		wg.Wait()
	})
	if err != nil || reached != work {
		t.Errorf("the bubble was idle after %d of %d steps, with the error %v", reached, work, err)
	}
}
