package check

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/native"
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
	// object is the first of the request's name whose conditions a pass has written, and sure is then set. Until then
	// it is the first that a pass has asked for.
	object store.Key
	sure   bool
	// usual holds its conditions from the times when it read as healthy and no pass had failed.
	usual usual
	// attempts holds what has failed in the pass that is under way, and has not worked since.
	attempts []Attempt
	// failed is set if the last pass returned an error.
	failed bool
	// hidden counts the passes in a row that have failed and left it healthy. since is when the first ended, and
	// cause is the error of the last.
	hidden int
	since  time.Time
	cause  error
	// final is the error of the last pass, if no retry is to end it.
	final error
}

// Attempt is a write or a side effect.
type Attempt struct {
	// Target is an object, or has only the name of a side effect.
	Target store.Key
	Err    error
	// Injected is set if the error is a fault's.
	Injected bool
}

// NewHealth returns one that has seen no pass.
func NewHealth(c *cluster.Cluster, patience time.Duration) *Health {
	return &Health{cluster: c, patience: patience, requests: map[string]*request{}, foreign: map[store.Key]bool{}}
}

// Read notes that a pass asks for an object, and reports whether that is the one which it reconciles.
func (h *Health) Read(pass string, name types.NamespacedName, key store.Key) bool {
	if !hasName(key, name) {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.requests[pass] == nil {
		h.requests[pass] = &request{object: key, usual: usual{}.with(h.cluster.Get(key))}
	}
	return h.requests[pass].object == key
}

// Wrote notes a change by a pass.
func (h *Health) Wrote(pass string, name types.NamespacedName, change cluster.Change) {
	if !hasName(change.Key, name) || change.Before == nil || change.After == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	r := cmp.Or(h.requests[pass], &request{})
	if r.sure || reflect.DeepEqual(cluster.Conditions(change.Before), cluster.Conditions(change.After)) {
		return
	}
	if r.object != change.Key {
		r.object, r.usual = change.Key, usual{}.with(change.Before)
	}
	r.sure, h.requests[pass] = true, r
}

func hasName(key store.Key, name types.NamespacedName) bool {
	return key.Name == name.Name && (key.Namespace == name.Namespace || key.Namespace == "")
}

// nothingToDo matches the errors by which a fake says that a thing is there already, or gone.
var nothingToDo = regexp.MustCompile(`(?i)exist|already|duplicate|conflict|not ?found|no such`)

// expected reports whether operators rightly pass over its error.
func (a Attempt) expected() bool {
	switch {
	case a.Injected:
		return false
	case a.Target.Kind == "":
		return nothingToDo.MatchString(a.Err.Error())
	}
	return apierrors.IsNotFound(a.Err) || apierrors.IsAlreadyExists(a.Err) || apierrors.IsConflict(a.Err)
}

// Tried notes how an attempt of a pass went.
func (h *Health) Tried(pass string, a Attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests[pass]
	if r == nil {
		return
	}
	r.attempts = slices.DeleteFunc(r.attempts, func(old Attempt) bool { return old.Target == a.Target })
	if a.Err != nil && !a.expected() && !cluster.IsEvent(a.Target.GroupKind) {
		r.attempts = append(r.attempts, a)
	}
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

// PassEnded returns a finding if the pass has failed for too long in silence. It has failed if it returns an error,
// or has dropped one. excused says whether a fault keeps the operator from writing to an object.
func (h *Health) PassEnded(pass string, err error, terminal bool, excused func(store.Key) bool) *Finding {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.requests[pass]
	if r == nil {
		return nil
	}
	var dropped Attempt
	if err == nil && len(r.attempts) > 0 {
		dropped = r.attempts[0]
	}
	r.failed, r.cause, r.final, r.attempts = err != nil, cmp.Or(err, dropped.Err), nil, nil
	hides := false
	switch {
	case r.cause == nil:
		r.usual = r.usual.with(h.cluster.Get(r.object))
	case excused(r.object):
	case terminal:
		r.final = err
	default:
		// A server's refusal is for good. A fake's own error may mean anything, so it counts only if it keeps coming.
		if hides = h.readsAsHealthy(r) != ""; !dropped.Injected && dropped.Target.Kind != "" {
			r.final = dropped.Err
		}
	}
	if !hides {
		r.hidden = 0
		return nil
	}
	if r.hidden++; r.hidden == 1 {
		r.since = time.Now()
	}
	if r.hidden < minHidden {
		return nil
	}
	return h.overdue(pass)
}

// Overdue returns a finding if a request's passes have failed in silence for too long, however few they were. It is
// for the end of errors that a slow poll has met only once or twice.
func (h *Health) Overdue(pass string) *Finding {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.overdue(pass)
}

func (h *Health) overdue(pass string) *Finding {
	r := h.requests[pass]
	if r == nil || r.hidden == 0 || time.Since(r.since) < h.patience {
		return nil
	}
	shown := h.readsAsHealthy(r)
	if shown == "" {
		return nil
	}
	return Findingf(HiddenFailure, r.object.Kind, "%s has failed for %v, yet %s of %s is still True. The last error%s: %v",
		pass, time.Since(r.since).Round(time.Second), shown, r.object, r.unreturned(), r.cause)
}

func (r *request) unreturned() string {
	if r.failed {
		return ""
	}
	return ", which it did not return"
}

// Settled returns a finding for each pass that has failed for good in silence.
func (h *Health) Settled() (findings []*Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pass := range slices.Sorted(maps.Keys(h.requests)) {
		if r := h.requests[pass]; r.final != nil {
			if shown := h.readsAsHealthy(r); shown != "" {
				findings = append(findings, Findingf(HiddenFailure, r.object.Kind,
					"%s has failed and is not retried, yet %s of %s is still True. The error%s: %v", pass, shown, r.object, r.unreturned(), r.final))
			}
		}
	}
	return findings
}

// readsAsHealthy returns the type of the condition that says so, or "".
func (h *Health) readsAsHealthy(r *request) string {
	o := h.cluster.Get(r.object)
	summary := trueSummary(o)
	if summary == "" || h.foreign[r.object] || native.Is(o.GroupVersionKind()) || slices.ContainsFunc(cluster.Conditions(o), r.usual.departs) {
		return ""
	}
	return summary
}
