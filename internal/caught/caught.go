// Package caught turns a panic in a user's function into an error.
package caught

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic. Its text has the value, and not the stack.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the value if it is an error, which may have a private cause.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Error wraps a value that has just been recovered.
func Error(value any) *PanicError { return &PanicError{value, string(debug.Stack())} }

// Panic calls f, and returns its panic or nil.
func Panic(f func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Error(value)
		}
	}()
	f()
	return nil
}
