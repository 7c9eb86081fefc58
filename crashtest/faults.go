package crashtest

import "github.com/statusguard/statusguard/crashtest/internal/fault"

// Faults is a set of the things that are explored.
type Faults uint

const (
	// Crashes kills the process before and after each write and side effect, and after each step. No deferred
	// write lands, the reconcilers are rebuilt, their queues are lost and all objects are listed again.
	Crashes Faults = 1 << iota
	// FailedWrites makes each write and side effect return an error without happening.
	FailedWrites
	// LostReplies makes each write and side effect return a timeout although it happened.
	LostReplies
	// StaleReads makes the informer of a kind fall behind at each change to it. Its cache and its events
	// stay behind for one, two and three passes that read it, and for five virtual seconds at most.
	StaleReads
	// StaleRestarts follows each crash with a cache of one kind that starts behind, as when the first list
	// comes from a lagging API server: by one change, by two, and so on back to the start of the scenario.
	StaleRestarts
	// Orders runs waiting work in other orders. It is bounded and seeded.
	Orders
	// Pairs adds a second fault after a first. It is bounded and seeded.
	Pairs

	// Only a thorough scenario explores the rest.

	// Interleavings lets another controller or worker, a stand-in or the garbage collector run a pass between two
	// calls of one of the operator's, where they touch the same objects. It is bounded and seeded.
	Interleavings
	// StepTiming lands each step before the system has settled: at the start, after each write, side effect and
	// timer, between a pass's reads and its first write, and together with the step before.
	StepTiming
	// LongOutages keeps the process down after a crash, or an informer behind, until everything else has settled.
	LongOutages
	// LastingErrors makes every write to one kind, or every call of one side effect, fail for five minutes.
	LastingErrors
)

// String lists the set in words.
func (f Faults) String() string { return fault.Class(f).String() }
