package run

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// verdict collects what is wrong with a run, and says whether it goes on.
type verdict struct {
	timeline *timeline.Timeline
	accepted map[string]bool
	// faulted is set for a run that ends at its first finding.
	faulted bool

	mu       sync.Mutex
	findings []Found
	notes    map[string]bool
	stale    Staleness
	err      error
	void     bool
	// ended makes the driver stop once all goroutines are blocked. halted also ends any that makes a call.
	ended, halted bool
}

// report records findings that the run can go on after.
func (v *verdict) report(findings ...*check.Finding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	recorded := false
	for _, f := range findings {
		recorded = f != nil && !v.accepted[f.ID()] && v.record(f) || recorded
	}
	// What a faulted run does after that is mostly the same problem again.
	if recorded && v.faulted {
		v.end()
	}
}

func (v *verdict) record(f *check.Finding) bool {
	if v.ended || slices.ContainsFunc(v.findings, func(old Found) bool { return old.ID() == f.ID() }) {
		return false
	}
	v.findings = append(v.findings, Found{Finding: f, Lines: v.timeline.Lines(), Stale: v.stale})
	return true
}

func (v *verdict) end() {
	v.ended = true
	v.timeline.End()
}

// fail records a finding that the run cannot go on after.
func (v *verdict) fail(f *check.Finding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.record(f)
	v.end()
	v.halted = true
}

// abort ends the whole test.
func (v *verdict) abort(err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.ended {
		v.err = err
	}
	v.end()
	v.halted = true
}

// cancel ends a run whose schedule cannot happen.
func (v *verdict) cancel() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.void = v.void || !v.ended
	v.end()
}

// close ends the run, and reports whether nothing had before.
func (v *verdict) close() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	open := !v.ended
	v.end()
	return open
}

func (v *verdict) isHalted() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.halted
}

// exitIfEnded is for the driver.
func (v *verdict) exitIfEnded() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ended {
		runtime.Goexit()
	}
}

func (v *verdict) notef(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.notes[fmt.Sprintf(format, args...)] = true
}

func (v *verdict) readStale(kind string, reconciled bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if reconciled {
		v.stale.Reconciled = true
	} else if v.stale.Other == "" {
		v.stale.Other = kind
	}
}

func (v *verdict) result() (*Result, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return &Result{Lines: v.timeline.Lines(), Findings: v.findings, Notes: slices.Sorted(maps.Keys(v.notes)), Void: v.void}, v.err
}
