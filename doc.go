// Package statusguard keeps the status of a Kubernetes operator's objects true,
// whatever happens to the operator, so that the next reconcile can finish the job.
//
// This package has no code. Start with package status, whose documentation has a
// whole reconciler.
//
//   - [github.com/statusguard/statusguard/status] wraps your reconciler in a
//     guard, which writes status after an error or a panic too.
//   - [github.com/statusguard/statusguard/conditions] sets conditions, and reads
//     missing and stale ones as Unknown.
//   - [github.com/statusguard/statusguard/finalizer] runs your cleanup before an
//     object is deleted.
//   - [github.com/statusguard/statusguard/reentrancy] records that an operation
//     is in progress, so that it resumes after a crash.
//   - [github.com/statusguard/statusguard/crashtest] runs any operator through
//     crashes, races and outages, in go test.
package statusguard
