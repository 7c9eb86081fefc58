// Package plan says which request comes next. A plan is a chain of steps, each a request
// with the method that takes its answer. It sends nothing and reads no clock, so a test
// answers the requests itself.
package plan

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/value"
)

// Verb is the sort of a request.
type Verb int

// The values of [Verb].
const (
	Read Verb = iota
	// ReadRaw also asks which keys the status has, which a Go type cannot show.
	ReadRaw
	PatchStatus
	// Patch is for the spec and metadata.
	Patch
)

// Request is one to the API server, about the object of the reconcile.
type Request struct {
	Verb Verb
	Type types.PatchType
	Data []byte
	// Lock is the resourceVersion that the patch needs, or "".
	Lock        string
	DryRun, Lax bool
	// Most is how many requests it may take, as a read sometimes takes three.
	Most int
}

// IsRead reports whether the request changes nothing and asks for the object.
func (r Request) IsRead() bool { return r.Verb == Read || r.Verb == ReadRaw }

// Answer is the server's. It has a version or an error.
type Answer struct {
	Version *value.Version
	// Raw is the status as the server has it, after a [ReadRaw].
	Raw      any
	Err      error
	Requests int
}

// Step is a request, and what follows it. The zero value ends the plan.
type Step struct {
	Request
	// Reserve is how much of the budget is not this step's to spend.
	Reserve int
	Then    func(Answer) Step
}

// Budget is the most requests in one reconcile, and Allowance is what each write that the
// function asks for adds to that.
const (
	Budget    = 20
	Allowance = 10
)

// What each part of a reconcile leaves of the budget, so that none can starve a later one. The
// smallest write may have all that is left.
const (
	AfterBaseline  = 11
	AfterFinalizer = 9
	AfterFinal     = 6
)

// Attempts bounds how often one write is tried against other writers.
const Attempts = 5

// Standing is what other writers have made of a reconcile, from best to worst.
type Standing int

// The values of [Standing].
const (
	// Merged has kept every edit.
	Merged Standing = iota
	// Recheck has kept every edit that can be seen, but one that undid the function's
	// own write looks like none. Another reconcile should follow.
	Recheck
	// Retry has lost some edits. The rest can be stored, and it must run again.
	Retry
	// Superseded has found that another reconcile has written, so it must not.
	Superseded
	// FilteredOut has found that the object is no longer its own.
	FilteredOut
	// Deleted has nothing left to write to.
	Deleted
)

// Facts are what one reconcile knows of the server. All of its plans share them.
type Facts struct {
	// Stored is what the server last said. Only an answer changes it.
	Stored *value.Version
	// Basis is the last version in which the reconcile has accounted for other writers.
	Basis *value.Version
	// Unanswered is a status that was sent and got no answer, or nil.
	Unanswered *value.Version
	// Generation is the one that the function works on. Until that has Begun, it follows Stored.
	Generation int64
	Begun      bool

	Standing Standing
	why      string // explains Retry and Superseded
	// Left is what remains of the budget.
	Left int
	// Now is when the last answer came.
	Now time.Time

	Quirks
	// Zeros are what the kind's schema has been seen to require or refuse.
	Zeros value.Zeros
}

// Run carries out a plan. It is the library's one loop of requests.
func (f *Facts) Run(step Step, send func(Request) Answer) {
	for step.Then != nil {
		var reply Answer
		if step.Most = f.Left - step.Reserve; step.Most > 0 {
			reply = send(step.Request)
		} else {
			reply.Err = answer.Spent(f.Stored.Object)
		}
		f.hear(step.Request, reply)
		step = step.Then(reply)
	}
}

// Allow adds to the budget for a write that the function has asked for, and returns that write's reserve.
func (f *Facts) Allow() (reserve int) {
	f.Left += Allowance
	return f.Left - Allowance
}

func (f *Facts) hear(request Request, reply Answer) {
	f.Left -= reply.Requests
	switch {
	case errors.Is(reply.Err, answer.ErrFilteredOut):
		f.Standing = max(f.Standing, FilteredOut)
	case request.IsRead() && apierrors.IsNotFound(reply.Err): // only a read can say so
		f.Standing = Deleted
	case reply.Err != nil || request.DryRun:
	case !f.Begun:
		f.Stored, f.Basis, f.Unanswered = reply.Version, reply.Version, nil
		if request.IsRead() {
			f.Generation = reply.Version.GetGeneration()
		}
	default:
		if request.Verb == Patch && request.Lock == f.Basis.GetResourceVersion() {
			f.Basis = reply.Version // nobody came between
		}
		f.Stored = reply.Version
	}
}

// Get is the plan of a single read.
func Get(reserve int, result *Answer) Step {
	return Step{Reserve: reserve, Then: func(reply Answer) Step {
		*result = reply
		return Step{}
	}}
}
