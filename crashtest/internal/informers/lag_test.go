package informers

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/memory"
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

var configMaps = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// fixture is a cache of ConfigMaps with one-letter names, and one handler.
type fixture struct {
	*Cache
	t *testing.T
}

func run(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		server, err := memory.New(memory.Kinds{Scheme: scheme.Scheme})
		if err != nil {
			t.Fatal(err)
		}
		c := New(cluster.New(cluster.NewKinds(scheme.Scheme, server, nil), server), timeline.New(time.Now()), &Scope{}, nil)
		c.Subscribe(&Subscription{Kind: configMaps.GroupKind(), Wakes: true})
		test(fixture{c, t})
	})
}

func (f fixture) create(name string) cluster.Change {
	body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, name)
	_, change, err := f.cluster.Send(&store.Request{Verb: store.Create, GVK: configMaps, Namespace: "default", Name: name, Body: body})
	if err != nil {
		f.t.Fatal(err)
	}
	return *change
}

// write is a create by the process itself.
func (f fixture) write(name string) {
	change := f.create(name)
	f.Publish(change)
	f.Acknowledge(change.Key)
}

func (f fixture) fallBehindAt(name string, passes int) {
	f.TakeEvents()
	change := f.create(name)
	f.FallBehind(change, passes)
	f.Publish(change)
}

// expect gets an object, or lists all, and then takes the events. One from a list has a capital letter.
func (f fixture) expect(name string, ownWrites bool, want string) {
	f.t.Helper()
	q := cluster.Query{GVK: configMaps, Object: client.ObjectKey{Namespace: "default", Name: name}}
	if name == "" {
		q.List = &client.ListOptions{}
	}
	found, stale, err := f.Read("", q, ownWrites)
	var names, events string
	for _, o := range found {
		names += o.Key.Name
	}
	for _, e := range f.TakeEvents() {
		if e.Number == 0 {
			e.Key.Name = strings.ToUpper(e.Key.Name)
		}
		events += e.Key.Name
	}
	if got := fmt.Sprintf("read=%s stale=%t events=%s", names, stale, events); got != want || err != nil {
		f.t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestALagEnds(t *testing.T) {
	const behind, caughtUp = "read= stale=true events=", "read=ab stale=false events=ab"
	for name, c := range map[string]struct {
		passes int
		then   func(fixture)
		want   string
	}{
		"after its passes":              {1, func(f fixture) { f.PassEnded() }, caughtUp},
		"not for passes that read none": {2, func(f fixture) { f.PassEnded(); f.expect("z", false, "read= stale=false events="); f.PassEnded() }, behind},
		"after its time":                {3, func(fixture) { time.Sleep(MaxLag) }, caughtUp},
		"not before its time":           {3, func(f fixture) { time.Sleep(MaxLag - 1); f.EndLongLags() }, behind},
		"not by itself if it is long":   {0, func(f fixture) { f.PassEnded(); time.Sleep(time.Hour) }, behind},
		"when told if it is long":       {0, func(f fixture) { f.EndLongLags() }, caughtUp},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f fixture) {
				f.fallBehindAt("a", c.passes)
				f.write("b")
				f.expect("", false, behind)
				c.then(f)
				f.expect("", false, c.want)
			})
		})
	}
}

func TestReadingOwnWritesMovesTheInformerNoFurtherThanNeeded(t *testing.T) {
	run(t, func(f fixture) {
		f.fallBehindAt("a", 0)
		f.write("b")
		f.write("c")
		f.Publish(f.create("d"))
		f.expect("a", true, "read= stale=true events=")
		f.expect("b", true, "read=b stale=false events=ab")
		f.expect("", true, "read=abc stale=true events=c")
		f.EndLongLags()
		f.expect("", true, "read=abcd stale=false events=d")
	})
}

func TestAHandlerHearsOfEachObjectOnce(t *testing.T) {
	run(t, func(f fixture) {
		f.Publish(f.create("a"))
		f.expect("", false, "read=a stale=false events=A")
		f.Subscribe(&Subscription{Kind: configMaps.GroupKind()})
		f.expect("", false, "read=a stale=false events=A")
		f.Relist()
		f.expect("", false, "read=a stale=false events=A")
	})
}

func TestARestartListsThePast(t *testing.T) {
	run(t, func(f fixture) {
		f.create("a")
		f.create("b")
		f.create("c")
		f.StartBehind(configMaps.GroupKind(), 2, 1)
		f.expect("", true, "read=a stale=true events=A")
		f.PassEnded()
		f.expect("", true, "read=abc stale=false events=bc")
	})
}
