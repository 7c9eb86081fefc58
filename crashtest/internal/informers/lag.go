package informers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// MaxLag is how long a short lag lasts at most.
const MaxLag = 5 * time.Second

// lag is an informer that has fallen behind. Its cache and its events stop together, as a real one's do, so
// a controller that reads stale is always woken again.
type lag struct {
	kind  schema.GroupKind
	view  cluster.Objects
	held  []cluster.Change
	since time.Time
	// own holds the numbers of the held changes that the process's client has been told of in a reply.
	own []int
	// passes is how many more passes may read stale, and read whether the current one has.
	passes int
	read   bool
	// long is set if only EndLongLags ends it.
	long bool
}

func (c *Cache) lagOf(kind schema.GroupKind) *lag {
	for _, l := range c.lags {
		if l.kind == kind {
			return l
		}
	}
	return nil
}

// Behind reports whether a kind's informer is.
func (c *Cache) Behind(kind schema.GroupKind) bool {
	_, behind := c.view(kind)
	return behind
}

// Publish hands a change to the informers.
func (c *Cache) Publish(change cluster.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lagOf(change.Key.GroupKind)
	if l == nil {
		c.pending = append(c.pending, change)
		return
	}
	l.held = append(l.held, change)
}

// Acknowledge notes that the process's client has the reply to a write, and so knows that object's latest version.
func (c *Cache) Acknowledge(key store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lagOf(key.GroupKind)
	if l == nil {
		return
	}
	for _, change := range slices.Backward(l.held) {
		if change.Key == key {
			l.own = append(l.own, change.Number)
			return
		}
	}
}

// Lagging reports whether any informer is behind.
func (c *Cache) Lagging() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.lags) > 0
}

// FallBehind stops an informer just before a change that is about to be published. It catches up after so many
// passes that read stale, or for 0 passes only with EndLongLags.
func (c *Cache) FallBehind(change cluster.Change, passes int) {
	kind := change.Key.GroupKind
	view := c.cluster.List(kind).With(change.Key, change.Before)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lags = append(c.lags, &lag{kind: kind, view: view, since: time.Now(), passes: passes, long: passes == 0})
}

// StartBehind takes a kind's last changes from a new cache, and returns how many there were.
func (c *Cache) StartBehind(kind schema.GroupKind, changes, passes int) int {
	view, held := c.cluster.Rewound(kind, changes)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lags = append(c.lags, &lag{kind: kind, view: view, held: held, since: time.Now(), passes: passes})
	return len(held)
}

// CatchUp ends the short lags that are used up or too old by the given time, and reports whether there were any.
func (c *Cache) CatchUp(by time.Time) bool {
	return c.endLags(func(l *lag) bool { return !l.long && (l.passes <= 0 || !by.Before(l.since.Add(MaxLag))) })
}

// EndLongLags lets those informers catch up.
func (c *Cache) EndLongLags() { c.endLags(func(l *lag) bool { return l.long }) }

func (c *Cache) endLags(over func(*lag) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.lags)
	c.lags = slices.DeleteFunc(c.lags, func(l *lag) bool {
		if !over(l) {
			return false
		}
		c.timeline.Remarkf("the informer for %s catches up", l.kind.Kind)
		c.pending = append(c.pending, l.held...)
		if !l.long {
			c.lost += time.Since(l.since)
		}
		return true
	})
	return len(c.lags) < before
}

// NextCatchUp returns when the first short lag is too old.
func (c *Cache) NextCatchUp() (at time.Time, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.lags, func(l *lag) bool { return !l.long }); i >= 0 {
		return c.lags[i].since.Add(MaxLag), true
	}
	return at, false
}

// awaitOwnWrites moves a lagging informer on to the process's last write to an object, or to its kind if the key
// has no name.
func (c *Cache) awaitOwnWrites(key store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lagOf(key.GroupKind)
	if l == nil {
		return
	}
	for i, change := range slices.Backward(l.held) {
		if slices.Contains(l.own, change.Number) && (key.Name == "" || change.Key == key) {
			for _, passed := range l.held[:i+1] {
				l.view = l.view.With(passed.Key, passed.After)
			}
			c.pending, l.held = append(c.pending, l.held[:i+1]...), l.held[i+1:]
			return
		}
	}
}

func (c *Cache) firstStaleRead(kind schema.GroupKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lagOf(kind)
	if l == nil || l.read {
		return false
	}
	l.read = true
	return true
}

// PassEnded counts the pass against each lag that it read, and returns how many there were.
func (c *Cache) PassEnded() (read int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lags {
		if l.read {
			l.read = false
			l.passes--
			read++
		}
	}
	return read
}

// TakeLostTime returns how long the short lags that have ended since the last call lasted.
func (c *Cache) TakeLostTime() (lost time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lost, c.lost = c.lost, 0
	return lost
}
