// Package writer makes all of the library's reads and writes of an object.
//
// It believes only the server. A write is locked or tested, its reply is checked
// and becomes the base of the next, and an object is gone only if a read says so.
// An [API] talks to one cluster. A [Session] follows one object through one
// pass, with or without a guard, and a [Memory] carries hints between passes.
package writer
