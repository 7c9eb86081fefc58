package fault

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

var pods, secrets = schema.GroupKind{Kind: "Pod"}, schema.GroupKind{Kind: "Secret"}

func write(t *Trace, kind schema.GroupKind) {
	at, _ := t.Reach(Write, 0)
	t.Change(kind, false)
	t.Leave(at, nil)
}

func tokens(schedules []Schedule) string {
	var texts []string
	for _, s := range schedules {
		texts = append(texts, Token{Schedule: s}.String())
	}
	return strings.Join(texts, " ")
}

func list(faults []Fault) string { return strings.Trim(fmt.Sprint(faults), "[]") }

func TestFaultsThatATraceOffers(t *testing.T) {
	step := func(t *Trace) { t.Change(pods, false); t.Reach(Step, 0) }
	for name, c := range map[string]struct {
		schedule   Schedule
		play       func(*Trace)
		next, lone string
	}{
		"a kind that is not cached is never stale": {
			play: func(t *Trace) { write(t, secrets) },
			next: "crash-after:1 crash-before:1 fail:1 lose-reply:1", lone: "keep-failing:1",
		},
		"a restart can miss the write that it crashed at": {
			play: func(t *Trace) { write(t, pods) },
			next: "crash-after:1 crash-before:1 fail:1 lose-reply:1 stale-restart:1:1:Pod stale:1:3", lone: "keep-failing:1 behind:1",
		},
		"a step cannot fail": {
			play: step, next: "crash-after:1 stale-restart:1:1:Pod stale:1:3", lone: "behind:1",
		},
		"an informer that is behind cannot fall behind": {
			play: func(t *Trace) { t.Change(pods, true) },
		},
		"an idle place gets no fault, but keeps its number": {
			play: func(t *Trace) { write(t, pods); t.Moment(0); t.MarkIdle(Position{}); t.Reach(Step, 0) },
			next: "crash-after:2",
		},
		"a second fault comes after the first": {
			schedule: Schedule{{Kind: CrashAfter, At: 1}},
			play:     func(t *Trace) { step(t); step(t) },
			next:     "crash-after:2 stale-restart:2:1:Pod stale-restart:2:2:Pod stale:2:3", lone: "behind:1 behind:2",
		},
		"an outage needs a stand-in that acts later": {
			play: func(t *Trace) {
				t.Reach(Step, 0)
				t.Begin(Pass{})
				t.Change(secrets, false)
				t.Reach(Step, 0)
				t.Begin(Pass{UnderTest: true})
			},
			next: "crash-after:1 crash-after:2", lone: "outage:1",
		},
		"only a step that may lands early": {
			play: func(t *Trace) { t.Moment(0); t.Moment(1); t.Moment(0) }, lone: "early-step:1 early-step:3",
		},
	} {
		trace := NewTrace(c.schedule)
		trace.Cached(pods)
		c.play(trace)
		next, lone := list(trace.NextFaults()), list(trace.LoneFaults(func(step int) bool { return step == 0 }))
		if next != c.next || lone != c.lone {
			t.Errorf("%s:\ngot  %q and %q\nwant %q and %q", name, next, lone, c.next, c.lone)
		}
	}
}

func TestAFaultStrikesOnlyItsOwnPlace(t *testing.T) {
	trace := NewTrace(Schedule{{Kind: FailedWrite, At: 2}, {Kind: StaleRead, At: 1, N: 1}})
	_, first := trace.Reach(Write, 0)
	_, second := trace.Reach(Effect, 0)
	if first.Kind != "" || second.Kind != FailedWrite || trace.AllStruck() {
		t.Errorf("the points got %v and %v, and AllStruck is %t", first, second, trace.AllStruck())
	}
	if f := trace.Change(pods, false); f.Kind != StaleRead || !trace.AllStruck() {
		t.Errorf("the change got %v, and AllStruck is %t", f, trace.AllStruck())
	}
}

