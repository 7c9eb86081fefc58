package crashtest

import "github.com/statusguard/statusguard/crashtest/internal/fault"

// Faults is a set of the kinds of fault that a test injects.
type Faults uint

const (
	// Crashes kills the process before and after each write and side effect, and after each step. Deferred writes do
	// not happen. The reconcilers are then rebuilt with empty queues, and all objects are listed again.
	Crashes Faults = 1 << iota
	// FailedWrites makes each write and side effect return an error without happening.
	FailedWrites
	// LostReplies makes each write and side effect return a timeout although it happened.
	LostReplies
	// StaleReads makes the informer of a kind fall behind, at each change to that kind. Its cache and its events lag
	// for one, two and three reconciles that read it, and for five virtual seconds at most.
	StaleReads
	// StaleRestarts follows each crash with a cache that starts behind for one kind: by one change, by two, and so on
	// back to the start of the scenario. In a cluster that happens when the first list comes from a lagging API
	// server. It also happens when a standby becomes the leader with an informer that had started before, and
	// lags.
	StaleRestarts
	// Orders runs waiting reconciles in other orders. [Limits] caps the runs, and [Scenario.Seed] chooses them.
	Orders
	// Pairs adds a second fault after a first. [Limits] caps the runs, and [Scenario.Seed] chooses them.
	Pairs
	// Interleavings runs another controller or worker, a stand-in or the garbage collector between two client calls
	// of one of the operator's reconciles, where both touch the same objects. [Limits] caps the runs, and
	// [Scenario.Seed] chooses them.
	Interleavings
	// StepTiming runs each step before the system has settled: at the start, after each write, side effect and timer,
	// between a reconcile's reads and its first write, and together with the step before. Unless Pairs is skipped, it also
	// runs the next step, and all steps up to a deletion, right after a crash or a failed write.
	StepTiming
	// LongOutages keeps the process down after a crash, or an informer behind, until everything else has settled.
	LongOutages
	// LastingErrors makes every write to one kind, or every call of one side effect, fail for five minutes.
	LastingErrors
)

// String lists the set in words.
func (f Faults) String() string { return fault.Class(f).String() }
