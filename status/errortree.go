package status

import (
	"errors"
	"fmt"
	"slices"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/running"
)

func branches(err error) []error {
	switch err := err.(type) { //nolint:errorlint // this is the walk itself
	case interface{ Unwrap() []error }:
		return err.Unwrap()
	case interface{ Errors() []error }: // apimachinery's Aggregate, which errors.As does not enter
		return err.Errors()
	case interface{ WrappedErrors() []error }: // HashiCorp's multierror
		return err.WrappedErrors()
	case interface{ Unwrap() error }:
		return []error{err.Unwrap()}
	case interface{ Cause() error }: // wrappers from before Go 1.13
		return []error{err.Cause()}
	}
	return nil
}

// only reports whether every branch of err holds an error that matches, so
// that a real failure is not hidden by being joined to a wait or a conflict.
func only(err error, match func(error) bool) bool {
	if _, chosen := err.(*failureError); chosen || err == nil { //nolint:errorlint // this is the walk itself
		return false
	}
	inner := branches(err)
	return match(err) || len(inner) > 0 && !slices.ContainsFunc(inner, func(branch error) bool { return !only(branch, match) })
}

// findAll returns the errors of type E in err, outermost first.
func findAll[E error](err error) (found []E) {
	if e, ok := err.(E); ok { //nolint:errorlint // this is the walk itself
		found = append(found, e)
	}
	for _, branch := range branches(err) {
		found = append(found, findAll[E](branch)...)
	}
	if _, custom := err.(interface{ As(any) bool }); custom && found == nil {
		if e := new(E); errors.As(err, e) {
			found = append(found, *e)
		}
	}
	return found
}

// maxErrors is far more than any real error holds, and ends the walk of one that holds itself.
const maxErrors = 10000

// readable returns err, or a stand-in if to look at it would panic or never end.
func readable(err error) error {
	if err == nil {
		return nil
	}
	problem := caught.Panic(func() {
		for queue, seen := []error{err}, 0; len(queue) > 0; queue = append(queue[1:], branches(queue[0])...) {
			if seen++; seen > maxErrors {
				panic("it wraps itself")
			}
			if queue[0] != nil {
				isConflict(queue[0])
			}
		}
		running.IsTerminal(err)
		_ = err.Error()
	})
	if problem == nil {
		return err
	}
	return fmt.Errorf("the reconcile failed with a %T, and reading that panicked (%s): look for a nil pointer that is returned as an error", err, problem.Error())
}