func TestOrders(t *testing.T) {
	for text, want := range map[string]string{
		"clean":     "[0 0 0] order:1:1 order:1:2 order:2:1; slow:1",
		"order:1:1": "[0 1 0] order:1:1,order:2:1; slow:1",
		"slow:1":    "[0 2 0] slow:1,order:2:1; slow:1",
	} {
		token, _ := ParseToken(text)
		trace := NewTrace(token.Schedule)
		chosen := []int{trace.Choose([]int{1}), trace.Choose([]int{1, 1, 2}), trace.Choose([]int{0, 2})}
		if got := fmt.Sprintf("%v %s; %s", chosen, tokens(trace.NextOrders()), tokens(trace.SlowControllers())); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestSwitchesAreOfferedWhereTheyCanMatter(t *testing.T) {
	pod := func(name string) store.Key { return store.Key{GroupKind: pods, Name: name} }
	rival := Pass{Item: "2.1", Controller: 2}
	for name, c := range map[string]struct {
		concurrent bool
		other      Pass
		access     Access
		want       string
	}{
		"a write to what was read":             {other: rival, access: Access{pod("a"), true}, want: "switch:1:2:2.1"},
		"a read of what is written":            {other: rival, access: Access{pod("b"), false}, want: "switch:1:2:2.1 switch:1:3:2.1"},
		"a list of what is written":            {other: rival, access: Access{pod(""), false}, want: "switch:1:2:2.1 switch:1:3:2.1"},
		"two side effects":                     {other: rival, access: Access{Write: true}, want: "switch:1:3:2.1"},
		"two reads":                            {other: rival, access: Access{pod("a"), false}},
		"another object":                       {other: rival, access: Access{pod("c"), true}},
		"another kind":                         {other: rival, access: Access{store.Key{GroupKind: secrets}, true}},
		"one worker":                           {other: Pass{Item: "1.2", Controller: 1}, access: Access{pod("a"), true}},
		"two workers":                          {concurrent: true, other: Pass{Item: "1.2", Controller: 1}, access: Access{pod("a"), true}, want: "switch:1:2:1.2"},
		"two workers and one request":          {concurrent: true, other: Pass{Item: "1.1", Controller: 1}, access: Access{pod("a"), true}},
		"woken by the pass's write":            {other: Pass{Item: "2.1", Controller: 2, ReadyAfter: 1, Cause: 1}, access: Access{pod("b"), true}, want: "switch:1:3:2.1"},
		"woken by a change after the last one": {other: Pass{Item: "2.1", Controller: 2, ReadyAfter: 1, Cause: 2}, access: Access{pod("b"), true}},
	} {
		trace := NewTrace(nil)
		trace.Begin(Pass{Item: "1.1", Controller: 1, UnderTest: true, Concurrent: c.concurrent})
		trace.Call(1, Access{pod("a"), false})
		trace.Call(1, Access{pod("b"), true})
		write(trace, pods)
		trace.Call(1, Access{Write: true})
		trace.Begin(c.other)
		trace.Call(2, c.access)
		if got := tokens(trace.NextSwitches()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASecondSwitchComesNoEarlierThanTheFirst(t *testing.T) {
	trace, effect := NewTrace(Schedule{{Kind: Switch, At: 1, N: 3, Of: "2.1"}}), Access{Write: true}
	trace.Begin(Pass{Item: "1.1", Controller: 1, UnderTest: true})
	before := [][]string{trace.Call(1, effect), trace.Call(1, effect), trace.Call(1, effect)}
	for i, p := range []Pass{{Item: "2.1", Controller: 2, UnderTest: true, Inside: true}, {Item: "3.1", Controller: 3}} {
		trace.Begin(p)
		trace.Call(i+2, effect)
		trace.Call(i+2, effect)
	}
	if got, want := fmt.Sprint(before, tokens(trace.NextSwitches())), "[[] [] [2.1]]switch:1:3:2.1,switch:1:3:3.1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
