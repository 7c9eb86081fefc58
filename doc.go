// Package statusguard is crash-safe status and condition management for
// Kubernetes operators. Whatever happens to the operator, what is stored on its
// object is true, and the next pass can finish the job.
//
// This package holds no code. Start with the first three:
//
//   - [github.com/statusguard/statusguard/status] wraps Reconcile in a guard that
//     stores a baseline first and the outcome last.
//   - [github.com/statusguard/statusguard/conditions] sets conditions, and reads
//     absent and stale ones as Unknown.
//   - [github.com/statusguard/statusguard/finalizer] runs cleanup before an
//     object disappears.
//   - [github.com/statusguard/statusguard/reentrancy] marks an operation as in
//     progress, resumes it after a crash, and clears the mark.
//   - [github.com/statusguard/statusguard/crashtest] runs any operator through
//     crashes, races and outages, in go test.
package statusguard
