package operations_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestProbesLookOnlyWhereTheyAreTold(t *testing.T) {
	r := rig.New(t)
	w, run := rig.Create(r, &v1.Widget{}), rig.Marker{Key: rig.MarkerKey, ID: r.ObjectName}
	child := rig.Create(r, &v1.Part{})
	run.Stamp(child)
	r.Must(rig.Admin.Update(r.Context(), child))
	for name, c := range map[string]struct {
		namespace string
		options   []client.ListOption
		want      bool
	}{
		"the owner's namespace": {"default", nil, true},
		"an owner elsewhere":    {"other", nil, false},
		"a chosen namespace":    {"other", []client.ListOption{client.InNamespace("default")}, true},
	} {
		w.Namespace = c.namespace
		got, err := reentrancy.ChildStamped[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{}, reentrancy.StampedOptions{List: c.options})(r.Context(), w, run)
		r.Must(err)
		r.Equal(name, got, c.want)
	}
	cancelled, cancel := context.WithCancel(r.Context())
	cancel()
	_, err := reentrancy.ChildStamped[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{})(cancelled, w, run)
	r.WantError(err, "canceled")
}

func TestChildCreatedAfterFindsOneOfSeveralWithAFractionalSkew(t *testing.T) {
	r := rig.New(t)
	child := rig.Create(r, &v1.Part{})
	r.Must(rig.Admin.Create(r.Context(), &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.ObjectName + "-listed-later", Labels: child.Labels}}))
	found, err := reentrancy.ChildCreatedAfter[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{}, reentrancy.CreatedAfterOptions{
		Skew: 500 * time.Millisecond,
	}, reentrancy.CreatedAfterOptions{ // which keeps the skew
		List:    []client.ListOption{client.MatchingLabels(child.Labels)},
		Belongs: func(_, c client.Object) bool { return c.GetName() == child.Name },
	})(r.Context(), rig.Create(r, &v1.Widget{}), rig.Marker{Start: child.CreationTimestamp.Add(time.Second)})
	r.Must(err)
	r.Equal("found", found, true)
}

// probes returns both probes with the same list options, looking for one child.
func probes(child *v1.Part, options []client.ListOption) map[string]reentrancy.Probe[*v1.Widget, rig.Job] {
	return map[string]reentrancy.Probe[*v1.Widget, rig.Job]{
		"ChildStamped": reentrancy.ChildStamped[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{}, reentrancy.StampedOptions{List: options}),
		"ChildCreatedAfter": reentrancy.ChildCreatedAfter[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{}, reentrancy.CreatedAfterOptions{
			List: options, Belongs: func(_, c client.Object) bool { return c.GetName() == child.Name },
		}),
	}
}

// The server reads such a selector as none, and would return every object.
func TestProbesRefuseASelectorOfNothing(t *testing.T) {
	r := rig.New(t)
	w, stranger := rig.Create(r, &v1.Widget{}), rig.Create(r, &v1.Part{})
	for _, nothing := range []client.ListOption{client.MatchingLabelsSelector{}, &client.ListOptions{LabelSelector: labels.Nothing()}} {
		for name, probe := range probes(stranger, []client.ListOption{nothing}) {
			done, err := probe(r.Context(), w, rig.Marker{Key: rig.MarkerKey, ID: r.ObjectName})
			r.Equal(name, done, false)
			r.WantError(err, "can match no child")
		}
	}
}

// unselective is a reader that drops list options, as a hand-written stub may.
type unselective struct{ client.Reader }

func (u unselective) List(ctx context.Context, list client.ObjectList, _ ...client.ListOption) error {
	return u.Reader.List(ctx, list)
}

func TestChildStampedChecksTheStampItself(t *testing.T) {
	r := rig.New(t)
	rig.Create(r, &v1.Part{})
	probe := reentrancy.ChildStamped[*v1.Widget, rig.Job](unselective{rig.Admin}, &v1.PartList{})
	done, err := probe(r.Context(), rig.Create(r, &v1.Widget{}), rig.Marker{Key: rig.MarkerKey, ID: r.ObjectName})
	r.Must(err)
	r.Equal("done", done, false)
}

func TestProbesReadEveryPageAndShareNoOptions(t *testing.T) {
	r := rig.New(t)
	w, first, run := rig.Create(r, &v1.Widget{}), rig.Create(r, &v1.Part{}), rig.Marker{Key: rig.MarkerKey, ID: r.ObjectName}
	child := &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.ObjectName + "-listed-later", Labels: first.Labels}}
	run.Stamp(child)
	r.Must(rig.Admin.Create(r.Context(), child))

	raw := &metav1.ListOptions{}
	options := []client.ListOption{client.InNamespace("default"), client.Limit(1), client.Continue("a later page"), &client.ListOptions{Raw: raw}}
	made := probes(child, options)
	options[0] = client.InNamespace("other")
	for name, probe := range made {
		done, err := probe(r.Context(), w, run)
		r.Must(err)
		r.Equal(name, done, true)
	}
	r.Equal("the caller's raw options", *raw, metav1.ListOptions{})
}
