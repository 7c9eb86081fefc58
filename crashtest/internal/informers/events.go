package informers

import (
	"slices"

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

	listed bool
	// since is the number of the last change that its list included.
	since int
}

// Subscribe adds a handler. The next events begin with its list.
func (c *Cache) Subscribe(s *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions = append(c.subscriptions, s)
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
		if s.listed {
			continue
		}
		s.listed, s.since = true, len(c.cluster.Log())
		view := c.cluster.List(s.Kind)
		if l := c.lagOf(s.Kind); l != nil && len(l.held) > 0 {
			view, s.since = l.view, l.held[0].Number-1
		}
		for _, o := range view {
			events = append(events, Event{cluster.Change{Key: o.Key, After: o}, s})
		}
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
