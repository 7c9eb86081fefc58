package informers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
)

// Subscription is an event handler for one kind.
type Subscription struct {
	Kind schema.GroupKind
	// Handle gets each change. An object that is listed comes as a creation with no number.
	Handle func(cluster.Change) error
	// Wakes is set for a controller's watch. Other handlers are spared a Relist, which no cluster would send.
	Wakes bool
	// Resync is how often it wants each object again, as an update that changes nothing. 0 is never.
	Resync time.Duration

	listed, resyncing bool
	// since is the number of the last change that its list included.
	since int
}

// Subscribe adds a handler. The next events begin with its list.
func (c *Cache) Subscribe(s *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions = append(c.subscriptions, s)
}

// Follow adds a handler that gets no list, only the changes from now on.
func (c *Cache) Follow(s *Subscription) {
	s.listed, s.since = true, len(c.cluster.Log())
	c.Subscribe(s)
}

// Resync makes the next events give each object again to the handlers with that period.
func (c *Cache) Resync(period time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscriptions {
		s.resyncing = s.resyncing || s.Resync == period
	}
}

// Unsubscribe removes the handlers that match.
func (c *Cache) Unsubscribe(matches func(*Subscription) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions = slices.DeleteFunc(c.subscriptions, matches)
}

// Relist makes the next events announce every object to the controllers again.
func (c *Cache) Relist() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscriptions {
		s.listed = s.listed && !s.Wakes
	}
}

// Event is a change for one handler.
type Event struct {
	cluster.Change
	To *Subscription
}

// TakeEvents returns what has yet to be announced: first the lists, and then each change to all its handlers.
func (c *Cache) TakeEvents() (events []Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscriptions {
		if s.listed && !s.resyncing {
			continue
		}
		view, since := c.cluster.List(s.Kind), len(c.cluster.Log())
		if l := c.lagOf(s.Kind); l != nil && len(l.held) > 0 {
			view, since = l.view, l.held[0].Number-1
		}
		for _, o := range view {
			change := cluster.Change{Key: o.Key, After: o}
			if s.listed {
				change.Before = o
			}
			events = append(events, Event{change, s})
		}
		if !s.listed {
			s.since = since
		}
		s.listed, s.resyncing = true, false
	}
	for _, change := range c.pending {
		for _, s := range c.subscriptions {
			if s.Kind == change.Key.GroupKind && change.Number > s.since {
				events = append(events, Event{change, s})
			}
		}
	}
	c.pending = nil
	return events
}
