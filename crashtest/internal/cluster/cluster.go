// Package cluster is the API server of one run: what it holds, what has changed, and its garbage collector.
package cluster

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Cluster mirrors what the server holds for a run. Nothing else writes those objects, so the replies to the
// run's writes tell it all that a watch would.
type Cluster struct {
	*Kinds
	server store.Server
	// sending keeps requests from overlapping. It is taken before mu.
	sending sync.Mutex

	mu    sync.Mutex
	kinds map[schema.GroupKind]Objects
	log   []Change
	// These also remember objects that are gone.
	uids      map[types.UID]store.Key
	generated map[string]string
	allocated map[string]store.Key
	// recorded holds the Events of recorders, which only a list shows.
	recorded []*store.Object
	// garbage is set when the garbage collector may have work.
	garbage bool
}

// Change is one watch event.
type Change struct {
	// Number counts from 1, and is 0 for an object that is only listed.
	Number int
	Key    store.Key
	// Before is nil for a creation, and After for a deletion.
	Before, After *store.Object
}

// Decode returns both sides of a change in the Go type of like. A side that the change lacks is nil.
func (c Change) Decode(like client.Object, gvk schema.GroupVersionKind) (before, after client.Object, err error) {
	decode := func(o *store.Object) client.Object {
		if o == nil || err != nil {
			return nil
		}
		obj := store.EmptyLike(like)
		err = o.Into(obj, gvk)
		return obj
	}
	before, after = decode(c.Before), decode(c.After)
	return before, after, err
}

// New returns the cluster of a run, on an empty server.
func New(kinds *Kinds, server store.Server) *Cluster {
	return &Cluster{
		Kinds: kinds, server: server,
		kinds: map[schema.GroupKind]Objects{}, uids: map[types.UID]store.Key{}, generated: map[string]string{},
		allocated: map[string]store.Key{},
	}
}

// Send makes a request. It returns what that changed, or nil. A generated name is put in the request.
func (c *Cluster) Send(request *store.Request) (reply *store.Object, _ *Change, _ error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	result, err := c.server.Do(*request)
	if err != nil || request.Verb == store.Get || request.DryRun {
		return result.Reply, nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if request.Name == "" {
		request.Name = result.Stored.Key.Name
		c.generated[request.Name] = result.Stored.GetGenerateName()
	}
	key := request.Key()
	ch := Change{Number: len(c.log) + 1, Key: key, Before: c.get(key), After: result.Stored}
	if ch.Before == ch.After || ch.Before != nil && ch.After != nil && ch.Before.GetResourceVersion() == ch.After.GetResourceVersion() {
		return result.Reply, nil, nil
	}
	c.kinds[key.GroupKind] = c.kinds[key.GroupKind].With(key, ch.After)
	if ch.Before == nil {
		c.uids[ch.After.GetUID()] = key
	}
	c.log = append(c.log, ch)
	c.noteAllocated(request, ch)
	c.garbage = c.garbage || c.makesGarbage(ch)
	return result.Reply, &ch, nil
}

// Record keeps an Event for lists to show. It is no change: nothing is woken, and no fault strikes.
func (c *Cluster) Record(event *store.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recorded = append(c.recorded, event)
}

// Get returns an object, or nil.
func (c *Cluster) Get(key store.Key) *store.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(key)
}

func (c *Cluster) get(key store.Key) *store.Object { return c.kinds[key.GroupKind].Get(key) }

// ByUID returns the live object that has a UID, or nil.
func (c *Cluster) ByUID(uid types.UID) *store.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byUID(uid)
}

func (c *Cluster) byUID(uid types.UID) *store.Object {
	if o := c.get(c.uids[uid]); o != nil && o.GetUID() == uid {
		return o
	}
	return nil
}

// List returns the objects of a kind.
func (c *Cluster) List(kind schema.GroupKind) Objects {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := c.kinds[kind]
	if IsEvent(kind) {
		objects = slices.Clone(objects)
		for _, event := range c.recorded {
			if event.Key.GroupKind == kind {
				objects = append(objects, event)
			}
		}
		slices.SortFunc(objects, func(a, b *store.Object) int { return a.Key.Compare(b.Key) })
	}
	return objects
}

// All returns every stored object, by kind and name.
func (c *Cluster) All() []*store.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all()
}

func (c *Cluster) all() (all []*store.Object) {
	for _, kind := range slices.SortedFunc(maps.Keys(c.kinds), store.CompareKinds) {
		all = append(all, c.kinds[kind]...)
	}
	return all
}

// Log returns all changes since the scenario's objects were stored.
func (c *Cluster) Log() []Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.log)
}

// Rewound returns a kind as it was before its last n changes, and those changes.
func (c *Cluster) Rewound(kind schema.GroupKind, n int) (view Objects, undone []Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	view = c.kinds[kind]
	for _, ch := range slices.Backward(c.log) {
		if len(undone) == n {
			break
		}
		if ch.Key.GroupKind == kind {
			view, undone = view.With(ch.Key, ch.Before), append(undone, ch)
		}
	}
	slices.Reverse(undone)
	return view, undone
}

// Names returns what the run knows so far about its random names.
func (c *Cluster) Names() snapshot.Names {
	c.mu.Lock()
	defer c.mu.Unlock()
	return snapshot.Names{Generated: maps.Clone(c.generated), UID: c.describeUID, Allocated: c.describeAllocated}
}

func (c *Cluster) describeUID(uid string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, known := c.uids[types.UID(uid)]
	switch {
	case !known:
		return ""
	case c.byUID(types.UID(uid)) == nil:
		return "a deleted " + key.String()
	}
	return key.String()
}
