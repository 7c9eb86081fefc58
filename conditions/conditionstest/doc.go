// Package conditionstest checks conditions in your tests. Describe what you
// expect, then assert it or wait for it:
//
//	conditionstest.Assert(t, widget, conditionstest.False("Ready").WithReason("DiskFull"))
//	conditionstest.Wait(t.Context(), t, c, widget, conditionstest.True("Ready"))
//
// An [Expectation] is also a Gomega matcher, though this package does not
// import Gomega:
//
//	Expect(widget).To(conditionstest.True("Ready"))
//
// A condition is stale when its observedGeneration is not the object's
// generation. A stale condition meets no expectation except one made with
// [Expectation.Stale], so a test cannot succeed on the Ready from before a spec
// edit. Every failure lists all the object's conditions.
//
// Import this package from test files only.
package conditionstest
