package store

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Verb is an API verb on one object. An apply is a Patch.
type Verb string

// The verbs.
const (
	Get    Verb = "get"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

// Request is one API request for one object.
type Request struct {
	Verb        Verb
	GVK         schema.GroupVersionKind
	Namespace   string
	Name        string
	Subresource string
	Body        []byte
	PatchType   types.PatchType

	DryRun          bool
	Force           bool
	FieldManager    string
	FieldValidation string
	Delete          metav1.DeleteOptions
}

// Key names the object that the request is for.
func (r Request) Key() Key {
	return Key{GroupKind: r.GVK.GroupKind(), Namespace: r.Namespace, Name: r.Name}
}

// Result is what came of a request.
type Result struct {
	// Reply is the body of the response, if the caller reads one.
	Reply *Object
	// Stored is the object after a write that was no dry run, or nil if it is gone.
	Stored *Object
}

// ErrEnvironment marks an error that says nothing about the controllers: the test itself cannot go on.
var ErrEnvironment = errors.New("the test cannot run")

// Server holds the objects of one run at a time. Calls must not overlap.
type Server interface {
	// Mapper knows the kinds that are served. It does no I/O.
	Mapper() meta.RESTMapper
	// Resources is what discovery lists. It does no I/O either.
	Resources() []*metav1.APIResourceList
	Do(Request) (Result, error)
	// Reset removes every object that was created through Do.
	Reset() error
	// Close is Reset, and removes what the server set up for itself.
	Close() error
}
