package decide

// Ending is how a pass, or the part of it so far, ended.
type Ending int

// The values of [Ending].
const (
	// Starting is the write before the body, which adds the baseline.
	Starting Ending = iota
	// Flushed is a write in the middle of a pass that may yet be paused.
	Flushed
	// Working is a flush by the body, or just before an operation acts.
	Working
	Paused
	// Interrupted is a pass that was cut short by a shutdown, or by a conflict in a pause.
	Interrupted
	// Conflicted is a pass that was at work until it met a conflict.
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
}

// Failure reports whether the pass failed.
func (o Outcome) Failure() bool { return effectsOf[o.Ending].failure == set }

// EndsPass is false for the writes before and during the body.
func (o Outcome) EndsPass() bool { return o.Ending >= Paused }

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
	// unsetIfOver is unset if the body has moved on, and otherwise leave.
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
