package check

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Ledger holds the work of a run that its end state need not show.
type Ledger struct {
	cluster *cluster.Cluster
	// harmless holds the kinds of which extra copies do no harm.
	harmless map[schema.GroupKind]bool

	mu      sync.Mutex
	work    work
	effects int
}

type work struct {
	// children holds the names that the operator has created.
	children map[schema.GroupKind][]string
	// deletes counts its deletes of objects that were still wanted. A generated name stands as its prefix.
	deletes map[store.Key]int
	// reruns counts the Jobs that it has made again under the name of one that had succeeded.
	reruns map[store.Key]int
	// keys has an entry for each time that a side effect which is not repeatable counted.
	keys       map[string][]string
	repeatable map[string]bool
	// claims holds those that stand-ins have made. They outlive the Pods that they were made for.
	claims []store.Key
}

// NewLedger returns an empty one.
func NewLedger(c *cluster.Cluster, harmless map[schema.GroupKind]bool) *Ledger {
	return &Ledger{cluster: c, harmless: harmless, work: work{
		children: map[schema.GroupKind][]string{}, deletes: map[store.Key]int{}, reruns: map[store.Key]int{},
		keys: map[string][]string{}, repeatable: map[string]bool{},
	}}
}

// Effect records a side effect that has happened.
func (l *Ledger) Effect(name, key string, repeatable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.effects++
	switch {
	case repeatable:
		l.work.repeatable[name] = true
	case key == "" || !slices.Contains(l.work.keys[name], key):
		l.work.keys[name] = append(l.work.keys[name], key)
	}
}

// Activity grows with everything that may have changed the state.
func (l *Ledger) Activity() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.effects + len(l.cluster.Log())
}

// Wrote records a change that the operator made with a request.
func (l *Ledger) Wrote(request store.Request, change cluster.Change) {
	key := change.Key
	if l.harmless[key.GroupKind] || cluster.IsEvent(key.GroupKind) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case change.Before == nil:
		// Any controller does this on a stale read, and the cluster puts it right by itself: a child is made again
		// under its old name, or for an owner that is gone.
		name := types.NamespacedName{Namespace: key.Namespace, Name: key.Name}.String()
		if !l.cluster.Orphaned(change.After) && !slices.Contains(l.work.children[key.GroupKind], name) {
			l.work.children[key.GroupKind] = append(l.work.children[key.GroupKind], name)
		}
		if key.GroupKind == jobs && !l.cluster.Orphaned(change.After) && l.succeededBefore(change) {
			l.work.reruns[key]++
		}
	case request.Verb != store.Delete && request.Subresource != "eviction":
	case !change.Before.Deleting() && !l.cluster.OwnersEnding(change.Before):
		if prefix := change.Before.GetGenerateName(); prefix != "" {
			key.Name = prefix + "<generated>"
		}
		l.work.deletes[key]++
	}
}

// StandInWrote records a change by another party.
func (l *Ledger) StandInWrote(change cluster.Change) {
	if change.Before == nil && change.Key.GroupKind == claims {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.work.claims = append(l.work.claims, change.Key)
	}
}

var jobs, claims = schema.GroupKind{Group: "batch", Kind: "Job"}, schema.GroupKind{Kind: "PersistentVolumeClaim"}

func (l *Ledger) succeededBefore(creation cluster.Change) bool {
	for _, change := range slices.Backward(l.cluster.Log()) {
		if change.Key == creation.Key && change.After == nil {
			return statusOf(cluster.Conditions(change.Before), "Complete") == True
		}
	}
	return false
}

func (l *Ledger) copy() work {
	l.mu.Lock()
	defer l.mu.Unlock()
	return work{maps.Clone(l.work.children), maps.Clone(l.work.deletes), maps.Clone(l.work.reruns), maps.Clone(l.work.keys), maps.Clone(l.work.repeatable), slices.Clip(l.work.claims)}
}
