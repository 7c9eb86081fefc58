package check

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/memory"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

var widgets = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

func newCluster(t *testing.T) *cluster.Cluster {
	scheme := runtime.NewScheme()
	server, err := memory.New(memory.Kinds{Scheme: scheme, Named: map[schema.GroupVersionKind]bool{widgets: false}})
	if err != nil {
		t.Fatal(err)
	}
	return cluster.New(cluster.NewKinds(scheme, server, nil), server)
}

func send(t *testing.T, c *cluster.Cluster, verb store.Verb, name, subresource, body string) (store.Request, *cluster.Change) {
	t.Helper()
	r := store.Request{Verb: verb, GVK: widgets, Namespace: metav1.NamespaceDefault, Name: name, Subresource: subresource, Body: []byte(body)}
	switch verb {
	case store.Create:
		r.Body = []byte(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"` + name + `"}}`)
	case store.Patch:
		r.PatchType = types.MergePatchType
	}
	_, change, err := c.Send(&r)
	if err != nil {
		t.Fatal(err)
	}
	return r, change
}

// after returns the checkpoint of a run that creates the Widget a and then follows a script. "+b" creates, "-b"
// deletes, JSON patches a, "mail" is a side effect, "mail:k" one with a key, and "mail*" a repeatable one.
func after(t *testing.T, script string) *Checkpoint {
	c := newCluster(t)
	l := NewLedger(c, nil)
	write := func(verb store.Verb, name, body string) {
		request, change := send(t, c, verb, name, "", body)
		l.Wrote(request, *change)
	}
	for word := range strings.FieldsSeq("+a " + script) {
		switch name, key, _ := strings.Cut(word, ":"); word[0] {
		case '+':
			write(store.Create, word[1:], "")
		case '-':
			write(store.Delete, word[1:], "")
		case '{':
			write(store.Patch, "a", word)
		default:
			l.Effect(strings.TrimSuffix(name, "*"), key, strings.HasSuffix(name, "*"))
		}
	}
	checkpoint, err := l.Checkpoint(Comparison{Masker: snapshot.NewMasker(nil)})
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint
}

func TestLeeway(t *testing.T) {
	const two, three = `{"spec":{"replicas":2}} `, `{"spec":{"replicas":3}} `
	generations, work := Leeway{Generations: true}, Leeway{Work: true}
	for name, c := range map[string]struct {
		clean, now   string
		leeway       Leeway
		want, detail string
	}{
		"another value":            {three, two, generations, "diverged: Widget spec.replicas", "it is 2, against 3"},
		"a detour":                 {three, three + two + three, Leeway{}, "diverged: Widget spec.replicas for a while", "went from 3 to 2"},
		"an allowed detour":        {three, three + two + three, generations, "", ""},
		"a generation in text":     {`{"note":"generation=1,ok"}`, `{"note":"generation=2,ok"}`, generations, "", ""},
		"more than a generation":   {`{"note":"generation=1,ok"}`, `{"note":"generation=2,bad"}`, generations, "diverged: Widget note", ""},
		"a stamp that is missing":  {`{"observedGeneration":1}`, "", generations, "diverged: Widget observedGeneration", "absent"},
		"an unsteady field":        {`{"ids":[1]}`, `{"ids":[2]}`, Leeway{Fields: map[string]bool{"Widget ids[]": true}}, "", ""},
		"a missing object":         {"+b", "", work, "diverged: Widget missing", "is missing"},
		"an extra child":           {"", "+b -b", Leeway{}, "duplicated: Widget, destructive-delete: Widget", "default/a, default/b"},
		"a child made again":       {"+b", "+b -b +b", generations, "destructive-delete: Widget", "1 time, against 0"},
		"as many deletes":          {"+b -b", "+b -b", Leeway{}, "", ""},
		"an effect twice":          {"mail", "mail mail", generations, "duplicated: side effect mail, diverged: side effect mail extra", "2 times"},
		"one key twice":            {"mail:k", "mail:k mail:k", Leeway{}, "", ""},
		"another key":              {"mail:k", "mail:j", Leeway{}, "diverged: side effect mail", ""},
		"a repeatable one twice":   {"mail*", "mail* mail*", Leeway{}, "", ""},
		"a repeatable one missing": {"mail*", "", Leeway{}, "diverged: side effect mail", "has not happened"},
		"other work":               {"mail ping*", "mail mail +b -b", work, "", ""},
	} {
		clean, now := after(t, c.clean), after(t, c.now)
		var ids, details []string
		for _, f := range append(Excess("", clean, now, c.leeway), Differences("", clean, now, c.leeway)...) {
			ids, details = append(ids, f.ID()), append(details, f.Detail)
		}
		if strings.Join(ids, ", ") != c.want || !strings.Contains(strings.Join(details, "\n"), c.detail) {
			t.Errorf("%s: got %q with %q, want %q with %q", name, ids, details, c.want, c.detail)
		}
	}
}
