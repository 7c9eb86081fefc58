package caught

import "runtime"

// Unwinding counts the panics, and the calls of runtime.Goexit, whose deferred
// functions a goroutine is running. A whole reconcile may run inside one, as in a
// test's cleanup, so only a rise means anything.
type Unwinding struct{ Panics, Exits int }

// UnwindingNow looks at the caller's stack.
func UnwindingNow() (found Unwinding) {
	var callers [64]uintptr
	for skip, n := 0, len(callers); n == len(callers); skip += n {
		n = runtime.Callers(skip, callers[:])
		for _, pc := range callers[:n] {
			switch runtime.FuncForPC(pc - 1).Name() {
			case "runtime.gopanic":
				found.Panics++
			case "runtime.Goexit":
				found.Exits++
			}
		}
	}
	return found
}
