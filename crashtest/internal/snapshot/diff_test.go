package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAGeneratedNameMayBeginWithAnother(t *testing.T) {
	names := Names{Generated: map[string]string{"job-bcdfg": "job-", "job-bcdfg-hjklm": "job-bcdfg-", "job-bcdfg-hjklm-npqrs": "job-bcdfg-hjklm-"}}
	m := NewMasker(nil)
	// Each call walks the map in another order.
	for range 100 {
		if got := m.Text("job-bcdfg-hjklm-npqrs of job-bcdfg", names); got != "job-<generated>-<generated>-<generated> of job-<generated>" {
			t.Fatal(got)
		}
	}
}

func TestDiffNamesWhatDiffers(t *testing.T) {
	of := func(objects string) *Snapshot {
		s := New(NewMasker(nil), Names{})
		for text := range strings.FieldsSeq(objects) {
			var content map[string]any
			if err := json.Unmarshal([]byte(text), &content); err != nil {
				t.Fatal(err)
			}
			s.AddObject("Pod", Object{Content: content, Repeatable: content["repeatable"] == true})
		}
		return s
	}
	for _, c := range []struct{ before, after, want string }{
		{`{"metadata":{"uid":"a","resourceVersion":"1","finalizers":["x","y"]}}`, `{"metadata":{"uid":"b","managedFields":[],"finalizers":["y","x"]}}`, ""},
		{`{"status":{"conditions":[{"type":"A"},{"type":"B"}]}}`, `{"status":{"conditions":[{"type":"B"},{"type":"A"}]}}`, ""},
		{`{"status":{"conditions":[{"type":"B","n":1}]}}`, `{"status":{"conditions":[{"type":"A"},{"type":"B","n":2}]}}`,
			`status.conditions[A] of Pod: >{"type":"A"};status.conditions[B].n of Pod: 1>2;`},
		{`{"args":[1,2]}`, `{"args":[2,1]}`, "args[0] of Pod: 1>2;args[1] of Pod: 2>1;"},
		{`{}`, `{"labels":{"a.b/c":"d"}}`, `labels[a.b/c] of Pod: >"d";`},
		{`{"n":1}`, `{"n":1} {"n":1}`, `Pod: >{"n":1};`},
		{`{"n":1} {"n":2}`, `{"n":2} {"n":3}`, "n of Pod: 1>3;"},
		{`{"repeatable":true}`, `{"repeatable":true} {"repeatable":true}`, ""},
	} {
		before, after, got := of(c.before), of(c.after), ""
		for _, change := range Diff(before, after) {
			got += fmt.Sprintf("%s: %s>%s;", change.Field(), change.Before, change.After)
		}
		if got != c.want || before.Equal(after) != (c.want == "") {
			t.Errorf("%s to %s: got %q, want %q, and Equal is %t", c.before, c.after, got, c.want, before.Equal(after))
		}
	}
}

func TestFormatSaysThatAnExtraCopyIsOne(t *testing.T) {
	of := func(values ...string) *Snapshot {
		s := New(NewMasker(nil), Names{})
		for _, value := range values {
			s.Add("call", value)
		}
		return s
	}
	for want, before := range map[string]*Snapshot{
		"- old\n+ new\ncall (the same on both sides: 2 more)\n  - (absent)\n  + \"b\"\n": of("c", "a"),
		"- old\n+ new\n": of("a", "b", "c"),
	} {
		after := of("b", "c", "a")
		changes := Diff(before, after)
		if got := Format(changes, "old", "new"); got != want || before.Equal(after) != (changes == nil) {
			t.Errorf("got %q, want %q, and Equal is %t", got, want, before.Equal(after))
		}
	}
}
