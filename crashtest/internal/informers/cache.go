// Package informers is the cache of one process: what it reads, which events it gets, and how far it is behind.
package informers

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Cache shows the cluster as it is, apart from the kinds that have fallen behind.
type Cache struct {
	cluster  *cluster.Cluster
	timeline *timeline.Timeline
	Scope    *Scope

	mu sync.Mutex
	// indexes is replaced rather than changed.
	indexes       map[cluster.Field]cluster.Index
	subscriptions []*Subscription
	// pending holds the changes that have yet to be announced.
	pending []cluster.Change
	lags    []*lag
	// lost is the time spent behind that has not been asked for.
	lost time.Duration
}

// New returns a cache with the given scope and indexes.
func New(c *cluster.Cluster, t *timeline.Timeline, scope *Scope, indexes map[cluster.Field]cluster.Index) *Cache {
	return &Cache{cluster: c, timeline: t, Scope: scope, indexes: indexes}
}

// AddIndex returns an error if the field has one.
func (c *Cache) AddIndex(field cluster.Field, index cluster.Index) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.indexes[field]; taken {
		return fmt.Errorf("indexer conflict: the field %s of %s has an index already", field.Name, field.Kind.Kind)
	}
	indexes := map[cluster.Field]cluster.Index{field: index}
	maps.Copy(indexes, c.indexes)
	c.indexes = indexes
	return nil
}

// Indexes returns a map that must not be changed.
func (c *Cache) Indexes() map[cluster.Field]cluster.Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.indexes
}

// Read answers a query, and reports whether the answer is out of date. With ownWrites, the informer first gets
// as far as the process's last write to what is asked for.
func (c *Cache) Read(actor string, q cluster.Query, ownWrites bool) (found cluster.Objects, stale bool, err error) {
	kind, by := q.GVK.GroupKind(), cluster.Selectors{Indexes: c.Indexes()}
	if found, err = c.Scope.answer(c.cluster.Kinds, c.cluster.List(kind), q, by); err != nil {
		return nil, false, err
	}
	c.CatchUp(time.Now())
	if ownWrites {
		key, _ := c.cluster.Key(q)
		c.awaitOwnWrites(key)
	}
	if view, behind := c.view(kind); behind {
		fresh := found
		if found, err = c.Scope.answer(c.cluster.Kinds, view, q, by); err != nil {
			return nil, false, err
		}
		if stale = !slices.Equal(found, fresh); stale && c.firstStaleRead(kind) {
			c.timeline.Detailf(actor, "reads stale: %v", staleness{found, fresh})
		}
	}
	if q.List != nil && q.List.Limit > 0 && int64(len(found)) > q.List.Limit {
		found = found[:q.List.Limit]
	}
	return found, stale, nil
}

type staleness struct{ cached, fresh cluster.Objects }

func (s staleness) String() string { return cluster.DescribeStale(s.cached, s.fresh) }

func (c *Cache) view(kind schema.GroupKind) (_ cluster.Objects, behind bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lagOf(kind); l != nil {
		return l.view, true
	}
	return c.cluster.List(kind), false
}
