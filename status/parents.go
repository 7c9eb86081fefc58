package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/parents"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/value"
)

// Parents declares this controller's entries in a list that has conditions for each
// parent, as Gateway API's routes and policies do. Your function reports on each with [Parent].
//
// The guard treats each entry as it would an object: it adds the baseline, keeps the summary,
// and makes that False after a wait, an error or a panic. After a success, it removes
// the entries that your function has not asked for. It never changes those of other controllers.
// If the list is full, the entries that fit are stored and the reconcile returns an error.
//
// So do not return nil before you have asked for every parent, and give each deployment of
// your controller a name of its own. If others act on the summary, consider
// [Options.TolerateErrorsFor]. Entries give no transitions, events or condition metrics.
type Parents struct {
	// Controller is the controllerName of your entries, such as "example.com/gateway".
	Controller string
	// Conditions is the set of each entry. It needs a summary, such as "Accepted".
	Conditions conditions.Set
	// Field is the list in status: "parents", or "ancestors" for a policy. The default
	// is the one that the Go type has, and "parents" for an unstructured object.
	Field string
}

// Parent returns this controller's entry for one parent, for use with package conditions. Give it
// the context that the guard gave your function, and a reference as the spec has it, such
// as a Gateway API ParentReference. Its JSON must have a name.
//
// Call it in every reconcile, for each parent that is yours, and leave the list in status to the
// guard. Like the object, it is not for concurrent use. It panics if the guard has no
// [Options.Parents], or the context or reference is unfit.
func Parent[R any](ctx context.Context, ref R) metav1.Object {
	var r *reconciliation
	if current := running.Innermost(ctx); current != nil {
		r, _ = current.Guard.(*reconciliation)
	}
	switch {
	case r == nil:
		panic("status.Parent: the context is not from a running reconcile: use the one that Wrap, Run or Begin gave your function")
	case r.parents == nil:
		panic("status.Parent: the guard does not know which entries are this controller's: set Options.Parents")
	}
	encoded, err := parents.Encode(ref)
	if err != nil {
		panic("status.Parent: " + err.Error())
	}
	stored := r.session.Stored
	return r.session.Parent(parents.Identity(encoded, stored.GetNamespace()), encoded, func() value.State {
		return r.parents.Handout(r.input(r.situation(decide.Starting)), stored, encoded)
	})
}

// list returns nil if the option is left out.
func (p Parents) list(layout *fields.Layout) (*parents.List, error) {
	if p.Controller == "" && p.Field == "" && isLeftOut(p.Conditions) {
		return nil, nil
	}
	key := cmp.Or(p.Field, parents.OfRoutes)
	if p.Field == "" && layout.HasStatusField(parents.OfPolicies) {
		key = parents.OfPolicies
	}
	switch {
	case p.Controller == "":
		return nil, errors.New(`nothing says which entries are this controller's: set Options.Parents.Controller, say to "example.com/gateway"`)
	case p.Conditions.Summary() == "":
		return nil, errors.New(`a failure would show in no entry: give Options.Parents.Conditions a summary, as in conditions.NewSet("Accepted")`)
	case p.Conditions.Final() != nil:
		return nil, errors.New("an entry is removed with its parent, so none of its conditions is final: take WithFinal out of Options.Parents.Conditions")
	case key != parents.OfRoutes && key != parents.OfPolicies:
		return nil, fmt.Errorf("%q is not a list of Gateway API: set Options.Parents.Field to %q or %q", key, parents.OfRoutes, parents.OfPolicies)
	case !layout.IsUnstructured() && !layout.HasStatusField(key):
		return nil, fmt.Errorf("the type has no status.%s: add it, or leave out Options.Parents", key)
	}
	if err := p.Conditions.Validate(); err != nil {
		return nil, fmt.Errorf("in Options.Parents.Conditions: %w", err)
	}
	list := parents.NewList(key, p.Controller, decide.Rules{Set: p.Conditions})
	if !list.Fits(layout) {
		return nil, fmt.Errorf("the entries of status.%s are not like Gateway API's: give them the keys %s, or edit the list in your function and leave out Options.Parents", key, list.EntryKeys())
	}
	return list, nil
}

// entries decides on this controller's entries, if it has any.
func (r *reconciliation) entries(in *decide.Input, stored *value.Version) parents.Decision {
	if r.parents == nil || in.Outcome.Ending == decide.Starting {
		return parents.Decision{}
	}
	return r.parents.Decide(*in, stored, r.session.Began)
}

// withEntries returns a version with a list of entries, whatever the function has done to that.
func (r *reconciliation) withEntries(version *value.Version, list []any) (*value.Version, error) {
	if list == nil {
		return version, nil
	}
	before := value.Object{r.parents.Key: value.At(version.Status().Fields, r.parents.Key)}
	return edge.Build(version, version.State, value.Edits{Fields: value.Fields{Before: []any{before}, After: value.Object{r.parents.Key: list}}})
}
