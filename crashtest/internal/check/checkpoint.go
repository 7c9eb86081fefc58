package check

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Comparison is how a scenario wants states compared.
type Comparison struct {
	Masker    *snapshot.Masker
	Normalize func(*unstructured.Unstructured)
	Outside   func() any
}

// Checkpoint is a run as it stood at one moment.
type Checkpoint struct {
	work
	state *snapshot.Snapshot
	log   []cluster.Change
	// mask hides what is random in a text of that run.
	mask func(string) string
}

const effectPrefix = "the side effect "

// Checkpoint captures the run.
func (l *Ledger) Checkpoint(how Comparison) (*Checkpoint, error) {
	var outside any
	if how.Outside != nil {
		var err error
		if outside, err = store.AsJSON[any](how.Outside()); err != nil {
			return nil, fmt.Errorf("encoding what Scenario.Outside returned: %w", err)
		}
	}
	names := l.cluster.Names()
	c := &Checkpoint{
		work: l.copy(), state: snapshot.New(how.Masker, names), log: l.cluster.Log(),
		mask: func(text string) string { return how.Masker.Text(text, names) },
	}
	c.state.Add("the outside state", outside)
	for name, keys := range c.keys {
		for _, key := range keys {
			c.state.Add(fmt.Sprintf("%s%q", effectPrefix, name), map[string]any{"key": key})
		}
	}
	for _, o := range l.cluster.All() {
		content, memo := o.Object, store.Derived(o, how.Masker, func() *snapshot.Memo { return &snapshot.Memo{} })
		if how.Normalize != nil {
			edited := o.DeepCopy()
			how.Normalize(edited)
			content, memo = edited.Object, nil
		}
		if content != nil && !cluster.IsEvent(o.Key.GroupKind) {
			c.state.AddObject(o.Key.String(), snapshot.Object{
				Content: content, Lists: l.cluster.Lists(o.GroupVersionKind()), Repeatable: l.harmless[o.Key.GroupKind], Memo: memo,
			})
		}
	}
	return c, nil
}

// SameState reports whether nothing that is compared differs.
func (c *Checkpoint) SameState(other *Checkpoint) bool { return c.state.Equal(other.state) }
