package check

import (
	"maps"
	"regexp"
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

type request struct {
	// object is the first of the request's name that a pass has asked for.
	object store.Key
	// fine is the object after the last pass that did not fail, and since when the first after it ended.
	fine  *store.Object
	since time.Time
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
		h.requests[pass] = &request{object: key}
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
	r.terminal = nil
	switch {
	case err == nil:
		r.fine, r.since = h.cluster.Get(r.object), time.Time{}
	case excused(r.object):
		r.since = time.Time{}
	case terminal:
		r.terminal = err
	case r.since.IsZero():
		r.since = time.Now()
	case time.Since(r.since) >= h.patience:
		if shown := h.readsAsHealthy(r); shown != "" {
			return Findingf(HiddenFailure, r.object.Kind, "%s has failed for %v, yet %s of %s is still True. The last error: %v",
				pass, time.Since(r.since).Round(time.Second), shown, r.object, err)
		}
	}
	return nil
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

// abnormal matches the types of conditions that tell of trouble when True.
var abnormal = regexp.MustCompile(`Degraded|Stalled|Fail|Error|Reconciling|Retry|Blocked|Invalid|^Not|^Un`)

// readsAsHealthy returns the type of the condition that says so, or "".
func (h *Health) readsAsHealthy(r *request) string {
	o := h.cluster.Get(r.object)
	now, before := cluster.Conditions(o), cluster.Conditions(r.fine)
	summary := summaryOf(now)
	if summary == "" || ConditionState(o, summary) != True || h.foreign[r.object] || memory.BuiltIn(o.GroupVersionKind()) {
		return ""
	}
	for _, c := range now {
		name, _ := c["type"].(string)
		was, isTrue := statusOf(before, name), c["status"] == True
		var shows bool
		if abnormal.MatchString(name) {
			shows = isTrue
		} else {
			// One that was not True before the failure either, such as Paused, says nothing about it.
			shows = c["status"] != was && (!isTrue || name == "Progressing" && was != "")
		}
		if shows {
			return ""
		}
	}
	return summary
}

// summaryOf returns the type that readers go by, or "".
func summaryOf(conditions []map[string]any) string {
	for _, name := range []string{"Ready", "Available", "Healthy"} {
		if statusOf(conditions, name) != "" {
			return name
		}
	}
	for _, c := range conditions {
		if name, _ := c["type"].(string); c["status"] == True && !abnormal.MatchString(name) && name != "Progressing" && name != "Paused" {
			return name
		}
	}
	return ""
}

func statusOf(conditions []map[string]any, name string) string {
	for _, c := range conditions {
		if c["type"] == name {
			status, _ := c["status"].(string)
			return status
		}
	}
	return ""
}
