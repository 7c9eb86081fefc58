package check

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/memory"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Health follows each request's passes, to find failures that its object does not show.
type Health struct {
	cluster *cluster.Cluster
	// patience is how long passes may fail before the object must show it.
	patience time.Duration

	mu       sync.Mutex
	requests map[string]*request
	// foreign holds the objects whose conditions a stand-in writes.
	foreign map[store.Key]bool
}

// minHidden is more passes than a pair of faults can fail. After a long failure, their backoff alone is minutes.
const minHidden = 3

type request struct {
	// object is the first of the request's name that a pass has asked for.
	object store.Key
	// usual holds its conditions from the times when it read as healthy and no pass had failed.
	usual  usual
	failed bool
	// hidden counts the passes in a row that have failed and left it healthy, and since is when the first ended.
	hidden int
	since  time.Time
	// terminal is the error of the last pass, if it is not retried.
	terminal error
}

// NewHealth returns one that has seen no pass.
func NewHealth(c *cluster.Cluster, patience time.Duration) *Health {
	return &Health{cluster: c, patience: patience, requests: map[string]*request{}, foreign: map[store.Key]bool{}}
}

// Read notes that a pass asks for an object, and reports whether that is the one which it reconciles.
func (h *Health) Read(pass string, name types.NamespacedName, key store.Key) bool {
	if key.Name != name.Name || key.Namespace != name.Namespace && key.Namespace != "" {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.requests[pass] == nil {
		h.requests[pass] = &request{object: key, usual: usual{}.with(h.cluster.Get(key))}
	}
	return h.requests[pass].object == key
}

// StandInWrote notes a change by another party.
func (h *Health) StandInWrote(change cluster.Change) {
	before, after := cluster.Conditions(change.Before), cluster.Conditions(change.After)
	if summary := summaryOf(after); summary != "" && statusOf(before, summary) != statusOf(after, summary) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.foreign[change.Key] = true
	}
}

// PassEnded returns a finding if the pass has failed for too long in silence. excused says whether a fault keeps
// the operator from writing to an object.
func (h *Health) PassEnded(pass string, err error, terminal bool, excused func(store.Key) bool) *Finding {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests[pass]
	if r == nil {
		return nil
	}
	r.failed, r.terminal = err != nil, nil
	var shown string
	switch {
	case err == nil:
		r.usual = r.usual.with(h.cluster.Get(r.object))
	case excused(r.object):
	case terminal:
		r.terminal = err
	default:
		shown = h.readsAsHealthy(r)
	}
	if shown == "" {
		r.hidden = 0
		return nil
	}
	if r.hidden++; r.hidden == 1 {
		r.since = time.Now()
	}
	if r.hidden < minHidden || time.Since(r.since) < h.patience {
		return nil
	}
	return Findingf(HiddenFailure, r.object.Kind, "%s has failed for %v, yet %s of %s is still True. The last error: %v",
		pass, time.Since(r.since).Round(time.Second), shown, r.object, err)
}

// Settled returns a finding for each pass that has failed for good in silence.
func (h *Health) Settled() (findings []*Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pass := range slices.Sorted(maps.Keys(h.requests)) {
		if r := h.requests[pass]; r.terminal != nil {
			if shown := h.readsAsHealthy(r); shown != "" {
				findings = append(findings, Findingf(HiddenFailure, r.object.Kind,
					"%s has failed and is not retried, yet %s of %s is still True. The error: %v", pass, shown, r.object, r.terminal))
			}
		}
	}
	return findings
}

// Troubled reports whether the last pass of some request has failed, or its object says that it is not healthy.
func (h *Health) Troubled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.requests {
		o := h.cluster.Get(r.object)
		if r.failed || len(cluster.Conditions(o)) > 0 && trueSummary(o) == "" {
			return true
		}
	}
	return false
}

// readsAsHealthy returns the type of the condition that says so, or "".
func (h *Health) readsAsHealthy(r *request) string {
	o := h.cluster.Get(r.object)
	summary := trueSummary(o)
	if summary == "" || h.foreign[r.object] || memory.BuiltIn(o.GroupVersionKind()) || slices.ContainsFunc(cluster.Conditions(o), r.usual.departs) {
		return ""
	}
	return summary
}
