package decide

// Ending is how a reconcile, or the part of it so far, ended.
type Ending int

// The values of [Ending].
const (
	// Starting is the write before the function, which adds the baseline.
	Starting Ending = iota
	// Flushed is a write in the middle of a reconcile that may yet be paused.
	Flushed
	// Working is a flush by the function, or just before an operation acts.
	Working
	Paused
	// Interrupted is a reconcile that was cut short by a shutdown, or by a conflict in a pause.
	Interrupted
	// Conflicted is a reconcile that was at work until it met a conflict.
	Conflicted
	// Tolerated is a failure that is not shown yet.
	Tolerated
	Succeeded
	Waiting
	Failed
	// Stalled is a failure that a retry cannot help.
	Stalled
)

// Outcome is an ending with its public cause.
type Outcome struct {
	Ending          Ending
	Reason, Message string
	Limit           Limit
}

// Limit says when a write that changes only messages may be postponed. Those of
// a failing or waiting reconcile may hold error text that differs every time.
type Limit int

// The values of [Limit].
const (
	Always Limit = iota
	WhileUnhealthy
	Never
)

// Failure reports whether the reconcile failed.
func (o Outcome) Failure() bool { return effectsOf[o.Ending].failure == set }

// EndsReconcile is false for the writes before and during the function.
func (o Outcome) EndsReconcile() bool { return o.Ending >= Paused }

// source says where the next summary comes from.
type source int

const (
	// lowerOnly is for a write that cannot tell whether the object is healthy.
	lowerOnly source = iota
	fromInputs
	// fromCause makes the summary False, with the outcome's reason and message.
	fromCause
)

// action is what an ending does to a condition that is either True or absent.
type action int

const (
	leave action = iota
	set
	unset
	// setUnlessHealthy takes the place of unset, for Stalled, once the deadline has passed.
	setUnlessHealthy
	// unsetIfOver is unset if the function has moved on, and otherwise leave.
	unsetIfOver
)

type effects struct {
	summary                  source
	failure, paused, stalled action
	// finishes is set if there is nothing more to do for this generation.
	finishes bool
}

// effectsOf is how each ending moves the conditions that the guard computes.
// Reconciling follows from the rest: it is True unless the object is healthy or
// stalled.
var effectsOf = [...]effects{
	Starting:    {lowerOnly, leave, leave, leave, false},
	Flushed:     {lowerOnly, leave, leave, leave, false},
	Working:     {lowerOnly, unsetIfOver, unset, leave, false},
	Paused:      {lowerOnly, leave, set, leave, false},
	Interrupted: {lowerOnly, leave, leave, leave, false},
	Conflicted:  {lowerOnly, unsetIfOver, unset, leave, false},
	Tolerated:   {lowerOnly, leave, unset, leave, false},
	Succeeded:   {fromInputs, unset, unset, unset, true},
	Waiting:     {fromCause, unset, unset, unset, false},
	Failed:      {fromCause, set, unset, unset, false},
	Stalled:     {fromCause, set, unset, set, true},
}
